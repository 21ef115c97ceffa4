"""What is known of each person, given the tests."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np

from cavity.model.checks import require_count, require_number
from cavity.model.tracing import Tracing
from cavity.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Posterior:
    """Arrays have a row for each of `people`."""

    records: Tracing = field(repr=False)
    method: str
    converged: bool
    iterations: int
    log_likelihood: float | None
    """log P(tests), in Bethe's approximation. Mean field has none."""
    susceptible: Floats = field(repr=False)
    recovered: Floats = field(repr=False)
    """Both have a column for each morning from 0 to `days`."""

    @property
    def people(self) -> Sequence[Hashable]:
        return self.records.people

    @property
    def days(self) -> int:
        return self.records.days

    def state(self, day: int | None = None) -> Floats:
        """P(S), P(I) and P(R) on that morning, before the day's contacts. None is the last."""
        require_count(day := self.days if day is None else day, "day", 0, self.days)
        susceptible, recovered = self.susceptible[:, day], self.recovered[:, day]
        return np.column_stack([susceptible, 1 - susceptible - recovered, recovered]).clip(0, 1)

    @property
    def infected(self) -> Floats:
        """P(I), with a column for each morning."""
        return (1 - self.susceptible - self.recovered).clip(0, 1)

    @property
    def infection_day(self) -> Floats:
        """The distribution of the day of infection: before day 0, on each day from 0, and last never."""
        return -np.diff(self.susceptible, axis=1, prepend=1, append=0).clip(-1, 0) + 0.0

    def score(self, recent: float = 10) -> Floats:
        """The chance of an infection within so many real days before the last morning (E.19): whom to test next.

        Mean field does not date infections, and gives P(I) on the last morning.
        """
        require_number(recent, "recent", 0)
        if self.method == "mf":
            return self.state()[:, 1]
        first = self.days - round(recent / self.records.step)
        return ((self.susceptible[:, first] if first >= 0 else 1) - self.susceptible[:, -1]).clip(0, 1)

    def patient_zero(self) -> list[tuple[Hashable, float]]:
        """Each person and their chance of having been infected before day 0, likeliest first."""
        chances = (1 - self.susceptible[:, 0]).clip(0, 1)
        return [(self.people[person], float(chances[person])) for person in np.argsort(-chances, kind="stable")]
