"""Run experiments, and write a table and a picture of each."""

from collections.abc import Iterable
from concurrent.futures import Executor
from contextlib import ExitStack
from pathlib import Path

import polars as pl

from cavity.errors import TasksFailed
from cavity.experiments import epidemics, instances, inverse, lattices, loops, slides
from cavity.experiments.experiment import Experiment
from cavity.formats.files import PathLike, write_files
from cavity.model.checks import one_of
from cavity.numerics.executors import LocalProcesses
from cavity.numerics.progress import Listener, reporting_to, staged
from cavity.plots.panels import plot_panels
from cavity.plots.pictures import render
from cavity.sweeps import Sweep, sweep

_FORWARD = instances.EXPERIMENTS | loops.EXPERIMENTS
EXPERIMENTS = (
    dict(sorted(_FORWARD.items(), key=lambda item: int(item[0].split(".")[1])))
    | lattices.EXPERIMENTS
    | inverse.EXPERIMENTS
    | epidemics.EXPERIMENTS
    | slides.EXPERIMENTS
)
_COLUMNS = {"panel": pl.String, "method": pl.String, "variant": pl.String, "x": pl.Float64, "y": pl.Float64}


def reproduce(
    names: str | Iterable[str],
    folder: PathLike,
    *,
    full: bool = False,
    executor: Executor | None = None,
    progress: Listener | None = None,
) -> list[Path]:
    """Write NAME.csv and NAME.png for these experiments, or "all". Finished tasks are kept in the folder's .tasks.

    If tasks fail, everything else is still written, and TasksFailed is raised at the end.
    """
    asked = [_name(name) for name in ([names] if isinstance(names, str) else names)]
    written: list[Path] = []
    complaints = []
    with reporting_to(progress), ExitStack() as cleanup:
        pool = executor or cleanup.enter_context(LocalProcesses())
        for name in EXPERIMENTS if "all" in asked else asked:
            experiment = EXPERIMENTS[name]
            with staged(f"Reproducing {name}"):
                tasks = experiment.tasks(full)
                done = sweep(experiment.measure, tasks, executor=pool, store=Path(folder, ".tasks"), strict=False)
            title = f"{name}: {experiment.title}" + ("" if tasks == experiment.tasks(True) else " (reduced run)")
            if done.failures:
                title += f"; {len(done.failures)} TASKS FAILED"
                complaints.append(f"{name}: {done.complaint}")
            table, paths = _table(experiment, done), [Path(folder, f"{name}.{kind}") for kind in ("csv", "png")]
            picture = render(plot_panels(title, experiment.panels, experiment.columns, table), "png")
            write_files({paths[0]: table.write_csv(), paths[1]: picture})
            written += paths
    if complaints:
        raise TasksFailed(" ".join(complaints), written)
    return written


def _name(asked: str) -> str:
    bare = str(asked).strip().lower().removeprefix("figure").removeprefix("fig").lstrip(" -_.")
    return one_of(bare.replace("table4", "table-4").replace(" ", "-"), ("all", *EXPERIMENTS), "experiment")


def _table(experiment: Experiment, done: Sweep) -> pl.DataFrame:
    """Means with their standard errors (5.74), where at least half of the instances had an answer."""
    rows = [point for result in done.results for point in result or ()]
    table = pl.DataFrame(rows, _COLUMNS, orient="row").with_columns(pl.col("y").fill_nan(None))
    scatters = [name for name, panel in experiment.panels.items() if panel.is_scatter]
    is_alone = pl.col("panel").is_in(scatters) | (not experiment.is_averaged)
    table = table.with_columns(alone=pl.when(is_alone).then(pl.int_range(pl.len())))
    y = pl.col("y")
    means = table.group_by(pl.exclude("y"), maintain_order=True).agg(
        y.mean(), error=(y.std() / y.count().sqrt()).fill_null(0), answers=y.count(), instances=pl.len()
    )
    return means.with_columns(pl.when(2 * pl.col("answers") >= pl.col("instances")).then(y)).drop("alone")
