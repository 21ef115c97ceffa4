"""What the samplers add up as they go."""

import math
from typing import NamedTuple

import numpy as np

from cavity.inference.sampling.moves import entries, total_field
from cavity.inference.sampling.system import System
from cavity.numerics.arrays import Floats, Ints, Ragged
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.lanes import WIDTH, equals, gather, load, store

MOMENTS = ("log_weight", "log_weight_2", "prior", "order", "order_2", "order_4", "count")


class Census(NamedTuple):
    """How to count a model's variables by state, when its problem has lost some variables and states."""

    names: Floats
    """The model's index of each state of the problem."""
    fixed: Floats
    """How many other variables are fixed in each state."""


class Tally(NamedTuple):
    """Sums and records over the sweeps. Any may be empty."""

    marginals: Floats = np.empty((0, WIDTH))
    """(states, 8)."""
    factor_marginals: Floats = np.empty((0, 1))
    """(entries, columns), with the lanes dealt to 1, 2, 4 or 8 columns."""
    moments: Floats = np.empty(0)
    """One for each of MOMENTS."""
    centre: float = 0.0
    """What is taken off the log weights in the moments, to keep their digits."""
    census: Census = Census(np.empty(0), np.empty(0))
    counts: Floats = np.empty((0, WIDTH))
    """Scratch for the moments, with a line for each state of the census and one more."""
    draws: Ints = np.empty((WIDTH, 0, 0), np.int64)
    """(8, draws, variables)."""
    thin: int = 1


def as_marginals(layout: Ragged, sums: Floats) -> Floats:
    """Normalise each table along the last axis."""
    totals = np.add.reduceat(sums, layout.starts[:-1], axis=-1)
    return sums / np.repeat(totals, layout.lengths, axis=-1)


@kernel
def count_entries(system: System, state: Floats, counts: Floats, positions: Floats) -> None:
    mask = counts.shape[1] - 1
    for factor in range(len(system.factors.scopes.starts) - 1):
        store(positions, 0, 0, entries(system, state, factor))
        for lane in range(WIDTH):
            counts[np.uint64(np.int64(positions[0, lane])), np.uint64(lane & mask)] += 1.0


@kernel
def add_moments(system: System, state: Floats, log_weights: Floats, tally: Tally) -> None:
    counts, states, moments = tally.counts, len(tally.census.fixed), tally.moments
    store(counts, states, 0, total_field(system, state, system.priors))
    for x in range(states):
        store(counts, x, 0, tally.census.fixed[x])
    for variable in range(len(state) if states else 0):
        name = gather(tally.census.names, load(state, variable, 0) + system.fields.starts[variable])
        for x in range(states):
            store(counts, x, 0, load(counts, x, 0) + equals(name, x))
    for lane in range(WIDTH):
        total = squares = 0.0
        for x in range(states):
            total, squares = total + counts[x, lane], squares + counts[x, lane] ** 2
        deviation, order = log_weights[lane] - tally.centre, _squared_order(states, total, squares)
        for k, term in enumerate(
            (deviation, deviation**2, counts[states, lane], math.sqrt(order), order, order**2, 1.0)
        ):
            moments[k] += term


@inlined
def _squared_order(states: int, total: float, squares: float) -> float:
    """m^2 = (q sum_x f_x^2 - 1) / (q - 1), where f_x is the share of the variables in state x."""
    return max((states * squares / total**2 - 1) / (states - 1), 0.0) if states else 0.0
