"""The junction tree: one bucket for each variable, holding the tables in which that variable is eliminated first."""

from typing import NamedTuple

import numpy as np

from cavity.inference.problem import Problem
from cavity.inference.reduction.hosts import sort_rows
from cavity.model.factors import table_sizes
from cavity.numerics.arrays import Ints, Ragged, equal_rows, group_by, stack, starts_of


class JunctionTree(NamedTuple):
    """Variables are numbered in the order of elimination, so bucket b eliminates variable b.

    All tables share one pool: the fields, the factors, and last each bucket's message to its parent.
    """

    cardinalities: Ints
    scopes: Ragged
    table_starts: Ints
    inputs: Ragged
    """The tables that each bucket multiplies."""
    first_message: int

    @property
    def entries(self) -> Ints:
        """Of each bucket's product, which is worked through in pieces and never stored."""
        return np.diff(self.table_starts[self.first_message :]) * self.cardinalities

    def entries_of(self, bucket: int) -> int:
        return np.ptp(self.table_starts[self.first_message + bucket :][:2]) * self.cardinalities[bucket]

    @property
    def input_sizes(self) -> Ints:
        return self.inputs.holding(np.diff(self.table_starts)[self.inputs.values]).reduce(np.add)


def build_tree(problem: Problem, cliques: Ragged) -> JunctionTree:
    size = problem.size
    order = cliques.values[cliques.starts[:-1]]
    position = np.empty(size, np.int64)
    position[order] = np.arange(size)
    separators = cliques.holding(position[cliques.values])
    separators = separators.where(separators.values != separators.owners())
    sort_rows(separators)

    factor_scopes = problem.factors.scopes
    scopes = stack(equal_rows(position), factor_scopes.holding(position[factor_scopes.values]), separators)
    cardinalities = problem.cardinalities[order]
    # A message on no variable is a component's share of log Z, and goes to no bucket.
    sent = np.flatnonzero(scopes.lengths)
    by_bucket = group_by(np.minimum.reduceat(scopes.values, scopes.starts[sent]), size)
    return JunctionTree(
        cardinalities=cardinalities,
        scopes=scopes,
        table_starts=starts_of(table_sizes(cardinalities, scopes).astype(np.int64)),
        inputs=by_bucket.holding(sent[by_bucket.values]),
        first_message=size + factor_scopes.rows,
    )
