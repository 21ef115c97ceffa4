"""The method `guided`."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from typing import ClassVar

import numpy as np

from cavity.errors import NotConverged
from cavity.inference.attempts import Attempt, Refinable, refine
from cavity.inference.buckets.bounds import MiniBuckets
from cavity.inference.buckets.order import any_order
from cavity.inference.buckets.passes import bytes_needed
from cavity.inference.buckets.tree import BucketTree
from cavity.inference.exact.elimination import Calibration, mix
from cavity.inference.exact.method import WORK_PER_ENTRY
from cavity.inference.guided.checked import WORK_PER_STATE, draw_checked
from cavity.inference.guided.particles import draw_batch, systematic, tally
from cavity.inference.mini_bucket import tightened
from cavity.inference.problem import Problem, Run, Solution
from cavity.inference.reduction.satisfiability import suits_a_solver
from cavity.inference.sampling.covariances import FromDraws
from cavity.inference.sampling.method import mean_error
from cavity.inference.sampling.population import jackknife_error
from cavity.inference.simple_bounds import simple_bounds
from cavity.model.checks import require_count, require_number
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.progress import report

_GROUPS = 16
_GROWTH = 3
_PASSES = 6
_FEWEST_PARTICLES = 256
_BATCH_STATES = 2**23
_MOST_BYTES = 1.5e9
# Of one particle, for each variable of each table that it looks up.
_WORK_PER_LOOKUP = 1.2
# Where the groups' log Z scatter by more, a few rare particles carry the weight, and the errors cannot be known.
_MOST_SCATTER = 1.2
# Once this share of the particles counts, more of them gain more than larger mini-buckets do.
_EFFICIENT = 0.25
_ROUNDING = 1e-14


@dataclass(frozen=True, kw_only=True)
class Guided(Refinable):
    """Importance sampling from mini-buckets, with log Z and standard errors. It suits sparse models with zeros.

    Where particles die, a SAT solver checks each step. It has converged if its 16 independent groups of particles agree
    on log Z.

    >>> import cavity
    >>> colours = cavity.FactorGraph([3] * 4, [([k, (k + 1) % 4], 1 - np.eye(3)) for k in range(4)])
    >>> round(math.exp(cavity.infer(colours, Guided(max_entries=9)).log_z))
    18
    """

    name = "guided"
    log_z_allowance: ClassVar[float] = 15.0

    max_entries: float | None = None
    """Of one mini-bucket. None raises it along with the number of particles."""
    target: float = 1e-3
    """The mean error of the marginals at which it stops, if that of log Z is within 15 times as much."""
    work: float = 6e10
    """The most to spend, in counted units of about a nanosecond."""
    seed: int | None = None
    """None is the seed of the call."""

    def __post_init__(self) -> None:
        require_number(2 if self.max_entries is None else self.max_entries, "max_entries", 2, 2.0**40)
        require_number(self.target, "target", 0, 1)
        require_number(self.work, "work", 0)
        require_count(self.seed or 0, "seed")

    def wants_pruning(self, problem: Problem) -> bool:
        return True

    def attempts(self, problem: Problem, run: Run) -> Iterator[Attempt]:
        """Each spends up to half its work on larger mini-buckets, and the rest on particles."""
        sampler = _Sampler(problem, run.seed if self.seed is None else self.seed)
        lookups = len(problem.factors.scopes.values) + 8 * len(problem.fields.values) + 1
        first = max(8.0 * _GROUPS * _FEWEST_PARTICLES * lookups, 1e7)
        yield Attempt("guided", first, lambda: sampler.solve(*sampler.plan(first, self.max_entries)))
        for work in (first * _GROWTH**k for k in count(1)):
            tree, particles = sampler.plan(work, self.max_entries)
            name = f"guided, {_GROUPS * particles:,} particles"
            yield Attempt(name, work, partial(sampler.solve, tree, particles))

    def solve(self, problem: Problem, run: Run) -> Solution:
        solution = refine(self.attempts(problem, run), self.target, self.work, self.log_z_allowance)
        assert solution is not None
        return solution


class _Sampler:
    def __init__(self, problem: Problem, seed: int) -> None:
        self._problem, self._seed, self._rng = problem, seed, np.random.default_rng(seed)
        self._guide: MiniBuckets | None = None
        self._groups: list[Calibration] = []
        """Each with the log of the sum of its particles' weights."""
        self._particles, self._efficiency = 0, 0.0
        self._asks_solver = self._has_asked = False

    def plan(self, work: float, max_entries: float | None) -> tuple[BucketTree, int]:
        """The mini-buckets, and the particles for each group."""
        tree, structure = self._guide.tree if self._guide else None, self._problem.structure
        if not tree or (
            max_entries is None and not self._has_asked and tree.is_split and self._efficiency < _EFFICIENT
        ):
            entries, limit = work / (2 * _PASSES * WORK_PER_ENTRY), max_entries or 4.0
            order = any_order(structure, _PASSES * entries)
            tree = structure.tree(order, float(limit))
            while max_entries is None and tree.is_split:
                larger = structure.tree(order, limit := 2 * limit)
                if larger.entries.sum() > entries or bytes_needed(larger) > _MOST_BYTES:
                    break
                tree = larger
            work = max(work - _PASSES * WORK_PER_ENTRY * tree.entries.sum(), work / 2)
        lookups = 2 * len(tree.scopes.values) + tree.inputs.lengths @ tree.cardinalities[tree.variables]
        each = _WORK_PER_LOOKUP * lookups + 30 * len(tree.cardinalities)
        if self._asks_solver:
            return tree, max(int(work / (_GROUPS * WORK_PER_STATE * len(self._problem.fields.values))), 2)
        return tree, max(int(work / (_GROUPS * each)), _FEWEST_PARTICLES)

    def solve(self, tree: BucketTree, particles: int) -> Solution:
        if not self._guide or tree is not self._guide.tree:
            self._guide, self._groups, self._particles = None, [], 0
            self._guide = tightened(tree, self._problem, _PASSES)
        if self._asks_solver and not self._has_asked:
            self._groups, self._particles, self._has_asked = [], 0, True
        batch = partial(draw_checked, self._problem) if self._asks_solver else draw_batch
        guide, starts = self._guide, self._problem.fields.starts
        batches = -(-particles * len(tree.cardinalities) // _BATCH_STATES)
        size, groups = particles // batches, []
        for group in range(_GROUPS):
            report("Sampling by mini-buckets", group / _GROUPS)
            drawn = (batch(tree, guide.numbers, size, self._rng) for _ in range(batches))
            found = (tally(tree, guide.numbers, starts, log_z + math.log(size), *rest) for log_z, *rest in drawn)
            groups.append(mix(chain(self._groups[group : group + 1], found)))
        self._groups, self._particles = groups, self._particles + batches * size
        self._asks_solver |= min(each.log_z for each in groups) == -np.inf and suits_a_solver(self._problem)
        return self._summary(guide, partial(_draw, partial(batch, tree, guide.numbers), tree, size))

    def _summary(self, guide: MiniBuckets, draw: Callable[[int, np.random.Generator], Ints]) -> Solution:
        problem, whole, log_zs = self._problem, mix(self._groups), np.array([each.log_z for each in self._groups])
        marginals, factor_marginals, scatter, trouble = whole.marginals, whole.counts, math.inf, ""
        errors = [np.full(len(marginals), 0.5), np.full(len(factor_marginals), 0.5)]
        if whole.log_z == -np.inf:
            trouble = "every particle met a contradiction"
            marginals, factor_marginals = (
                1 / rows.spread(rows.lengths) for rows in (problem.fields, problem.factors.log_tables)
            )
        elif np.isfinite(log_zs).all():
            scatter, shares = float(log_zs.std(ddof=1)), np.exp(log_zs - whole.log_z)
            errors = [_jackknife(shares, np.array([each[k] for each in self._groups])) for k in (1, 2)]
        if not trouble and scatter > _MOST_SCATTER:
            trouble = "its groups of particles disagree on log Z"
        self._efficiency = 1 / (1 + self._particles * scatter**2)
        log_z_error = math.sqrt(math.expm1(min(scatter, 10) ** 2) / _GROUPS) + _ROUNDING * (1 + abs(guide.bound))
        return Solution(
            method=Guided.name,
            details=f"{_GROUPS * self._particles:,} particles, buckets of {guide.tree.entries.max():,.0f}"
            + ", SAT solver" * self._has_asked,
            marginals=marginals,
            factor_marginals=factor_marginals,
            log_z=None if trouble else whole.log_z - math.log(_GROUPS * self._particles),
            log_z_error=None if trouble else log_z_error,
            log_z_bounds=(simple_bounds(problem, marginals)[0], guide.bound),
            covariances=FromDraws(problem, draw, self._seed),
            draw=draw,
            converged=not trouble,
            trouble=trouble,
            error_estimate=mean_error(errors[0]),
            factor_error_estimate=mean_error(errors[1]),
            standard_errors=errors[0],
        )


def _jackknife(shares: Floats, means: Floats) -> Floats:
    """The standard error of a weighted mean, from leaving out each group in turn."""
    weighted = shares[:, None] * means
    others = (weighted.sum(axis=0) - weighted) / np.maximum(1 - shares, 1e-12)[:, None]
    return np.minimum(jackknife_error(others), 0.5)


def _draw(
    batch: Callable[..., tuple[float, Ints, Floats]], tree: BucketTree, size: int, count: int, rng: np.random.Generator
) -> Ints:
    """Resampled from at least as many particles as made the estimate. Each batch replaces its share of those so far."""
    states, total = np.empty((count, len(tree.order)), np.int64), -np.inf
    for _ in range(max(_GROUPS, 2 * count // size)):
        log_z, found, weights = batch(size, rng)
        total = np.logaddexp(total, log_z)
        if log_z > -np.inf and len(rows := np.flatnonzero(rng.random(count) < math.exp(log_z - total))):
            states[np.ix_(rows, tree.order)] = found[:-1, rng.permutation(systematic(weights, len(rows), rng))].T
    if total == -np.inf:
        raise NotConverged("Every particle met a contradiction. Try annealing.")
    return states
