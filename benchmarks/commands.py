"""Whole commands: their start, their first run, and files of two sizes."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import cavity
from benchmarks.timing import timed
from cavity import generators

_EXAMPLE = str(Path(__file__).parents[1] / "examples" / "glass.csv")


def _python(*arguments, **environment):
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True, env=os.environ | environment)
    return time.perf_counter() - began


def _write_model(side):
    graph = generators.lattice((side, side))
    cavity.write(generators.spin_glass(graph, 0.3, 0.2), "model.uai")
    edges = sparse.triu(generators.random_couplings(graph, 0.3)).tocoo()
    pl.DataFrame({"i": edges.row, "j": edges.col, "value": edges.data}).write_csv("model.csv")


def _write_data(scale):
    rng, people = np.random.default_rng(0), 2000 * scale
    model = generators.spin_glass(generators.random_regular(50, 4), 0.3, 0.2)
    pl.DataFrame(cavity.sample(model, 20_000 * scale, thin=1)).write_csv("samples.csv")
    i = rng.integers(people, size=100 * people)
    contacts = {"i": i, "j": (i + rng.integers(1, people, len(i))) % people, "day": rng.integers(21, size=len(i))}
    pl.DataFrame(contacts).write_csv("contacts.csv")
    tests = {"person": range(people // 100), "day": 20, "result": ["positive", "negative"] * (people // 200)}
    pl.DataFrame(tests).write_csv("tests.csv")
    letters = rng.choice(list("ACDEFGHIKLMNPQRSTVWY-"), (1000 * scale, 60))
    Path("family.fasta").write_text("".join(f">{k}\n{''.join(row)}\n" for k, row in enumerate(letters)))


def start(_):
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        _write_model(4)
        runs = [["-c", "import numba, scipy"], ["-m", "cavity", "--help"]]
        runs += [["-m", "cavity", "infer", name] for name in ("model.uai", "model.csv")]
        # In turns, since a shared machine's speed drifts.
        rounds = [[_python(*arguments) for arguments in runs] for _ in range(15)]
        for arguments, seconds in zip(runs, np.median(rounds, axis=0), strict=True):
            print(f"{seconds:6.2f} s", *arguments, flush=True)
        _write_model(40)
        for count, arguments in enumerate([[_EXAMPLE], [_EXAMPLE, "--method", "dc"], ["model.uai"]]):
            seconds = _python("-m", "cavity", "infer", *arguments, NUMBA_CACHE_DIR=f"{folder}/cache{count}")
            print(f"{seconds:6.2f} s the first infer", *arguments, flush=True)


def commands(_):
    lines = (
        "infer model.uai --method bp -o out.csv",
        "infer model.csv --method dc -o out.json",
        "sample model.csv -n 40 --burn-in 100 -o out.csv",
        "learn samples.csv -o out.csv",
        "contacts family.fasta -o out.csv",
        "risk contacts.csv tests.csv -o out.csv",
    )
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for scale in (1, 10):
            _write_model(round(100 * scale**0.5))
            _write_data(scale)
            for line in lines:
                seconds, _ = timed(partial(_python, "-m", "cavity", *line.split()))
                print(f"{scale:2} x {seconds:6.2f} s  {line}", flush=True)
