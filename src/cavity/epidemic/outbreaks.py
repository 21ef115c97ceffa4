"""Draw an outbreak from the model that `risk` assumes."""

from typing import Any

import numpy as np

from cavity.epidemic.disease import Disease
from cavity.epidemic.histories import Outbreak
from cavity.epidemic.risks import disease_of, records_of
from cavity.model.checks import require_count
from cavity.numerics.arrays import group_by, read_only


def outbreak(contacts: Any, disease: Disease | None = None, days: int | None = None, seed: int = 0) -> Outbreak:
    """On these contacts, which are as for `risk`."""
    require_count(seed, "seed")
    records, rng = records_of(contacts, None, days), np.random.default_rng(seed)
    rates, size, days = disease_of(disease).rates_for(records), len(records.people), records.days
    infected, by_day = np.where(rng.random(size) < rates.seed, -1, days), group_by(records.contact_days, days)
    lasts = np.searchsorted(-rates.survival[1:], -rng.random(size))
    if len(rates.seed_age) > 1:
        infected -= (infected < 0) * rng.choice(len(rates.seed_age), size, p=rates.seed_age)
    for day in range(days):
        sources, weights = records.pairs[by_day.row(day)], records.ways[by_day.row(day)]
        ages = (day - infected[sources]).clip(0)
        fires = rng.random(sources.shape) < weights * rates.infectivity[ages] * (ages <= lasts[sources])
        exposed = np.append(sources[:, ::-1][fires], np.flatnonzero(rng.random(size) < rates.outside))
        infected[exposed] = np.minimum(infected[exposed], day)
    return Outbreak(records.people, days, *(read_only(each.clip(-1)) for each in (infected, infected + lasts)))
