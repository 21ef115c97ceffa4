"""The moves of a block of eight replicas, one in each lane. Each leaves the distribution at beta invariant.

A block's `state` is (variables, 8), of floats. `counter` is its place in the random sequence.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.sampling.noise import Noise, renew
from cavity.inference.sampling.system import Pairs, System
from cavity.numerics.arrays import Flags, Floats, Ints
from cavity.numerics.elementary import exp
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.lanes import WIDTH, Lanes, equals, exceeds, filled, gather, load, rough_exp, store, uniforms
from cavity.numerics.random import uniform

_ONE, _FOUR = np.uint64(1), np.uint64(4)


class Scratch(NamedTuple):
    gain: Floats
    """(1, 8): what the last move added to the log weights."""
    logits: Floats
    weights: Floats
    """(states, 8) each."""
    cluster: Ints
    in_cluster: Flags
    noise: Noise

    @classmethod
    def suiting(cls, system: System) -> Scratch:
        size, states = system.fields.rows, system.fields.lengths.max(initial=0)
        tables = (np.empty((rows, WIDTH)) for rows in (1, states, states))
        return cls._make([*tables, np.empty(size + 1, np.int64), np.zeros(size, np.bool_), Noise.empty()])


@kernel
def sweep_spins(
    system: System, state: Floats, beta: float, is_heat_bath: bool, counter: int, marginals: Floats, scratch: Scratch
) -> None:
    """A spin flips if that raises the log weight by more than noise. `marginals`, unless empty, add up conditionals."""
    pairs, gain, thresholds = system.pairs, filled(0.0), scratch.noise.thresholds
    for first in range(0, len(state), len(thresholds)):
        order = system.order[first : first + len(thresholds)]
        renew(scratch.noise, len(order), is_heat_bath, counter + WIDTH * first)
        for k in range(len(order)):
            spin = np.uint64(order[k])
            pull = _pull(pairs, state, np.uint64(system.link_starts[spin]), system.link_starts[spin + _ONE])
            down, up, old = spin + spin, spin + spin + _ONE, load(state, spin, 0)
            sign, log_odds = 1.0 - 2.0 * old, pairs.biases[spin] + 2.0 * pull
            tempered = beta * log_odds + (system.priors[up] - system.priors[down])
            step = sign * exceeds(sign * tempered, load(thresholds, k, 0))
            store(state, spin, 0, old + step)
            gain += step * log_odds
            if len(marginals):
                odds = rough_exp(min(tempered, 700.0))
                chance = 1.0 / (1.0 + odds)
                store(marginals, down, 0, load(marginals, down, 0) + chance)
                store(marginals, up, 0, load(marginals, up, 0) + chance * odds)
    store(scratch.gain, 0, 0, gain)


@inlined
def _pull(pairs: Pairs, state: Floats, link: np.uint64, stop: np.uint32) -> Lanes:
    """The sum of the ties to neighbours in state 1. Four are added at a time, so as not to wait for each sum."""
    pull, ties, others = filled(0.0), pairs.ties, pairs.neighbours
    while link + _FOUR <= stop:
        two, three, four = link + _ONE, link + _ONE + _ONE, link + _FOUR - _ONE
        half = ties[link] * load(state, others[link], 0) + ties[two] * load(state, others[two], 0)
        pull += half + ties[three] * load(state, others[three], 0) + ties[four] * load(state, others[four], 0)
        link += _FOUR
    while link < stop:
        pull += ties[link] * load(state, others[link], 0)
        link += _ONE
    return pull


@kernel
def sweep_states(system: System, state: Floats, beta: float, counter: int, marginals: Floats, scratch: Scratch) -> None:
    """Draw each variable given the rest. `marginals`, unless empty, add up the conditionals."""
    gain, logits, weights = filled(0.0), scratch.logits, scratch.weights
    for k in range(len(state)):
        variable = system.order[k]
        first, old = system.fields.starts[variable], load(state, variable, 0)
        states = system.fields.starts[variable + 1] - first
        _find_logits(system, state, variable, states, logits)
        top, total = filled(-np.inf), filled(0.0)
        for x in range(states):
            top = max(top, beta * load(logits, x, 0) + system.priors[first + x])
        for x in range(states):
            weight = rough_exp(min(beta * load(logits, x, 0) + system.priors[first + x] - top, 0.0))
            store(weights, x, 0, weight)
            total += weight
        rest, new = uniforms(counter + WIDTH * k) * total, filled(0.0)
        for x in range(states - 1):
            rest = rest - load(weights, x, 0)
            new += exceeds(rest, 0.0)
        store(state, variable, 0, new)
        for x in range(states):
            gain += (equals(new, x) - equals(old, x)) * load(logits, x, 0)
        scale = 1.0 / total
        for x in range(states if len(marginals) else 0):
            store(marginals, first + x, 0, load(marginals, first + x, 0) + scale * load(weights, x, 0))
    store(scratch.gain, 0, 0, gain)


@inlined
def _find_logits(system: System, state: Floats, variable: int, states: int, logits: Floats) -> None:
    first, pairs = system.fields.starts[variable], system.pairs
    links = range(system.link_starts[variable], system.link_starts[variable + 1])
    for x in range(states):
        store(logits, x, 0, pairs.fields[first + x] if system.is_pairs else system.fields.values[first + x])
    for link in links:
        if system.is_pairs:
            other = load(state, pairs.neighbours[link], 0)
            for x in range(states):
                store(logits, x, 0, load(logits, x, 0) + pairs.ties[link] * equals(other, x))
        else:
            stride = system.link_strides[link]
            start = entries(system, state, system.link_factors[link]) - stride * load(state, variable, 0)
            for x in range(states):
                store(logits, x, 0, load(logits, x, 0) + gather(system.factors.log_tables.values, start + x * stride))


@inlined
def entries(system: System, state: Floats, factor: int) -> Lanes:
    """The positions of a factor's present entries among all the tables."""
    scopes, found = system.factors.scopes, filled(system.factors.log_tables.starts[factor])
    for position in range(np.uint64(scopes.starts[factor]), np.uint64(scopes.starts[factor + 1])):
        found += system.strides[position] * load(state, scopes.values[position], 0)
    return found


@inlined
def total_field(system: System, state: Floats, fields: Floats) -> Lanes:
    total = filled(0.0)
    for variable in range(len(state)):
        total += gather(fields, load(state, variable, 0) + system.fields.starts[variable])
    return total


@kernel
def weigh(system: System, state: Floats, log_weights: Floats, line: int) -> None:
    """Store the log weights, without the priors, in a line of a table."""
    pairs = system.pairs
    total = total_field(system, state, pairs.fields if system.is_pairs else system.fields.values) + pairs.constant
    for variable in range(len(state) if system.is_pairs else 0):
        own, tied = load(state, variable, 0), filled(0.0)
        for link in range(system.link_starts[variable], system.link_starts[variable + 1]):
            tied += pairs.ties[link] * equals(own, load(state, pairs.neighbours[link], 0))
        total += 0.5 * tied
    for factor in range(0 if system.is_pairs else len(system.factors.scopes.starts) - 1):
        total += gather(system.factors.log_tables.values, entries(system, state, factor))
    store(log_weights, line, 0, total)


@kernel
def relabel(
    system: System, state: Floats, log_weights: Floats, line: int, beta: float, counter: int, scratch: Scratch
) -> None:
    """Try to exchange two states in all variables at once, which crosses between phases that differ only in name."""
    states = len(scratch.logits)
    one = int(uniform(counter) * states)
    other = (one + 1 + int(uniform(counter + 1) * (states - 1))) % states
    priors = total_field(system, state, system.priors)
    _exchange_states(system, state, one, other, filled(1.0))
    weigh(system, state, scratch.gain, 0)
    gain = load(scratch.gain, 0, 0) - load(log_weights, line, 0)
    ratio = rough_exp(min(beta * gain + (total_field(system, state, system.priors) - priors), 700.0))
    is_made = exceeds(ratio, uniforms(counter + 2) * (1.0 + ratio))
    _exchange_states(system, state, one, other, 1.0 - is_made)
    store(scratch.gain, 0, 0, is_made * gain)


@inlined
def _exchange_states(system: System, state: Floats, one: int, other: int, where: Lanes) -> None:
    for variable in range(len(state)):
        if system.fields.starts[variable + 1] - system.fields.starts[variable] > max(one, other):
            old = load(state, variable, 0)
            store(state, variable, 0, old + where * (other - one) * (equals(old, one) - equals(old, other)))


@kernel
def flip_cluster(system: System, state: Floats, lane: int, beta: float, counter: int, scratch: Scratch) -> None:
    """Wolff's move: grow a cluster along satisfied ties, and let the fields decide whether it changes state.

    Ties may be negative only for spins.
    """
    pairs, cluster, states = system.pairs, scratch.cluster, len(scratch.logits)
    cluster[0], shift = int(uniform(counter) * len(state)), 1 + int(uniform(counter + 1) * (states - 1))
    scratch.in_cluster[cluster[0]] = True
    size, grown, log_ratio, strength, breaking = 1, 0, 0.0, 0.0, 1.0
    while grown < size:
        variable = cluster[grown]
        own, first, grown = state[variable, lane], system.fields.starts[variable], grown + 1
        for link in range(np.int64(system.link_starts[variable]), np.int64(system.link_starts[variable + 1])):
            other, tie = pairs.neighbours[link], pairs.ties[link]
            if abs(tie) != strength:
                strength, breaking = abs(tie), exp(-beta * abs(tie))
            is_satisfied = (state[other, lane] == own) == (tie > 0)
            joins = is_satisfied & (not scratch.in_cluster[other]) & (uniform(counter + 3 + link) > breaking)
            # Without a branch, which would be mispredicted half the time.
            cluster[size] = other
            scratch.in_cluster[other] |= joins
            size += joins
        old, new = first + int(own), first + _shifted(int(own), shift, states)
        log_ratio += beta * (pairs.fields[new] - pairs.fields[old]) + system.priors[new] - system.priors[old]
    shift *= uniform(counter + 2) * (1.0 + exp(min(-log_ratio, 700.0))) < 1.0
    for variable in cluster[:size]:
        state[variable, lane], scratch.in_cluster[variable] = _shifted(int(state[variable, lane]), shift, states), False


@inlined
def _shifted(state: int, shift: int, states: int) -> int:
    return state + shift - states * (state + shift >= states)
