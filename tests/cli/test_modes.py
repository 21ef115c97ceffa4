import json
from pathlib import Path

import pytest

import cavity
from tests.models import glass


@pytest.fixture
def model(run):
    cavity.write(glass(3, 1.0), "m.uai")
    return cavity.read("m.uai")


def test_the_gap_is_printed_and_the_state_read_back(run, model):
    assert "0: proved optimal" in run("infer m.uai --mode --seconds 5 -o m.MAP")[1]
    assert cavity.read_state("m.MAP").tolist() == cavity.most_probable(model).state.tolist()


def test_the_best_states(run, model):
    records = json.loads(run("infer m.uai --mode --best 12 --json -o best.csv")[1])
    assert [each["state"] for each in records] == [mode.state.tolist() for mode in cavity.best_states(model, 12)]
    assert len(Path("best.csv").read_text().splitlines()) == 13
    assert "and 2 more" in run("infer m.uai --mode --best 12")[1]


def test_a_query_file_gives_the_marginal_mode_in_its_order(run, model):
    Path("m.query").write_text("3 7 0 4\n")
    printed, mode = run("infer m.uai --mode --query m.query -o m.MMAP")[1], cavity.most_probable(model, over=[7, 0, 4])
    assert printed == run("infer m.uai --mode --over 7 --over 0 --over 4")[1]
    assert Path("m.MMAP").read_text() == "MMAP\n3 {} {} {}\n".format(*mode.state)


@pytest.mark.parametrize("query", ["", "2 1", "1 1 2", "1 9", "2 1 1", "1 -1", "1 0.5"])
def test_a_damaged_query_is_refused(run, model, query):
    Path("m.query").write_text(query)
    assert run("infer m.uai --mode --query m.query")[0] == 2


@pytest.mark.parametrize(
    "options",
    ["--best 2", "--mode --best 0", "--mode --best 2 --over 1", "--mode -o m.MMAP", "--mode --over 1 -o m.MAP"],
)
def test_options_that_do_not_fit_are_refused(run, model, options):
    assert run(f"infer m.uai {options}")[0] == 2
