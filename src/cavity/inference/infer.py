"""The entry point."""

from cavity.inference.problem import Method, Run
from cavity.inference.reduction import prepared
from cavity.inference.solve import solve
from cavity.inference.table import as_method
from cavity.model.checks import require_count, require_number
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.model.result import Result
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
    seed: int = 0,
    progress: Listener | None = None,
) -> Result:
    """Marginals, correlations, energy, entropy and log Z.

    Args:
        method: A name, or an object from `cavity.methods` that carries options.
        evidence: Maps a label to a state, to None, or to a weight for each state. A pandas row will do.
        tol: An iteration has converged when a step moves no probability by more than this.
        strict: If the method does not converge, raise NotConverged rather than return the last iterate.
        max_iterations: The most steps of one iteration. One that stops making progress ends sooner.
        start: An earlier result on the same variables to start from. Tables and evidence may differ.
        seed: Of the methods that draw random numbers. The same seed gives the same bits, on any number of threads.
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
    require_count(seed, "seed")
    chosen, run = as_method(method), Run(tol, max_iterations, seed=seed)
    with reporting_to(progress):
        if model.is_compact:
            from cavity.inference.queries.answers import Answers

            answers = Answers(model, chosen, run, strict, start, once=True)
            return answers.result(answers.log_weights(None), None)
        return solve(model, chosen, run, strict, start)
