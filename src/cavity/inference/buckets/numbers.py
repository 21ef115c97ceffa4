"""The numbers that a bucket tree is run with."""

from typing import NamedTuple

import numpy as np

from cavity.inference.buckets.tree import BucketTree, Structure, field_of
from cavity.model.factors import SharedFactors
from cavity.numerics.arrays import Floats, Ints, Ragged, floats, integers, row
from cavity.numerics.jit import allocating, kernel, returning_view


class Potentials(NamedTuple):
    """A model as elimination takes it. Any table may hold zeros, and scopes may lie in each other."""

    fields: Ragged
    factors: SharedFactors
    fixed: Ints
    """The state of each variable that is fixed, as one with a single state must be, and -1 for the others."""

    @property
    def structure(self) -> Structure:
        return Structure(self.fields.lengths, self.factors.scopes, np.flatnonzero(self.fixed < 0))

    def given(self, variables: Ints | int, states: Ints | int) -> Potentials:
        fixed = self.fixed.copy()
        fixed[variables] = states
        return self._replace(fixed=fixed)


def as_evidence(fields: Ragged, fixed: Ints) -> Floats:
    """Log weights that rule out all but each fixed state. `fixed_by` is the inverse."""
    wanted = fields.spread(fixed)
    return np.where(
        (wanted < 0) | (wanted == np.arange(len(fields.values)) - fields.spread(fields.starts[:-1])), 0.0, -np.inf
    )


class Numbers(NamedTuple):
    log_tables: Floats
    """The factors', which are only read."""
    pool: Floats
    """The buckets' fields and messages: logs after the pass up, and marginals after the pass down."""
    starts: Ints
    """Of each table, in one of those two."""
    weights: Floats
    """A bucket of weight w sends (sum_x product^(1/w))^w: the sum at 1, and the maximum at 0."""
    counts: Floats
    """Laid out like `log_tables`. Unless it is empty, the pass down adds the factors' marginals to it."""
    tables: Floats
    """exp(`log_tables`), or empty. With these, a step along a chain is a product of a matrix and a vector."""


@allocating
def numbers_for(tree: BucketTree, factors: SharedFactors) -> Numbers:
    """With weights of 1, and room for the messages. `load` comes next."""
    starts, used = integers(len(tree.extents), 0), 0
    for table in range(tree.factors, len(starts)):
        starts[table] = used
        used += tree.extents[table]
    nothing = floats(0, 0.0)
    return Numbers(factors.log_values, np.empty(used), starts, floats(len(tree.variables), 1.0), nothing, nothing)


@kernel
def load(tree: BucketTree, numbers: Numbers, potentials: Potentials) -> float:
    """Give each variable's field to its first bucket, and point each factor at the part that the fixed states select.

    Returns the log weight of the fixed states' fields.
    """
    fields, factors, fixed = potentials
    for factor in range(tree.factors):
        entry = 0
        for variable in row(factors.scopes, factor):
            entry = entry * len(row(fields, variable)) + max(fixed[variable], 0)
        numbers.starts[factor] = factors.starts[factor] + entry
    for bucket in range(len(tree.variables)):
        variable, field = tree.variables[bucket], table_of(tree, numbers, field_of(tree, bucket))
        is_first = bucket == tree.first_buckets[variable] and variable < len(tree.order)
        for x in range(len(field)):
            field[x] = fields.values[fields.starts[tree.order[variable]] + x] if is_first else 0.0
    total = 0.0
    for variable in range(len(fixed)):
        if fixed[variable] >= 0:
            total += fields.values[fields.starts[variable] + fixed[variable]]
    return total


@returning_view
def table_of(tree: BucketTree, numbers: Numbers, table: int) -> Floats:
    values = numbers.log_tables if table < tree.factors else numbers.pool
    return values[numbers.starts[table] : numbers.starts[table] + tree.extents[table]]


@kernel
def read_marginals(tree: BucketTree, numbers: Numbers, fixed: Ints, marginals: Ragged) -> None:
    """After the pass down. The marginals must hold zeros."""
    for variable in range(len(fixed)):
        if fixed[variable] >= 0:
            marginals.values[marginals.starts[variable] + fixed[variable]] = 1.0
    for variable in range(len(tree.order)):
        found = table_of(tree, numbers, field_of(tree, tree.first_buckets[variable]))
        total = 0.0
        for x in range(len(found)):
            total += found[x]
        for x in range(len(found)):
            marginals.values[marginals.starts[tree.order[variable]] + x] = found[x] / total


@allocating
def fixed_by(fields: Ragged) -> Ints:
    """The state of each variable whose field allows no other, and -1 for the rest."""
    fixed = integers(len(fields.starts) - 1, 0)
    for variable in range(len(fixed)):
        allowed = 0
        for state in range(fields.starts[variable], fields.starts[variable + 1]):
            if fields.values[state] > -np.inf:
                fixed[variable], allowed = -1 if allowed else state - fields.starts[variable], allowed + 1
    return fixed
