import json
from pathlib import Path

import pytest

from cavity import epidemic


def test_risks_come_highest_score_first(run):
    Path("c.csv").write_text("i,j,day,weight\n=al,bo,5,10\nbo,cy,11,10\n")
    Path("t.csv").write_text("person,day,result\n=al,1,positive\n")
    Path("d.toml").write_text("seed_probability = 0.01\n")
    code, out, _ = run("risk c.csv t.csv --disease d.toml --json -o r.csv --plot r.png")
    people, expected = (
        json.loads(out)["people"],
        epidemic.risk("c.csv", "t.csv", epidemic.Disease(seed_probability=0.01)),
    )
    assert (code, [row["person"] for row in people]) == (0, ["bo", "cy", "=al"])
    assert (people[0]["infected"], people[0]["score"]) == pytest.approx((expected.state(12)[1, 1], expected.score()[1]))
    assert "\n'=al," in Path("r.csv").read_text()
    assert "fitted scale" in run("risk c.csv t.csv --fit")[1]
    assert "method        mf" in run("risk c.csv t.csv --method mf")[1]
