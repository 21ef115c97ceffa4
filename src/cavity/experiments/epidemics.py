"""Containing an epidemic: figures 7.5 to 7.9."""

from typing import Any

from cavity import epidemic
from cavity.experiments.experiment import Experiment, Points, points
from cavity.plots.panels import Panel
from cavity.sweeps import grid

# The first cases and the first day of testing; and in the reduced runs, the first cases and the share of the tests.
_SCENARIOS = {"A": (50, 10, 5, 1 / 20), "B": (20, 7, 4, 1 / 10)}
_BUDGETS = {"A": (625, 1250, 2500, 5000), "B": (250, 500, 1000)}


def course(panel: str, ranker: str, seed: int, **scenario: Any) -> Points:
    infected = epidemic.simulate(epidemic.Scenario(seed=seed, **scenario), ranker).infected
    return points(panel, ranker, range(len(infected)), infected)


def _figure(title: str, cases: list[tuple[str, int, dict[str, Any]]], columns: int = 4) -> Experiment:
    """Each case is a scenario, its tests a day at full size, and other options."""
    names = [
        ", ".join(
            [
                f"{letter}, budget {tests}",
                *(f"{key.replace('_', ' ')} {value}" for key, value in options.items() if key != "households"),
            ]
        )
        for letter, tests, options in cases
    ]

    def tasks(full: bool) -> list[Any]:
        found = []
        for name, (letter, tests, options) in zip(names, cases, strict=True):
            initial, start, fewer, share = _SCENARIOS[letter]
            size = {"population": 500_000, "days": 100, "initial": initial, "tests": tests}
            size = size if full else {"population": 6000, "days": 50, "initial": fewer, "tests": round(share * tests)}
            runs = grid(ranker=["random", "tracing", "mf", "bp"], seed=range(3))
            found += [{"panel": name, "start": start, **size, **options, **run} for run in runs]
        return found

    panels = {
        name: Panel("day", "infected", y_scale="symlog", y_range=(0, None), mark=_SCENARIOS[case[0]][1])
        for name, case in zip(names, cases, strict=True)
    }
    return Experiment(title, course, tasks, panels, columns)


def _varying(option: str, values: list[float], budgets: dict[str, int]) -> list[tuple[str, int, dict[str, Any]]]:
    return [
        (letter, tests, {"households": True, option: value}) for letter, tests in budgets.items() for value in values
    ]


EXPERIMENTS: dict[str, Experiment] = {
    "7.5": _figure("Scenario A", [("A", tests, {}) for tests in _BUDGETS["A"]]),
    "7.6": _figure("Scenario B", [("B", tests, {}) for tests in _BUDGETS["B"]], 3),
    "7.7": _figure(
        "With households in quarantine",
        [(letter, tests, {"households": True}) for letter, budgets in _BUDGETS.items() for tests in budgets],
    ),
    "7.8": _figure(
        "Tests that miss cases", _varying("false_negative", [0.09, 0.19, 0.31, 0.4], {"A": 2500, "B": 1000})
    ),
    "7.9": _figure("Partial adoption of the app", _varying("adoption", [0.9, 0.8, 0.7, 0.6], {"A": 5000, "B": 1000})),
}
