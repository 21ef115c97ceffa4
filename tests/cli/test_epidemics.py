import json
from pathlib import Path

import polars as pl

from cavity import epidemic


def test_simulate_writes_the_librarys_curves(run):
    options = "--population 600 --days 20 --initial 4 --start 5 --tests 9 --ranker tracing --households --seed 3"
    code, out, _ = run(f"simulate {options} --json -o curves.csv --plot curves.png")
    expected = epidemic.simulate(epidemic.Scenario(600, 20, 4, 5, 9, households=True, seed=3), "tracing")
    assert code == 0
    assert json.loads(out)["infected"] == expected.infected.tolist()
    assert json.loads(out)["cumulative"] == pl.read_csv("curves.csv")["cumulative"].to_list()
    assert Path("curves.png").read_bytes().startswith(b"\x89PNG")
    assert f"{expected.cumulative[-1]} of 600" in run(f"simulate {options}")[1]


def test_simulate_reads_the_parameters_that_it_shows(run):
    Path("p.toml").write_text(run("simulate --show-parameters")[1].replace("rate = 5.75", "rate = 0"))
    assert set(json.loads(run("simulate --ranker none --parameters p.toml --json")[1])["cumulative"]) == {5}


def test_simulate_refuses_what_it_cannot_do(run):
    for options, complaint in (
        ("--population 100000000", "memory"),
        ("--initial 20 --population 10", "initial"),
        ("--ranker best", "Choose from"),
        ("--checkpoint a.csv -o a.csv", "another name"),
    ):
        code, _, error = run(f"simulate {options}")
        assert (code, complaint in error) == (2, True)


def test_track_keeps_its_state_between_days(run):
    Path("monday.csv").write_text("i,j,date,minutes\nal,bo,2024-04-01,60\n")
    Path("friday.csv").write_text("i,j,date,minutes\nbo,cy,2024-04-05,60\n")
    Path("tests.csv").write_text("person,result\nbo,positive\n")
    assert run("track state --contacts monday.csv")[0] == 0
    Path("state").chmod(0o600)
    assert run("track state --contacts friday.csv")[0] == 0
    assert "is not new" in run("track state --contacts friday.csv")[2]
    answer = json.loads(run("track state --tests tests.csv --json --plot risks.png")[1])
    assert (answer["days"], answer["people"][0]["person"]) == (5, "bo")
    assert Path("state").stat().st_mode & 0o777 == 0o600
