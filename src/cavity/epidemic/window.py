"""Some days of contacts and tests with their messages, and how a window of them slides."""

from typing import NamedTuple

import numpy as np

from cavity.epidemic.cases import Cases, Tests, no_cases
from cavity.epidemic.disease import Rates
from cavity.epidemic.network import Contacts, Network, empty_network, extended
from cavity.epidemic.past import Past, prior
from cavity.model.tracing import NO_DAY
from cavity.numerics.arrays import Floats, Ints, first_occurrences
from cavity.numerics.jit import kernel


class Window(NamedTuple):
    """Contacts from `first_day` on, and tests up to the morning after the last of `days`. Both count from the first."""

    first_day: int
    days: int
    network: Network
    tests: Tests
    past: Past
    """Not used until the window has moved on."""
    cases: Cases
    """All onsets, and the first positive tests that have left the window."""

    @property
    def people(self) -> int:
        return len(self.network.first_links) - 1

    def with_tests(self, tests: Tests) -> Window:
        """Their days count from day 0."""
        later = tests._replace(days=tests.days - self.first_day)
        return self._replace(tests=Tests(*map(np.concatenate, zip(self.tests, later, strict=True))))

    def unheard(self, tests: Tests) -> Tests:
        """Those that it does not have yet. Their days count from day 0."""
        rows = np.column_stack(self.with_tests(tests).tests)
        is_first = first_occurrences(np.unique(rows, axis=0, return_inverse=True)[1])
        return tests.where(is_first[len(self.tests.days) :])

    def with_newcomers(self, rates: Rates) -> Window:
        """Those who have no past of their own get that of a stranger under these rates."""
        if not self.first_day:
            return self
        stranger, nobody = prior(rates), np.zeros(0, np.int64)
        for _ in range(self.first_day):
            stranger = stranger.next_morning(rates, nobody, np.zeros((0, 3)), np.zeros(1))
        return self._replace(
            past=Past(*(np.concatenate([old[:-1], new]) for old, new in zip(self.past, stranger, strict=True)))
        )

    def all_cases(self) -> Cases:
        return self.cases.of(self.people).with_tests(self.tests, self.first_day)

    def past_with_timing(self, rates: Rates) -> Past:
        timing = self._earlier_timing(rates, self.people)
        return self.past if isinstance(timing, float) else self.past.of(self.people).given(timing)

    def _earlier_timing(self, rates: Rates, people: int) -> Floats | float:
        """For each of so many people and anybody else, and each column of the past."""
        if not rates.tested_when_ill and (self.cases.onsets == NO_DAY).all():
            return 1.0
        kinds, rows = self.all_cases().of(people + 1).kinds()
        days = self.first_day - 1 - np.arange(self.past.infected.shape[1] if self.first_day else len(rates.seed_age))
        return kinds.timing(rates, days, self.first_day + self.days)[0][rows]

    def with_day(self, rates: Rates, length: int, people: int, pairs: Ints, ways: Floats) -> Window:
        """One day later. If it has `length` days already, the first of them goes into the past."""
        slides, tests, past, cases = int(self.days >= length), self.tests, self.past, self.cases
        if slides:
            exposures, dropped = np.zeros(people + 1), tests.where(tests.days == 0)
            _expose(self.network, exposures)
            timing = self._earlier_timing(rates, people)
            past = past.of(people) if self.first_day else prior(rates, timing).of(people)
            past = past.next_morning(rates, dropped.people, dropped.likelihoods, exposures, timing)
            cases = cases.of(people).with_tests(dropped, self.first_day)
            tests = tests._replace(days=tests.days - 1).where(tests.days > 0)
        contacts = Contacts(pairs, np.full(len(pairs), self.days - slides), ways)
        network = extended(self.network, people, contacts, slides)
        return Window(self.first_day + slides, self.days + 1 - slides, network, tests, past, cases)


def empty_window(rates: Rates) -> Window:
    """For tracking. Its messages are float32, which halves the memory of a city's contacts."""
    nobody = np.zeros(0, np.int64)
    return Window(0, 0, empty_network(np.float32), Tests(nobody, nobody, np.zeros((0, 3))), prior(rates), no_cases())


@kernel
def _expose(network: Network, exposures: Floats) -> None:
    """The odds that some neighbour fires on the first day. For each, a(0) is set against firing later or never."""
    for person in range(len(network.first_links) - 1):
        for link in range(network.first_links[person], network.first_links[person + 1]):
            first, stop = network.first_contacts[link], network.first_contacts[link + 1]
            if network.days[first] == 0:
                later = 1.0
                for k in range(first + 1, stop):
                    later += network.messages[k, 0]
                odds = network.messages[first, 0] / later
                exposures[person] = min(exposures[person] + odds * (1.0 + exposures[person]), 1e200)
