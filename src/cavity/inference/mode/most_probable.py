"""The entry point for the joint mode and the marginal mode."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from cavity.errors import InputError, TooLarge
from cavity.inference.mode.incumbent import anytime
from cavity.inference.mode.objective import objective_of
from cavity.inference.mode.solve import solve
from cavity.inference.reduction import prepared
from cavity.model.checks import require_count, require_number
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.model.mode import Mode
from cavity.model.variables import Variables
from cavity.numerics.arrays import Ints, first_occurrences
from cavity.numerics.progress import Listener, reporting_to


def most_probable(
    model: FactorGraph,
    evidence: Evidence | None = None,
    *,
    over: Iterable[Hashable] | None = None,
    seconds: float | None = None,
    seed: int = 0,
    progress: Listener | None = None,
) -> Mode:
    """The state of greatest weight: exactly where that is affordable, and else the best found, with a bound.

    Args:
        over: Labels. Maximise over these variables, and sum over the rest.
        seconds: Search until the state is proved optimal or this time is up, and let Ctrl-C return the best so far.
            Without it the work is fixed, and the answer repeats.

    Raises:
        Infeasible: No state has weight.
        NotConverged: The search found no state of positive weight, nor a proof that there is none.

    >>> from cavity import ising
    >>> mode = most_probable(ising([[0, -1], [-1, 0]], h=[0.3, 0]))
    >>> mode.optimal, mode.state.tolist(), mode.assignment
    (True, [1, 0], {0: 1, 1: -1})
    """
    model = prepared(model, evidence)
    require_settings(seconds, seed)
    chosen = None if over is None else _indices(model.variables, over)
    with reporting_to(progress):
        if chosen is None and not _has_tables(model):
            chosen = np.arange(len(model.variables))
        if chosen is not None and (len(chosen) < len(model.variables) or not _has_tables(model)):
            from cavity.inference.mode.marginal import marginal_mode

            return marginal_mode(model, chosen, _subset(model.variables, chosen), seconds, seed)
        objective = objective_of(model)
        with anytime(objective.potentials, seconds) as best:
            solve(best, seconds, seed)
    if chosen is None:
        return best.as_mode(model, objective, model.variables, slice(None))
    return best.as_mode(model, objective, _subset(model.variables, chosen), chosen)


def require_settings(seconds: float | None, seed: int) -> None:
    require_count(seed, "seed")
    if seconds is not None:
        require_number(seconds, "seconds", 1e-3, 1e8)


def _has_tables(model: FactorGraph) -> bool:
    """A noisy-MAX may be too wide for one. Its chain of added variables is then summed out."""
    try:
        return model.shared is not None
    except TooLarge:
        return False


def _indices(variables: Variables, over: Any) -> Ints:
    if isinstance(over, str) or not np.iterable(over):
        raise InputError(f"over must be a list of labels, such as [{over!r}].")
    indices = [variables.index(label) for label in over]
    # A set has no order, or one that changes from run to run.
    chosen = np.array(sorted(indices) if isinstance(over, set | frozenset) else indices, np.int64)
    if not (is_first := first_occurrences(chosen)).all():
        raise InputError(f"The variable {variables[chosen[is_first.argmin()]]!r} is asked for twice.")
    return chosen


def _subset(variables: Variables, chosen: Ints) -> Variables:
    labels = [variables[index] for index in chosen.tolist()]
    return Variables(variables.cardinalities[chosen], labels, [variables.states(index) for index in chosen.tolist()])
