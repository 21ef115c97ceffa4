"""Who infected whom."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from cavity.epidemic.ensemble import Ensemble
from cavity.epidemic.network import Network
from cavity.epidemic.sources import Sources, sources_in
from cavity.model.tabular import Columns, Tabular, frame_of, label_array
from cavity.numerics.arrays import Floats, Ints, Ragged, read_only

OUTSIDE = -1


@dataclass(frozen=True, eq=False)
class Transmissions(Tabular):
    """A row for each person and possible source, by person and then likeliest first.

    A person's probabilities sum to their chance of having been infected. `table["source"]` gives a column.
    """

    people: Sequence[Hashable] = field(repr=False)
    infectees: Ints
    sources: Ints
    """Places in `people`, or OUTSIDE."""
    probabilities: Floats
    days: Ints
    """The likeliest. The day before the first stands for any earlier one."""

    def __len__(self) -> int:
        return len(self.days)

    def __getitem__(self, name: str) -> Any:
        return self.columns()[name]

    def columns(self) -> Columns:
        return self._columns(label_array([*self.people, None]))

    def to_polars(self) -> pl.DataFrame:
        return pl.DataFrame(
            self._columns(frame_of({"person": label_array(self.people)})["person"].extend_constant(None, 1))
        )

    def _columns(self, labels: Any) -> Columns:
        """The last label is that of the outside."""
        ends = {"person": labels[self.infectees], "source": labels[self.sources]}
        return ends | {"probability": self.probabilities, "day": self.days}


def transmissions_in(ensemble: Ensemble, least: float) -> Transmissions:
    window, everyone = ensemble.window, np.arange(ensemble.window.people)
    contacts, outside = np.zeros(len(window.network.days)), np.zeros((window.people, window.days + 1))
    for weight, run in zip(ensemble.weights, ensemble.runs(), strict=True):
        sources = sources_in(run, everyone)
        contacts += weight * sources.contacts
        outside += weight * sources.outside
    return tabulated(ensemble, Sources(contacts, outside), least)


def tabulated(ensemble: Ensemble, sources: Sources, least: float) -> Transmissions:
    network, size = ensemble.window.network, ensemble.window.people
    chances, days = _by_link(network, sources.contacts)
    infectees = np.append(np.repeat(np.arange(size), np.diff(network.first_links)), np.arange(size))
    others = np.append(network.others, np.full(size, OUTSIDE))
    chances = np.append(chances, sources.outside.sum(axis=1)).clip(max=1)
    days = np.append(days, sources.outside.argmax(axis=1) - 1) + ensemble.window.first_day
    kept = np.flatnonzero(chances > least)
    kept = kept[np.lexsort((-chances[kept], infectees[kept]))]
    return Transmissions(ensemble.people, *(read_only(each[kept]) for each in (infectees, others, chances, days)))


def _by_link(network: Network, chances: Floats) -> tuple[Floats, Ints]:
    """Their sum, and the day of the largest."""
    if not len(chances):
        return chances, np.zeros(0, np.int64)
    links = Ragged(network.first_contacts.astype(np.int64), chances)
    return links.reduce(np.add), network.days[links.starts[:-1] + links.argmax()]
