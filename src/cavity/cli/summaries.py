"""Results and modes as short tables."""

from collections.abc import Hashable

from cavity.cli.terminal import print_table
from cavity.formats.results import Pairs
from cavity.model.factor_graph import FactorGraph
from cavity.model.result import Mode, Result
from cavity.text import printable

_MOST_VARIABLES = 20
_MOST_STATES = 8


def print_result(result: Result, pairs: Pairs) -> None:
    how = [result.method, result.details, "" if result.eta is None else f"eta {result.eta:.5g}"]
    if result.iterations:
        how.append(f"{'converged in' if result.converged else 'NOT converged after'} {result.iterations:,} steps")
    rows = [("method", ", ".join(filter(None, how)))]
    if result.factor_error_estimate:
        errors = f"about {result.error_estimate:.1e} on variables and {result.factor_error_estimate:.1e} on factors"
        rows.append(("mean error", errors))
    figures = {"log Z": result.log_z, "energy": result.energy, "entropy": result.entropy}
    rows += [(name, f"{value:.10g}") for name, value in figures.items() if value is not None]
    rows += [_covariance_row(result, *pair) for pair in pairs]
    marginals = [_marginal(result, index) for index in range(min(len(result.variables), _MOST_VARIABLES))]
    _print(result.model, rows, "state: probability", marginals)


def print_mode(mode: Mode) -> None:
    how = "exact" if mode.method == "exact" else "search: the best state found, and a better one may exist"
    states = [mode.model.variables.states(k)[state] for k, state in enumerate(mode.state[:_MOST_VARIABLES])]
    _print(mode.model, [("method", how), ("log weight", f"{mode.log_weight:.10g}")], "state", states)


def _print(model: FactorGraph, rows: list[tuple[str, str]], heading: str, cells: list[Hashable]) -> None:
    size = len(model.variables)
    print_table([("model", f"{size:,} variables, {len(model.factors):,} factors"), *rows])
    print()
    print_table([("variable", heading), *((printable(model.variables[k], 40), cell) for k, cell in enumerate(cells))])
    if size > len(cells):
        print(f"... and {size - len(cells):,} more. Write them all with -o FILE or --json.")


def _covariance_row(result: Result, a: Hashable, b: Hashable) -> tuple[str, str]:
    table = result.covariance(a, b)
    if table.shape == (2, 2):
        return f"{a}, {b}", f"connected correlation {result.correlation(a, b):.6g}"
    return f"{a}, {b}", f"p(a, b) - p(a) p(b) is at most {abs(table).max():.6g} in size; --json has the table"


def _marginal(result: Result, index: int) -> Hashable:
    names, marginal = result.variables.states(index), result.marginals.flat.row(index)
    likeliest = sorted((-marginal).argsort(kind="stable")[:_MOST_STATES])
    states = "  ".join(f"{names[state]}: {marginal[state]:.6f}" for state in likeliest)
    return states + ("  ..." if len(names) > _MOST_STATES else "")
