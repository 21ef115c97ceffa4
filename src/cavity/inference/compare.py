"""Run many methods on one model, and measure each against the truth."""

from collections.abc import Iterable

import numpy as np

from cavity.errors import InputError, NotConverged, TooLarge
from cavity.inference.auto import Auto
from cavity.inference.infer import infer
from cavity.inference.problem import Method
from cavity.inference.reduction import prepared, reduced
from cavity.inference.sampling.chains import sweep_work
from cavity.inference.sampling.method import Gibbs
from cavity.inference.sampling.system import lay_out
from cavity.inference.table import METHOD_PLACES, method_named
from cavity.model.checks import require_number
from cavity.model.comparison import Comparison, Trial
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.model.result import Result
from cavity.numerics.budget import clock, within
from cavity.numerics.progress import Listener, quietly, report, reporting_to


def compare(
    model: FactorGraph,
    methods: Iterable[str | Method] | None = None,
    evidence: Evidence | None = None,
    *,
    seconds: float = 15.0,
    progress: Listener | None = None,
) -> Comparison:
    """Each method's error, time and convergence, against the exact answer or, failing that, a long sampling run.

    `methods` holds names or objects, and is every approximation by default. Each gets at most `seconds`.

    >>> from cavity import generators
    >>> glass = generators.spin_glass(generators.lattice((6, 6)), coupling=0.3, field=0.2)
    >>> [trial.method for trial in compare(glass, ["mf", "cvm-lr", "bp"]).best_first()]
    ['cvm-lr', 'bp', 'mf']
    """
    model = prepared(model, evidence)
    require_number(seconds, "seconds", 1e-3, 1e8)
    listed = [name for name in METHOD_PLACES if name not in ("auto", "exact")] if methods is None else methods
    chosen = [
        each if isinstance(each, Method) else method_named(each)()
        for each in ([listed] if isinstance(listed, str) else listed)
    ]
    trials = []
    with reporting_to(progress):
        truth = _truth(model, seconds)
        for number, method in enumerate(chosen):
            report(f"Running {method.name}", number / len(chosen))
            with quietly():
                trials.append(_trial(model, method, truth, seconds))
    return Comparison(truth, trials)


def _truth(model: FactorGraph, seconds: float) -> Result:
    problem, exact = reduced(model).problem, Auto().exact
    if not exact.plan(problem.structure).obstacle:
        return infer(model, exact)
    sweeps = max(400, int(1e9 * seconds / (Gibbs.chains * sweep_work(lay_out(problem), "gibbs"))))
    # With another seed than the sampler under test, whose noise would otherwise cancel.
    truth = infer(model, Gibbs(sweeps=sweeps, seed=1), strict=False)
    if not truth.converged:
        raise NotConverged(
            "There is no truth to compare with: the model is too wide to solve exactly, and the sampler's chains "
            "disagree. Allow more seconds, or compare on a smaller model of the same kind.",
            truth,
        )
    return truth


def _trial(model: FactorGraph, method: Method, truth: Result, seconds: float) -> Trial:
    start = clock()
    try:
        with within(seconds):
            result = infer(model, method, strict=False)
    except (InputError, NotConverged, TooLarge) as error:
        return Trial(method.name, False, clock() - start, note=str(error).partition(". ")[0].rstrip("."))
    took, errors = clock() - start, np.abs(result.marginals.flat.values - truth.marginals.flat.values)
    tables = result.factor_marginals.flat
    factor_errors = np.abs(tables.values - truth.factor_marginals.flat.values)[
        tables.spread(model.tables.scopes.lengths > 1)
    ]
    notes = [
        result.method != method.name and result.method,
        result.details,
        result.eta not in (None, 1) and f"eta {result.eta:.4g}",
    ]
    return Trial(
        method=method.name,
        converged=result.converged,
        seconds=took,
        mean_error=float(errors.sum() / max(len(errors), 1)),
        max_error=float(errors.max(initial=0)),
        factor_error=float(factor_errors.sum() / max(len(factor_errors), 1)),
        log_z_error=None if result.log_z is None or truth.log_z is None else result.log_z - truth.log_z,
        note=", ".join(note for note in notes if isinstance(note, str) and note),
    )
