"""Results and modes as short tables."""

from collections.abc import Hashable

from cavity.cli.terminal import print_table
from cavity.formats.results import Pairs
from cavity.model.cases import Results
from cavity.model.factor_graph import FactorGraph
from cavity.model.result import Result
from cavity.model.variables import Variables
from cavity.text import printable

MOST_VARIABLES = 20
_MOST_STATES = 8
_MOST_COLUMNS = 5


def print_result(result: Result, pairs: Pairs, explain: bool) -> None:
    how = [result.method, result.details, "" if result.eta is None else f"eta {result.eta:.5g}"]
    if result.iterations:
        how.append(f"{'converged in' if result.converged else 'NOT converged after'} {result.iterations:,} steps")
    rows = [("method", ", ".join(filter(None, how)))]
    if result.factor_error_estimate:
        errors = f"about {result.error_estimate:.1e} on variables and {result.factor_error_estimate:.1e} on factors"
        rows.append(("mean error", errors))
    if len(result.variables) == len(result.model.variables):
        rows += _figures(result)
    rows += [_covariance_row(result, *pair) for pair in pairs]
    marginals = [_marginal(result, index) for index in range(min(len(result.variables), MOST_VARIABLES))]
    print_by_variable(result.model, result.variables, rows, "state: probability", marginals)
    if explain:
        print()
        steps = [
            (method, f"{work:.1e}", "" if error is None else f"{error:.1e}", outcome)
            for method, work, error, outcome in result.trace
        ]
        print_table([("tried", "work", "own error", "outcome"), *steps] if steps else [("Only this method was run.",)])


def _figures(result: Result) -> list[tuple[str, str]]:
    figures = {"log Z": result.log_z, "energy": result.energy, "entropy": result.entropy}
    rows = {name: f"{value:.10g}" for name, value in figures.items() if value is not None}
    if result.log_z_error:
        rows["log Z"] += f" +- {result.log_z_error:.1e}"
    if result.log_z_error != 0:
        rows["log Z bounds"] = "{:.10g} to {:.10g}".format(*result.log_z_bounds)
    return [*rows.items(), *[("withheld", result.withheld)] * bool(result.withheld)]


def print_rows(model: FactorGraph, results: Results) -> None:
    variables, shown = results.variables, range(min(len(results.variables), _MOST_COLUMNS))
    worst = max(filter(None, results.error_estimate.tolist()), default=0)
    how = f"{len(results.approximate):,} approximate, with errors up to about {worst:.1e}"
    counts = f"{len(results):,}, of which {results.impossible.sum():,} impossible" + f" and {how}" * bool(
        results.approximate
    )
    print_table([_size(model), ("rows", counts)])
    print()
    lines = [["row", "log Z", *(printable(variables[k], 24) for k in shown)]]
    for row, log_z in enumerate(results.log_z[:MOST_VARIABLES].tolist()):
        marginals = [results.marginals[variables[k]][row] for k in shown]
        cells = [f"{printable(variables.states(k)[p.argmax()], 16)}: {p.max():.4f}" for k, p in enumerate(marginals)]
        figures = (
            ["impossible", *[""] * len(cells)]
            if results.impossible[row]
            else ["" if log_z is None else f"{log_z:.6g}", *cells]
        )
        lines.append([str(row), *figures])
    print_table(lines)
    print("Each cell is the likeliest state. Write all the marginals with -o FILE or --json.")


def _size(model: FactorGraph) -> tuple[str, str]:
    return "model", f"{len(model.variables):,} variables, {len(model.factors):,} factors"


def print_by_variable(
    model: FactorGraph, variables: Variables, rows: list[tuple[str, str]], heading: str, cells: list[Hashable]
) -> None:
    size = len(variables)
    print_table([_size(model), *rows])
    print()
    print_table([("variable", heading), *((printable(variables[k], 40), cell) for k, cell in enumerate(cells))])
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
