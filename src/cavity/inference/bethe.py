"""The methods on Bethe regions: `bp`, `dc` and `bethe-lr`."""

from dataclasses import dataclass

from cavity.errors import InputError
from cavity.inference.loops.closures import LINEAR_RESPONSE, THESIS_CLOSURES
from cavity.inference.loops.continuation import LoopCorrection
from cavity.inference.loops.response import LinearResponse
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.propagation.converge import Restart, converge, start_messages
from cavity.inference.regions.graph import bethe_regions
from cavity.model.checks import require_number


@dataclass(frozen=True)
class BP(Method):
    """Belief propagation, with the Bethe estimate of log Z."""

    name = "bp"

    damping: float | None = None
    """The share of the old log messages that a sweep keeps. None damps, and then accelerates, only on a stall."""

    def __post_init__(self) -> None:
        if self.damping is not None:
            require_number(self.damping, "damping", 0, 0.999)

    def solve(self, problem: Problem, run: Run) -> Solution:
        graph = bethe_regions(problem)
        messages = start_messages(graph, run)
        outcome = converge(messages, run, self.damping)
        marginals, factor_marginals = messages.inner_beliefs(), messages.outer_beliefs()
        return Solution(
            method=self.name,
            marginals=marginals,
            factor_marginals=factor_marginals,
            log_z=graph.log_z(factor_marginals, marginals),
            covariances=LinearResponse(graph, marginals, factor_marginals),
            converged=outcome.converged,
            iterations=outcome.iterations,
            change=outcome.change,
            restart=Restart(type(messages), messages.state()),
        )


@dataclass(frozen=True)
class DC(LoopCorrection):
    """Density Consistency (Catania's thesis, chapter 3)."""

    name = "dc"

    closure: str = "density"
    """The default is (3.34). For spins there are also "variance" (3.54) and "moments" (3.55), inexact on trees."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.closure not in THESIS_CLOSURES:
            raise InputError(f"The closure must be one of {', '.join(THESIS_CLOSURES)}, not {self.closure!r}.")

    def solve(self, problem: Problem, run: Run) -> Solution:
        return self.correct(bethe_regions(problem), THESIS_CLOSURES[self.closure], run)


@dataclass(frozen=True)
class BetheLR(LoopCorrection):
    """The Bethe approximation made consistent with its own linear response (Raymond and Ricci-Tersenghi)."""

    name = "bethe-lr"

    def solve(self, problem: Problem, run: Run) -> Solution:
        return self.correct(bethe_regions(problem), LINEAR_RESPONSE, run)
