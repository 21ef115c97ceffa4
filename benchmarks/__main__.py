"""Run benchmarks by name, each in a process of its own that is confined to a number of cores."""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import BENCHMARKS, run


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(BENCHMARKS)}; all by default")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2], help="the thread counts to try")
    parser.add_argument("--libdai", metavar="TESTDAI", help="the path of libDAI's program tests/testdai")
    parser.add_argument("--data", type=Path, help="a folder with suite/, uai/ and alignments/")
    parser.add_argument("--seeds", type=int, nargs=2, help="the range of seeds for calibration and rankers")
    parser.add_argument("--work", type=float, help="the default's budget in calibration")
    parser.add_argument("--ccmpred", metavar="CCMPRED", help="the path of CCMpred's program")
    parser.add_argument("--plmc", metavar="PLMC", help="the path of plmc's program")
    parser.add_argument("--families", type=Path, help="a folder of NAME.fasta and NAME.pdb")
    parser.add_argument("--scans", type=Path, help="a folder of NAME.a2m and NAME.csv")
    parser.add_argument("--sib", metavar="FOLDER", help="the folder with sib.py and its compiled module")
    parser.add_argument(
        "--openabm", nargs=3, metavar="PATH", help="OpenABM's program, and its files of parameters and households"
    )
    options = parser.parse_args()
    for unknown in set(options.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {unknown}")
    # JAX has no setting for its thread count, so the cores themselves are limited. That needs Linux.
    cores = sorted(os.sched_getaffinity(0))
    for threads in options.threads:
        print(f"\n{threads} thread(s)", flush=True)
        os.sched_setaffinity(0, cores[:threads])
        os.environ |= dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
        for name in options.names or BENCHMARKS:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                process.submit(run, name, options).result()


if __name__ == "__main__":
    main()
