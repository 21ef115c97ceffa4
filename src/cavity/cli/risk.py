"""`cavity risk`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import cavity
from cavity.cli import options
from cavity.cli.rankings import print_risks
from cavity.cli.terminal import showing_progress, warn
from cavity.errors import InputError


def risk(
    contacts: Annotated[Path, Argument(help="CSV or Parquet: i, j, day or time, and perhaps weight or duration.")],
    tests: Annotated[Path, Argument(help="CSV or Parquet: person, day or time, and result.")],
    contacts_format: Annotated[str, Option(help="table or sociopatterns.")] = "table",
    method: Annotated[str, Option(help="bp or mf.")] = "bp",
    disease: options.Disease = None,
    days: Annotated[int | None, Option(help="The last morning, if it is later than the records reach.")] = None,
    step: Annotated[float, Option(help="The length of a time step, in days.")] = 1.0,
    saturation: Annotated[float, Option(help="d seconds together weigh 1 - exp(-d / this).")] = 900.0,
    fit: Annotated[bool, Option("--fit", help="Scale the infectivity to make the tests most probable.")] = False,
    tol: options.RiskTolerance = 1e-6,
    strict: options.RiskStrict = True,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json")] = None,
    plot: options.Plot = None,
) -> None:
    """Who is probably infected, given contacts and tests."""
    import numpy as np

    from cavity import epidemic
    from cavity.cli.outputs import Outputs
    from cavity.epidemic.saving import risk_formatter_for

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
    if strangers := len(np.unique(records.tested[~np.isin(records.tested, records.pairs, kind="table")])):
        warn(f"Note: {strangers:,} of the tested people have no contacts. Both tables must spell ids alike.")
    counts = f"{len(records.people):,} people, {len(records.weights):,} contacts, {len(records.tested):,} tests"
    print_risks(posterior, counts, scale, json)
