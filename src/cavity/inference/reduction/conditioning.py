"""A problem with some variables fixed."""

import numpy as np

from cavity.inference.buckets.numbers import as_evidence
from cavity.inference.problem import Problem, Solution
from cavity.inference.reduction.reduce import Reduction
from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import Factors, join
from cavity.numerics.arrays import Floats, Ints, equal_rows


class Conditioner:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._model = FactorGraph(
            problem.cardinalities, join(Factors(equal_rows(np.arange(problem.size)), problem.fields), problem.factors)
        )

    def given(self, state: Ints) -> Reduction:
        """Fix each variable whose `state` is not -1. Raises Infeasible if the constraints are seen to forbid that."""
        return Reduction(self._model, as_evidence(self.problem.fields, state))

    def factor_marginals(self, reduction: Reduction, solution: Solution) -> Floats:
        return reduction.factor_marginals(solution)[len(self.problem.fields.values) :]
