"""The entry point for the joint mode."""

import numpy as np

from cavity.errors import Infeasible, NotConverged
from cavity.inference.auto import Auto
from cavity.inference.mode.search import search
from cavity.inference.reduction import prepared, reduced, require_satisfiable
from cavity.inference.reduction.constraints import CONTRADICTION
from cavity.model.checks import require_count
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.model.result import Mode
from cavity.numerics.progress import Listener, reporting_to


def most_probable(
    model: FactorGraph, evidence: Evidence | None = None, *, seed: int = 0, progress: Listener | None = None
) -> Mode:
    """The joint state of greatest weight: exactly where `auto` would be exact, and else the best that a search finds.

    >>> from cavity import ising
    >>> mode = most_probable(ising([[0, -1], [-1, 0]], h=[0.3, 0]))
    >>> mode.method, mode.state.tolist(), mode.assignment
    ('exact', [1, 0], {0: 1, 1: -1})
    """
    model = prepared(model, evidence)
    require_count(seed, "seed")
    with reporting_to(progress):
        reduction = reduced(model)
        problem = reduction.problem
        elimination = Auto().exact.plan(problem.structure)
        if elimination.obstacle:
            require_satisfiable(problem)
        method = "search" if elimination.obstacle else "exact"
        state = search(problem, seed) if elimination.obstacle else elimination.mode(problem.potentials)
    if state is None:
        raise Infeasible(CONTRADICTION)
    log_weight = problem.log_weight(state) + reduction.log_constant
    if log_weight == -np.inf:
        raise NotConverged("The search found no state of positive weight. There may be none; or try another seed.")
    return Mode(model, method, reduction.states(state), log_weight)
