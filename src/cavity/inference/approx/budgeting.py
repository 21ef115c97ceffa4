"""How `approx` shares its time among the rungs, the check, clamping and sampling."""

import math

from cavity.errors import TooLarge
from cavity.inference.approx import rungs
from cavity.inference.approx.judge import Errors, with_errors
from cavity.inference.approx.ladder import Ladder
from cavity.inference.approx.rungs import Rung
from cavity.inference.bethe import BP
from cavity.inference.problem import Problem, Run, Solution
from cavity.inference.regions.graph import bethe_regions
from cavity.numerics.budget import within

# A correction takes some 25 steps, at some 25 Gflop/s.
_FLOPS_PER_SECOND = 5e8
# An error this large deserves the whole budget, and a smaller one a share that falls with its square root.
_LARGE_ERROR = 1e-3
_ALWAYS_WORTH = 0.1


def solve_within(seconds: float, problem: Problem, run: Run, target: float, with_clusters: bool) -> Solution:
    if not bethe_regions(problem).schedule.on_loops.any():
        return with_errors(BP().solve(problem, run), Errors(0.0, 0.0))
    ladder = Ladder(problem, run)
    with within(seconds):
        left = seconds - _climb(ladder, problem, seconds, target, with_clusters)
        ladder.check(left)
        # On wider factors the Gaussian gains little, and clamping has to make up for it.
        ladder.clamp(left / 3, target / (1 if problem.factors.scopes.lengths.max() == 2 else 30))
        ladder.sample(left * 2 / 3, target)
    if ladder.best is None:
        raise TooLarge(f"Not even BP fits in {seconds:g} seconds and the memory allowed. Allow more.")
    return ladder.best


def _climb(ladder: Ladder, problem: Problem, seconds: float, target: float, with_clusters: bool) -> float:
    """Returns the forecast of the time that it took."""
    flops = max(_FLOPS_PER_SECOND * seconds, 1.0)
    bethe = ladder.climb(first := rungs.bethe_rung(problem, flops))
    spent, top = min(first.seconds, seconds / 2), first

    def is_worth(rung: Rung) -> bool:
        share = min(0.6, max(_ALWAYS_WORTH, math.sqrt(ladder.error / _LARGE_ERROR)))
        return rung.seconds <= share * (seconds - spent)

    for rung in rungs.region_rungs(problem, flops):
        if not is_worth(rung):
            break
        spent += rung.seconds
        if not ladder.climb(rung):
            break
        top = rung
    eta = bethe.eta or 0 if bethe else 0
    cavities = [rungs.cavity_rung(problem, eta)] if eta >= 0.9 and not top.is_widest else []
    for rung in (*cavities, *(rungs.cluster_rungs(problem, 2**8, 2**12) if with_clusters else ())):
        if is_worth(rung) and (rung in cavities or ladder.error > target):
            spent += rung.seconds
            ladder.climb(rung)
    return spent
