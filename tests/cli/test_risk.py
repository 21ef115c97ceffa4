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


def test_the_report_of_an_outbreak(run):
    Path("c.csv").write_text("i,j,day,closeness\n=al,bo,5,10\nbo,cy,11,10\n")
    Path("t.csv").write_text("person,day,result\n=al,6,positive\nbo,13,positive\nzed,3,negative\n")
    assert "--column" in run("risk c.csv t.csv")[2]
    code, out, error = run(
        "risk c.csv t.csv --column closeness=weight --transmissions who.csv --chains c.png -o r.json"
    )
    assert (code, "(zed)" in error, "do not determine" in out, "nobody in the records" in out) == (0, True, True, True)
    assert [line.split()[0] for line in out.split("whom to test")[1].splitlines()[1:-1]] == ["cy", "zed"]
    assert "\nbo,'=al,0." in Path("who.csv").read_text()
    assert json.loads(Path("r.json").read_text())["whom_to_test"][0]["why"].startswith("on day 11 met bo")


def test_track_writes_no_output_unless_it_saves_its_state(run, monkeypatch):
    Path("c.csv").write_text("i,j\nal,bo\n")
    Path("r.csv").write_text("yesterday")

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("numpy.savez", full_disk)
    code, _, error = run("track state --contacts c.csv -o r.csv")
    assert (code, "No space" in error, Path("r.csv").read_text()) == (2, True, "yesterday")
