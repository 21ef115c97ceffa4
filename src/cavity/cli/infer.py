"""`cavity infer`."""

from collections.abc import Hashable
from functools import partial
from typing import Annotated

from typer import Option

import cavity
from cavity.cli import options
from cavity.cli.terminal import showing_progress, warn
from cavity.errors import InputError
from cavity.inference.table import METHOD_PLACES


def infer(
    path: options.Model,
    evidence: options.Evidence = None,
    observe: options.Observe = None,
    method: Annotated[str, Option(help=f"One of {', '.join(METHOD_PLACES)}.")] = "auto",
    beta: options.Beta = 1.0,
    mode: Annotated[bool, Option("--mode", help="Find the most probable joint state in place of marginals.")] = False,
    seconds: Annotated[float | None, Option(help="The time that auto or approx may take.")] = None,
    memory: Annotated[
        float | None, Option(metavar="GB", help="The memory that auto, approx or exact may take.")
    ] = None,
    eta: Annotated[float | None, Option(help="Fix the strength of a loop correction, from 0 to 1.")] = None,
    regions: Annotated[str | None, Option(help="bethe, chessboard, loops, cycles, windows or clusters.")] = None,
    clamp: Annotated[int, Option(metavar="K", help="Clamp this many variables around the method.")] = 0,
    sweeps: Annotated[int | None, Option(help="The length of each chain of gibbs.")] = None,
    seed: options.Seed = None,
    tol: Annotated[float, Option(help="Stop when a step moves no probability by more than this.")] = 1e-8,
    strict: Annotated[bool, Option(help="Fail rather than report an iterate that has not converged.")] = True,
    correlate: Annotated[
        list[str] | None, Option(metavar="A,B", help="Also give the covariance of two variables. May be repeated.")
    ] = None,
    json: options.Json = False,
    output: Annotated[
        options.Paths, options.output(".csv, .json, .MAR or .PR; with --mode, .csv, .json or .MAP")
    ] = None,
    plot: options.Plot = None,
) -> None:
    """Marginals, correlations, energy, entropy and log Z of a model."""
    from cavity.cli.inputs import load_model, method_with, pair_in
    from cavity.cli.outputs import Outputs
    from cavity.cli.summaries import print_mode, print_result
    from cavity.formats.results import format_json, formatter_for
    from cavity.formats.states import format_mode_json, mode_formatter_for

    if mode:
        if method != "auto" or any((seconds, memory, eta, regions, clamp, sweeps, correlate, plot)):
            raise InputError("--mode goes only with --evidence, --observe, --beta, --seed, --json and -o.")
        outputs = Outputs(output, mode_formatter_for, None, [path, evidence])
        with showing_progress():
            found = cavity.most_probable(load_model(path, evidence, observe, beta), seed=seed or 0)
            outputs.write(found)
        return print(format_mode_json(found), end="") if json else print_mode(found)

    limits = {"seconds": seconds, "max_memory": memory and memory * 1e9}
    chosen = method_with(method, clamp, eta=eta, regions=regions, sweeps=sweeps, seed=seed, **limits)
    pairs: list[tuple[Hashable, Hashable]] = []
    outputs = Outputs(output, partial(formatter_for, pairs=pairs), plot, [path, evidence])
    with showing_progress():
        model = load_model(path, evidence, observe, beta)
        pairs += [pair_in(model, typed) for typed in correlate or ()]
        result = cavity.infer(model, chosen, tol=tol, strict=strict)
        for pair in pairs:
            # This may fail, and then no file must have been written.
            result.covariance(*pair)
        outputs.write(result, draw=lambda: cavity.plot_marginals(result))
    if not result.converged:
        warn(f"Warning: {result.method} did not converge. This is its last iterate, not an answer.")
    return print(format_json(result, pairs), end="") if json else print_result(result, pairs)
