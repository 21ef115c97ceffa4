"""`cavity reproduce`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cavity.cli import options
from cavity.cli.terminal import print_table, showing_progress


def reproduce(
    names: Annotated[
        list[str] | None, Argument(metavar="NAME...", help="Such as 4.1, table-4.1 or all. With none, they are listed.")
    ] = None,
    output: Annotated[Path, Option("--output", "-o", metavar="FOLDER", help="Where to write.")] = Path("figures"),
    full: Annotated[bool, Option("--full", help="Use the papers' sizes. Figures 7.5 to 7.9 then take days.")] = False,
    scheduler: options.Scheduler = None,
) -> None:
    """A picture and a table for each of the papers' experiments. An interrupted run resumes."""
    from cavity.experiments import run
    from cavity.numerics.executors import cluster

    if not names:
        return print_table((name, experiment.title) for name, experiment in run.EXPERIMENTS.items())
    with showing_progress(), cluster(scheduler) as executor:
        written = run.reproduce(names, output, full=full, executor=executor)
    return print_table(zip(written[::2], written[1::2], strict=True))
