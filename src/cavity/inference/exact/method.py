"""The method `exact`."""

from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from cavity.errors import Infeasible, TooLarge
from cavity.formats.files import PathLike
from cavity.inference.buckets.numbers import Potentials
from cavity.inference.buckets.tree import Structure
from cavity.inference.exact.elimination import Calibration, Elimination, mix, plan_elimination
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.reduction.constraints import CONTRADICTION
from cavity.model.checks import require_number
from cavity.model.factors import SharedFactors, join_shared
from cavity.numerics.arrays import Floats, Ints, equal_rows
from cavity.numerics.budget import within

WORK_PER_ENTRY = 12.0
"""Of both passes, in the units of `Attempt.work`."""
_MOST_TASKS = 64


@dataclass(frozen=True)
class Exact(Method):
    """Variable elimination, in slices if it would not fit in memory. Its cost is estimated first.

    It raises TooLarge beyond `max_entries`.
    """

    name = "exact"
    finds_contradictions = True

    max_entries: float = 2.0**37
    """Table entries to work through, at roughly 10^8 a second."""
    max_memory: float | None = 6e9
    """Bytes, for each slice. The free memory is always a limit."""
    executor: Executor | None = field(default=None, kw_only=True, compare=False)
    """Runs the slices: any `concurrent.futures.Executor`, or a Dask client. None runs them in turn, on all threads."""
    store: PathLike | None = field(default=None, kw_only=True)
    """A folder that keeps finished slices, so that an interrupted run resumes."""

    def __post_init__(self) -> None:
        require_number(self.max_entries, "max_entries", 1, 2.0**46)
        if self.max_memory is not None:
            require_number(self.max_memory, "max_memory", 0)

    def plan(self, structure: Structure, runs: float = 1.0) -> Elimination:
        with within(memory=self.max_memory):
            return plan_elimination(structure, self.max_entries, runs)

    def solve(self, problem: Problem, run: Run) -> Solution:
        return self.solve_by(self.plan(problem.structure), problem.potentials)

    def solve_by(self, elimination: Elimination, potentials: Potentials) -> Solution:
        log_z, marginals, factor_marginals = self.calibrate(elimination, potentials, counts=True)
        slices = len(elimination.slices(potentials))
        return Solution(
            method=self.name,
            details=f"{slices:,} slices" * (slices > 1),
            marginals=marginals,
            factor_marginals=factor_marginals,
            log_z=log_z,
            log_z_error=0.0,
            log_z_bounds=(log_z, log_z),
            covariances=partial(_covariances, elimination, potentials, marginals),
            source=Exact(),
            joint=partial(exact_joint, potentials),
            error_estimate=0.0,
            factor_error_estimate=0.0,
        )

    def calibrate(self, elimination: Elimination, potentials: Potentials, counts: bool = False) -> Calibration:
        """Raises TooLarge or Infeasible."""
        require_affordable(elimination)
        if not (self.executor or self.store):
            found = elimination.calibrate(potentials, counts)
        else:
            from cavity.numerics.executors import InThisThread
            from cavity.sweeps import sweep

            count, solve = len(elimination.slices(potentials)), partial(_solve_slices, elimination, potentials, counts)
            cuts = np.linspace(0, count, min(count, _MOST_TASKS) + 1).round().astype(int).tolist()
            tasks = [{"first": first, "stop": stop} for first, stop in pairwise(cuts)]
            done = sweep(solve, tasks, executor=self.executor or InThisThread(), store=self.store)
            found = mix(Calibration(float(log_z[0]), *rest) for log_z, *rest in done.results)
        if found.log_z == -np.inf:
            raise Infeasible(CONTRADICTION)
        return found


def require_affordable(elimination: Elimination) -> None:
    if elimination.obstacle:
        raise TooLarge(f"Exact inference {elimination.obstacle}. Use the method auto, or add evidence.")


def _solve_slices(elimination: Elimination, potentials: Potentials, counts: bool, first: int, stop: int) -> list[Any]:
    log_z, marginals, sums = elimination.calibrate(potentials, counts, range(first, stop))
    return [np.array([log_z]), marginals, sums]


def exact_joint(potentials: Potentials, variables: Ints) -> Floats:
    """As the marginal of a new factor of ones."""
    shape = potentials.fields.lengths[variables]
    ones = SharedFactors(equal_rows(variables[None]), np.zeros(1, np.int64), np.zeros(shape.prod()))
    widened, exact = potentials._replace(factors=join_shared(ones, potentials.factors)), Exact()
    return exact.calibrate(exact.plan(widened.structure), widened, counts=True).counts[: shape.prod()].reshape(shape)


def _covariances(elimination: Elimination, potentials: Potentials, marginals: Floats, variable: int) -> Floats:
    own = potentials.fields.holding(marginals).row(variable)
    covariances = np.zeros((len(own), len(marginals)))
    # The rows sum to zero, so the likeliest state needs no run of its own.
    for state in np.flatnonzero((own > 0) & (np.arange(len(own)) != own.argmax())):
        conditional = elimination.calibrate(potentials.given(variable, int(state))).marginals
        covariances[state] = own[state] * (conditional - marginals)
    covariances[own.argmax()] = -covariances.sum(axis=0)
    return covariances
