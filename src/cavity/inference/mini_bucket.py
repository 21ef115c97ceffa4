"""The method `mini-bucket`."""

from dataclasses import dataclass, replace

import numpy as np

from cavity.errors import Infeasible
from cavity.inference.buckets.bounds import MiniBuckets
from cavity.inference.buckets.draws import GREEDY, draw_states
from cavity.inference.buckets.order import any_order
from cavity.inference.buckets.tree import BucketTree
from cavity.inference.exact.method import WORK_PER_ENTRY, Exact
from cavity.inference.loops.response import LinearResponse
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.reduction.constraints import CONTRADICTION
from cavity.inference.regions.graph import bethe_regions
from cavity.inference.simple_bounds import simple_bounds
from cavity.model.checks import require_count, require_number
from cavity.numerics.arrays import Floats

_FEW_PASSES = 4
_ENTRIES_TO_START = 64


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
        (low, high), marginals, factor_marginals = _both_bounds(tree, problem, self.passes)
        return Solution(
            method=self.name,
            marginals=marginals,
            factor_marginals=factor_marginals,
            log_z=high,
            log_z_bounds=(low, high),
            covariances=LinearResponse(bethe_regions(problem), marginals, factor_marginals),
            iterations=self.passes,
        )


def _both_bounds(tree: BucketTree, problem: Problem, passes: int) -> tuple[tuple[float, float], Floats, Floats]:
    """With the marginals and the factor marginals of the upper one."""
    lower = MiniBuckets(tree, problem.potentials, is_upper=False)
    lower.tighten(passes)
    low = lower.bound
    del lower
    upper = tightened(tree, problem, passes)
    best = problem.log_weight(draw_states(tree, upper.numbers, problem.potentials.fixed, 1, GREEDY)[0])
    marginals, factor_marginals = upper.marginals()
    low = max(low, best, simple_bounds(problem, marginals)[0])
    return (min(low, upper.bound), upper.bound), marginals, factor_marginals


def bounds_within(problem: Problem, marginals: Floats, work: float) -> tuple[float, float]:
    """The tightest bounds that about this much work gives."""
    low, high = simple_bounds(problem, marginals)
    entries = work / (2 * _FEW_PASSES * WORK_PER_ENTRY)
    # Starting a bucket costs as much as a small one's entries, and there is up to one for each factor.
    limit = entries / max(problem.factors.scopes.rows, problem.size)
    if limit < max(_ENTRIES_TO_START, problem.factors.log_tables.lengths.max()):
        return low, high
    tree = problem.structure.tree(any_order(problem.structure, entries), limit)
    (ours, theirs), *_ = _both_bounds(tree, problem, _FEW_PASSES)
    return min(max(low, ours), theirs), min(high, theirs)


def tightened(tree: BucketTree, problem: Problem, passes: int) -> MiniBuckets:
    """The upper bound. Raises Infeasible if that is -inf."""
    upper = MiniBuckets(tree, problem.potentials)
    upper.tighten(passes)
    if upper.bound == -np.inf:
        raise Infeasible(CONTRADICTION)
    return upper
