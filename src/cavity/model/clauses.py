"""A formula in conjunctive normal form as a model whose Z counts its solutions."""

import numpy as np

from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import Factors, table_starts
from cavity.model.variables import Variables
from cavity.numerics.arrays import Ragged, first_occurrences


def satisfiability(variables: Variables, clauses: Ragged) -> FactorGraph:
    """One factor for each clause. The literal +v or -v asks that variable v - 1 be in state 1 or 0."""
    owners, indices = clauses.owners(), np.abs(clauses.values) - 1
    # A variable named twice in a clause counts once; with both signs it makes the clause always true.
    keys = owners * len(variables) + indices
    distinct = first_occurrences(keys)
    scopes = clauses.holding(indices).where(distinct)
    signed = first_occurrences(2 * keys + (clauses.values < 0))
    can_fail = np.bincount(owners[signed], minlength=clauses.rows) == scopes.lengths

    starts = table_starts(variables, scopes)
    places = scopes.spread(scopes.starts[1:]) - 1 - np.arange(len(scopes.values))
    failing = np.bincount(owners[distinct], (clauses.values[distinct] < 0) << places, clauses.rows)
    log_tables = np.zeros(starts[-1])
    log_tables[(starts[:-1] + failing.astype(np.int64))[can_fail]] = -np.inf
    return FactorGraph(variables, Factors(scopes, Ragged(starts, log_tables)))
