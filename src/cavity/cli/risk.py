"""`cavity risk`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cavity.cli import options, rankings
from cavity.cli.terminal import showing_progress
from cavity.errors import InputError

_TOL = 1e-6


def risk(
    contacts: Annotated[Path, Argument(help="CSV or Parquet: i, j, day or time, and perhaps weight or duration.")],
    tests: Annotated[Path, Argument(help="CSV or Parquet: person, day or time, result, and perhaps onset.")],
    contacts_format: Annotated[str, Option(help="table or sociopatterns.")] = "table",
    column: options.Column = None,
    method: Annotated[str, Option(help="bp or mf.")] = "bp",
    disease: options.Disease = None,
    days: Annotated[int | None, Option(help="The last morning, if it is later than the records reach.")] = None,
    step: Annotated[float, Option(help="The length of a time step, in days.")] = 1.0,
    saturation: Annotated[float, Option(help="d seconds together weigh 1 - exp(-d / this).")] = 900.0,
    fit: Annotated[bool, Option("--fit", help="Learn the transmission, even with --disease.")] = False,
    learn: rankings.Learn = None,
    tol: rankings.Tolerance = None,
    strict: options.RiskStrict = True,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json")] = None,
    plot: options.Plot = None,
    transmissions: rankings.TransmissionsFile = None,
    chains: rankings.ChainsFile = None,
) -> None:
    """Who is probably infected, given contacts and tests."""
    from cavity import epidemic
    from cavity.formats.files import write_files

    if method.strip().lower() == "mf" and (disease or fit or learn):
        raise InputError(
            "Mean field has rates of its own, so it takes no --disease, --fit or --learn. Use --method bp."
        )
    files = rankings.RiskFiles(output, plot, transmissions, chains, [contacts, tests, disease])
    learn = [*(learn or ()), "transmission"] if fit and (disease or learn) else learn or None
    tol = _TOL if tol is None and disease and not learn else tol
    with showing_progress():
        model, columns = epidemic.Disease.read(disease) if disease else None, options.columns(column)
        records = epidemic.read_tracing(
            contacts,
            tests,
            days=days,
            step=step,
            saturation=saturation,
            contacts_format=contacts_format,
            columns=columns,
        )
        posterior = epidemic.risk(records, disease=model, method=method, learn=learn, tol=tol, strict=strict)
        write_files(files.contents(posterior))
    counts = f"{len(records.people):,} people, {len(records.pairs):,} contacts, {len(records.tested):,} tests"
    rankings.print_risks(posterior, counts, json, files.are_traced)
