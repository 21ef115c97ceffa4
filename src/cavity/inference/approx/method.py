"""The method `approx`."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from cavity.errors import TooLarge
from cavity.inference.approx import rungs
from cavity.inference.approx.judge import Errors, with_errors
from cavity.inference.approx.ladder import Ladder
from cavity.inference.approx.rungs import Rung
from cavity.inference.bethe import BP
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.regions.graph import bethe_regions
from cavity.model.checks import require_number
from cavity.numerics.budget import within

_LEAST_SECONDS = 10.0
_SECONDS_PER_ENTRY = 2.5e-5
# A correction takes some 25 steps, at some 25 Gflop/s.
_FLOPS_PER_SECOND = 5e8
# An error this large deserves the whole budget, and a smaller one a share that falls with its square root.
_LARGE_ERROR = 1e-3
_ALWAYS_WORTH = 0.1


@dataclass(frozen=True, kw_only=True)
class Approx(Method):
    """The best approximation within a budget, with an estimate of its error.

    It never eliminates the whole model, and makes no region of more than 1,024 entries.
    """

    name = "approx"

    seconds: float | None = None
    """The most time to take. None is 10, and 25 more for each million table entries."""
    max_memory: float | None = None
    """Bytes, for any one method. The free memory is always a limit."""
    target: float = 3e-4
    """Once the estimated error is below this, stop clamping and sampling."""

    def __post_init__(self) -> None:
        require_number(1 if self.seconds is None else self.seconds, "seconds", 1e-3, 1e8)
        require_number(self.max_memory or 0, "max_memory", 0)
        require_number(self.target, "target", 1e-12, 1)

    def solve(self, problem: Problem, run: Run) -> Solution:
        if not bethe_regions(problem).schedule.on_loops.any():
            return with_errors(BP().solve(problem, run), Errors(0.0, 0.0))
        entries = len(problem.fields.values) + len(problem.factors.log_tables.values)
        seconds = self.seconds or _LEAST_SECONDS + _SECONDS_PER_ENTRY * entries
        ladder = Ladder(problem, run)
        with within(seconds, self.max_memory):
            left = seconds - self._climb(ladder, problem, seconds)
            ladder.check(left)
            # On wider factors the Gaussian gains little, and clamping has to make up for it.
            ladder.clamp(left / 3, self.target / (1 if problem.factors.scopes.lengths.max() == 2 else 30))
            ladder.sample(left * 2 / 3, self.target)
        if ladder.best is None:
            raise TooLarge(f"Not even BP fits in {seconds:g} seconds and the memory allowed. Allow more.")
        return ladder.best

    def _climb(self, ladder: Ladder, problem: Problem, seconds: float) -> float:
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
        for rung in (*cavities, *self._further_rungs(problem, flops)):
            if is_worth(rung) and (rung in cavities or ladder.error > self.target):
                spent += rung.seconds
                ladder.climb(rung)
        return spent

    def _further_rungs(self, problem: Problem, max_flops: float) -> Iterable[Rung]:
        return ()
