"""Back down the tree, a variable at a time: exact samples, the mode, or weighted particles where buckets were split."""

from typing import NamedTuple

import numpy as np

from cavity.inference.buckets.chunks import FINITE
from cavity.inference.buckets.numbers import Numbers, table_of
from cavity.inference.buckets.tree import BucketTree, message_of, stride_of
from cavity.numerics.arrays import Floats, Ints, row
from cavity.numerics.elementary import exp, log
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.random import uniform
from cavity.numerics.threads import run_over_range

GREEDY = -1
"""In place of a seed: take the best state at each step."""
_BLOCK = 256


class Particles(NamedTuple):
    states: Ints
    """Of int32, with a row for each variable of the tree and a column for each particle."""
    log_weights: Floats
    """The model's weight of the states so far over their probability, times what the messages promise for the rest."""

    @classmethod
    def new(cls, tree: BucketTree, count: int) -> Particles:
        return cls(np.zeros((len(tree.cardinalities), count), np.int32), np.zeros(count))


class _Scratch(NamedTuple):
    local: Floats
    entries: Ints
    tops: Floats
    totals: Floats


def extend(tree: BucketTree, numbers: Numbers, particles: Particles, first: int, stop: int, seed: int) -> None:
    """After the pass up, draw the variables from `stop` - 1 down to `first`. The seed has 62 random bits."""
    count = len(particles.log_weights)

    def run(start: int, end: int) -> None:
        local = np.empty((tree.cardinalities[first:stop].max(initial=1), min(count, _BLOCK)))
        scratch = _Scratch(local, np.empty(_BLOCK, np.int64), np.empty(_BLOCK), np.empty(_BLOCK))
        _extend(tree, numbers, particles, (first, stop), (start * _BLOCK, min(end * _BLOCK, count)), seed, scratch)

    run_over_range(run, -(-count // _BLOCK), 10.0 * count * (stop - first))


def draw_states(tree: BucketTree, numbers: Numbers, fixed: Ints, count: int, seed: int) -> Ints:
    """As (count, variables of the model)."""
    particles, states = Particles.new(tree, count), np.tile(fixed, (count, 1))
    extend(tree, numbers, particles, 0, len(tree.order), seed)
    states[:, tree.order] = particles.states[:-1].T
    return states


@inlined
def find_entries(tree: BucketTree, table: int, variable: int, states: Ints, start: int, entries: Ints) -> None:
    """Each particle's entry of a table, with `variable` in its first state."""
    for p in range(len(entries)):
        entries[p] = 0
    for k in range(tree.scopes.starts[table], tree.scopes.starts[table + 1]):
        own, stride = states[tree.scopes.values[k]][start:], tree.strides[k] * (tree.scopes.values[k] != variable)
        for p in range(len(entries)):
            entries[p] += stride * own[p]


@kernel
def _extend(
    tree: BucketTree,
    numbers: Numbers,
    particles: Particles,
    variables: tuple[int, int],
    span: tuple[int, int],
    seed: int,
    scratch: _Scratch,
) -> None:
    """p(x) is proportional to all that the variable's buckets hold.

    The weight gains its sum and loses their messages.
    """
    local, tops, totals = scratch.local, scratch.tops, scratch.totals
    for start in range(span[0], span[1], _BLOCK):
        size = min(_BLOCK, span[1] - start)
        entries, log_weights = scratch.entries[:size], particles.log_weights[start:]
        for variable in range(variables[1] - 1, variables[0] - 1, -1):
            states, chosen = tree.cardinalities[variable], particles.states[variable][start:]
            for x in range(states):
                for p in range(size):
                    local[x, p] = 0.0
            for bucket in range(tree.first_buckets[variable], tree.first_buckets[variable + 1]):
                for table in row(tree.inputs, bucket):
                    find_entries(tree, table, variable, particles.states, start, entries)
                    for x in range(states):
                        values = table_of(tree, numbers, table)[x * stride_of(tree, table, variable) :]
                        for p in range(size):
                            local[x, p] += values[np.uint64(entries[p])]
                if variable < len(tree.order):
                    find_entries(tree, message_of(tree, bucket), variable, particles.states, start, entries)
                    values = table_of(tree, numbers, message_of(tree, bucket))
                    for p in range(size):
                        log_weights[p] -= max(values[np.uint64(entries[p])], -FINITE)

            for p in range(size):
                tops[p], totals[p], chosen[p] = -FINITE, 0.0, 0
            for x in range(states):
                for p in range(size):
                    chosen[p], tops[p] = (x, local[x, p]) if local[x, p] > tops[p] else (chosen[p], tops[p])
            if seed == GREEDY:
                continue
            for x in range(states):
                for p in range(size):
                    totals[p] += exp(local[x, p] - tops[p])
                    local[x, p] = totals[p]
            counter = seed + variable * len(particles.log_weights) + start
            for p in range(size):
                log_weights[p] += tops[p] + log(totals[p])
                totals[p], chosen[p] = totals[p] * uniform(counter + p), 0
            for x in range(states - 1):
                for p in range(size):
                    chosen[p] += local[x, p] < totals[p]
