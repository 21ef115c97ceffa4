"""`cavity risk`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import cavity
from cavity.cli import options
from cavity.cli.terminal import print_table, showing_progress, warn
from cavity.errors import InputError
from cavity.text import printable

_MOST_SHOWN = 20


def risk(
    contacts: Annotated[Path, Argument(help="CSV or Parquet: i, j, day or time, and perhaps weight or duration.")],
    tests: Annotated[Path, Argument(help="CSV or Parquet: person, day or time, and result.")],
    contacts_format: Annotated[str, Option(help="table or sociopatterns.")] = "table",
    method: Annotated[str, Option(help="bp or mf.")] = "bp",
    disease: Annotated[
        Path | None, Option(metavar="FILE", help="The disease's curves and error rates, in TOML.")
    ] = None,
    days: Annotated[int | None, Option(help="The last morning, if it is later than the records reach.")] = None,
    step: Annotated[float, Option(help="The length of a time step, in days.")] = 1.0,
    saturation: Annotated[float, Option(help="d seconds together weigh 1 - exp(-d / this).")] = 900.0,
    fit: Annotated[bool, Option("--fit", help="Scale the infectivity to make the tests most probable.")] = False,
    tol: Annotated[float, Option(help="Stop when a sweep moves no probability by more than this.")] = 1e-6,
    strict: Annotated[bool, Option(help="Fail rather than report an iterate that has not converged.")] = True,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json")] = None,
    plot: options.Plot = None,
) -> None:
    """Who is probably infected, given contacts and tests."""
    from cavity import epidemic
    from cavity.cli.outputs import Outputs
    from cavity.epidemic.saving import format_risk_json, ranked, risk_formatter_for

    if method.strip().lower() == "mf" and (disease or fit):
        raise InputError("Mean field has rates of its own, so it takes no --disease or --fit. Use --method bp.")
    outputs = Outputs(output, risk_formatter_for, plot, [contacts, tests, disease])
    with showing_progress():
        model = epidemic.Disease.read(disease) if disease else epidemic.Disease()
        records = epidemic.read_tracing(
            contacts, tests, days=days, step=step, saturation=saturation, contacts_format=contacts_format
        )
        scale = epidemic.fit_transmission(records, disease=model) if fit else None
        posterior = epidemic.risk(records, disease=model.scaled(scale or 1), method=method, tol=tol, strict=strict)
        outputs.write(posterior, scale, draw=lambda: cavity.plot_risk(posterior))
    if not posterior.converged:
        warn("Warning: belief propagation did not converge. This is its last iterate, not an answer.")
    if strangers := len(set(records.tested.tolist()) - set(records.pairs.ravel().tolist())):
        warn(f"Note: {strangers:,} of the tested people have no contacts. Both tables must spell ids alike.")
    if json:
        return print(format_risk_json(posterior, scale), end="")

    since = f" from {records.start:%Y-%m-%d}" if records.start else ""
    rows = [
        ("records", f"{len(records.people):,} people, {len(records.weights):,} contacts, {len(records.tested):,} tests")
    ]
    rows += [("period", f"{records.days:,} {'days' if step == 1 else 'steps'}{since}"), ("method", posterior.method)]
    rows += [] if posterior.log_likelihood is None else [("log P(tests)", f"{posterior.log_likelihood:.6g}")]
    rows += [("fitted scale", f"{scale:.3g} times the infectivity")] if scale else []
    print_table([*rows, ("infected now", f"{posterior.state()[:, 1].sum():.1f} expected")])
    print()
    table = ranked(posterior).head(_MOST_SHOWN)
    print_table(
        [table.columns, *([printable(person, 30), *(f"{p:.4f}" for p in rest)] for person, *rest in table.rows())]
    )
    return print("Highest score first. Write everyone with -o FILE or --json.")
