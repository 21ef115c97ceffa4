"""Move weight between tables and fields, leaving every state's weight as it is, so that the two sweeps agree.

A cut keeps what is large given the part of the model behind it. That fails if the part ahead undoes its preferences.
"""

from typing import NamedTuple

import numpy as np
import scipy

from cavity.inference.problem import Problem
from cavity.numerics.arrays import Floats, Ints, Ragged, group_by, ranges

# Ties weaker than this make no ordered phase: it is the square lattice's transition, or nearly.
_LEAST_TIE = 0.8
_MOST_TIE = 20.0
_LEAK = 1e-6


class _Slots(NamedTuple):
    """A slot is a state of a variable of a factor."""

    entries: Ragged
    """The table entries that have that state."""
    states: Ints
    """Its place among the fields."""

    def moving(self, amounts: Floats, problem: Problem) -> Problem:
        """With these log weights taken from the tables and given to the fields."""
        fields, tables = problem.fields, problem.factors.log_tables
        given = np.bincount(self.states, amounts, len(fields.values))
        taken = np.bincount(self.entries.values, self.entries.spread(amounts), len(tables.values))
        factors = problem.factors._replace(log_tables=tables.holding(tables.values - taken))
        return Problem(fields.holding(fields.values + given), factors)


def balanced(problem: Problem) -> Problem:
    slots = _slots(problem)
    logs = slots.entries.holding(problem.factors.log_tables.values[slots.entries.values])
    finite = logs.where(logs.values > -np.inf)
    centred = slots.moving(finite.reduce(np.add) / finite.lengths, problem)
    # A QUBO has large fields that its tables' mean effects cancel. A soft constraint is better left as it is.
    better = min(
        problem, centred, key=lambda each: (each.fields.reduce(np.maximum) - each.fields.reduce(np.minimum)).sum()
    )
    return slots.moving(_currents(centred, slots), better)


def _slots(problem: Problem) -> _Slots:
    scopes, tables = problem.factors
    counts = problem.cardinalities[scopes.values]
    logs = np.cumsum(np.log(counts))
    strides = np.exp(scopes.spread(logs[scopes.starts[1:] - 1]) - logs).round().astype(np.int64)
    states = ranges(problem.fields.starts[scopes.values], counts)
    within = ranges(np.zeros(len(counts), np.int64), scopes.spread(tables.lengths))
    slots = within.values // within.spread(strides) % within.spread(counts) + within.spread(states.starts[:-1])
    entries, grouped = (
        within.values + within.spread(scopes.spread(tables.starts[:-1])),
        group_by(slots, len(states.values)),
    )
    return _Slots(grouped.holding(entries[grouped.values]), states.values)


def _currents(problem: Problem, slots: _Slots) -> Floats:
    """Spread the fields evenly over each ordered domain, so that both sweeps favour the phase that wins in the end.

    Slots whose best entry is the same are tied, as firmly as it beats their next best. Fields flow through the ties
    like electric currents, each too small to change which entry is best.
    """
    fields, tables = problem.fields, problem.factors.log_tables.values
    logs = slots.entries.holding(tables[slots.entries.values])
    tops = logs.starts[:-1] + logs.argmax()
    best, logs.values[tops] = slots.entries.values[tops], -np.inf
    margins = np.minimum(tables[best] - logs.reduce(np.maximum), _MOST_TIE)
    sharers = np.bincount(best, margins > _LEAST_TIE)[best]
    tied = np.flatnonzero((margins > _LEAST_TIE) & (sharers > 1))
    sources = fields.holding(
        fields.values + np.bincount(slots.states[tied], tables[best[tied]] / sharers[tied], len(fields.values))
    )
    charges, currents = sources.values - sources.spread(sources.reduce(np.add) / sources.lengths), np.zeros(len(best))
    if not len(tied) or np.abs(charges).sum() < 1:
        return currents
    # Each tied slot is a wire from its state to the first of the states that share its entry.
    _, firsts, groups = np.unique(best[tied], return_index=True, return_inverse=True)
    hubs, size = tied[firsts][groups], len(charges)
    identity = scipy.sparse.eye_array(size, format="csr")
    wires, conductances = (
        identity[slots.states[tied]] - identity[slots.states[hubs]],
        np.minimum(margins[tied], margins[hubs]),
    )
    laplacian = wires.T @ scipy.sparse.diags_array(conductances) @ wires + _LEAK * identity
    potentials = scipy.sparse.linalg.spsolve(laplacian.tocsc(), charges, permc_spec="MMD_AT_PLUS_A")
    currents[tied] = -conductances * (wires @ potentials).clip(-0.5, 0.5)
    return currents - np.bincount(hubs, currents[tied], len(currents))
