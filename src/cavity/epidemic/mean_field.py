"""The mean-field heuristic of appendix D."""

from dataclasses import dataclass

import numpy as np

from cavity.epidemic.posterior import Posterior
from cavity.model.checks import require_number
from cavity.model.tracing import RESULTS, Tracing
from cavity.numerics.arrays import group_by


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
        """(D.3) from an all-susceptible start, under the conditions (D.4)."""
        size, days, names = len(records.people), records.days, np.array(RESULTS)[records.results]
        recovery, delay = 1 - (1 - self.recovery) ** records.step, round(self.delay / records.step)
        is_positive = np.isin(names, ("i", "positive"))
        # A negative test says S only if nothing earlier says otherwise.
        first_sign = np.full(size, days + 1)
        np.minimum.at(
            first_sign, records.tested[is_positive | (names == "r")], records.test_days[is_positive | (names == "r")]
        )
        is_clear = np.isin(names, ("s", "negative")) & (records.test_days < first_sign[records.tested])
        by_day, state = group_by(records.contact_days, days + 1), np.tile([[1.0], [0], [0]], size)
        susceptible, recovered = np.empty((2, size, days + 1))
        for day in range(days + 1):
            ahead = records.test_days - day
            conditions = (
                (is_positive & (ahead >= 0) & (ahead <= delay), 1),
                (is_clear & (ahead >= 0), 0),
                ((names == "r") & (ahead <= 0), 2),
            )
            for holds, compartment in conditions:
                state[:, records.tested[holds]] = np.eye(3)[:, [compartment]]
            susceptible[:, day], recovered[:, day] = state[0], state[2]
            pairs, chances = records.pairs[by_day.row(day)], self.transmission * records.weights[by_day.row(day)]
            pressure = np.bincount(pairs.ravel(), (chances[:, None] * state[1][pairs[:, ::-1]]).ravel(), size)
            infections, recoveries = state[0] * np.minimum(pressure, 1), recovery * state[1]
            state += [-infections, infections - recoveries, recoveries]
        return Posterior(records, "mf", True, 1, None, susceptible, recovered)
