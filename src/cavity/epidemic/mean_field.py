"""The mean-field heuristic of appendix D."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cavity.epidemic.exposure import exposure
from cavity.epidemic.posterior import Posterior, period_of
from cavity.errors import InputError
from cavity.model.checks import require_number
from cavity.model.tracing import NO_DAY, Tracing
from cavity.numerics.arrays import Floats, Ints, group_by

# What each of RESULTS is taken for.
_STATES = np.array([0, 1, 2, 1, 0])


@dataclass(frozen=True)
class MeanField:
    """Spreads risk forwards from the tests, which it takes as certain. It has its own rates, and no `Disease`."""

    transmission: float = 0.02
    """For a contact of weight 1."""
    recovery: float = 1 / 12
    """For a day."""
    delay: float = 5
    """Someone found infected has been so for this many days."""

    def __post_init__(self) -> None:
        require_number(self.transmission, "transmission", 0, 1)
        require_number(self.recovery, "recovery", 0, 1)
        require_number(self.delay, "delay", 0)

    def solve(self, records: Tracing) -> Posterior:
        if (records.onsets != NO_DAY).any():
            raise InputError("Mean field cannot use onsets. Use the method bp, or ignore that column.")
        size, by_day = len(records.people), group_by(records.contact_days, records.days)
        contacts = [(records.pairs[met], records.ways[met]) for met in map(by_day.row, range(records.days))]
        tests = records.tested, records.test_days, _STATES[records.results]
        susceptible, recovered = np.empty((2, size, records.days + 1))
        for day, state in enumerate(self.mornings(size, contacts, *tests, records.step)):
            susceptible[:, day], recovered[:, day] = state[0], state[2]
        is_positive = np.isin(np.arange(size), records.tested[_STATES[records.results] > 0])
        alone = tuple(records.people[k] for k in np.unique(records.tested[~np.isin(records.tested, records.pairs)]))
        outcome = "mf", True, 1, None, susceptible, recovered
        return Posterior(records.people, period_of(records), *outcome, is_positive, alone)

    def mornings(
        self, size: int, contacts: Sequence[tuple[Ints, Floats]], tested: Ints, days: Ints, found: Ints, step: float = 1
    ) -> Iterator[Floats]:
        """P(S), P(I) and P(R) in one array that is reused: (D.3) from an all-susceptible start, under (D.4).

        `contacts` has each day's pairs and weights, and the tests `found` 0, 1 or 2 for S, I or R.
        """
        recovery, delay = 1 - (1 - self.recovery) ** step, round(self.delay / step)
        # A negative test says S only if nothing earlier says otherwise.
        first_sign = np.full(size, len(contacts) + 1)
        np.minimum.at(first_sign, tested[found > 0], days[found > 0])
        is_clear, state = (found == 0) & (days < first_sign[tested]), np.tile([[1.0], [0], [0]], size)
        for day in range(len(contacts) + 1):
            ahead = days - day
            conditions = (
                ((found == 1) & (ahead >= 0) & (ahead <= delay), 1),
                (is_clear & (ahead >= 0), 0),
                ((found == 2) & (ahead <= 0), 2),
            )
            for holds, compartment in conditions:
                state[:, tested[holds]] = np.eye(3)[:, [compartment]]
            yield state
            if day < len(contacts):
                infections = state[0] * np.minimum(self.transmission * exposure(*contacts[day], state[1]), 1)
                recoveries = recovery * state[1]
                state += [-infections, infections - recoveries, recoveries]
