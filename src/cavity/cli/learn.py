"""`cavity learn`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import cavity
from cavity.cli import options
from cavity.cli.terminal import showing_progress, warn
from cavity.errors import InputError

_METHODS = (
    "auto or sparse. For binary columns also predictive, mf, tap, independent-pair, bethe, sessak-monasson, ep, dc, "
    "pseudolikelihood or boltzmann."
)
_MOST_TO_CHECK = 200


def learn(
    path: Annotated[
        Path, Argument(metavar="SAMPLES", help="A row for each observation: .csv, .tsv, .xlsx, .parquet, .npy or .npz.")
    ],
    method: Annotated[str, Option(help=_METHODS)] = "auto",
    fdr: Annotated[float | None, Option(help="The share of the edges that may be false; 0.05 by default.")] = None,
    l2: Annotated[float | None, Option(help="The weight of each squared coupling; 0 for no penalty.")] = None,
    l1: Annotated[float | None, Option(help="The weight of each absolute coupling.")] = None,
    pseudocount: Annotated[float | None, Option(help="The uniform share of the moments.")] = None,
    joint: Annotated[bool | None, Option("--joint/--node-wise", help="How pseudolikelihood makes J symmetric.")] = None,
    expectations: Annotated[str, Option(help="For boltzmann: auto, exact, loop-corrected or sampled.")] = "auto",
    graph: Annotated[
        Path | None, Option(metavar="FILE", help="The edges, if they are known, as columns i and j.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave a column out. May be repeated.")] = None,
    missing: Annotated[
        list[str] | None, Option(metavar="VALUE", help="A further value that means a missing cell. May be repeated.")
    ] = None,
    groups: Annotated[
        str | None, Option(metavar="COLUMN", help="Test whether the networks of this column's two groups differ.")
    ] = None,
    permutations: Annotated[int | None, Option(metavar="N", help="For --groups; 2,000 by default.")] = None,
    bootstrap: Annotated[int, Option(metavar="N", help="Give 95% intervals from this many resamples.")] = 0,
    check: Annotated[
        bool | None, Option(help="Compare the model with the data, as auto always does and others up to 200 columns.")
    ] = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = None,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv, .json, .uai, .fg, or .npz for the whole fit")] = None,
    plot: options.Plot = None,
) -> None:
    """A network from rows of binary or categorical observations."""
    from cavity.cli.networks import compare_groups, print_fit
    from cavity.cli.outputs import Outputs
    from cavity.formats.observations import observations_of
    from cavity.learning.networks.learn import fitted
    from cavity.learning.saving import fit_formatter_for, format_fit_json
    from cavity.numerics.executors import cluster

    settings = {"l2": l2, "l1": l1, "pseudocount": pseudocount, "joint": joint}
    if groups is not None:
        others = settings | {"graph": graph, "scheduler": scheduler, "check": check, "bootstrap": bootstrap or None}
        others |= {
            name: True for name, value in (("method", method), ("expectations", expectations)) if value != "auto"
        }
        for name in (name for name, value in others.items() if value is not None):
            raise InputError(f"--groups takes no --{name}.")
        shared = {"fdr": fdr, "ignore": ignore, "missing": missing, "seed": seed or 0}
        counts = {} if permutations is None else {"permutations": permutations}
        return compare_groups(path, groups, shared | counts, output, plot, json)
    if permutations is not None or (scheduler and not bootstrap):
        raise InputError("--permutations is for --groups, and --scheduler for --bootstrap.")
    if check is False and method == "auto" and not l1:
        method = "sparse"

    outputs = Outputs(output, fit_formatter_for, plot, [path, graph])
    with showing_progress():
        data = observations_of(path, ignore or (), missing)
        fit = fitted(data, method, graph, seed or 0, fdr=fdr, expectations=expectations, **settings)
        intervals, checked = None, fit.checked
        if bootstrap:
            with cluster(scheduler) as executor:
                intervals = fit.bootstrap(bootstrap, seed=seed or 0, executor=executor)
        if not checked and (check or (check is None and len(fit.h) <= _MOST_TO_CHECK)):
            checked = fit.check(seed or 0)
        outputs.write(fit, intervals, checked, draw=lambda: cavity.plot_fit(fit, checked))
    if checked and not checked.agrees:
        cause = (
            "There may be many more edges, each too weak to be found with these rows."
            if checked.agrees_where_fitted
            else "Its weights predict each variable from the others, but not the whole."
        )
        advice = " To simulate binary data, fit with --method boltzmann." * data.are_binary
        warn(f"Warning: the fitted model does not reproduce the data's means and covariances. {cause}{advice}")
    return print(format_fit_json(fit, intervals, checked), end="") if json else print_fit(fit, intervals, checked)
