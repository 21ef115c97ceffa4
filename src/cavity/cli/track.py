"""`cavity track`."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cavity.cli import options, rankings
from cavity.cli.terminal import showing_progress
from cavity.errors import InputError


def track(
    state: Annotated[Path, Argument(help="The tracker's file. It is created if it does not exist.")],
    contacts: Annotated[Path | None, Option(metavar="FILE", help="The next day's contacts, or later days'.")] = None,
    tests: Annotated[Path | None, Option(metavar="FILE", help="New test results.")] = None,
    column: options.Column = None,
    disease: options.Disease = None,
    learn: rankings.Learn = None,
    window: Annotated[int | None, Option(help="How many days a new tracker keeps; 21 by default.")] = None,
    tol: rankings.Tolerance = None,
    strict: options.RiskStrict = True,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json")] = None,
    plot: options.Plot = None,
    transmissions: rankings.TransmissionsFile = None,
    chains: rankings.ChainsFile = None,
) -> None:
    """Add a day's contacts and tests to a stored window of days, and rank everyone."""
    from cavity import epidemic
    from cavity.epidemic.custody import locked
    from cavity.formats.files import require_writable, write_files

    require_writable(state)
    files = rankings.RiskFiles(output, plot, transmissions, chains, [state, contacts, tests, disease])
    with showing_progress(), locked(state) if contacts or tests else nullcontext():
        if not state.exists():
            model = epidemic.Disease.read(disease) if disease else None
            tracker = epidemic.Tracker(model, 21 if window is None else window, learn=learn or None)
        elif disease or learn or window is not None:
            raise InputError(f"{state} has its disease and window already. Leave them out, or start another file.")
        else:
            tracker = epidemic.Tracker.load(state)
        if contacts:
            tracker.add_day(contacts, tests, columns=options.columns(column))
        elif tests:
            tracker.add_tests(tests, columns=options.columns(column))
        posterior = tracker.risk(tol=tol, strict=strict)
        if contacts or tests:
            tracker.save(state, along_with=files.contents(posterior))
        else:
            write_files(files.contents(posterior))
    records = f"{len(posterior.people):,} people, kept from day {posterior.first_day}"
    rankings.print_risks(posterior, records, json, files.are_traced)
