"""Exactly where that is quick, and else by the portfolio, which is imported only then."""

import numpy as np

from cavity.inference.auto import Auto
from cavity.inference.exact.elimination import Elimination
from cavity.inference.exact.method import Exact
from cavity.inference.mode.incumbent import Incumbent

# About a third of a second. A wider model is often proved sooner by its bounds.
_QUICK_ENTRIES = 2.0**26
LARGE = 4000
"""From so many variables on, seeking an elimination order can take longer than the cuts that solve an image."""


def limits(seconds: float | None) -> Exact:
    """Those of `auto`. More seconds do not raise them, since a long wait for the order would leave no state to show."""
    return min(Auto().exact, Auto(seconds=seconds).exact, key=lambda exact: exact.max_entries)


def plan(best: Incumbent, seconds: float | None) -> Elimination:
    return limits(seconds).plan(best.potentials.structure)


def solve(best: Incumbent, seconds: float | None, seed: int) -> None:
    elimination = None
    if len(best.potentials.fixed) < LARGE:
        elimination = plan(best, seconds)
        if not elimination.obstacle and elimination.entries <= _QUICK_ENTRIES:
            return best.settle(elimination.mode(best.potentials), "elimination")
    from cavity.inference.mode.portfolio import Portfolio

    return Portfolio(best, seconds, np.random.default_rng(seed)).run(elimination)
