"""`cavity learn`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import cavity
from cavity.cli import options
from cavity.cli.terminal import showing_progress, warn

_METHODS = "auto, mf, tap, independent-pair, bethe, sessak-monasson, ep, dc, pseudolikelihood or boltzmann."
_MOST_TO_CHECK = 200


def learn(
    path: Annotated[
        Path, Argument(metavar="SAMPLES", help="A row for each observation: .csv, .tsv, .xlsx, .npy or .npz.")
    ],
    method: Annotated[str, Option(help=_METHODS)] = "auto",
    l2: Annotated[float | None, Option(help="The weight of each squared coupling; 0 for no penalty.")] = None,
    l1: Annotated[float | None, Option(help="The weight of each absolute coupling.")] = None,
    pseudocount: Annotated[float | None, Option(help="The uniform share of the moments.")] = None,
    joint: Annotated[bool | None, Option("--joint/--node-wise", help="How pseudolikelihood makes J symmetric.")] = None,
    expectations: Annotated[str, Option(help="For boltzmann: auto, exact, loop-corrected or sampled.")] = "auto",
    graph: Annotated[
        Path | None, Option(metavar="FILE", help="The pairs that may be coupled, as columns i and j.")
    ] = None,
    ignore: Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave a column out. May be repeated.")] = None,
    bootstrap: Annotated[int, Option(metavar="N", help="Give 95% intervals from this many resamples.")] = 0,
    check: Annotated[
        bool | None, Option(help="Compare the model's moments with the data's; by default up to 200 variables.")
    ] = None,
    scheduler: options.Scheduler = None,
    seed: options.Seed = None,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv, .uai or .fg, which infer and sample read, or .json")] = None,
    plot: options.Plot = None,
) -> None:
    """Ising couplings and fields from binary observations."""
    from cavity.cli.networks import print_fit
    from cavity.cli.outputs import Outputs
    from cavity.formats.observations import observations_of, read_pairs
    from cavity.learning.ising.saving import fit_formatter_for, format_fit_json
    from cavity.numerics.executors import cluster

    outputs = Outputs(output, fit_formatter_for, plot, [path, graph])
    with showing_progress():
        data = observations_of(path, ignore or ())
        pairs = read_pairs(graph, data.variables) if graph else None
        fit = cavity.learn_ising(
            data,
            method,
            l2,
            l1=l1,
            graph=pairs,
            pseudocount=pseudocount,
            joint=joint,
            expectations=expectations,
            seed=seed or 0,
        )
        intervals = checked = None
        if bootstrap:
            with cluster(scheduler) as executor:
                intervals = fit.bootstrap(bootstrap, seed=seed or 0, executor=executor)
        try:
            checked = fit.check(seed or 0) if check or (check is None and len(fit.h) <= _MOST_TO_CHECK) else None
        except cavity.NotConverged:
            warn(
                "Warning: the fitted model has phases that a sampler cannot move between, so its moments are unchecked."
            )
        outputs.write(fit, intervals, checked, draw=lambda: cavity.plot_fit(fit, checked))
    if checked and not checked.agrees:
        warn(
            "Warning: the fitted model does not reproduce the data's means and covariances. Its couplings predict each "
            "variable from the others, but to simulate from it, fit with --method boltzmann."
        )
    return print(format_fit_json(fit, intervals, checked), end="") if json else print_fit(fit, intervals, checked)
