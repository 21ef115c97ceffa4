"""What is known of each person, given the tests."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import InitVar, dataclass, field
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np
import polars as pl

from cavity.epidemic.disease import Disease
from cavity.epidemic.ensemble import Ensemble
from cavity.epidemic.histories import Outbreak, histories_in
from cavity.epidemic.reasons import reasons_for
from cavity.epidemic.transmissions import Transmissions, transmissions_in
from cavity.epidemic.unknowns import Estimate
from cavity.errors import InputError
from cavity.model.checks import require_count, require_number
from cavity.model.tabular import Columns, Tabular, frame_of, label_array
from cavity.model.tracing import Tracing
from cavity.numerics.arrays import Flags, Floats, read_only


class Period(NamedTuple):
    first_day: int
    days: int
    """The last morning."""
    step: float
    """The length of one of these days, in real days."""
    start: datetime | None
    """When day 0 begins, if the records have dates."""

    def name(self, day: int) -> str:
        if self.start is None:
            return f"{'day' if self.step == 1 else 'step'} {day}"
        return f"{self.start + timedelta(float(day * self.step)):%Y-%m-%d}"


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
    known_positive: Flags = field(repr=False)
    """Who has had a result of positive, I or R."""
    without_contacts: tuple[Hashable, ...] = field(repr=False)
    """Those with a test or an onset whom no contact names. Their ids may be misspelt."""
    disease: Disease | None = field(default=None, repr=False)
    """As given, or with the central estimates of what was learned."""
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    """Of transmission (a factor on the infectivity), detection, seeds and outside, as far as they were learned."""
    # Not a field, so that the records are not stored along with a sweep's results.
    ensemble: InitVar[Ensemble | None] = None

    def __post_init__(self, ensemble: Ensemble | None) -> None:
        for name in ("susceptible", "recovered", "known_positive"):
            object.__setattr__(self, name, read_only(getattr(self, name)))
        # A copy, or a change to it would reach the records or the tracker.
        object.__setattr__(self, "people", list(self.people))
        object.__setattr__(self, "_ensemble", ensemble)

    @property
    def _kept(self) -> Ensemble:
        if (ensemble := vars(self)["_ensemble"]) is None:
            raise InputError("Mean field follows no chain of infection. Use the method bp.")
        return ensemble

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
        """The chance of an infection within so many real days before the last morning (E.19).

        Mean field does not date infections, and gives P(I) on the last morning.
        """
        require_number(recent, "recent", 0)
        if self.method == "mf":
            return self.state()[:, 1]
        first = self._first_recent(recent)
        if first < 0 < self.first_day:
            raise InputError(f"The window has only {self.days - self.first_day} days. Give a smaller `recent`.")
        return ((self.susceptible[:, first] if first >= 0 else 1) - self.susceptible[:, -1]).clip(0, 1)

    def _first_recent(self, recent: float) -> int:
        return self.days - self.first_day - round(recent / self.period.step)

    def patient_zero(self) -> list[tuple[Hashable, float]]:
        """Each person and their chance of having been infected before the first day, likeliest first.

        These need not sum to 1: there may have been several such people, or none (see `no_patient_zero`).
        """
        chances = self._infected_at_first
        return [(self.people[person], float(chances[person])) for person in np.argsort(-chances, kind="stable")]

    def no_patient_zero(self) -> float:
        """The chance that nobody in the records was infected before the first day, so that all began from outside."""
        chances = self._infected_at_first
        return float(np.clip(self._kept.chance_of_no_seed(), 1 - chances.sum(), 1 - chances.max()))

    def transmissions(self, least: float = 0.0) -> Transmissions:
        """Who infected whom: a table of person, source (None for outside), probability, and the likeliest day.

        Args:
            least: Leave out the rows that are no more probable than this.

        >>> from cavity.epidemic import risk
        >>> tests = {"person": ["ann", "bob"], "day": [6, 13], "result": ["positive", "positive"]}
        >>> table = risk({"i": ["ann"], "j": ["bob"], "day": [5], "weight": [10]}, tests).transmissions(least=0.5)
        >>> table.to_polars().drop("probability").rows()
        [('ann', None, -1), ('bob', 'ann', 5)]
        """
        require_number(least, "least", 0, 1)
        return transmissions_in(self._kept, least)

    def sample(self, count: int = 200, seed: int = 0) -> list[Outbreak]:
        """Whole outbreaks that agree with the records, for questions such as the total size.

        On more than a few dozen people they come from as few as eight Markov chains, and so are not independent.

        >>> from cavity.epidemic import risk
        >>> posterior = risk({"i": ["ann"], "j": ["bob"], "day": [5]}, {"person": ["ann"], "day": [6], "result": ["I"]})
        >>> min(outbreak.size for outbreak in posterior.sample(20))
        1
        """
        require_count(count, "count", 1)
        require_count(seed, "seed")
        return histories_in(self._kept, count, seed)

    def whom_to_test(self, count: int = 20, recent: float = 10) -> pl.DataFrame:
        """The highest scores among those not known to be positive: person, score, infected, and why.

        `why` has their own records and the two recent contacts that matter most.
        """
        require_count(count, "count")
        scores, candidates = self.score(recent), np.flatnonzero(~self.known_positive)
        top = candidates[np.argsort(-scores[candidates], kind="stable")[:count]]
        about = top, self._first_recent(recent), 1 - self.susceptible[:, -1], self.period.name
        why = [""] * len(top) if self.method == "mf" else reasons_for(self._kept, *about)
        columns = {"person": label_array(self.people), "score": scores, "infected": self.state()[:, 1]}
        return frame_of(columns)[top].with_columns(why=pl.Series(why, dtype=pl.String))

    @property
    def _infected_at_first(self) -> Floats:
        return (1 - self.susceptible[:, 0]).clip(0, 1)

    def columns(self) -> Columns:
        """Everyone on the last morning, highest score first."""
        susceptible, infected, recovered = self.state().T
        columns = {"person": label_array(self.people), "infected": infected, "score": self.score()}
        columns |= {"susceptible": susceptible, "recovered": recovered, "patient_zero": self._infected_at_first}
        columns["known_positive"] = self.known_positive
        order = np.argsort(-columns["score"], kind="stable")
        return {name: values[order] for name, values in columns.items()}


def period_of(records: Tracing) -> Period:
    return Period(0, records.days, records.step, records.start)
