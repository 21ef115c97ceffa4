"""The method `exact`."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cavity.errors import Infeasible, TooLarge
from cavity.inference.exact.buckets import Scratch, Share, scratch_for, send_down, send_up, store_marginals
from cavity.inference.exact.order import find_order
from cavity.inference.exact.tree import JunctionTree, build_tree
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.reduction.constraints import NO_SOLUTION
from cavity.model.checks import require_number
from cavity.numerics.arrays import Floats, starts_of
from cavity.numerics.budget import within
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import report
from cavity.numerics.threads import run_together, threads_for

# Between batches we report progress and Python sees Ctrl-C.
_BATCH_ENTRIES = 2**24
_ADVICE = "Use the method auto, or add evidence."


@dataclass(frozen=True)
class Exact(Method):
    """The junction tree. Its cost is estimated first, and it raises TooLarge beyond these limits."""

    name = "exact"
    finds_contradictions = True

    max_entries: float = 2.0**34
    """Table entries to work through, at roughly 10^8 a second."""
    max_memory: float | None = None
    """Bytes. The free memory is always a limit."""

    def __post_init__(self) -> None:
        require_number(self.max_entries, "max_entries", 1, 2.0**38)
        if self.max_memory is not None:
            require_number(self.max_memory, "max_memory", 0)

    def plan(self, problem: Problem) -> JunctionTree:
        elimination = find_order(problem, self.max_entries)
        if elimination.entries > self.max_entries:
            raise TooLarge(
                f"Exact inference needs at least {elimination.entries:.2g} table entries in the best order found, "
                f"and the limit is {self.max_entries:.2g}. {_ADVICE}"
            )
        tree = build_tree(problem, elimination.cliques)
        numbers = tree.table_starts[-1] + threads_for(elimination.entries) * tree.input_sizes.max(initial=0)
        with within(memory=self.max_memory):
            require_memory(8.0 * numbers, "Exact inference", _ADVICE)
        return tree

    def solve(self, problem: Problem, run: Run) -> Solution:
        tree = self.plan(problem)
        log_z, marginals, factor_marginals = _calibrate(tree, problem.fields.values, problem.factors.log_tables.values)
        covariances = _ByConditioning(problem, tree, marginals)
        return Solution(
            self.name, marginals, factor_marginals, log_z, covariances, error_estimate=0.0, factor_error_estimate=0.0
        )


def _shares(tree: JunctionTree, first: int, stop: int) -> list[tuple[Share, Scratch]]:
    parts = threads_for(tree.entries_of(first)) if stop == first + 1 else 1
    return [(Share(first, stop, part, parts), scratch_for(tree, first, stop)) for part in range(parts)]


def pass_up(tree: JunctionTree, fields: Floats, log_tables: Floats, maximise: bool = False) -> tuple[float, Floats]:
    """log Z, or the largest log weight, and the pool of tables with every message in it."""
    pool, done = np.empty(tree.table_starts[-1]), starts_of(tree.entries)
    np.concatenate([fields, log_tables], out=pool[: len(fields) + len(log_tables)])
    total = 0.0
    for first, stop in _batches(tree):
        report("Exact inference", 0.4 * done[first] / done[-1])
        total += sum(run_together(lambda task: send_up(tree, pool, *task, maximise), _shares(tree, first, stop)))
    if total == -np.inf:
        raise Infeasible(f"{NO_SOLUTION} Check the evidence and the zeros in the tables.")
    return total, pool


def _calibrate(tree: JunctionTree, fields: Floats, log_tables: Floats) -> tuple[float, Floats, Floats]:
    """log Z, the marginals and the factor marginals."""
    (log_z, pool), done = pass_up(tree, fields, log_tables), starts_of(tree.entries)
    for first, stop in reversed(_batches(tree)):
        report("Exact inference", 1 - 0.6 * done[stop] / done[-1])
        tasks = _shares(tree, first, stop)
        run_together(lambda task: send_down(tree, pool, *task), tasks)
        for share, scratch in tasks:
            if share.parts > 1:
                store_marginals(tree, pool, share.first, scratch.marginals, share.part)
    return log_z, pool[: len(fields)].copy(), pool[len(fields) : len(fields) + len(log_tables)].copy()


def _batches(tree: JunctionTree) -> list[tuple[int, int]]:
    """Runs of buckets. One that is worth several threads stands alone."""
    entries = tree.entries
    large = np.flatnonzero(entries >= 2**19) if threads_for(entries.max(initial=0)) > 1 else np.empty(0, np.int64)
    full = np.flatnonzero(np.diff(starts_of(entries) // _BATCH_ENTRIES)) + 1
    return list(pairwise(np.unique(np.concatenate([[0, len(entries)], large, large + 1, full])).tolist()))


@dataclass(frozen=True)
class _ByConditioning:
    problem: Problem
    tree: JunctionTree
    marginals: Floats

    def __call__(self, variable: int) -> Floats:
        fields = self.problem.fields
        own = fields.holding(self.marginals).row(variable)
        covariances = np.zeros((len(own), len(self.marginals)))
        # The rows sum to zero, so the likeliest state needs no run of its own.
        for state in np.flatnonzero((own > 0) & (np.arange(len(own)) != own.argmax())):
            clamped = fields.holding(fields.values.copy())
            clamped.row(variable)[np.arange(len(own)) != state] = -np.inf
            conditional = _calibrate(self.tree, clamped.values, self.problem.factors.log_tables.values)[1]
            covariances[state] = own[state] * (conditional - self.marginals)
        covariances[own.argmax()] = -covariances.sum(axis=0)
        return covariances
