"""`cavity infer`."""

from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import cavity
from cavity.cli import options
from cavity.cli.terminal import print_table, showing_progress, warn
from cavity.text import printable

if TYPE_CHECKING:
    from cavity.formats.files import PathLike

_MOST_VARIABLES = 20
_MOST_STATES = 8


def infer(
    path: options.Model,
    evidence: options.Evidence = None,
    observe: options.Observe = None,
    method: Annotated[str, Option(help="auto, exact, bp, dc or bethe-lr.")] = "auto",
    beta: options.Beta = 1.0,
    eta: Annotated[float | None, Option(help="Fix the strength of a loop correction, from 0 to 1.")] = None,
    tol: Annotated[float, Option(help="Stop when a step moves no probability by more than this.")] = 1e-8,
    strict: Annotated[bool, Option(help="Fail rather than report an iterate that has not converged.")] = True,
    correlate: Annotated[
        list[str] | None, Option(metavar="A,B", help="Also give the covariance of two variables. May be repeated.")
    ] = None,
    json: options.Json = False,
    output: Annotated[
        list[Path] | None,
        Option("--output", "-o", metavar="FILE", help="Write .csv, .json, .MAR or .PR. May be repeated."),
    ] = None,
    plot: options.Plot = None,
) -> None:
    """Marginals, correlations, energy, entropy and log Z of a model."""
    from cavity.cli.inputs import check_outputs, load_model, method_with, pair_in
    from cavity.formats.files import write_files
    from cavity.formats.results import format_json, formatter_for
    from cavity.plots.pictures import picture_format, render

    chosen = method_with(method, eta=eta)
    formatters = {file: formatter_for(file) for file in output or ()}
    kind = picture_format(plot) if plot else ""
    check_outputs([*formatters, plot], [path, evidence])
    with showing_progress():
        model = load_model(path, evidence, observe, beta)
        pairs = [pair_in(model, typed) for typed in correlate or ()]
        result = cavity.infer(model, chosen, tol=tol, strict=strict)
        covariances = [_covariance_row(result, *pair) for pair in pairs]
        files: dict[PathLike, str | bytes] = {
            file: format_json(result, pairs) if formatter is format_json else formatter(result)
            for file, formatter in formatters.items()
        }
        if plot:
            files[plot] = render(cavity.plot_marginals(result), kind)
        write_files(files)
    if not result.converged:
        warn(f"Warning: {result.method} did not converge. This is its last iterate, not an answer.")
    if json:
        print(format_json(result, pairs), end="")
    else:
        _print_summary(result, covariances)


def _covariance_row(result: "cavity.Result", a: Hashable, b: Hashable) -> tuple[str, str]:
    table = result.covariance(a, b)
    if table.shape == (2, 2):
        return f"{a}, {b}", f"connected correlation {result.correlation(a, b):.6g}"
    return f"{a}, {b}", f"p(a, b) - p(a) p(b) is at most {abs(table).max():.6g} in size; --json has the table"


def _print_summary(result: "cavity.Result", covariances: Sequence[tuple[str, str]]) -> None:
    how = [result.method]
    if result.eta is not None:
        how.append(f"eta {result.eta:g}")
    if result.iterations:
        how.append(f"{'converged in' if result.converged else 'NOT converged after'} {result.iterations:,} steps")
    figures = {"log Z": result.log_z, "energy": result.energy, "entropy": result.entropy}
    rows = [("model", f"{len(result.variables):,} variables, {len(result.model.factors):,} factors")]
    rows += [("method", ", ".join(how))]
    rows += [("mean error", f"about {result.error_estimate:.1e}")] if result.error_estimate else []
    rows += [(name, f"{value:.10g}") for name, value in figures.items() if value is not None]
    print_table([*rows, *covariances])
    print()
    shown = range(min(len(result.variables), _MOST_VARIABLES))
    print_table([("variable", "state: probability"), *(_marginal_row(result, index) for index in shown)])
    if len(result.variables) > len(shown):
        print(f"... and {len(result.variables) - len(shown):,} more. Write them all with -o FILE or --json.")


def _marginal_row(result: "cavity.Result", index: int) -> tuple[str, str]:
    names, marginal = result.variables.states(index), result.marginals.flat.row(index)
    likeliest = sorted((-marginal).argsort(kind="stable")[:_MOST_STATES])
    states = "  ".join(f"{names[state]}: {marginal[state]:.6f}" for state in likeliest)
    return printable(result.variables[index], 40), states + ("  ..." if len(names) > _MOST_STATES else "")
