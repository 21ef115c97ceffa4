"""`cavity simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import cavity
from cavity.cli import options
from cavity.cli.terminal import print_table, showing_progress

_MOST_ROWS = 20


def simulate(
    population: Annotated[int, Option(help="The number of people.")] = 10_000,
    days: Annotated[int, Option(help="The number of days, from day 0.")] = 60,
    initial: Annotated[int, Option(help="Cases on day 0.")] = 5,
    start: Annotated[int, Option(help="The first day on which the ranker's choices are tested.")] = 10,
    tests: Annotated[int, Option(help="The ranker's tests a day.")] = 100,
    ranker: Annotated[str, Option(help="none (no control at all), random, tracing, mf or bp.")] = "bp",
    households: Annotated[bool, Option("--households", help="Quarantine each case's cohabitants.")] = False,
    test_households: Annotated[
        bool, Option("--test-households", help="Quarantine them and test them, outside the budget.")
    ] = False,
    false_negative: Annotated[float, Option(help="The chance that a test misses a case.")] = 0.0,
    adoption: Annotated[float, Option(help="The share of people who use the app.")] = 1.0,
    reporting: Annotated[float, Option(help="The share of mild cases who report their symptoms.")] = 0.5,
    seed: options.Seed = 0,
    parameters: Annotated[Path | None, Option(metavar="FILE", help="Changes to the parameters, in TOML.")] = None,
    show_parameters: Annotated[bool, Option("--show-parameters", help="Print the default parameters.")] = False,
    checkpoint: Annotated[
        Path | None, Option(metavar="FILE", help="Save here as the run goes, and resume from here if it exists.")
    ] = None,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json")] = None,
    plot: options.Plot = None,
) -> None:
    """An epidemic in a simulated population, under a policy of testing and quarantine."""
    from cavity import epidemic
    from cavity.cli.outputs import Outputs
    from cavity.epidemic.simulation.parameters import DEFAULTS
    from cavity.epidemic.simulation.saving import curves_formatter_for, format_curves_json

    if show_parameters:
        return print(DEFAULTS.read_text(), end="")
    policy = households, test_households, false_negative, adoption, reporting
    scenario = epidemic.Scenario(population, days, initial, start, tests, *policy, seed or 0)
    outputs = Outputs(output, curves_formatter_for, plot, [parameters, checkpoint])
    with showing_progress():
        outcome = epidemic.simulate(scenario, ranker, epidemic.Parameters.read(parameters), checkpoint=checkpoint)
        outputs.write(outcome, draw=lambda: cavity.plot_simulation(outcome))
    if json:
        return print(format_curves_json(outcome), end="")

    share, peak = outcome.cumulative[-1] / population, outcome.infected.argmax()
    rows = [
        ("ranker", outcome.ranker),
        ("ever infected", f"{outcome.cumulative[-1]:,} of {population:,} ({share:.1%})"),
    ]
    rows += [("peak", f"{outcome.infected[peak]:,} on day {peak}"), ("dead", f"{outcome.compartments['dead'][-1]:,}")]
    print_table(rows)
    print()
    curves, names = outcome.columns(), ("day", "infected", "cumulative", "tests", "confirmed", "quarantined")
    shown = sorted({*range(0, days, -(-days // _MOST_ROWS)), days - 1})
    print_table([names, *([f"{curves[name][day]:,}" for name in names] for day in shown)])
    return print("Write every day and compartment with -o FILE or --json.")
