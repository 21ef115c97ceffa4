"""Exactly where that is quick, and else by the portfolio, which is imported only then."""

import numpy as np

from cavity.inference.auto import Auto
from cavity.inference.exact.elimination import Elimination
from cavity.inference.mode.incumbent import Incumbent

# About a third of a second. A wider model is often proved sooner by its bounds.
_QUICK_ENTRIES = 2.0**26
LARGE = 4000
"""From so many variables on, seeking an elimination order can take longer than the cuts that solve an image."""


def plan(best: Incumbent, seconds: float | None) -> Elimination:
    return Auto(seconds=seconds).exact.plan(best.potentials.structure)


def solve(best: Incumbent, seconds: float | None, seed: int) -> None:
    elimination = None
    if len(best.potentials.fixed) < LARGE:
        elimination = plan(best, seconds)
        if not elimination.obstacle and elimination.entries <= _QUICK_ENTRIES:
            return best.settle(elimination.mode(best.potentials), "elimination")
    from cavity.inference.mode.portfolio import Portfolio

    return Portfolio(best, seconds, np.random.default_rng(seed)).run(elimination)
