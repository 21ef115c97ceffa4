"""The method `auto`."""

from contextlib import suppress
from dataclasses import dataclass

from cavity.errors import TooLarge
from cavity.inference.bethe import BetheLR
from cavity.inference.exact.method import Exact
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.reduction import require_satisfiable


@dataclass(frozen=True)
class Auto(Method):
    """Exact if that takes seconds and fits; else the best loop correction that converges; else BP."""

    name = "auto"
    finds_contradictions = True

    max_entries: float = 2.0**30
    """The limit for exact inference, in table entries."""
    max_memory: float = 6e9
    """The limit for exact inference, in bytes."""
    max_flops: float = 3e11
    """The limit for one step of a loop correction."""

    @property
    def exact(self) -> Exact:
        return Exact(self.max_entries, self.max_memory)

    def solve(self, problem: Problem, run: Run) -> Solution:
        with suppress(TooLarge):
            return self.exact.solve(problem, run)
        require_satisfiable(problem)
        return BetheLR().solve(problem, run)
