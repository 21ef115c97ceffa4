"""The method `approx`."""

import math
from dataclasses import dataclass, replace

from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.model.checks import require_number
from cavity.numerics.budget import within

WORK_PER_SECOND = 1e9
_LEAST_WORK = 6e10
# What a loop correction and its check take on a large lattice.
_WORK_PER_STATE = 5e4


@dataclass(frozen=True, kw_only=True)
class Approx(Method):
    """The most accurate approximation within a budget of counted work, with estimates of its errors.

    It chooses among the loop corrections, train, guided and annealing. `result.trace` tells how.
    """

    name = "approx"

    work: float | None = None
    """The budget, in counted units of about a nanosecond. None is 6e10, and more beyond a million states."""
    seconds: float | None = None
    """A limit by the clock, with a budget to match. The answer may then depend on how busy the machine is."""
    max_memory: float | None = 6e9
    """Bytes, for any one method. The free memory is always a limit."""
    target: float | None = None
    """Stop at this mean error of the marginals. None is `tol`, but 3e-4 for sampling and clamping."""

    def __post_init__(self) -> None:
        require_number(1 if self.work is None else self.work, "work", 1, 1e17)
        require_number(1 if self.seconds is None else self.seconds, "seconds", 1e-3, 1e8)
        require_number(self.max_memory or 0, "max_memory", 0)
        require_number(1 if self.target is None else self.target, "target", 1e-12, 1)

    def budget(self, problem: Problem) -> float:
        by_size = max(_LEAST_WORK, _WORK_PER_STATE * len(problem.fields.values))
        return self.work or (WORK_PER_SECOND * self.seconds if self.seconds else by_size)

    def wants_pruning(self, problem: Problem) -> bool:
        return True

    def solve(self, problem: Problem, run: Run) -> Solution:
        # `auto` is mostly exact, and then need not import all the other methods.
        from cavity.inference.approx.selection import Selection
        from cavity.inference.bethe import BP
        from cavity.inference.regions.graph import bethe_regions

        if not bethe_regions(problem).schedule.on_loops.any():
            return replace(
                BP().solve(problem, run), error_estimate=0.0, factor_error_estimate=0.0, log_z_error=0.0, source=BP()
            )
        with within(self.seconds or math.inf, self.max_memory):
            selection = Selection(problem, run, self.budget(problem), self.target)
            selection.spend()
        return selection.conclusion()
