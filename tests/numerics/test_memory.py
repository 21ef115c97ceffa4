import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux reports these limits")
def test_work_beyond_a_cap_on_the_process_is_refused():
    script = """
import psutil, cavity.numerics.memory as memory
process = psutil.Process()
process.rlimit(psutil.RLIMIT_DATA, [process.memory_info().data + 3 * 10**8] * 2)
memory.require_memory(2e8, "Less", "")
memory.require_memory(4e8, "More", "")
"""
    assert "TooLarge: More" in subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
