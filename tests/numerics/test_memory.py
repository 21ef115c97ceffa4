import subprocess
import sys

import pytest

from cavity.numerics.memory import _group_limits


def test_limits_of_both_kinds_of_control_group_are_found(tmp_path):
    limits = {"job/step/memory.max": "max", "job/memory.max": "500", "memory/old/memory.limit_in_bytes": "700"}
    for name, limit in (limits | {"groups": "4:memory:/old\n3:cpu:/job\n0::/job/step\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(limit)
    assert list(_group_limits(tmp_path / "groups", tmp_path)) == [700, 500]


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
