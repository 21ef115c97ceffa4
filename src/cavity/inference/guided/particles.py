"""One batch of particles, drawn down a tree of mini-buckets and resampled when their weights grow uneven."""

from itertools import pairwise

import numpy as np

from cavity.inference.buckets.draws import Particles, extend, find_entries
from cavity.inference.buckets.numbers import Numbers
from cavity.inference.buckets.tree import BucketTree
from cavity.inference.exact.elimination import Calibration
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.jit import kernel

# Resampling copies all that has been drawn, so it is considered only this often.
_MOST_STAGES = 48
# The effective share of the particles below which they are resampled.
_LEAST_EFFECTIVE = 0.4


def draw_batch(tree: BucketTree, numbers: Numbers, count: int, rng: np.random.Generator) -> tuple[float, Ints, Floats]:
    """The log of an unbiased estimate of Z, the states, and their weights, which add to 1 unless all died."""
    particles, log_z, size = Particles.new(tree, count), 0.0, len(tree.cardinalities)
    states, log_weights = particles
    for stop, first in pairwise(np.unique(np.linspace(0, size, _MOST_STAGES + 1).astype(int))[::-1].tolist()):
        extend(tree, numbers, particles, first, stop, int(rng.integers(2**62)))
        if (top := log_weights.max()) == -np.inf:
            return -np.inf, states, np.zeros(count)
        weights = np.exp(log_weights - top)
        if first and weights.sum() ** 2 < _LEAST_EFFECTIVE * count * (weights * weights).sum():
            log_z += top + np.log(weights.mean())
            states[first:], log_weights[:] = states[first:].take(systematic(weights, count, rng), axis=1), 0.0
    return float(log_z + top + np.log(weights.mean())), states, weights / weights.sum()


def systematic(weights: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Each index as often as its weight calls for, to within one."""
    sums = weights.cumsum()
    return np.searchsorted(sums, (np.arange(count) + rng.uniform(1e-9, 1 - 1e-9)) / count * sums[-1])


def tally(tree: BucketTree, numbers: Numbers, starts: Ints, log_z: float, states: Ints, weights: Floats) -> Calibration:
    """`starts` are those of the variables' marginals."""
    found = Calibration(log_z, np.zeros(starts[-1]), np.zeros(len(numbers.log_tables)))
    _tally(tree, numbers.starts, starts, states, weights, np.empty(len(weights), np.int64), found)
    return found


@kernel
def _tally(
    tree: BucketTree, table_starts: Ints, starts: Ints, states: Ints, weights: Floats, entries: Ints, found: Calibration
) -> None:
    for variable in range(len(tree.order)):
        marginal, own = found.marginals[starts[tree.order[variable]] :], states[variable]
        for p in range(len(weights)):
            marginal[np.uint64(own[p])] += weights[p]
    for factor in range(tree.factors):
        find_entries(tree, factor, -1, states, 0, entries)
        counts = found.counts[table_starts[factor] :]
        for p in range(len(weights)):
            counts[np.uint64(entries[p])] += weights[p]
