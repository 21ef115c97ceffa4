"""Reduce a model, run a method, and put the answer in the user's terms."""

from dataclasses import replace

import numpy as np

from cavity.errors import InputError, NotConverged
from cavity.inference.problem import Method, Run, Solution
from cavity.inference.reduction import Reduced, pruned, reduced, require_satisfiable
from cavity.inference.reduction.constraints import has_zeros
from cavity.model.factor_graph import FactorGraph
from cavity.model.result import LogZ, Result
from cavity.model.views import Marginals
from cavity.numerics.arrays import Floats

# Relative to log Z: what rounding and the tolerance of an iteration may put between it and a bound that it equals.
_ROUNDING = 1e-9


def solve(model: FactorGraph, method: Method, run: Run, strict: bool = True, start: Result | None = None) -> Result:
    reduction = reduced(model)
    if has_zeros(reduction.problem.factors) and method.wants_pruning(reduction.problem):
        reduction = pruned(model, reduction)
    if not method.finds_contradictions:
        require_satisfiable(reduction.problem)
    start_marginals, restart = _warm_start(start, model, reduction)

    def locate(label: object) -> int:
        return reduction.locate(model.variables.index(label))[0]

    solution = method.solve(
        reduction.problem, replace(run, start_marginals=start_marginals, restart=restart, locate=locate)
    )
    if not np.isfinite(solution.marginals.sum() + solution.factor_marginals.sum() + (solution.log_z or 0)):
        raise NotConverged(f"{solution.method} overflowed on these weights. Use the method auto.")
    result = _result(_Solved(model, reduction, solution, solution.source or method, run))
    if strict and not solution.converged:
        raise NotConverged(_complaint(method, solution, run.tol), result)
    return result


class _Solved:
    def __init__(self, model: FactorGraph, reduction: Reduced, solution: Solution, method: Method, run: Run) -> None:
        self.model, self.reduction, self.solution, self._method, self._run = model, reduction, solution, method, run
        self._latest: tuple[int, Floats] | None = None

    def log_z(self) -> LogZ:
        solution, shift = self.solution, self.reduction.log_constant
        if not (bounds := solution.log_z_bounds):
            from cavity.inference.simple_bounds import simple_bounds

            bounds = simple_bounds(self.reduction.problem, solution.marginals)
        low, high = float(bounds[0] + shift), float(bounds[1] + shift)
        if solution.log_z is None:
            return LogZ(None, None, (low, high), solution.withheld)
        value, error = float(solution.log_z + shift), solution.log_z_error
        nearest = min(max(value, low), high)
        if abs(value - nearest) > 3 * (error or 0) + _ROUNDING * (1 + abs(value)):
            reason = f"{solution.method} gave log Z = {value:.6g}, but it must lie from {low:.6g} to {high:.6g}."
            return LogZ(None, None, (low, high), reason)
        return LogZ(nearest, error and float(error), (low, high))

    def energy(self) -> float:
        return self.reduction.problem.energy(self.solution) - self.reduction.log_constant

    def factor_marginals(self, by_response: bool = False) -> Floats:
        solution = self.solution
        if by_response and solution.responses is not None:
            solution = replace(solution, factor_marginals=solution.responses)
        return self.reduction.factor_marginals(solution)

    def covariance(self, first: int, second: int) -> Floats:
        latest, starts = self._latest, self.model.variables.state_starts
        if latest is None or latest[0] != first:
            latest = self._latest = first, self.reduction.covariances(self.solution, first)
        return latest[1][:, starts[second] : starts[second + 1]].copy()

    def joint(self, variables: list[int]) -> Floats:
        from cavity.inference.joints import joint_of

        places = list(map(self.reduction.locate, variables))
        free = np.array([number for number, _ in places if number >= 0], np.int64)
        table, kept = np.zeros(self.model.cardinalities[variables]), [states for _, states in places]
        found = joint_of(self.reduction.problem, self.solution, free, self._method, self._run)
        table[np.ix_(*kept)] = found.reshape(list(map(len, kept)))
        return table


def _warm_start(start: Result | None, model: FactorGraph, reduction: Reduced) -> tuple[Floats | None, object]:
    if start is None:
        return None, None
    if not isinstance(start, Result) or not np.array_equal(start.model.cardinalities, model.cardinalities):
        raise InputError("start must be an earlier result on a model with the same variables and states.")
    if len(start.variables) < len(model.variables):
        raise InputError("start must have the marginals of all variables, not of some targets.")
    earlier = start.solved
    fits = isinstance(earlier, _Solved) and earlier.reduction.problem.has_shape_of(reduction.problem)
    restart = earlier.solution.restart if isinstance(earlier, _Solved) and fits else None
    return reduction.restrict(start.marginals.flat.values), restart


def _result(solved: _Solved) -> Result:
    variables, reduction, solution = solved.model.variables, solved.reduction, solved.solution
    # States that are fixed or impossible have no error.
    free_share, errors = len(solution.marginals) / max(variables.state_starts[-1], 1), solution.standard_errors
    if errors is not None:
        errors = np.zeros(variables.state_starts[-1])
        errors[reduction.restrict(np.arange(len(errors)))] = solution.standard_errors
    return Result(
        model=solved.model,
        method=solution.method,
        details=solution.details,
        converged=solution.converged,
        iterations=solution.iterations,
        eta=solution.eta,
        error_estimate=solution.error_estimate and float(solution.error_estimate * free_share),
        factor_error_estimate=solution.factor_error_estimate and float(solution.factor_error_estimate),
        standard_errors=None if errors is None else Marginals(variables, errors),
        marginals=Marginals(variables, reduction.marginals(solution)),
        trace=solution.trace,
        solved=solved,
    )


def _complaint(method: Method, solution: Solution, tol: float) -> str:
    trouble = solution.trouble or "it had no valid iterate, as happens with deterministic factors or near a transition"
    if not solution.trouble and np.isfinite(solution.change):
        trouble = f"it still moved by {solution.change:.1e}, against a tolerance of {tol:.1e}"
    where = "" if solution.eta is None else f" at eta {solution.eta:g}"
    outcome = f"{solution.method} did not converge{where}: after {solution.iterations:,} steps {trouble}."
    if method.name in ("auto", "approx"):
        outcome = f"No method converged within the budget; allow more seconds. The best attempt, {outcome}"
    else:
        outcome += " Try the method auto." if solution.eta is None else " Try a smaller eta, or the method auto."
    return f"{outcome} To see the last iterate, pass strict=False (--no-strict)."
