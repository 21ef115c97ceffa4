"""The moves of one replica. Each leaves p^beta invariant.

`counter` is the replica's place in the random sequence; a sweep uses one number for each variable.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.sampling.system import SpinSystem, System
from cavity.numerics.arrays import Flags, Floats, Ints, Offsets, row
from cavity.numerics.elementary import exp, largest, log
from cavity.numerics.jit import inlined, inlined_in_order, kernel
from cavity.numerics.random import uniform


class Scratch(NamedTuple):
    noise: Floats
    conditionals: Floats
    """What a sweep saw: each state's probability given the rest, or for spins the log odds."""
    logits: Floats
    cluster: Ints
    in_cluster: Flags


@kernel
def sweep_spins(spins: SpinSystem, state: Ints, beta: float, counter: int, scratch: Scratch) -> float:
    """A spin goes up if its log odds beat logistic noise. Returns the change in log weight."""
    for k in range(len(state)):
        u = uniform(counter + k)
        scratch.noise[k] = log(u / (1.0 - u))
    gain = 0.0
    for k in range(len(state)):
        spin = np.uint64(spins.order[k])
        log_odds = spins.biases[spin]
        for link in range(spins.starts[spin], spins.starts[spin + np.uint64(1)]):
            log_odds = _add(log_odds, spins.weights[link] * state[spins.neighbours[link]])
        up = np.int32(beta * log_odds > scratch.noise[k])
        gain += (up - state[spin]) * log_odds
        state[spin], scratch.conditionals[spin] = up, log_odds
    return gain


@inlined_in_order
def _add(total: float, term: float) -> float:
    """In order, which stops a loop over a few neighbours from being vectorised at a loss."""
    return total + term


@kernel
def sweep_tables(system: System, state: Ints, entries: Offsets, beta: float, counter: int, scratch: Scratch) -> float:
    """Draw each variable given the rest, keeping `entries` up to date. Returns the change in log weight."""
    gain, tables = 0.0, system.factors.log_tables.values
    for variable in range(len(state)):
        field, old = row(system.fields, variable), state[variable]
        logits, weights = scratch.logits[: len(field)], scratch.conditionals[system.fields.starts[variable] :]
        links, u = range(system.link_starts[variable], system.link_starts[variable + 1]), uniform(counter + variable)
        if len(field) == 2:
            log_odds = field[1] - field[0]
            for link in links:
                stride = system.link_strides[link]
                first = np.uint64(entries[system.link_factors[link]] - old * stride)
                log_odds = _add(log_odds, tables[first + stride] - tables[first])
            odds = exp(min(beta * log_odds, 700.0))
            weights[0], weights[1] = 1.0 / (1.0 + odds), odds / (1.0 + odds)
            new = int(u < odds * (1.0 - u))
            gain += (new - old) * log_odds
        else:
            for x in range(len(field)):
                logit = field[x]
                for link in links:
                    entry = entries[system.link_factors[link]] + (x - old) * system.link_strides[link]
                    logit = _add(logit, tables[np.uint64(entry)])
                logits[x] = logit
            new = _choose(logits, beta, u, weights, old)
            gain += logits[new] - logits[old]
        state[variable] = new
        for link in links:
            entries[system.link_factors[link]] += (new - old) * system.link_strides[link]
    return gain


@inlined
def _choose(logits: Floats, beta: float, rest: float, weights: Floats, old: int) -> int:
    top, total, new = largest(logits), 0.0, 0
    for x in range(len(logits)):
        weights[x] = exp(beta * (logits[x] - top))
        total += weights[x]
    scale = 1.0 / total
    for x in range(len(logits)):
        weights[x] *= scale
        rest -= weights[x]
        new += rest > 0
    # Rounding may leave a little over after the last state.
    return new if new < len(logits) else old


@kernel
def flip_cluster(spins: SpinSystem, state: Ints, counter: int, scratch: Scratch) -> None:
    """Wolff's move at beta = 1: grow a cluster along satisfied bonds, and let the fields decide whether it flips."""
    cluster, size, grown, gain = scratch.cluster, 1, 0, 0.0
    cluster[0] = int(uniform(counter) * len(state))
    scratch.in_cluster[cluster[0]] = True
    while grown < size:
        spin = cluster[grown]
        field = spins.biases[spin]
        for link in range(np.int64(spins.starts[spin]), np.int64(spins.starts[spin + 1])):
            other, weight = spins.neighbours[link], spins.weights[link]
            field += weight / 2
            satisfied = (state[other] == state[spin]) == (weight > 0)
            if satisfied and not scratch.in_cluster[other] and uniform(counter + 2 + link) > exp(-abs(weight) / 2):
                cluster[size], scratch.in_cluster[other] = other, True
                size += 1
        gain += field * (1 - 2 * state[spin])
        grown += 1
    u = uniform(counter + 1)
    flips = gain > log(u / (1.0 - u))
    for spin in cluster[:size]:
        state[spin] ^= flips
        scratch.in_cluster[spin] = False
