"""A model can be written with large fields that its tables cancel, as a QUBO is. The two sweeps then disagree."""

import numpy as np

from cavity.inference.problem import Problem
from cavity.numerics.arrays import Floats, Ints, Ragged, ranges


def table_states(problem: Problem) -> tuple[Ints, Ints]:
    """For each variable of each factor and each entry of that factor: the entry, and the variable's state there.

    States are numbered through all factors' variables in turn.
    """
    scopes, tables = problem.factors
    counts = problem.cardinalities[scopes.values]
    logs = np.cumsum(np.log(counts))
    strides = np.exp(scopes.spread(logs[scopes.starts[1:] - 1]) - logs).round().astype(np.int64)
    within = ranges(np.zeros(len(counts), np.int64), scopes.spread(tables.lengths))
    states = within.values // within.spread(strides) % within.spread(counts) + within.spread(np.cumsum(counts) - counts)
    return within.values + within.spread(scopes.spread(tables.starts[:-1])), states


def balanced(problem: Problem) -> Problem:
    """The same weights, with each table's mean effect on each variable moved to the fields if that shrinks them."""
    (scopes, tables), fields = problem.factors, problem.fields
    entries, states = table_states(problem)
    logs = tables.values[entries]
    effects = np.bincount(states, np.where(logs > -np.inf, logs, 0)) / np.bincount(states, logs > -np.inf).clip(1)
    own_states = ranges(fields.starts[scopes.values], problem.cardinalities[scopes.values]).values
    moved = fields.holding(fields.values + np.bincount(own_states, effects, len(fields.values)))
    if _spread(moved).sum() >= _spread(fields).sum():
        return problem
    return Problem(
        moved,
        problem.factors._replace(log_tables=tables.holding(tables.values - np.bincount(entries, effects[states]))),
    )


def _spread(fields: Ragged) -> Floats:
    return fields.reduce(np.maximum) - fields.reduce(np.minimum)
