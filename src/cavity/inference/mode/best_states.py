"""The entry point for the k best states."""

from collections.abc import Iterable
from itertools import islice

import numpy as np

from cavity.errors import Infeasible
from cavity.inference.mode.incumbent import Found, Incumbent, anytime, until
from cavity.inference.mode.most_probable import most_probable, require_settings
from cavity.inference.mode.objective import objective_of, weigh
from cavity.inference.mode.ranking import ranked
from cavity.inference.mode.solve import plan, solve
from cavity.inference.reduction import prepared
from cavity.inference.reduction.constraints import CONTRADICTION
from cavity.model.checks import require_count
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.model.mode import Mode
from cavity.numerics.arrays import Ints
from cavity.numerics.budget import seconds_left
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import Listener, quietly, report, reporting_to

_MOST_STATES = 10**6
_NEIGHBOURHOODS = 40
# Of the seconds, for the first state of a wide model.
_SHARE_OF_SEARCH = 0.7


def best_states(
    model: FactorGraph,
    k: int,
    evidence: Evidence | None = None,
    *,
    seconds: float | None = None,
    seed: int = 0,
    progress: Listener | None = None,
) -> list[Mode]:
    """The k states of greatest weight, best first, or all that have weight if they are fewer.

    They are exact where elimination is affordable. Otherwise they are the best that were found around the mode, which
    may be fewer, and each has the mode's upper bound. The other arguments and the errors are those of `most_probable`.

    >>> from cavity import ising
    >>> [mode.state.tolist() for mode in best_states(ising([[0, -1], [-1, 0]], h=[0.3, 0]), 3)]
    [[1, 0], [0, 1], [1, 1]]
    """
    require_count(k, "k", 1, _MOST_STATES)
    if k == 1:
        return [most_probable(model, evidence, seconds=seconds, seed=seed, progress=progress)]
    model = prepared(model, evidence)
    require_settings(seconds, seed)
    count = int(np.ceil(np.exp(min(np.log(model.cardinalities).sum(), np.log(k + 1)))))
    require_memory(count * (40.0 * len(model.variables) + 1000), "This many states", "Ask for fewer.")
    objective, found, is_exact = objective_of(model), dict[bytes, Found](), False
    with reporting_to(progress), anytime(objective.potentials, seconds) as best:
        elimination = plan(best, seconds)
        if not elimination.obstacle and not len(elimination.sliced):
            is_exact = True
            _add(found, best, ranked(best.potentials, elimination.order, k), "elimination")
            if not found:
                raise Infeasible(CONTRADICTION)
        else:
            _search(best, found, k, seconds, seed)
    if not (is_exact := is_exact and bool(found)):
        found[best.found.state.tobytes()] = best.found
    modes = []
    for each in sorted(found.values(), key=lambda each: -each.log_weight)[:k]:
        best.found, best.is_exact = each, is_exact
        if is_exact:
            best.limit(each.log_weight, "elimination")
        modes.append(best.as_mode(model, objective, model.variables, slice(None)))
    return modes


def _add(found: dict[bytes, Found], best: Incumbent, states: Iterable[Ints], source: str) -> None:
    for state in states:
        found.setdefault(state.tobytes(), Found(state, *weigh(best.potentials, state), source))


def _search(best: Incumbent, found: dict[bytes, Found], k: int, seconds: float | None, seed: int) -> None:
    """Rank exactly within narrow parts, around each of the best states in turn."""
    from cavity.inference.mode.neighbourhoods import Neighbourhoods, entries_for, narrow_order, restricted

    share = seconds and max(_SHARE_OF_SEARCH * seconds_left(), 1e-3)
    with until(share):
        solve(best, share, seed)
    if best.found.log_weight == -np.inf:
        return
    leaders, sets = [best.found], Neighbourhoods(best.potentials, np.random.default_rng(seed))
    for number, is_free in enumerate(islice(sets, _NEIGHBOURHOODS)):
        report("Ranking the states", number / _NEIGHBOURHOODS)
        centre = leaders[max(number - _NEIGHBOURHOODS // 2, 0) % len(leaders)]
        part = restricted(best.potentials, centre.state, is_free)
        sets.adapt((elimination := narrow_order(part, entries_for(part))) is not None)
        if elimination:
            with quietly():
                _add(found, best, ranked(part, elimination.order, k), "re-optimisation")
            leaders = sorted(found.values(), key=lambda each: -each.log_weight)
            for each in leaders[k:]:
                del found[each.state.tobytes()]
            best.record(leaders[0])
