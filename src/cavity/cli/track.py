"""`cavity track`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import cavity
from cavity.cli import options
from cavity.cli.rankings import print_risks
from cavity.cli.terminal import showing_progress
from cavity.errors import InputError


def track(
    state: Annotated[Path, Argument(help="The tracker's file. It is created if it does not exist.")],
    contacts: Annotated[Path | None, Option(metavar="FILE", help="The next day's contacts, or later days'.")] = None,
    tests: Annotated[Path | None, Option(metavar="FILE", help="New test results.")] = None,
    disease: options.Disease = None,
    window: Annotated[int | None, Option(help="How many days a new tracker keeps; 21 by default.")] = None,
    tol: options.RiskTolerance = 1e-4,
    strict: options.RiskStrict = True,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json")] = None,
    plot: options.Plot = None,
) -> None:
    """Add a day's contacts and tests to a stored window of days, and rank everyone."""
    from cavity import epidemic
    from cavity.cli.outputs import Outputs
    from cavity.epidemic.saving import risk_formatter_for
    from cavity.formats.files import require_writable

    if state.exists() and (disease or window is not None):
        raise InputError(f"{state} has its disease and window already. Leave them out, or start another file.")
    require_writable(state)
    outputs = Outputs(output, risk_formatter_for, plot, [state, contacts, tests, disease])
    with showing_progress():
        if state.exists():
            tracker = epidemic.Tracker.load(state)
        else:
            model = epidemic.Disease.read(disease) if disease else None
            tracker = epidemic.Tracker(model, 21 if window is None else window)
        if contacts:
            tracker.add_day(contacts, tests)
        elif tests:
            tracker.add_tests(tests)
        posterior = tracker.risk(tol=tol, strict=strict)
        outputs.write(posterior, None, draw=lambda: cavity.plot_risk(posterior))
        if contacts or tests:
            tracker.save(state)
    print_risks(posterior, f"{len(tracker.people):,} people, kept from day {posterior.first_day}", None, json)
