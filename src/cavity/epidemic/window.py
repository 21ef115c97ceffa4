"""Some days of contacts and tests with their messages, and how a window of them slides."""

from typing import NamedTuple

import numpy as np

from cavity.epidemic.disease import Rates
from cavity.epidemic.network import Contacts, Network, empty_network, extended
from cavity.epidemic.past import Past, prior
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.jit import kernel


class Tests(NamedTuple):
    people: Ints
    days: Ints
    likelihoods: Floats
    """For S, I and R."""

    def where(self, keep: Ints) -> Tests:
        return Tests(*(column[keep] for column in self))


class Window(NamedTuple):
    """Contacts from `first_day` on, and tests up to the morning after the last of `days`. Both count from the first."""

    first_day: int
    days: int
    network: Network
    tests: Tests
    past: Past

    @property
    def people(self) -> int:
        return len(self.network.first_links) - 1

    def with_tests(self, tests: Tests) -> Window:
        """Their days count from day 0."""
        later = tests._replace(days=tests.days - self.first_day)
        return self._replace(tests=Tests(*map(np.concatenate, zip(self.tests, later, strict=True))))

    def with_day(self, rates: Rates, length: int, people: int, pairs: Ints, weights: Floats) -> Window:
        """One day later. If it has `length` days already, the first of them goes into the past."""
        slides, tests, past = int(self.days >= length), self.tests, self.past
        if slides:
            exposures, dropped = np.zeros(people + 1), tests.where(tests.days == 0)
            _expose(self.network, exposures)
            past = past.of(people).next_morning(rates, dropped.people, dropped.likelihoods, exposures)
            tests = tests._replace(days=tests.days - 1).where(tests.days > 0)
        contacts = Contacts(pairs, np.full(len(pairs), self.days - slides), weights)
        network = extended(self.network, people, contacts, slides)
        return Window(self.first_day + slides, self.days + 1 - slides, network, tests, past)


def empty_window(rates: Rates) -> Window:
    """For tracking. Its messages are float32, which halves the memory of a city's contacts."""
    nobody = np.zeros(0, np.int64)
    return Window(0, 0, empty_network(np.float32), Tests(nobody, nobody, np.zeros((0, 3))), prior(rates))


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
