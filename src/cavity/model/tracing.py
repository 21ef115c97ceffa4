"""Contacts and tests, with people numbered and times binned."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from cavity.numerics.arrays import Floats, Ints

RESULTS = ("s", "i", "r", "positive", "negative")
"""The first three are certain."""
NO_DAY = 2**30
"""Stands for never."""


@dataclass(frozen=True, eq=False)
class Tracing:
    """Contacts happen on the days 0 to `days` - 1. States and tests refer to the mornings 0 to `days`."""

    people: Sequence[Hashable]
    days: int
    step: float
    """The length of one of these days, in real days."""
    start: datetime | None
    """When day 0 begins, if the records have dates."""
    pairs: Ints
    """Shape (contacts, 2), the lower number first. Sorted by pair and then by day, with no repeats."""
    contact_days: Ints
    ways: Floats
    """Shape (contacts, 2): the weight from the first of the pair to the second, and back."""
    tested: Ints
    test_days: Ints
    results: Ints
    """Places in RESULTS."""
    onsets: Ints
    """For each person, the day on which symptoms began, or NO_DAY."""

    @property
    def weights(self) -> Floats:
        """The larger of each contact's two."""
        return np.maximum(*self.ways.T)

    def describe(self, contact: int) -> str:
        first, second = (self.people[person] for person in self.pairs[contact])
        return f"The contact of {first!r} and {second!r} on day {self.contact_days[contact]}"
