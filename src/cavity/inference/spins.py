"""A problem on pairs of two-state variables, as couplings and fields."""

from typing import NamedTuple

import numpy as np

from cavity.inference.problem import Problem
from cavity.inference.reduction.constraints import has_zeros
from cavity.numerics.arrays import Floats, Ints

# From a 2 x 2 log table to its constant, the fields on its two spins, and their coupling.
_EXPANSION = np.array([[1, 1, 1, 1], [-1, -1, 1, 1], [-1, 1, -1, 1], [1, -1, -1, 1]]) / 4


class Spins(NamedTuple):
    edges: Ints
    couplings: Floats
    fields: Floats
    log_constant: float


def as_spins(problem: Problem) -> Spins | None:
    scopes, log_tables = problem.factors
    if (problem.cardinalities != 2).any() or (scopes.lengths != 2).any() or has_zeros(problem.factors):
        return None
    terms = log_tables.values.reshape(-1, 4) @ _EXPANSION.T
    down, up = problem.fields.values.reshape(-1, 2).T
    fields = (up - down) / 2 + np.bincount(scopes.values, terms[:, 1:3].ravel(), problem.size)
    return Spins(scopes.values.reshape(-1, 2), terms[:, 3].copy(), fields, terms[:, 0].sum() + (up + down).sum() / 2)
