"""`cavity infer`."""

from collections.abc import Hashable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import cavity
from cavity.cli import options
from cavity.cli.terminal import showing_progress, warn
from cavity.errors import InputError
from cavity.inference.table import METHOD_PLACES


def infer(
    path: options.Model,
    evidence: Annotated[
        Path | None,
        Option(metavar="FILE", help="A UAI evidence file of one or more samples, or a table with a row for each case."),
    ] = None,
    observe: options.Observe = None,
    target: Annotated[
        list[str] | None, Option(metavar="VARIABLE", help="Compute only this marginal. May be repeated.")
    ] = None,
    method: Annotated[str, Option(help=f"One of {', '.join(METHOD_PLACES)}.")] = "auto",
    beta: options.Beta = 1.0,
    mode: Annotated[bool, Option("--mode", help="Find the most probable joint state in place of marginals.")] = False,
    best: Annotated[int | None, Option(metavar="K", help="With --mode, list the K most probable states.")] = None,
    over: Annotated[
        list[str] | None,
        Option(metavar="VARIABLE", help="With --mode, maximise over this one and sum the rest. May be repeated."),
    ] = None,
    query: Annotated[Path | None, Option(metavar="FILE", help="A UAI query file, in place of --over.")] = None,
    seconds: Annotated[float | None, Option(help="The time that auto, approx or --mode may take.")] = None,
    memory: Annotated[
        float | None, Option(metavar="GB", help="The memory that auto, approx or exact may take.")
    ] = None,
    eta: Annotated[float | None, Option(help="Fix the strength of a loop correction, from 0 to 1.")] = None,
    regions: Annotated[str | None, Option(help="bethe, chessboard, loops, cycles, windows or clusters.")] = None,
    clamp: Annotated[int, Option(metavar="K", help="Clamp this many variables around the method.")] = 0,
    sweeps: Annotated[int | None, Option(help="The length of each chain of gibbs.")] = None,
    bond: Annotated[int | None, Option(help="The bond of train, which otherwise raises it as needed.")] = None,
    entries: Annotated[
        float | None, Option(help="The largest table of mini-bucket or of a region, or all the work of exact.")
    ] = None,
    store: Annotated[Path | None, Option(metavar="FOLDER", help="Keep the slices of exact, to resume from.")] = None,
    seed: options.Seed = None,
    tol: Annotated[float, Option(help="Stop when a step moves no probability by more than this.")] = 1e-8,
    strict: Annotated[bool, Option(help="Fail rather than report an iterate that has not converged.")] = True,
    correlate: Annotated[
        list[str] | None, Option(metavar="A,B", help="Also give the covariance of two variables. May be repeated.")
    ] = None,
    explain: Annotated[bool, Option("--explain", help="Tell what auto or approx tried, and why.")] = False,
    column: options.Column = None,
    json: options.Json = False,
    output: Annotated[
        options.Paths, options.output(".csv, .json, .MAR or .PR; with --mode, .csv, .json, .MAP or .MMAP")
    ] = None,
    plot: options.Plot = None,
) -> None:
    """Marginals, correlations, energy, entropy and log Z of a model."""
    from cavity.cli.inputs import label_in, load_cases, load_model, method_with, pair_in
    from cavity.cli.outputs import Outputs
    from cavity.cli.summaries import print_result, print_rows
    from cavity.formats.results import format_json, format_rows_json, formatter_for, rows_formatter_for

    columns, inputs = options.columns(column), [path, evidence]
    settings: dict[str, Any] = {
        "seconds": seconds,
        "max_memory": memory and memory * 1e9,
        "max_entries": entries,
        "store": store,
    }
    settings |= {"eta": eta, "regions": regions, "sweeps": sweeps, "bond": bond}
    if mode:
        from cavity.cli.modes import find_modes

        others = (value for name, value in settings.items() if name != "seconds")
        if method != "auto" or any((*others, clamp, correlate, plot, target, explain)):
            raise InputError(
                "--mode goes only with --best, --over, --query, --seconds, --evidence, --observe, --beta, --seed, "
                "--column, --json and -o."
            )
        load = partial(load_model, path, evidence, observe, beta, columns)
        return find_modes(
            load, inputs, best=best, over=over, query=query, seconds=seconds, seed=seed or 0, json=json, output=output
        )
    if best is not None or over or query:
        raise InputError("--best, --over and --query go with --mode.")

    chosen = method_with(method, clamp, **settings)
    pairs: list[tuple[Hashable, Hashable]] = []
    outputs = Outputs(output, partial(formatter_for, pairs=pairs), plot, inputs)
    with showing_progress():
        model, cases = load_cases(path, evidence, observe, beta, columns)
        targets = [label_in(model, typed) for typed in target] if target else None
        run: dict[str, Any] = {"tol": tol, "strict": strict, "seed": seed or 0}
        if cases is not None:
            if correlate or plot or explain:
                raise InputError("--correlate, --plot and --explain take one row of evidence, and this file has many.")
            outputs = Outputs(output, rows_formatter_for, None, inputs)
            outputs.write(rows := cavity.compile(model, chosen, **run).infer_many(cases, targets))
        else:
            pairs += [pair_in(model, typed) for typed in correlate or ()]
            result = (
                cavity.compile(model, chosen, **run).infer(None, targets)
                if targets
                else cavity.infer(model, chosen, **run)
            )
            # This may fail, and then no file must have been written.
            report = format_json(result, pairs) if json else [result.covariance(*pair) for pair in pairs]
            outputs.write(result, draw=lambda: cavity.plot_marginals(result))
    for each in rows.approximate.values() if cases is not None else [result]:
        if not each.converged:
            warn(f"Warning: {each.method} did not converge. This is its last iterate, not an answer.")
    if cases is not None:
        return print(format_rows_json(rows), end="") if json else print_rows(model, rows)
    return print(report, end="") if json else print_result(result, pairs, explain)
