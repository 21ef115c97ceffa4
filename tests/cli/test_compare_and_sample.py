import csv
import json
from pathlib import Path

import numpy as np
import pytest

import cavity
from tests.models import TREES, glass
from tests.oracle import Enumeration, mean_error


def test_compare_against_the_exact_answer(run):
    cavity.write(model := TREES["equality constraints"], "m.uai")
    code, out, _ = run("compare m.uai --method mf,bp --method tap --json -o c.csv --plot c.png")
    bp, mf, tap = json.loads(out)["methods"]
    assert (code, bp["method"], mf["method"]) == (0, "bp", "mf")
    expected = mean_error(cavity.infer(model, "mf").marginals, cavity.infer(model, "exact").marginals)
    assert mf["mean_error"] == pytest.approx(expected)
    assert (tap["converged"], tap["mean_error"]) == (False, None)
    assert "zero" in tap["note"]
    assert [row["method"] for row in csv.DictReader(Path("c.csv").read_text().splitlines())] == ["bp", "mf", "tap"]
    assert Path("c.png").stat().st_size


def test_compare_against_sampling(run):
    cavity.write(glass(40), "m.uai")
    lines = run("compare m.uai --method mf,bp --seconds 0.5")[1].splitlines()
    assert lines[0].startswith("Against sampling")
    assert [line.split()[0] for line in lines[2:]] == ["bp", "mf"]


def test_samples_in_every_format(run):
    Path("m.csv").write_text('i,j,value\n=a,"b,c",0.5\n')
    code, out, _ = run("sample m.csv -n 50 --seed 3 --json -o s.csv -o s.npy")
    expected = cavity.sample(cavity.read("m.csv"), 50, seed=3)
    header, *rows = csv.reader(Path("s.csv").read_text().splitlines())
    assert (code, header) == (0, ["'=a", "b,c"])
    np.testing.assert_array_equal(json.loads(out)["samples"], expected)
    np.testing.assert_array_equal(np.load("s.npy"), expected)
    np.testing.assert_array_equal(np.array(rows, int), 2 * expected - 1)
    assert "of 1,000 samples" in run("sample m.csv")[1]


def test_the_mode(run):
    cavity.write(glass(3), "m.uai")
    truth = Enumeration(glass(3))
    expected = truth.states[truth.log_weights.argmax()].tolist()
    assert json.loads(run("infer m.uai --mode --json -o m.MAP")[1])["state"] == expected
    assert Path("m.MAP").read_text().split() == ["MAP", "9", *map(str, expected)]
    assert "log weight" in run("infer m.uai --mode")[1]
    assert run("infer m.uai --mode --method bp")[0] == 2


def test_options_reach_the_method(run):
    cavity.write(glass(4), "m.uai")
    assert "cvm, regions: windows, 2 clamped" in run("infer m.uai --method cvm --regions windows --clamp 2")[1]
    record = json.loads(run("infer m.uai --method gibbs --sweeps 500 --json")[1])
    assert (record["iterations"], len(record["standard_errors"])) == (500, 16)
