"""What is known of each person, given the tests."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

import numpy as np

from cavity.errors import InputError
from cavity.model.checks import require_count, require_number
from cavity.model.tabular import Columns, Tabular, label_array
from cavity.model.tracing import Tracing
from cavity.numerics.arrays import Floats


class Period(NamedTuple):
    first_day: int
    days: int
    """The last morning."""
    step: float
    """The length of one of these days, in real days."""
    start: datetime | None
    """When day 0 begins, if the records have dates."""


@dataclass(frozen=True, eq=False)
class Posterior(Tabular):
    """Arrays have a row for each of `people`."""

    _summary = "method", "converged", "days", "log_likelihood"

    people: Sequence[Hashable] = field(repr=False)
    period: Period
    method: str
    converged: bool
    iterations: int
    log_likelihood: float | None
    """log P(tests), in Bethe's approximation. Mean field has none, nor has a window that has moved on."""
    susceptible: Floats = field(repr=False)
    recovered: Floats = field(repr=False)
    """Both have a column for each morning from `first_day` to `days`."""

    @property
    def first_day(self) -> int:
        """0, unless a tracker's window has moved on."""
        return self.period.first_day

    @property
    def days(self) -> int:
        return self.period.days

    def state(self, day: int | None = None) -> Floats:
        """P(S), P(I) and P(R) on that morning, before the day's contacts. None is the last."""
        require_count(day := self.days if day is None else day, "day", self.first_day, self.days)
        susceptible, recovered = self.susceptible[:, day - self.first_day], self.recovered[:, day - self.first_day]
        return np.column_stack([susceptible, 1 - susceptible - recovered, recovered]).clip(0, 1)

    @property
    def infected(self) -> Floats:
        """P(I), with a column for each morning."""
        return (1 - self.susceptible - self.recovered).clip(0, 1)

    @property
    def infection_day(self) -> Floats:
        """The distribution of the day of infection: before the first day, on each day from it, and last never."""
        return -np.diff(self.susceptible, axis=1, prepend=1, append=0).clip(-1, 0) + 0.0

    def score(self, recent: float = 10) -> Floats:
        """The chance of an infection within so many real days before the last morning (E.19): whom to test next.

        Mean field does not date infections, and gives P(I) on the last morning.
        """
        require_number(recent, "recent", 0)
        if self.method == "mf":
            return self.state()[:, 1]
        first = self.days - self.first_day - round(recent / self.period.step)
        if first < 0 < self.first_day:
            raise InputError(f"The window has only {self.days - self.first_day} days. Give a smaller `recent`.")
        return ((self.susceptible[:, first] if first >= 0 else 1) - self.susceptible[:, -1]).clip(0, 1)

    def patient_zero(self) -> list[tuple[Hashable, float]]:
        """Each person and their chance of having been infected before the first day, likeliest first."""
        chances = self._infected_at_first
        return [(self.people[person], float(chances[person])) for person in np.argsort(-chances, kind="stable")]

    @property
    def _infected_at_first(self) -> Floats:
        return (1 - self.susceptible[:, 0]).clip(0, 1)

    def columns(self) -> Columns:
        """Everyone on the last morning, highest score first."""
        susceptible, infected, recovered = self.state().T
        columns = {"person": label_array(self.people), "infected": infected, "score": self.score()}
        columns |= {"susceptible": susceptible, "recovered": recovered, "patient_zero": self._infected_at_first}
        order = np.argsort(-columns["score"], kind="stable")
        return {name: values[order] for name, values in columns.items()}


def period_of(records: Tracing) -> Period:
    return Period(0, records.days, records.step, records.start)
