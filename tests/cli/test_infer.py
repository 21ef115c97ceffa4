import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy import sparse

import cavity
from cavity import generators
from tests.models import glass
from tests.oracle import Enumeration


def test_json_is_one_object(run):
    cavity.write(glass(3), "m.uai")
    Path("m.evid").write_text("1 0 1")
    code, out, _ = run("infer m.uai --evidence m.evid --observe 4=0 --beta 2 --correlate 1,8 --json")
    record, truth = json.loads(out), Enumeration(glass(3).at_beta(2).given({0: 1, 4: -1}))
    assert code == 0
    assert (record["method"], record["converged"], record["error_estimate"]) == ("exact", True, 0)
    assert record["log_z"] == pytest.approx(truth.log_z)
    np.testing.assert_allclose(record["marginals"], [truth.marginal(label) for label in record["variables"]])
    np.testing.assert_allclose(record["pairs"][0]["covariance"], truth.covariance(1, 8))


def test_summary_files_and_picture(run):
    cavity.write(glass(5), "m.fg")
    code, out, _ = run("infer m.fg --method dc --eta 0.9 -o r.MAR -o r.csv --plot r.png")
    expected = cavity.infer(glass(5), cavity.methods.DC(eta=0.9))
    assert code == 0
    assert "dc, eta 0.9, converged" in out
    assert f"{expected.marginals[0][1]:.6f}" in out
    assert "5 more" in out
    np.testing.assert_allclose(cavity.read_marginals("r.MAR"), expected.marginals, atol=1e-8)
    assert Path("r.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "code", "complaint"),
    [
        ("cut.uai", 2, "truncated"),
        ("negative.uai", 2, "not negative"),
        ("missing.uai", 2, "No such file"),
        ("wide.uai --evidence both.evid", 2, "contradicts"),
        ("wide.uai --method exact", 2, "table entries"),
        ("wide.uai --method nonsense", 2, "Choose from"),
        ("wide.uai --method bp --eta 0.5", 2, "takes no --eta"),
        ("wide.uai --observe 0=7", 2, "no state 7"),
        ("wide.uai --plot nowhere/p.png", 2, "folder"),
        ("wide.uai -o r.xls", 2, "must end in"),
        ("edges.csv -o edges.csv", 2, "an input"),
        ("wide.uai --method dc --eta 1", 3, "did not converge"),
    ],
)
def test_a_failure_is_one_message_and_no_output(run, arguments, code, complaint):
    cavity.write(glass(40, coupling=1.2), "wide.uai")
    Path("cut.uai").write_text("MARKOV 1 2 1 1 0 2 0.5")
    Path("negative.uai").write_text("MARKOV 1 2 1 1 0 2 0.5 -1")
    Path("both.evid").write_text("2 0 0 0 1")
    Path("edges.csv").write_text("i,j,value\n0,1,1\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, out, err = run(f"infer {arguments} -o r.csv --json")
    assert (status, out) == (code, "")
    assert complaint in err.splitlines()[-1]
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_no_strict_warns(run):
    cavity.write(glass(20, coupling=1.2), "m.uai")
    code, out, err = run("infer m.uai --method dc --eta 1 --no-strict")
    assert code == 0
    assert "NOT converged" in out
    assert "last iterate" in err


def test_labels_stay_text(run):
    Path("m.csv").write_text("i,j,value\n\x1b[2J,[red]$\\bad$,1\n")
    code, out, _ = run("infer m.csv --plot p.svg")
    assert code == 0
    assert "\x1b" not in out
    assert "[red]$\\bad$" in out


def test_a_316_by_316_glass_from_a_file(run):
    side = 316
    J = sparse.triu(generators.random_couplings(generators.lattice((side, side)), 0.3)).tocoo()
    spins, h = np.arange(side**2), np.random.default_rng(1).normal(0, 0.2, side**2)
    columns = {"i": np.append(J.row, spins), "j": np.append(J.col, spins), "value": np.append(J.data, h)}
    pl.DataFrame(columns).write_csv("glass.csv")
    record = json.loads(run("infer glass.csv --method bethe-lr --json")[1])
    assert record["converged"]
    # A few rare spots have no solution at full strength, and must not hold back the rest.
    assert 0.995 < record["eta"] < 1
    # Correlations die within a few sites, so the corner of a 16 x 16 corner is solved exactly.
    corner = spins.reshape(side, side)[:16, :16].ravel()
    exact = cavity.infer(cavity.ising((J + J.T).tocsr()[corner][:, corner], h[corner]), "exact").magnetizations
    errors = (np.array(record["magnetizations"])[corner] - exact).reshape(16, 16)[:8, :8]
    assert np.abs(errors).mean() < 1e-4


def test_help_loads_no_numerical_library():
    lines = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cavity", "infer", "--help"], capture_output=True, text=True
    )
    assert "--evidence" in lines.stdout
    assert "numpy" not in lines.stderr


def test_a_table_of_cases(run, tmp_path):
    (tmp_path / "m.csv").write_text("i,j,value\n-a,b,0.5\n")
    (tmp_path / "cases.csv").write_text("id,b\n1,+1\n2,\n3,-1\n")
    assert "'id'" in run("infer m.csv --evidence cases.csv")[2]
    line = "infer m.csv --evidence cases.csv --column id=ignore"
    rows = json.loads(run(f"{line} --json -o out.csv")[1])["rows"]
    up = 1 / (1 + np.exp(-1))
    np.testing.assert_allclose([row["marginals"][0][1] for row in rows], [up, 0.5, 1 - up])
    assert (tmp_path / "out.csv").read_text().startswith("row,impossible,log_z,error_estimate,'-a=-1,")
    assert f"1: {up:.4f}" in run(f"{line} --target=-a")[1]


def test_an_evidence_file_of_several_samples_with_an_impossible_one(run, tmp_path):
    (tmp_path / "m.uai").write_text("MARKOV 2 2 2 1 2 0 1 4 1 0 1 3")
    (tmp_path / "m.evid").write_text("3\n1 0 1\n2 0 0 1 1\n0\n")
    rows = json.loads(run("infer m.uai --evidence m.evid --json")[1])["rows"]
    assert [row["log_z"] for row in rows] == [pytest.approx(np.log(4)), None, pytest.approx(np.log(5))]
    assert [row["impossible"] for row in rows] == [False, True, False]
    assert "impossible" in run("infer m.uai --evidence m.evid")[1]
    assert json.loads(run("infer m.uai --target 1 --json")[1])["marginals"] == [pytest.approx([0.4, 0.6])]
