"""The method `approx`."""

from dataclasses import dataclass
from typing import ClassVar

from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.model.checks import require_number
from cavity.numerics.budget import within

_LEAST_SECONDS = 10.0
_SECONDS_PER_ENTRY = 2.5e-5


@dataclass(frozen=True, kw_only=True)
class Approx(Method):
    """The best approximation within a budget, with an estimate of its error.

    It never eliminates the whole model, and makes no region of more than 1,024 entries.
    """

    name = "approx"
    with_clusters: ClassVar[bool] = False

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
        # `auto` is mostly exact, and then need not import all the other methods.
        from cavity.inference.approx.budgeting import solve_within

        entries = len(problem.fields.values) + len(problem.factors.log_tables.values)
        seconds = self.seconds or _LEAST_SECONDS + _SECONDS_PER_ENTRY * entries
        with within(memory=self.max_memory):
            return solve_within(seconds, problem, run, self.target, self.with_clusters)
