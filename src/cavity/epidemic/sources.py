"""The chance that each contact is the one that infected its person.

Given the person's (t, g), a neighbour fires on day t with the chance p = a(t) / (G + a(t)), and the outside with its
daily probability. Those who fire together share the blame equally, so a neighbour's part is in proportion to

    p E[1 / (1 + the others who fire)] = p int_0^1 prod_others (1 - p' + p' u) du,

which Gauss's rule on eight points gives exactly for up to fifteen others.
"""

from typing import NamedTuple

import numpy as np

from cavity.epidemic.network import Network
from cavity.epidemic.propagation import Propagation
from cavity.epidemic.state import LEAST_WEIGHT, Beliefs, Evidence, Scratch, Tables
from cavity.epidemic.updates import begin, believe, gather
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.lanes import WIDTH, aligned, load, total
from cavity.numerics.progress import report

_PEOPLE_IN_A_BATCH = 2000


class Sources(NamedTuple):
    contacts: Floats
    """For each of the network's contacts, that the other person infected its owner then."""
    outside: Floats
    """For each person, that nobody in the records did: before the first day, and on each day."""


class _Work(NamedTuple):
    rule: Floats
    """Two lines: the points, and their weights."""
    cursors: Ints
    """Each link's first contact that is not before the day."""
    met: Ints
    """The day's contacts."""
    firing: Floats
    """p for each of them, and each line."""


def sources_in(propagation: Propagation, people: Ints) -> Sources:
    """Of these people. The others' entries are 0."""
    network, lines = propagation.window.network, propagation.window.days + 2
    sources = Sources(np.zeros(len(network.days)), np.zeros((propagation.window.people, lines - 1)))
    points, weights = np.polynomial.legendre.leggauss(WIDTH)
    rule, links = aligned(2, WIDTH), int(np.diff(network.first_links).max(initial=0))
    rule[:] = (points + 1) / 2, weights / 2
    work = _Work(rule, np.empty(links, np.int64), np.empty(links, np.int64), np.empty((links, lines)))
    for first in range(0, len(people), _PEOPLE_IN_A_BATCH):
        report("Tracing the sources", first / len(people))
        batch = people[first : first + _PEOPLE_IN_A_BATCH]
        _apportion(network, propagation.evidence, propagation.beliefs, batch, propagation.scratches[0], work, sources)
    return sources


@inlined
def _fire(network: Network, contact: int, stop: int, tables: Tables, firing: Floats) -> None:
    """p for each g, from the link's later contacts."""
    place, a = network.days[contact] + 1, np.float64(network.messages[contact, 0])
    fired, unfired, k = 0.0, 1.0, contact + 1
    tail = 1.0
    for later in range(k, stop):
        tail += network.messages[later, 0]
    for line in range(place, len(firing)):
        if k < stop and network.days[k] + 1 == line:
            chance = min(network.weights[k] * tables.infectivity[line, place], 1.0)
            fired += unfired * (network.messages[k, 0] + chance * network.messages[k, 1])
            unfired, k, tail = unfired * (1.0 - chance), k + 1, 1.0
            # Summed anew, since subtracting could cancel.
            for later in range(k, stop):
                tail += network.messages[later, 0]
        firing[line] = a / (a + max(fired + unfired * tail, LEAST_WEIGHT))


@inlined
def _share(work: _Work, count: int, line: int, outside: float, belief: float, contacts: Floats) -> float:
    """Share this belief out among the day's contacts. Returns the outside's part."""
    misses, product = 1.0 - load(work.rule, 0, 0), load(work.rule, 1, 0)
    for k in range(count):
        product *= 1.0 - work.firing[k, line] * misses
    own = whole = outside * total(product)
    product *= 1.0 - outside * misses
    for k in range(count):
        work.firing[k, line] *= total(product / (1.0 - work.firing[k, line] * misses))
        whole += work.firing[k, line]
    scale = belief / max(whole, 1e-300)
    for k in range(count):
        contacts[work.met[k]] += scale * work.firing[k, line]
    return scale * own


@kernel
def _apportion(
    network: Network,
    evidence: Evidence,
    beliefs: Beliefs,
    people: Ints,
    scratch: Scratch,
    work: _Work,
    sources: Sources,
) -> None:
    tables, lines = scratch.tables, len(scratch.tables.spared)
    for person in people:
        log_never = begin(evidence, person, tables)
        gather(network, person, evidence.start.peak_infectivity, scratch)
        z = believe(beliefs, person, log_never, scratch)[1]
        sources.outside[person, 0] = beliefs.infections[person, 0]
        first, links = network.first_links[person], network.first_links[person + 1] - network.first_links[person]
        for link in range(links):
            work.cursors[link] = network.first_contacts[first + link]
        for place in range(1, lines - 1):
            count, outside = 0, tables.otherwise[0, place]
            for link in range(links):
                contact, stop = work.cursors[link], int(network.first_contacts[first + link + 1])
                if contact < stop and network.days[contact] + 1 == place:
                    _fire(network, contact, stop, tables, work.firing[count])
                    work.met[count], work.cursors[link] = contact, contact + 1
                    count += 1
            for line in range(place, lines):
                belief = (tables.infected[line, place] + outside * tables.spared[line, place]) / z
                if belief > 0:
                    sources.outside[person, place] += _share(work, count, line, outside, belief, sources.contacts)
