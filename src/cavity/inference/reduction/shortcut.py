"""A model that is a `Problem` already, as those of `ising` and `potts` are, needs no copy."""

import numpy as np

from cavity.inference.problem import Problem, Solution
from cavity.inference.reduction.constraints import has_zeros
from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import Factors
from cavity.numerics.arrays import Floats, Ints, Ragged
from cavity.numerics.jit import kernel


class Unchanged:
    """Answers as a `Reduction` does."""

    log_constant = 0.0
    certain_states = np.empty(0, np.int64)

    @staticmethod
    def suits(model: FactorGraph) -> bool:
        counts, tables = model.variables.cardinalities, model.tables
        plain = model.log_evidence is None and counts.min(initial=2) > 1
        return bool(plain and _lists_fields_then_edges(tables.scopes, len(counts)) and not has_zeros(tables))

    def __init__(self, model: FactorGraph) -> None:
        size, (scopes, log_tables) = len(model.variables), model.tables
        factors = Factors(scopes.between(size, scopes.rows), log_tables.between(size, scopes.rows))
        self.problem = Problem(log_tables.between(0, size), factors)

    def marginals(self, solution: Solution) -> Floats:
        return solution.marginals.copy()

    def factor_marginals(self, solution: Solution) -> Floats:
        return np.concatenate([solution.marginals, solution.factor_marginals])

    def covariances(self, solution: Solution, variable: int) -> Floats:
        return solution.covariances(variable)

    def states(self, states: Ints) -> Ints:
        return states

    def restrict(self, per_state: Floats) -> Floats:
        return per_state

    def locate(self, variable: int) -> tuple[int, Ints]:
        return variable, np.arange(self.problem.cardinalities[variable])


@kernel
def _lists_fields_then_edges(scopes: Ragged, size: int) -> bool:
    """Whether the scopes are each variable in turn, and then pairs in ascending order."""
    starts, variables = scopes
    if len(starts) <= size:
        return False
    for variable in range(size):
        if starts[variable + 1] != variable + 1 or variables[variable] != variable:
            return False
    previous = -1
    for factor in range(size, len(starts) - 1):
        if starts[factor + 1] - starts[factor] != 2:
            return False
        first, second = variables[starts[factor]], variables[starts[factor] + 1]
        if first > second or first * size + second <= previous:
            return False
        previous = first * size + second
    return True
