"""The method `trw`."""

from dataclasses import dataclass, replace

import numpy as np

from cavity.inference.bethe import BP
from cavity.inference.loops.response import LinearResponse
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.regions.graph import bethe_regions
from cavity.numerics.arrays import Floats, Ints, Ragged, row
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.progress import report

_LEAST_FORESTS = 16


@dataclass(frozen=True)
class TRW(Method):
    """Tree-reweighted BP. Once it has converged, its log Z is an upper bound."""

    name = "trw"

    def solve(self, problem: Problem, run: Run) -> Solution:
        solution = BP().solve_on(bethe_regions(problem, appearance(problem)), run)
        response = LinearResponse(bethe_regions(problem), solution.marginals, solution.factor_marginals)
        return replace(solution, method=self.name, covariances=response)


def appearance(problem: Problem) -> Floats:
    """How often each factor lies in a set of spanning forests, each of which favours the least used so far."""
    scopes = problem.factors.scopes
    uses, forests, rng = np.zeros(scopes.rows, np.int64), 0, np.random.default_rng(0)
    while forests < _LEAST_FORESTS or not uses.all():
        report("Choosing spanning trees")
        order = np.argsort(uses + rng.random(scopes.rows))
        _span(scopes, order, np.arange(problem.size), np.full(problem.size, -1), uses)
        forests += 1
    return uses / forests


@inlined
def _root(parents: Ints, variable: int) -> int:
    while parents[variable] != variable:
        parents[variable] = parents[parents[variable]]
        variable = parents[variable]
    return variable


@kernel
def _span(scopes: Ragged, order: Ints, parents: Ints, seen_by: Ints, uses: Ints) -> None:
    """Kruskal's algorithm: take each factor whose variables all lie in different trees."""
    for factor in order:
        scope, apart = row(scopes, factor), True
        for variable in scope:
            root = _root(parents, variable)
            apart, seen_by[root] = apart and seen_by[root] != factor, factor
        if apart:
            uses[factor] += 1
            for variable in scope:
                parents[_root(parents, variable)] = _root(parents, scope[0])
