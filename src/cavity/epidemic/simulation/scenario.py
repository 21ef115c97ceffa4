"""What to simulate, and what came of it."""

from dataclasses import dataclass, field

from cavity.errors import InputError
from cavity.model.checks import require_count, require_number
from cavity.model.tabular import Columns, Tabular
from cavity.numerics.arrays import Ints

_MOST_PEOPLE, _MOST_DAYS = 10**8, 3650


@dataclass(frozen=True)
class Scenario:
    population: int = 10_000
    days: int = 60
    initial: int = 5
    """Cases on day 0."""
    start: int = 10
    """The first day on which the ranker's choices are tested. Symptoms are reported from day 0."""
    tests: int = 100
    """A day, for the ranker."""
    households: bool = False
    """Quarantine the cohabitants of each confirmed case, untested."""
    test_households: bool = False
    """Quarantine them and test them once, outside the budget."""
    false_negative: float = 0.0
    adoption: float = 1.0
    """The share of people who use the app."""
    reporting: float = 0.5
    """The share of mild cases who report their symptoms. All severe ones do."""
    seed: int = 0

    def __post_init__(self) -> None:
        require_count(self.population, "population", 2, _MOST_PEOPLE)
        require_count(self.days, "days", 1, _MOST_DAYS)
        require_count(self.initial, "initial", 0, self.population)
        for name in ("start", "tests", "seed"):
            require_count(getattr(self, name), name)
        for name in ("false_negative", "adoption", "reporting"):
            require_number(getattr(self, name), name, 0, 1)
        if {self.households, self.test_households} - {True, False}:
            raise InputError("households and test_households must be True or False.")


@dataclass(frozen=True, eq=False)
class Simulation(Tabular):
    """Each array has a number for the end of each day from 0."""

    _summary = ("ranker",)

    scenario: Scenario
    ranker: str
    infected: Ints = field(repr=False)
    """Infectious, and not in hospital."""
    cumulative: Ints = field(repr=False)
    tests: Ints = field(repr=False)
    """Taken that day, within the budget or not."""
    confirmed: Ints = field(repr=False)
    """That day."""
    quarantined: Ints = field(repr=False)
    compartments: dict[str, Ints] = field(repr=False)

    def columns(self) -> Columns:
        names = "infected", "cumulative", "tests", "confirmed", "quarantined"
        return {"day": range(self.scenario.days)} | {name: getattr(self, name) for name in names} | self.compartments
