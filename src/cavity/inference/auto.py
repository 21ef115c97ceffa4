"""The method `auto`."""

from dataclasses import dataclass

from cavity.inference.approx.method import Approx
from cavity.inference.exact.method import Exact
from cavity.inference.problem import Problem, Run, Solution
from cavity.inference.reduction import require_satisfiable

_MOST_ENTRIES = 2.0**30
_ENTRIES_PER_SECOND = 2.0**26


@dataclass(frozen=True, kw_only=True)
class Auto(Approx):
    """Exact if that takes seconds and fits. Otherwise `approx`, which may then also use larger clusters."""

    name = "auto"
    finds_contradictions = with_clusters = True

    max_entries: float | None = None
    """The limit for exact inference, in table entries. None is 2^30, or 2^26 for each of the `seconds` given."""
    max_memory: float | None = 6e9

    @property
    def exact(self) -> Exact:
        by_time = min(self.seconds * _ENTRIES_PER_SECOND, 2.0**38) if self.seconds else _MOST_ENTRIES
        return Exact(by_time if self.max_entries is None else self.max_entries, self.max_memory)

    def solve(self, problem: Problem, run: Run) -> Solution:
        if not (elimination := self.exact.plan(problem.structure)).obstacle:
            return self.exact.solve_by(elimination, problem.potentials)
        require_satisfiable(problem)
        return super().solve(problem, run)
