import json
import math
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import cavity
from cavity.experiments.run import EXPERIMENTS
from cavity.numerics.executors import InThisThread
from cavity.plots.colours import colour_of


def test_lattice_gives_the_critical_points(run):
    answer = json.loads(run("lattice --dimension 3 --beta 0.25 --json -o states.csv --plot lattice.png")[1])
    found = [answer[name] for name in ("beta_p", "beta_m", "beta_bethe", "beta_mean_field")]
    assert found == pytest.approx([0.222223, 0.218908, math.atanh(1 / 5), 1 / 6], abs=1e-6)
    assert pl.read_csv("states.csv")["magnetization"][0] == answer["points"][0]["states"][0]["magnetization"]
    assert Path("lattice.png").read_bytes().startswith(b"\x89PNG")


def test_lattice_says_where_there_is_no_solution(run):
    out = run("lattice --dimension 2 --beta 0.38")[1]
    assert "no stable solution in zero field between the two" in out
    assert run("lattice --dimension 2 --kind fcc")[0] == 2


def test_reproduce_writes_a_table_and_a_picture_and_resumes(run):
    assert run("reproduce Table4.1 weak-coupling -o out")[0] == 0
    table = pl.read_csv("out/table-4.1.csv").filter(panel="Critical points", x=3)
    assert table.filter(variant="beta_p")["y"].item() == pytest.approx(0.222223, abs=1e-6)
    assert set(table.filter(variant="quoted")["method"]) == {"cvm", "lcbp", "best known"}
    assert Path("out/weak-coupling.png").read_bytes().startswith(b"\x89PNG")

    errors = pl.read_csv("out/weak-coupling.csv").filter(panel="Correlations")
    for method, order in {"bp": 2, "susceptibility": 3, "bethe-lr": 4}.items():
        x, y = np.log(errors.filter(method=method).select("x", "y").to_numpy()[:3].T)
        assert np.polyfit(x, y, 1)[0] == pytest.approx(order, abs=0.2)

    stored = {path: path.stat().st_mtime_ns for path in Path("out/.tasks").iterdir()}
    assert run("reproduce weak-coupling -o out")[0] == 0
    assert stored == {path: path.stat().st_mtime_ns for path in Path("out/.tasks").iterdir()}


def test_a_failed_task_is_reported_after_everything_is_written(tmp_path, monkeypatch):
    broken = EXPERIMENTS["4.12"]._replace(tasks=lambda _: cavity.grid(dimension=[0, 1, 3]))
    monkeypatch.setitem(EXPERIMENTS, "4.12", broken)
    with pytest.raises(cavity.TasksFailed, match=r"4\.12: 1 of 3 tasks") as raised:
        cavity.reproduce(["4.12", "4.13"], tmp_path, executor=InThisThread())
    assert [path.exists() for path in raised.value.result] == [True] * 4
    assert set(pl.read_csv(tmp_path / "4.12.csv")["variant"]) == {"d = 1", "d = 3"}


def test_reproduce_lists_its_experiments_and_refuses_others(run):
    assert len(run("reproduce")[1].splitlines()) == 27
    assert run("reproduce 4.7")[0] == 2


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_measures_what_it_draws(name):
    experiment = EXPERIMENTS[name]
    reduced, full = experiment.tasks(False), experiment.tasks(True)
    panels, methods, _, _, y = zip(*experiment.measure(**reduced[0]), strict=True)
    assert len(full) >= len(reduced)
    assert set(panels) <= set(experiment.panels)
    assert all(map(colour_of, methods))
    assert np.isfinite(y).any()
