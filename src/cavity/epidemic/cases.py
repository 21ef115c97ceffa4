"""Who has been found infected or has fallen ill, and what that says of the day of their infection.

With D(k) the disease's detection and T the last morning, an infection on day t has the likelihood

    1 - D(T - t)                                       with no positive test and no onset,
    D(d - t) - D(d - t - 1) + s(d) (1 - D(d - t))      with a first positive test on morning d, if `tested_when_ill`,
    incubation(o - t) + other_symptoms                 with an onset on day o,

where s(d) is the chance of being screened on that morning. Once the onset is known, the day of the test adds nothing.
"""

from typing import NamedTuple

import numpy as np

from cavity.epidemic.disease import Rates
from cavity.model.tracing import NO_DAY
from cavity.numerics.arrays import Flags, Floats, Ints

# On a morning with only first positives, this many tests are still put down to screening, so that none is impossible.
_LEAST_SCREENED = 0.1


class Tests(NamedTuple):
    people: Ints
    days: Ints
    likelihoods: Floats
    """For S, I and R."""

    def where(self, keep: Ints) -> Tests:
        return Tests(*(column[keep] for column in self))

    @property
    def are_positive(self) -> Flags:
        return self.likelihoods[:, 0] < self.likelihoods.max(axis=1)


class Cases(NamedTuple):
    """An entry for each person, or for only the first few. Days count from day 0, and may be NO_DAY."""

    found: Ints
    """The morning of the first positive test."""
    screening: Floats
    """The share of people who had a test on that morning, other than their first positive one."""
    onsets: Ints

    def of(self, people: int) -> Cases:
        return Cases(*(np.append(own, np.full(people - len(own), rest)) for own, rest in zip(self, _WELL, strict=True)))

    def take(self, people: Ints) -> Cases:
        return Cases(*(column[people] for column in self))

    def with_tests(self, tests: Tests, first_day: int) -> Cases:
        """These are all the tests of their mornings, which count from `first_day`."""
        found, positive = self.found.copy(), tests.where(tests.are_positive)
        np.minimum.at(found, positive.people, positive.days + first_day)
        is_new = found < self.found
        mornings, taken = found[is_new] - first_day, np.bincount(tests.days)
        screening = self.screening.copy()
        screening[is_new] = (taken[mornings] - np.bincount(mornings)[mornings] + _LEAST_SCREENED) / len(found)
        return Cases(found, screening.clip(max=1), self.onsets)

    def kinds(self) -> tuple[Cases, Ints]:
        """The distinct entries, the first being that of the well, and the place of each person's among them."""
        ill, rows = np.flatnonzero((self.found != NO_DAY) | (self.onsets != NO_DAY)), np.zeros_like(self.found)
        keys = self.found[ill] << 32 | self.onsets[ill] + NO_DAY
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        rows[ill] = places + 1
        return Cases(*map(np.append, _WELL, self.take(ill[firsts]), strict=True)), rows

    def timing(self, rates: Rates, days: Ints, last_morning: int) -> tuple[Floats, Floats]:
        """For each entry, the likelihood of an infection on each of these days over that of none; and that of none.

        The first of the three lines above is left out unless `tested_when_ill`.
        """
        is_found, has_onset = self.found != NO_DAY, self.onsets != NO_DAY
        ratios, never = np.ones((len(self.found), len(days))), np.ones(len(self.found))
        if rates.tested_when_ill:
            ages, never[is_found] = self.found[is_found, None] - days, self.screening[is_found]
            detected, earlier = (rates.detection.take(ages - lag, mode="clip") * (ages > lag) for lag in (0, 1))
            ratios[:] = unseen(rates, days, last_morning)
            ratios[is_found] = (detected - earlier).clip(0) / never[is_found, None] + 1 - detected
            never[is_found & has_onset] += rates.detection[-1] * (1 - never[is_found & has_onset])
        ages = self.onsets[has_onset, None] - days
        ratios[has_onset] = 1 + rates.incubation.take(ages, mode="clip") * (ages >= 0) / rates.other_symptoms
        never[has_onset] *= rates.other_symptoms
        return ratios, never


_WELL = NO_DAY, 1.0, NO_DAY


def no_cases() -> Cases:
    return Cases(np.zeros(0, np.int64), np.zeros(0), np.zeros(0, np.int64))


def unseen(rates: Rates, days: Ints, last_morning: int) -> Floats:
    return 1 - rates.detection.take(last_morning - days, mode="clip")
