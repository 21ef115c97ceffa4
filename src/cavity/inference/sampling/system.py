"""A problem laid out for the samplers' kernels."""

from typing import NamedTuple

import numpy as np

from cavity.errors import TooLarge
from cavity.inference.problem import Problem
from cavity.inference.spins import as_spins
from cavity.model.factors import Factors
from cavity.numerics.arrays import Floats, Ints, Offsets, Ragged, group_by, row
from cavity.numerics.jit import kernel

_MOST_ENTRIES = 2**31


class Pairs(NamedTuple):
    """The form of Ising and Potts models: log weight = constant + sum_i fields_i(x_i) + sum_ij ties_ij [x_i = x_j]."""

    neighbours: Offsets
    ties: Floats
    """For each link."""
    fields: Floats
    constant: float
    biases: Floats
    """For spins, the log odds when all neighbours are in state 0."""


class System(NamedTuple):
    """At beta, a state has the weight exp(priors + beta (fields + factors)).

    Zeros are softened, so that a chain can find its way out of a forbidden state.
    """

    is_pairs: bool
    is_spins: bool
    pairs: Pairs
    """Empty unless `is_pairs`."""
    priors: Floats
    fields: Ragged
    factors: Factors
    strides: Floats
    """Of each variable of each scope."""
    order: Offsets
    """Of a sweep. No two neighbours are close in it, so that an update need not wait for the one before."""
    link_starts: Offsets
    link_factors: Offsets
    """The factors on each variable."""
    link_strides: Floats
    """The variable's stride in each."""


def lay_out(problem: Problem, priors: Floats | None = None) -> System:
    soft = problem.softened()
    factors, ends = soft.factors, soft.factors.scopes.values
    if len(factors.log_tables.values) >= _MOST_ENTRIES:
        raise TooLarge(f"Sampling takes tables of up to {_MOST_ENTRIES:,} entries in all. Use bp.")
    mentions = group_by(ends, problem.size)
    factors_on = mentions.holding(factors.scopes.owners()[mentions.values])
    strides = np.empty(len(ends))
    _list_strides(factors.scopes.holding(problem.cardinalities[ends]), strides)
    pairs, order = Pairs(np.empty(0, np.uint32), np.empty(0), np.empty(0), 0.0, np.empty(0)), np.arange(problem.size)
    if potts := _as_potts(soft):
        ties, fields, constant = potts[0][factors_on.values], *potts[1:]
        neighbours, colours = mentions.holding(ends[mentions.values ^ 1]), np.full(problem.size, -1)
        _colour(neighbours, np.full(problem.size + 1, -1), colours)
        firsts = problem.fields.starts[:-1]
        biases = fields[firsts + 1] - fields[firsts] - np.bincount(mentions.owners(), ties, problem.size)
        pairs = Pairs(neighbours.values.astype(np.uint32), ties, fields, constant, biases)
        order = np.argsort(colours, kind="stable")
    return System(
        is_pairs=potts is not None,
        is_spins=potts is not None and bool((problem.cardinalities == 2).all()),
        pairs=pairs,
        priors=np.zeros(len(problem.fields.values)) if priors is None else priors,
        fields=problem.fields,
        factors=factors,
        strides=strides,
        order=order.astype(np.uint32),
        link_starts=factors_on.starts.astype(np.uint32),
        link_factors=factors_on.values.astype(np.uint32),
        link_strides=strides[mentions.values],
    )


def _as_potts(problem: Problem) -> tuple[Floats, Floats, float] | None:
    """Each factor's tie, the fields, and the constant."""
    if spins := as_spins(problem):
        fields = np.outer(spins.fields, [-1.0, 1.0]).ravel()
        return 2 * spins.couplings, fields, float(spins.log_constant - spins.couplings.sum())
    states = problem.cardinalities[0]
    if (problem.cardinalities != states).any() or (problem.factors.scopes.lengths != 2).any():
        return None
    tables = problem.factors.log_tables.values.reshape(-1, states**2)
    if not np.array_equal(tables, np.where(np.arange(states**2) % (states + 1), tables[:, 1:2], tables[:, :1])):
        return None
    return tables[:, 0] - tables[:, 1], problem.fields.values, float(tables[:, 1].sum())


def hottest_beta(system: System) -> float:
    """Where even a softened zero counts for little."""
    tables = system.factors.log_tables
    spreads = [each.reduce(np.maximum) - each.reduce(np.minimum) for each in (tables, system.fields)]
    return 0.1 / (1 + float(np.concatenate(spreads).max(initial=0)))


def is_unfrustrated(system: System) -> bool:
    """Whether all ties can be satisfied at once, which is when clusters pay."""
    ties, size = system.pairs.ties, system.fields.rows
    if not system.is_pairs or ties.min(initial=0) >= 0 or not system.is_spins:
        return system.is_pairs and bool(ties.min(initial=0) >= 0)
    return _can_satisfy(system.link_starts, system.pairs, np.zeros(size, np.int64), np.empty(size, np.int64))


@kernel
def _can_satisfy(link_starts: Offsets, pairs: Pairs, signs: Ints, queue: Ints) -> bool:
    """Set each spin as its first neighbour's tie asks, and look for a tie that is then broken."""
    queued = 0
    for root in range(len(signs)):
        done = queued
        if not signs[root]:
            signs[root], queue[queued], queued = 1, root, queued + 1
        while done < queued:
            spin, done = queue[done], done + 1
            for link in range(link_starts[spin], link_starts[spin + 1]):
                other, wanted = pairs.neighbours[link], signs[spin] * np.sign(pairs.ties[link])
                if wanted * signs[other] < 0:
                    return False
                if wanted and not signs[other]:
                    signs[other], queue[queued], queued = wanted, other, queued + 1
    return True


@kernel
def _list_strides(shapes: Ragged, strides: Floats) -> None:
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
