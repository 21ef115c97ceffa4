"""The method `mini-bucket`."""

from dataclasses import dataclass, replace

import numpy as np

from cavity.errors import Infeasible
from cavity.inference.buckets.bounds import MiniBuckets
from cavity.inference.buckets.draws import GREEDY, draw_states
from cavity.inference.buckets.order import any_order
from cavity.inference.buckets.tree import BucketTree
from cavity.inference.exact.method import Exact
from cavity.inference.loops.response import LinearResponse
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.reduction.constraints import CONTRADICTION
from cavity.inference.regions.graph import bethe_regions
from cavity.inference.simple_bounds import simple_bounds
from cavity.model.checks import require_count, require_number


@dataclass(frozen=True)
class MiniBucket(Method):
    """Certain bounds on log Z, from an elimination whose buckets are split to a size.

    Its log Z is the upper bound, and its marginals are that bound's. It is exact if no bucket has to be split.

    >>> from cavity import generators, infer
    >>> glass = generators.spin_glass(generators.lattice((8, 8)), coupling=1.0, field=0.2)
    >>> low, high = infer(glass, MiniBucket(max_entries=32)).log_z_bounds
    >>> low < infer(glass, "exact").log_z < high
    True
    """

    name = "mini-bucket"

    max_entries: float = 2.0**14
    """Of one mini-bucket. Time and memory grow in proportion."""
    passes: int = 10
    """Of matching the mini-buckets and adjusting their weights, for each bound."""

    def __post_init__(self) -> None:
        require_number(self.max_entries, "max_entries", 2, 2.0**40)
        require_count(self.passes, "passes", 0, 1e6)

    def solve(self, problem: Problem, run: Run) -> Solution:
        order = any_order(problem.structure, self.max_entries * problem.size * (1 + self.passes))
        tree = problem.structure.tree(order, float(self.max_entries))
        if not tree.is_split:
            return replace(Exact().solve(problem, run), method=self.name)
        lower = MiniBuckets(tree, problem.potentials, is_upper=False)
        lower.tighten(self.passes)
        low = lower.bound
        del lower
        upper = tightened(tree, problem, self.passes)
        best = problem.log_weight(draw_states(tree, upper.numbers, problem.potentials.fixed, 1, GREEDY)[0])
        marginals, factor_marginals = upper.marginals()
        low = min(max(low, best, simple_bounds(problem, marginals)[0]), upper.bound)
        return Solution(
            method=self.name,
            marginals=marginals,
            factor_marginals=factor_marginals,
            log_z=upper.bound,
            log_z_bounds=(low, upper.bound),
            covariances=LinearResponse(bethe_regions(problem), marginals, factor_marginals),
            iterations=self.passes,
        )


def tightened(tree: BucketTree, problem: Problem, passes: int) -> MiniBuckets:
    """The upper bound. Raises Infeasible if that is -inf."""
    upper = MiniBuckets(tree, problem.potentials)
    upper.tighten(passes)
    if upper.bound == -np.inf:
        raise Infeasible(CONTRADICTION)
    return upper
