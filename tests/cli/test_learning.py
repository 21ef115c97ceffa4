import json
from pathlib import Path

import numpy as np
import pytest

import cavity
from tests.learning.test_networks import mixed
from tests.learning.test_potts import PLANTED, family, related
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


def test_a_table_of_mixed_columns(run):
    mixed(1000)[1].to_csv("s.csv", index=False)
    code, out, _ = run("learn s.csv --fdr 0.01 --json -o fit.npz -o fit.csv -o fit.uai --plot fit.png")
    edges = json.loads(out)["edges"]
    assert (code, {(edge["i"], edge["j"]) for edge in edges}) == (0, {("smokes", "region"), ("region", "mood")})
    assert (
        cavity.read_fit("fit.npz").table(edges[0]["i"], edges[0]["j"]).log_weights.tolist() == edges[0]["log_weights"]
    )
    assert "1 < 2 < 3 < 4" in run("learn s.csv")[1]
    assert "binary columns only" in run("learn s.csv --method dc")[2]
    assert json.loads(run("learn s.csv --groups smokes --json -o groups.csv --plot groups.png")[1])["p_value"] > 0.01
    assert "takes no --l2" in run("learn s.csv --groups smokes --l2 1")[2]


def test_a_saved_family_scores_and_draws(run):
    wild_type = (sequences := related())[0]
    Path("a.fasta").write_text("".join(f">s{k}\n{sequence}\n" for k, sequence in enumerate(sequences)))
    assert run("mutations a.fasta --focus s0 -o fit.npz")[0] == 0
    mutant = f"{wild_type[0]}1W:{wild_type[9]}10W"
    Path("scan.csv").write_text(f"My scan,\nmutant,fitness\n{mutant},0.1\nA99G,1\n")
    Path("new.fasta").write_text(f">=x\nMKTW{wild_type[1:9]}W{wild_type[10:]}\n")
    expected = pytest.approx(cavity.read_fit("fit.npz").effects(mutant)[0], abs=1e-5)
    for given in (f"--mutant {mutant}", "scan.csv --no-strict", "new.fasta"):
        assert json.loads(run(f"score fit.npz {given} --json -o out.csv")[1])["variants"][0]["effect"] == expected
    assert "\n'=x," in Path("out.csv").read_text()
    assert "no column of the model" in run("score fit.npz scan.csv")[2]
    assert run("generate fit.npz -n 5 -o drawn.fasta")[0] == 0
    assert cavity.read_alignment("drawn.fasta").codes.shape == (5, 40)
    assert run("contacts fit.npz --json")[1] == run("contacts a.fasta --focus s0 --json")[1]
    assert "fitted already" in run("contacts fit.npz --method mf")[2]


def test_a_focus_on_the_minus_strand(run):
    Path("a.fasta").write_text("".join(f">s{k}/50-35\n{each}\n" for k, each in enumerate(["ACGU" * 4, *family()])))
    pairs = json.loads(run("contacts a.fasta --focus s0 --json --plot c.png")[1])["pairs"]
    assert {(51 - pair["i"], 51 - pair["j"]) for pair in pairs[:3]} == PLANTED
    assert run("mutations a.fasta --focus s0 --plot m.png")[0] == 0
