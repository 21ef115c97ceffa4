"""Draw an outbreak from the model that `risk` assumes."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cavity.epidemic.disease import Disease
from cavity.epidemic.risks import disease_of, records_of
from cavity.model.checks import require_count
from cavity.numerics.arrays import Ints, group_by


@dataclass(frozen=True, eq=False)
class Outbreak:
    people: Sequence[Hashable]
    days: int
    infection_day: Ints
    """-1 for a seed, and `days` for someone never infected."""
    last_infectious_day: Ints

    def state(self, day: int | None = None) -> Ints:
        """0, 1 or 2 for S, I or R on that morning. None is the last."""
        require_count(day := self.days if day is None else day, "day", 0, self.days)
        return (day > self.infection_day).astype(np.int64) + (day > self.last_infectious_day)


def outbreak(contacts: Any, disease: Disease | None = None, days: int | None = None, seed: int = 0) -> Outbreak:
    """On these contacts, which are as for `risk`."""
    require_count(seed, "seed")
    records, rng = records_of(contacts, None, days), np.random.default_rng(seed)
    rates, size, days = disease_of(disease).rates_for(records), len(records.people), records.days
    infected, by_day = np.where(rng.random(size) < rates.seed, -1, days), group_by(records.contact_days, days)
    lasts = np.searchsorted(-rates.survival[1:], -rng.random(size))
    for day in range(days):
        sources, weights = records.pairs[by_day.row(day)], records.weights[by_day.row(day)]
        ages = (day - infected[sources]).clip(0)
        fires = rng.random(sources.shape) < weights[:, None] * rates.infectivity[ages] * (ages <= lasts[sources])
        exposed = np.append(sources[:, ::-1][fires], np.flatnonzero(rng.random(size) < rates.outside))
        infected[exposed] = np.minimum(infected[exposed], day)
    return Outbreak(records.people, days, infected, infected + lasts)
