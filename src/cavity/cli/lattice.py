"""`cavity lattice`."""

from typing import Annotated

from typer import Option

import cavity
from cavity.cli import options
from cavity.cli.terminal import print_table
from cavity.errors import InputError

_CRITICAL_POINTS = {
    "beta_p": "the last stable state with m = 0",
    "beta_m": "the first stable state with m > 0",
    "beta_bethe": "Bethe",
    "beta_mean_field": "mean field",
}


def lattice(
    dimension: Annotated[int | None, Option(help="Of a hypercubic lattice; 3 by default.")] = None,
    kind: Annotated[str | None, Option(help="triangular, bcc or fcc, in place of a dimension.")] = None,
    side: Annotated[int | None, Option(help="The periodic side. It is infinite by default.")] = None,
    closure: Annotated[str, Option(help="dc, variance, ep, univariate-ep, bethe or mean-field.")] = "dc",
    beta: Annotated[list[float] | None, Option(help="List the states at this beta. May be repeated.")] = None,
    field: Annotated[list[float] | None, Option(help="And in this field; 0 by default. May be repeated.")] = None,
    series: Annotated[int | None, Option(metavar="ORDER", help="Expand 1 / (2 d beta_p) in 1 / d.")] = None,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json")] = None,
    plot: options.Plot = None,
) -> None:
    """Critical points and states of the Ising ferromagnet on a lattice."""
    from cavity.cli.outputs import Outputs
    from cavity.lattice import Ferromagnet, critical_series
    from cavity.lattice.saving import format_lattice_json, lattice_formatter_for, summarise

    if kind and dimension is not None:
        raise InputError("Give a --dimension or a --kind, not both.")
    if field and not beta:
        raise InputError("A --field needs a --beta.")
    outputs = Outputs(output, lattice_formatter_for, plot, [])
    shape = kind or (3 if dimension is None else dimension)
    ferromagnet = Ferromagnet(shape, side, closure)
    summary = summarise(ferromagnet, beta or [], field or [0.0])
    if series is not None:
        summary["series"] = list(map(str, critical_series(series)))
    outputs.write(
        ferromagnet, summary, draw=lambda: cavity.plot_lattice(ferromagnet, Ferromagnet(shape, side, "bethe"))
    )
    if json:
        return print(format_lattice_json(ferromagnet, summary), end="")

    print(f"{ferromagnet.description}, closure {ferromagnet.closure}")
    print_table(
        (name, f"{summary[name]:.9f}" if summary[name] else "none", what) for name, what in _CRITICAL_POINTS.items()
    )
    if summary["beta_p"] and summary["beta_p"] < (summary["beta_m"] or float("inf")):
        print(
            "There is no stable solution in zero field "
            + ("between the two." if summary["beta_m"] else "above beta_p.")
        )
    if series is not None:
        print("1 / (2 d beta_p), from d^0 down:", *summary["series"])
    rows: list[list[object]] = []
    for point in summary["points"]:
        found = [
            [f"{m:.9f}", f"{c:.9f}", "stable" if is_stable else "unstable"]
            for m, c, is_stable in map(dict.values, point["states"])
        ]
        rows += [[f"{point['beta']:g}", f"{point['field']:g}", *state] for state in found or [["", "", "no solution"]]]
    if rows:
        print()
        print_table([["beta", "field", "magnetization", "correlation", ""], *rows])
    return None
