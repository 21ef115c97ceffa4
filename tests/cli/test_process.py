import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

GLASS = Path(__file__).parents[2] / "examples" / "glass.csv"
# It says when it reaches one call to a kernel that would take hours.
ENDLESS = """
import signal
from cavity.cli import run
from cavity.inference.sampling import chains

def advance(system, chain, tally, sweeps, advance=chains.advance):
    if sweeps > 10**8:
        print("begun", flush=True)
    advance(system, chain, tally, sweeps)

signal.signal(signal.SIGINT, signal.default_int_handler)
chains.advance = advance
run()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send one process a Ctrl-C")
def test_ctrl_c_stops_a_long_kernel_and_leaves_no_file(tmp_path):
    command = [
        sys.executable,
        "-c",
        ENDLESS,
        "sample",
        GLASS,
        "--move=gibbs",
        "--thin",
        "1000000000",
        "-o",
        tmp_path / "out.csv",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"begun")
            process.send_signal(signal.SIGINT)
            assert process.wait(120) == 130
        finally:
            process.kill()
    assert not any(tmp_path.iterdir())


def test_processes_share_a_cache_that_they_fill_together(tmp_path):
    def start():
        command = [sys.executable, "-m", "cavity", "infer", GLASS, "--method", "bp", "--json"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, env=environment)

    first, second = (process.communicate() for process in [start(), start()])
    later = start().communicate()
    assert first[0] == second[0] == later[0] != ""
    assert "Compiling" in first[1] + second[1]
    assert "Compiling" not in later[1]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has this device")
def test_a_full_standard_output_is_an_error_of_ours():
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(
            [sys.executable, "-m", "cavity", "--version"], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (2, "Error: The output could not be written: No space left on device.\n")
