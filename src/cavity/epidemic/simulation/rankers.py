"""Ways to choose whom to test (7.6)."""

from collections import deque
from collections.abc import Callable
from typing import NamedTuple, Protocol, runtime_checkable

import numpy as np

from cavity.epidemic.cases import Tests
from cavity.epidemic.disease import Disease
from cavity.epidemic.exposure import exposure
from cavity.epidemic.mean_field import MeanField
from cavity.epidemic.propagation import Propagation
from cavity.epidemic.storage import arrays_of, window_from
from cavity.epidemic.window import empty_window
from cavity.formats.archives import Arrays
from cavity.numerics.arrays import Floats, Ints

_TRACING_DAYS, _MEAN_FIELD_DAYS, _RECENT_DAYS, _WINDOW = 5, 10, 10, 21
# The simulator is not the rankers' model, so no result may be impossible.
_LEAST_LIKELIHOOD = 1e-9


class Day(NamedTuple):
    """All that an app learns in a day, and only about its users."""

    number: int
    pairs: Ints
    """Shape (contacts, 2), the lower number first, sorted and without repeats."""
    weights: Floats
    tested: Ints
    """Last evening, which shows their state this morning."""
    results: Ints
    """0, 1 or 2 for S, I or R. An S may be false."""


class Ranker(Protocol):
    def observe(self, day: Day) -> None:
        """Called for each day in turn, from day 0."""

    def scores(self) -> Floats:
        """One for each person. The highest are tested this evening, and ties are broken at random."""


@runtime_checkable
class Resumable(Protocol):
    """A ranker that is too slow to observe every day again when a run resumes."""

    def snapshot(self) -> Arrays: ...

    def restore(self, arrays: Arrays) -> None: ...


class Briefing(NamedTuple):
    """What a ranker knows beforehand. The disease's false_negative is that of the tests."""

    people: int
    disease: Disease


class RandomRanker:
    def __init__(self, briefing: Briefing) -> None:
        self._people = briefing.people

    def observe(self, day: Day) -> None:
        pass

    def scores(self) -> Floats:
        return np.zeros(self._people)


class TracingRanker:
    """Counts recent contacts with confirmed cases."""

    def __init__(self, briefing: Briefing) -> None:
        self._confirmed = np.zeros(briefing.people, np.float32)
        self._days: deque[Day] = deque(maxlen=_TRACING_DAYS + 1)

    def observe(self, day: Day) -> None:
        self._confirmed[day.tested[day.results == 1]] = 1
        self._days.append(day)

    def scores(self) -> Floats:
        return np.sum([exposure(day.pairs, np.ones(len(day.pairs)), self._confirmed) for day in self._days], axis=0)


class MeanFieldRanker:
    """P(I) by appendix D. Its constant rate gives as many transmissions over its mean illness as the disease does."""

    def __init__(self, briefing: Briefing) -> None:
        self._people, recovery = briefing.people, MeanField().recovery
        self._method = MeanField(min(recovery * briefing.disease.infectivity.sum(), 1), recovery)
        self._days: deque[Day] = deque(maxlen=_MEAN_FIELD_DAYS)

    def observe(self, day: Day) -> None:
        self._days.append(day)

    def scores(self) -> Floats:
        tested, results = (np.concatenate([getattr(day, name) for day in self._days]) for name in ("tested", "results"))
        mornings = np.repeat(np.arange(len(self._days)), [len(day.tested) for day in self._days])
        contacts = [(day.pairs, day.weights) for day in self._days]
        *_, state = self._method.mornings(self._people, contacts, tested, mornings, results)
        return state[1]


class PropagationRanker:
    """The chance of an infection in the last ten days (E.19), from a sliding window and a few warm sweeps."""

    def __init__(self, briefing: Briefing) -> None:
        self._people, self._rates = briefing.people, briefing.disease.rates(briefing.people, _WINDOW)
        missed = briefing.disease.false_negative
        self._likelihoods = np.array([[1, missed, 0], [0, 1 - missed, 0], [0, 0, 1]]).clip(_LEAST_LIKELIHOOD)
        self._window, self._scores = empty_window(self._rates), np.zeros(briefing.people)

    def observe(self, day: Day) -> None:
        tests = Tests(day.tested, np.full(len(day.tested), day.number), self._likelihoods[day.results])
        weights = day.weights.clip(max=0.99 / self._rates.infectivity.max(initial=1e-9))
        self._window = self._window.with_tests(tests).with_day(
            self._rates, _WINDOW, self._people, day.pairs, np.column_stack([weights, weights])
        )
        propagation = Propagation(self._window, self._rates, range(self._people))
        propagation.catch_up()
        self._scores = propagation.beliefs.infections[:, -1 - _RECENT_DAYS : -1].sum(axis=1)

    def scores(self) -> Floats:
        return self._scores

    def snapshot(self) -> Arrays:
        return arrays_of(self._window)

    def restore(self, arrays: Arrays) -> None:
        self._window = window_from(arrays, self._rates, _WINDOW)
        if self._window.people != self._people:
            raise ValueError("people")


RANKERS: dict[str, Callable[[Briefing], Ranker]] = {
    "random": RandomRanker,
    "tracing": TracingRanker,
    "mf": MeanFieldRanker,
    "bp": PropagationRanker,
}
