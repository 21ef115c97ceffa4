import json
from pathlib import Path

import polars as pl
import pytest

import cavity


@pytest.fixture
def pair(tmp_path):
    (tmp_path / "pair.csv").write_text("i,j,value\na,b,1\n")
    return "pair.csv"


def test_scan_prints_writes_and_draws(run, pair):
    code, out, _ = run(f"scan {pair} --betas 0:1:3,2 --beta 0.1 --json -o scan.csv --plot scan.png")
    answer = json.loads(out)
    assert (code, answer["beta"]) == (0, [0, 0.5, 1, 2, 0.1])
    assert answer["energy"][2] == pytest.approx(-0.7615941559557649 / 2)
    assert pl.read_csv("scan.csv").equals(cavity.scan(cavity.read(pair), answer["beta"]).to_polars())
    assert Path("scan.png").read_bytes().startswith(b"\x89PNG")


def test_sampled_values_show_their_errors(run):
    glass = Path(__file__).parents[2] / "examples" / "glass.csv"
    code, out, _ = run(f"scan {glass} --betas 0.3 --work 5e7")
    assert code == 0
    assert out.splitlines()[-1].count("(") == 7


@pytest.mark.parametrize("typed", ["hot", "0:1", "0:1:1", "0:1:2.5", "0:1:99999999", "-1", "nan", "0.1,"])
def test_bad_betas_are_named(run, pair, typed):
    code, _, complaint = run(f"scan {pair} --betas={typed} -o scan.csv")
    assert code == 2
    assert "betas" in complaint
    assert not Path("scan.csv").exists()
