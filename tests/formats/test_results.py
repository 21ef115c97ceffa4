import csv
import json

import numpy as np
import pytest

import cavity
from tests.models import TREES


@pytest.mark.parametrize("tree", TREES)
def test_every_format_holds_the_marginals_exactly(tmp_path, tree):
    result = cavity.infer(TREES[tree])
    for name in ("r.MAR", "r.PR", "r.json", "r.csv"):
        cavity.write_result(result, tmp_path / name)
    expected = result.marginals.tolist()
    assert [row.tolist() for row in cavity.read_marginals(tmp_path / "r.MAR")] == expected
    assert cavity.read_log_z(tmp_path / "r.PR") == pytest.approx(result.log_z)
    assert json.loads((tmp_path / "r.json").read_text())["marginals"] == expected
    rows = csv.DictReader((tmp_path / "r.csv").read_text().splitlines())
    assert [float(row["probability"]) for row in rows] == result.marginals.flat.values.tolist()


def test_labels_cannot_become_formulas(tmp_path):
    cavity.write_result(cavity.infer(cavity.FactorGraph({"=1+1": [-1, "@x"]})), tmp_path / "r.csv")
    assert (tmp_path / "r.csv").read_text().splitlines()[1:] == ["'=1+1,-1,0.5", "'=1+1,'@x,0.5"]


def test_evidence_round_trip(tmp_path):
    cavity.write_evidence({3: 1, np.int64(0): 2}, tmp_path / "e.evid")
    assert cavity.read_evidence(tmp_path / "e.evid") == {3: 1, 0: 2}
