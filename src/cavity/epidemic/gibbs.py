"""Drawing one person's (t, g) given everyone else's, which leaves the posterior of whole outbreaks unchanged.

The weight of (t, g) is W, times the chance of escaping the infectious neighbours before t and not on t, times for each
neighbour the chance of their own day of infection with our contacts counted in.
"""

from typing import NamedTuple

import numpy as np

from cavity.epidemic.network import Network
from cavity.epidemic.state import Evidence, Tables
from cavity.epidemic.updates import begin
from cavity.numerics.arrays import Floats, Ints, Offsets
from cavity.numerics.elementary import exp, largest, log
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.lanes import WIDTH, load, store
from cavity.numerics.random import uniform

# A first state may be impossible. This floor lets the chain find its way out.
_LEAST_CHANCE = 1e-30


class Chain(NamedTuple):
    """Each person's cell of the tables. Someone never infected has the last line's number as their place."""

    places: Ints
    lines: Ints
    mirrors: Offsets
    escapes: Floats
    """Room for one line."""


@inlined
def _chance(network: Network, evidence: Evidence, tables: Tables, chain: Chain, other: int, contact: int) -> float:
    """That the other person fires along this contact."""
    line, place = network.days[contact] + 1, chain.places[other]
    if not place < line <= chain.lines[other]:
        return 0.0
    by_age = tables.infectivity[line, place] if place else evidence.start.infectivity[evidence.start_rows[other], line]
    return min(network.weights[chain.mirrors[contact]] * by_age, 1.0)


@inlined
def _escape(network: Network, evidence: Evidence, tables: Tables, chain: Chain, person: int, without: int) -> float:
    """The chance that nothing but the contact `without` infects the person on its day."""
    escape = 1.0 - tables.otherwise[0, 1]
    for link in range(network.first_links[person], network.first_links[person + 1]):
        for k in range(network.first_contacts[link], network.first_contacts[link + 1]):
            if network.days[k] == network.days[without] and k != without:
                escape *= 1.0 - _chance(network, evidence, tables, chain, network.others[link], k)
    return escape


@kernel
def _weigh(network: Network, evidence: Evidence, tables: Tables, chain: Chain, person: int) -> None:
    """For each day's contacts: our escaping them, the others' escaping us (`spared`), and the log of their not."""
    chain.escapes[:], tables.infected[:] = 1.0, 0.0
    for link in range(network.first_links[person], network.first_links[person + 1]):
        other = int(network.others[link])
        for k in range(network.first_contacts[link], network.first_contacts[link + 1]):
            line, weight = network.days[k] + 1, np.float64(network.weights[k])
            if chain.places[other] < line:
                chain.escapes[0, line] *= 1.0 - _chance(network, evidence, tables, chain, other, k)
            elif chain.places[other] > line:
                for first in range(0, line, WIDTH):
                    escape = max(1.0 - weight * load(tables.infectivity, line, first), _LEAST_CHANCE)
                    store(tables.spared, line, first, max(load(tables.spared, line, first) * escape, 1e-300))
            else:
                escape = _escape(network, evidence, tables, chain, other, int(chain.mirrors[k]))
                for place in range(line):
                    chance = min(weight * tables.infectivity[line, place], 1.0)
                    tables.infected[line, place] += log(1.0 + escape * chance / max(1.0 - escape, _LEAST_CHANCE))


@kernel
def _draw(tables: Tables, chain: Chain, person: int, log_never: float, target: float) -> None:
    (lines, places), escapes = tables.spared.shape, chain.escapes[0]
    weights, spared = tables.log_scale.flat, tables.spared.flat
    for cell in range(lines * places):
        spared[cell] = log(spared[cell])
    escaped = escapes[0] = 0.0
    for place in range(1, lines - 1):
        infection = max(1.0 - (1.0 - tables.otherwise[0, place]) * escapes[place], _LEAST_CHANCE)
        escapes[place], escaped = escaped + log(infection), escaped + log(max(escapes[place], _LEAST_CHANCE))
    for first in range(0, places, WIDTH):
        onward = load(chain.escapes, 0, first)
        for line in range(lines):
            onward += load(tables.spared, line, first) + load(tables.infected, line, first)
            store(tables.log_scale, line, first, load(tables.log_scale, line, first) + onward)
    top = log_never + escaped
    for line in range(lines):
        top = max(top, largest(tables.log_scale[line]))
    for cell in range(lines * places):
        weights[cell] = exp(weights[cell] - top)
    never = exp(log_never + escaped - top)
    left = target * (never + tables.log_scale.sum()) - never
    chain.places[person] = chain.lines[person] = lines - 1
    for cell in range(lines * places * (left > 0)):
        if weights[cell] > 0:
            chain.lines[person], chain.places[person] = divmod(cell, places)
            left -= weights[cell]
            if left <= 0:
                break


@kernel
def resample(network: Network, evidence: Evidence, tables: Tables, chain: Chain, sweeps: int, counter: int) -> None:
    people = len(chain.places)
    for draw in range(sweeps * people):
        log_never = begin(evidence, draw % people, tables)
        _weigh(network, evidence, tables, chain, draw % people)
        _draw(tables, chain, draw % people, log_never, uniform(counter + draw))
