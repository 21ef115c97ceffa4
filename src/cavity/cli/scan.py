"""`cavity scan`."""

import math
from typing import Annotated

from typer import Option

import cavity
from cavity.cli import options
from cavity.cli.terminal import print_table, showing_progress
from cavity.errors import InputError


def scan(
    path: options.Model,
    betas: Annotated[
        list[str] | None,
        Option(
            "--betas",
            "--beta",
            metavar="LIST",
            help="Such as 0.3,0.4 or FIRST:LAST:COUNT; 0.05:1:20 by default. May be repeated.",
        ),
    ] = None,
    evidence: options.Evidence = None,
    observe: options.Observe = None,
    target: Annotated[float, Option(help="Stop at this relative error of the specific heat.")] = 0.006,
    work: Annotated[float, Option(help="Or after this many counted units, of about a nanosecond each.")] = 6e10,
    seed: options.Seed = None,
    strict: Annotated[bool, Option(help="Fail rather than report replicas that are not in equilibrium.")] = True,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json")] = None,
    plot: options.Plot = None,
) -> None:
    """Energy, entropy, specific heat and order against the inverse temperature."""
    from cavity.cli.inputs import load_model
    from cavity.cli.outputs import Outputs
    from cavity.formats.scans import format_scan_json, scan_formatter_for
    from cavity.model.scan import QUANTITIES

    chosen = [beta for typed in betas or ["0.05:1:20"] for part in typed.split(",") for beta in _betas_in(part)]
    outputs = Outputs(output, scan_formatter_for, plot, [path, evidence])
    with showing_progress():
        model = load_model(path, evidence, observe, 1.0)
        table = cavity.scan(model, chosen, target=target, work=work, seed=seed or 0, strict=strict)
        outputs.write(table, draw=lambda: cavity.plot_scan(table))
    if json:
        print(format_scan_json(table), end="")
        return
    print(
        f"{len(model.variables):,} variables, by {table.method}" + ("" if table.converged else ", NOT in equilibrium")
    )
    rows = zip(table.betas, table.values, table.errors, strict=True)
    cells = ([f"{beta:g}", *map(_with_error, values, errors, strict=True)] for beta, values, errors in rows)
    print_table([["beta", *QUANTITIES], *cells])


def _betas_in(typed: str) -> list[float]:
    from cavity.inference.scan import MOST_BETAS

    try:
        if ":" not in typed:
            return [float(typed)]
        first, last, count = (kind(part) for kind, part in zip((float, float, int), typed.split(":"), strict=True))
    except ValueError:
        raise InputError(f"--betas takes numbers such as 0.3,0.4, or FIRST:LAST:COUNT, not {typed!r}.") from None
    if not 2 <= count <= MOST_BETAS:
        raise InputError(f"The COUNT in --betas {typed} must be from 2 to {MOST_BETAS:,}.")
    return [float(f"{(first * (count - 1 - k) + last * k) / (count - 1):.15g}") for k in range(int(count))]


def _with_error(value: float, error: float) -> str:
    """With the standard error of the last two digits in brackets, as in 1.234(56)."""
    if error < 1e-9:
        return f"{value:.6g}"
    digits = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:.{digits}f}({error * 10**digits:.0f})"
