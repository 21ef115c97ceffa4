import json
from pathlib import Path

import numpy as np
import pytest

import cavity
from tests.learning.test_potts import PLANTED, family
from tests.models import glass


def test_a_fit_is_saved_for_infer_and_sample(run):
    cavity.write(glass((2, 3), 0.5), "m.uai")
    run("sample m.uai -n 3000 -o s.csv")
    code, out, _ = run("learn s.csv --method dc --bootstrap 30 --json -o fit.csv -o fit.uai --plot fit.png")
    record, expected = json.loads(out), cavity.learn_ising(cavity.sample(cavity.read("m.uai"), 3000), "dc")
    assert (code, record["variables"], record["coding"][0]) == (0, list("012345"), [0, 1])
    np.testing.assert_allclose(record["J"], expected.J)
    assert np.shape(record["intervals"]["J"]) == (2, 6, 6)
    for saved in ("fit.csv", "fit.uai"):
        np.testing.assert_allclose(
            json.loads(run(f"infer {saved} --json")[1])["marginals"], cavity.infer(expected.model).marginals
        )
    assert run("sample fit.csv")[0] == 0


def test_the_summary_of_a_fit_on_a_known_graph(run):
    rows = np.array(["No", "Yes"])[cavity.sample(glass((1, 3), 0.8), 200)]
    Path("s.csv").write_text("id,a,b,c\n" + "".join(f"{k},{','.join(row)}\n" for k, row in enumerate(rows)))
    Path("g.csv").write_text("i,j\na,b\n")
    assert "'id'" in run("learn s.csv")[2]
    out = run("learn s.csv --ignore id --graph g.csv --method pseudolikelihood")[1]
    assert "No is -1 and Yes is +1" in out
    assert "strongest of 1 edges" in out


def test_a_model_that_misses_the_data_is_called_out(run):
    np.save("s.npy", cavity.sample(glass(3, 0.8), 2000))
    assert "does not reproduce" in run("learn s.npy --method pseudolikelihood --l2 5")[2]


def test_contacts_and_mutations(run):
    sequences = ["ACGU" * 4, *family()]
    Path("a.fasta").write_text("".join(f">s{k}/101-116\n{sequence}\n" for k, sequence in enumerate(sequences)))
    Path("d.csv").write_text("i,j,distance\n1,9,4\n2,10,20\n")
    record = json.loads(run("contacts a.fasta --focus s0 --structure d.csv --json -o c.csv --plot c.png")[1])
    assert {(pair["i"] - 100, pair["j"] - 100) for pair in record["pairs"][:3]} == PLANTED
    assert record["precision"] == 0.5
    assert len(Path("c.csv").read_text().splitlines()) == 1 + 120
    assert "4.0" in run("contacts a.fasta --structure d.csv")[1]

    first = json.loads(run("mutations a.fasta --focus s0 --json --plot m.png")[1])["mutations"][0]
    scores = cavity.learn_potts("a.fasta", focus="s0").score(["C" + sequences[0][1:], sequences[0]])
    assert (first["mutation"], first["effect"]) == ("A101C", pytest.approx(scores[0] - scores[1], abs=1e-5))
    assert "least tolerated" in run("mutations a.fasta --method mf")[1]
