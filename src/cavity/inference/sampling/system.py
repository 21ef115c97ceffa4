"""A problem laid out for the samplers' kernels."""

from typing import NamedTuple

import numpy as np

from cavity.inference.problem import Problem
from cavity.inference.spins import as_spins
from cavity.model.factors import Factors
from cavity.numerics.arrays import Floats, Ints, Offsets, Ragged, group_by, row
from cavity.numerics.jit import kernel


class SpinSystem(NamedTuple):
    """With states 0 and 1, spin i has the log odds biases[i] + sum_j weights[ij] x_j."""

    order: Offsets
    """No two neighbours are close in it, so that an update need not wait for the one before."""
    starts: Offsets
    neighbours: Offsets
    weights: Floats
    biases: Floats


class System(NamedTuple):
    """Zeros are softened, so that a chain can find its way out of a forbidden state."""

    is_spins: bool
    spins: SpinSystem
    """Empty unless `is_spins`."""
    fields: Ragged
    factors: Factors
    link_starts: Offsets
    link_factors: Offsets
    """The factors on each variable."""
    link_strides: Offsets
    """The variable's stride in each."""

    def entries_at(self, state: Ints) -> Offsets:
        """The position, among all tables, of each factor's entry for this joint state. Spins need none."""
        if self.is_spins:
            return np.empty(0, np.uint32)
        starts, terms = self.factors.log_tables.starts, np.repeat(state, np.diff(self.link_starts)) * self.link_strides
        return (starts[:-1] + np.bincount(self.link_factors, terms, len(starts) - 1)).astype(np.uint32)


def lay_out(problem: Problem) -> System:
    factors, spins = problem.softened().factors, as_spins(problem)
    ends, mentions = factors.scopes.values, group_by(factors.scopes.values, problem.size)
    factors_on = mentions.holding(factors.scopes.owners()[mentions.values])
    strides = np.empty(len(ends), np.int64)
    _list_strides(factors.scopes.holding(problem.cardinalities[ends]), strides)
    none = np.empty(0, np.uint32)
    spin_system = SpinSystem(none, none, none, np.empty(0), np.empty(0))
    if spins is not None:
        neighbours, weights = mentions.holding(ends[mentions.values ^ 1]), 4 * spins.couplings[factors_on.values]
        colours = np.full(problem.size, -1)
        _colour(neighbours, np.full(problem.size + 1, -1), colours)
        indices = (array.astype(np.uint32) for array in (np.argsort(colours, kind="stable"), *neighbours))
        biases = 2 * spins.fields - np.bincount(mentions.owners(), weights, problem.size) / 2
        spin_system = SpinSystem._make([*indices, weights, biases])
    starts, on, own_strides = (array.astype(np.uint32) for array in (*factors_on, strides[mentions.values]))
    return System(spins is not None, spin_system, problem.fields, factors, starts, on, own_strides)


@kernel
def _list_strides(shapes: Ragged, strides: Ints) -> None:
    for factor in range(len(shapes.starts) - 1):
        stride = 1
        for position in range(shapes.starts[factor + 1] - 1, shapes.starts[factor] - 1, -1):
            strides[position], stride = stride, stride * shapes.values[position]


@kernel
def _colour(neighbours: Ragged, taken_for: Ints, colours: Ints) -> None:
    for spin in range(len(colours)):
        for neighbour in row(neighbours, spin):
            taken_for[colours[neighbour]] = spin
        colours[spin] = 0
        while taken_for[colours[spin]] == spin:
            colours[spin] += 1
