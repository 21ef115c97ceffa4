"""Clamping: solve the model for each joint state of a few variables, and mix the answers by their Z."""

from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from numbers import Integral
from typing import NamedTuple

import numpy as np
import scipy

from cavity.errors import Infeasible, InputError, TooLarge
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.reduction.conditioning import Conditioner
from cavity.inference.reduction.constraints import CONTRADICTION, require_satisfiable
from cavity.inference.reduction.reduce import Reduction
from cavity.inference.regions.graph import bethe_regions
from cavity.model.checks import require_count
from cavity.numerics.arrays import Floats, Ints, Ragged
from cavity.numerics.progress import quietly, report

_MOST_RUNS = 2**16
_RARE = 0.25
# Beyond this spread of its log weights, a factor is as good as a constraint.
_SATURATION = 4.0


class _Branch(NamedTuple):
    log_z: float
    reduction: Reduction
    solution: Solution


@dataclass(frozen=True)
class Clamped(Method):
    """Around any method that gives log Z. It cuts the loops through the clamped variables."""

    name = "clamped"

    method: Method
    variables: int | Iterable[Hashable] = 2
    """Their labels, or how many to choose: those that are tied most strongly to loops."""

    def __post_init__(self) -> None:
        if not isinstance(self.method, Method):
            raise InputError("Clamped needs a method from cavity.methods, such as Clamped(BetheLR(), 3).")
        if isinstance(self.variables, Integral) or not np.iterable(self.variables):
            require_count(self.variables, "variables")
        else:
            object.__setattr__(self, "variables", tuple(self.variables))

    def solve(self, problem: Problem, run: Run) -> Solution:
        if isinstance(self.variables, tuple):
            chosen = np.array(sorted(set(map(run.locate, self.variables)) - {-1}), np.int64)
        else:
            chosen = best_to_clamp(problem, int(self.variables))  # type: ignore[arg-type]
        return solve_clamped(problem, self.method, chosen, run)


def best_to_clamp(problem: Problem, count: int) -> Ints:
    """Greedily, the variable with the strongest factors on loops; those factors then count for less."""
    scopes, tables = problem.factors
    spreads = np.minimum(tables.reduce(np.maximum) - tables.reduce(np.minimum), _SATURATION)
    strengths, free = spreads * bethe_regions(problem).schedule.on_loops, scopes.lengths.astype(np.float64)
    chosen: list[int] = []
    for _ in range(min(count, problem.size)):
        scores = np.bincount(scopes.values, scopes.spread(strengths * (free - 1)), problem.size) / np.log(
            problem.cardinalities
        )
        scores[chosen] = -np.inf
        chosen.append(int(scores.argmax()))
        free[scopes.owners()[scopes.values == chosen[-1]]] -= 1
    return np.array(chosen, np.int64)


def solve_clamped(problem: Problem, method: Method, chosen: Ints, run: Run, whole: Floats | None = None) -> Solution:
    """`whole` holds marginals without clamping, if they are known."""
    counts = problem.cardinalities[chosen]
    if (runs := counts.prod(dtype=np.float64)) > _MOST_RUNS:
        raise TooLarge(f"Clamping these variables takes {runs:.3g} runs and the limit is {_MOST_RUNS:,}. Clamp fewer.")
    if whole is None and not method.finds_contradictions:
        whole = method.solve(problem, run).marginals
    conditioner, state, branches = Conditioner(problem), np.full(problem.size, -1), []
    for number, joint in enumerate(product(*map(range, counts))):
        report(f"Clamping {len(chosen)} variables", number / runs)
        state[chosen] = joint
        with suppress(Infeasible), quietly():
            reduction = conditioner.given(state)
            branches.append(_solve_branch(reduction, method, run, _starts(problem, whole, chosen, state)))
    if not branches:
        raise Infeasible(CONTRADICTION)
    return _mix(conditioner, branches, len(chosen))


def _starts(problem: Problem, whole: Floats | None, chosen: Ints, state: Ints) -> list[Floats | None]:
    """If the model has several phases, a clamping that was rare in one may belong to the opposite one."""
    if (
        whole is None
        or (whole[problem.fields.starts[chosen] + state[chosen]] > _RARE / problem.cardinalities[chosen]).all()
    ):
        return [whole]
    opposite = problem.fields.holding(1 / np.maximum(whole, 1e-9))
    return [whole, opposite.values / opposite.spread(opposite.reduce(np.add))]


def _solve_branch(reduction: Reduction, method: Method, run: Run, starts: list[Floats | None]) -> _Branch:
    require_satisfiable(reduction.problem)

    def locate(label: Hashable) -> int:
        return -1 if (variable := run.locate(label)) < 0 else reduction.locate(variable)[0]

    branches = []
    for start in starts:
        own = Run(
            run.tol,
            run.max_iterations,
            None if start is None else reduction.restrict(start),
            locate=locate,
            seed=run.seed,
        )
        solution = method.solve(reduction.problem, own)
        if solution.log_z is None:
            raise InputError(f"Clamping mixes by log Z, which {solution.method} does not give. Clamp around bethe-lr.")
        branches.append(_Branch(solution.log_z + reduction.log_constant, reduction, solution))
    return max(branches, key=lambda branch: (branch.solution.converged, branch.log_z))


def _mixed_covariances(weighted: list[tuple[float, Reduction, Solution]], marginals: Ragged, variable: int) -> Floats:
    """Those within the branches, and those between them."""
    total = np.zeros((len(marginals.row(variable)), len(marginals.values)))
    for weight, reduction, solution in weighted:
        shift = marginals.holding(reduction.marginals(solution) - marginals.values)
        total += weight * (reduction.covariances(solution, variable) + np.outer(shift.row(variable), shift.values))
    return total


def _mix(conditioner: Conditioner, branches: list[_Branch], clamped: int) -> Solution:
    log_z = scipy.special.logsumexp([branch.log_z for branch in branches])
    weighted = [(np.exp(branch.log_z - log_z), branch.reduction, branch.solution) for branch in branches]
    fields, tables = conditioner.problem.fields, conditioner.problem.factors.log_tables
    marginals, factor_marginals = np.zeros_like(fields.values), np.zeros_like(tables.values)
    for weight, reduction, solution in weighted:
        marginals += weight * reduction.marginals(solution)
        factor_marginals += weight * conditioner.factor_marginals(reduction, solution)

    solutions = [branch.solution for branch in branches]
    worst = max(solutions, key=lambda solution: (not solution.converged, solution.change))
    exact = 0.0 if all(solution.error_estimate == 0 for solution in solutions) else None
    return Solution(
        method=worst.method,
        details=", ".join(filter(None, [worst.details, f"{clamped} clamped"])),
        marginals=marginals,
        factor_marginals=factor_marginals,
        log_z=log_z,
        covariances=partial(_mixed_covariances, weighted, fields.holding(marginals)),
        converged=worst.converged,
        iterations=sum(solution.iterations for solution in solutions),
        change=worst.change,
        trouble=worst.trouble,
        eta=min((solution.eta for solution in solutions if solution.eta is not None), default=None),
        error_estimate=exact,
        factor_error_estimate=exact,
        log_z_error=exact,
    )
