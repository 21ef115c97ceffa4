"""The entry point: reduce the model, run a method, and put the answer in the user's terms."""

from dataclasses import replace

import numpy as np

from cavity.errors import InputError, NotConverged
from cavity.inference.problem import Method, Run, Solution
from cavity.inference.reduction import Reduced, prepared, reduced, require_satisfiable
from cavity.inference.regions.graph import mean_log_weight
from cavity.inference.table import method_named
from cavity.model.checks import require_count, require_number
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.model.result import Result
from cavity.model.views import Marginals
from cavity.numerics.arrays import Floats
from cavity.numerics.progress import Listener, reporting_to


def infer(
    model: FactorGraph,
    method: str | Method = "auto",
    evidence: Evidence | None = None,
    tol: float = 1e-8,
    strict: bool = True,
    *,
    max_iterations: int = 2000,
    start: Result | None = None,
    progress: Listener | None = None,
) -> Result:
    """Marginals, correlations, energy, entropy and log Z.

    Args:
        method: A name, or an object from `cavity.methods` that carries options.
        evidence: Maps a label to a state, or to one weight for each state.
        tol: An iteration has converged when a step moves no probability by more than this.
        strict: If the method does not converge, raise NotConverged rather than return the last iterate.
        max_iterations: The most steps of one iteration. One that stops making progress ends sooner.
        start: An earlier result on the same variables to start from. Tables and evidence may differ.
        progress: Called with the name of a stage and the fraction of it that is done, or None.

    >>> from cavity import generators
    >>> glass = generators.spin_glass(generators.lattice((10, 10)), coupling=0.3, field=0.2)
    >>> error = infer(glass, "dc").magnetizations - infer(glass, "exact").magnetizations
    >>> bool(abs(error).mean() < 1e-3)
    True
    """
    model = prepared(model, evidence)
    require_number(tol, "tol", 1e-15, 0.1)
    require_count(max_iterations, "max_iterations", 1)
    chosen = method if isinstance(method, Method) else method_named(method)()

    with reporting_to(progress):
        reduction = reduced(model)
        if not chosen.finds_contradictions:
            require_satisfiable(reduction.problem)
        run = Run(
            tol,
            max_iterations,
            *_warm_start(start, model, reduction),
            lambda label: reduction.locate(model.variables.index(label))[0],
        )
        solution = chosen.solve(reduction.problem, run)
    result = _result(model, reduction, solution)
    if strict and not solution.converged:
        raise NotConverged(_complaint(chosen, solution, tol), result)
    return result


class _Solved:
    def __init__(self, model: FactorGraph, reduction: Reduced, solution: Solution) -> None:
        self._starts, self.reduction, self.solution = model.variables.state_starts, reduction, solution
        self._latest: tuple[int, Floats] | None = None

    def factor_marginals(self, by_response: bool = False) -> Floats:
        solution = self.solution
        if by_response and solution.responses is not None:
            solution = replace(solution, factor_marginals=solution.responses)
        return self.reduction.factor_marginals(solution)

    def covariance(self, first: int, second: int) -> Floats:
        latest = self._latest
        if latest is None or latest[0] != first:
            latest = self._latest = first, self.reduction.covariances(self.solution, first)
        return latest[1][:, self._starts[second] : self._starts[second + 1]].copy()


def _warm_start(start: Result | None, model: FactorGraph, reduction: Reduced) -> tuple[Floats | None, object]:
    if start is None:
        return None, None
    if not isinstance(start, Result) or not np.array_equal(start.model.cardinalities, model.cardinalities):
        raise InputError("start must be an earlier result on a model with the same variables and states.")
    earlier = start.solved
    fits = isinstance(earlier, _Solved) and earlier.reduction.problem.has_shape_of(reduction.problem)
    restart = earlier.solution.restart if isinstance(earlier, _Solved) and fits else None
    return reduction.restrict(start.marginals.flat.values), restart


def _result(model: FactorGraph, reduction: Reduced, solution: Solution) -> Result:
    problem = reduction.problem
    log_weight = (
        reduction.log_constant
        + mean_log_weight(solution.marginals, problem.fields.values)
        + mean_log_weight(solution.factor_marginals, problem.factors.log_tables.values)
    )
    # States that are fixed or impossible have no error.
    free_share, errors = len(solution.marginals) / max(model.variables.state_starts[-1], 1), solution.standard_errors
    if errors is not None:
        errors = np.zeros(model.variables.state_starts[-1])
        errors[reduction.restrict(np.arange(len(errors)))] = solution.standard_errors
    return Result(
        model=model,
        method=solution.method,
        details=solution.details,
        converged=solution.converged,
        iterations=solution.iterations,
        log_z=None if solution.log_z is None else float(solution.log_z + reduction.log_constant),
        energy=0.0 - log_weight,
        eta=solution.eta,
        error_estimate=solution.error_estimate and float(solution.error_estimate * free_share),
        factor_error_estimate=solution.factor_error_estimate and float(solution.factor_error_estimate),
        standard_errors=None if errors is None else Marginals(model.variables, errors),
        marginals=Marginals(model.variables, reduction.marginals(solution)),
        solved=_Solved(model, reduction, solution),
    )


def _complaint(method: Method, solution: Solution, tol: float) -> str:
    trouble = solution.trouble or "it had no valid iterate, as happens with deterministic factors or near a transition"
    if not solution.trouble and np.isfinite(solution.change):
        trouble = f"it still moved by {solution.change:.1e}, against a tolerance of {tol:.1e}"
    where = "" if solution.eta is None else f" at eta {solution.eta:g}"
    outcome = f"{solution.method} did not converge{where}: after {solution.iterations:,} steps {trouble}."
    if method.name in ("auto", "approx"):
        outcome = f"No method converged in the time allowed; allow more seconds. The best attempt, {outcome}"
    else:
        outcome += " Try the method auto." if solution.eta is None else " Try a smaller eta, or the method auto."
    return f"{outcome} To see the last iterate, pass strict=False (--no-strict)."
