"""Everything that a window says of each person alone, laid out for the kernels."""

import numpy as np

from cavity.epidemic.cases import no_cases, unseen
from cavity.epidemic.disease import Rates
from cavity.epidemic.past import prior
from cavity.epidemic.state import Evidence
from cavity.epidemic.window import Window
from cavity.model.tracing import NO_DAY
from cavity.numerics.arrays import Floats, group_by
from cavity.numerics.lanes import aligned, padded


class Findings:
    """The part that no rate changes is worked out once. A past that has left the window keeps the rates given here."""

    def __init__(self, window: Window, rates: Rates) -> None:
        self._window, tests, cases = window, group_by(window.tests.people, window.people), window.cases
        with np.errstate(divide="ignore"):
            self._tests = tests.holding(window.tests.days[tests.values]), np.log(window.tests.likelihoods[tests.values])
        if not rates.tested_when_ill:
            cases = no_cases().of(len(cases.onsets))._replace(onsets=cases.onsets)
        self._kinds, self.rows = cases.of(window.people).with_tests(window.tests, window.first_day).kinds()
        self._counts = np.bincount(self.rows, minlength=len(self._kinds.found))
        if window.first_day:
            past = window.past_with_timing(rates)
            self._start = past.start(rates, window.days), np.arange(window.people).clip(max=len(past.recovered) - 1)

    def evidence(self, rates: Rates) -> tuple[Evidence, float]:
        """And the log of the factor that has been taken out of it."""
        window, (timing, never) = self._window, self._timing(rates)
        ages = timing.shape[1] - window.days
        if window.first_day:
            start = self._start
        else:
            earlier = timing[:, ages - 1 :: -1]
            start = prior(rates, earlier).given(earlier).start(rates, window.days), self.rows
        logs = aligned(len(timing), padded(window.days + 2))
        logs[:, 1 : window.days + 1] = np.log(timing[:, ages:])
        if not rates.tested_when_ill:
            logs[0, : window.days + 1] = np.log(unseen(rates, np.arange(-1, window.days), window.days))
        return Evidence(*start, logs, self.rows, *self._tests), float(self._counts @ np.log(never))

    def log_timing(self, rates: Rates) -> Floats:
        """For each kind of person, the log likelihood of each place, with the seeds' ages summed over."""
        timing, never = self._timing(rates)
        ages = len(rates.seed_age)
        seeds = np.ones(len(timing)) if self._window.first_day else timing[:, ages - 1 :: -1] @ rates.seed_age
        logs = np.log(np.column_stack([seeds, timing[:, ages:], np.ones(len(timing))]) * never[:, None])
        if self._window.first_day:
            # Those infected before the window were weighed with the rates of their day.
            logs[:, 0] = 0.0
            logs[(self._kinds.found <= self._window.first_day) & (self._kinds.found != NO_DAY)] = 0.0
        return logs

    def _timing(self, rates: Rates) -> tuple[Floats, Floats]:
        first, last = self._window.first_day, self._window.first_day + self._window.days
        return self._kinds.timing(rates, np.arange(first - len(rates.seed_age), last), last)
