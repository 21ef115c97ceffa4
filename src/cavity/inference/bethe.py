"""The methods on Bethe regions: `bp`, `dc` and `bethe-lr`."""

from dataclasses import dataclass

from cavity.errors import InputError
from cavity.inference.loops.closures import LINEAR_RESPONSE, THESIS_CLOSURES
from cavity.inference.loops.continuation import LoopCorrection
from cavity.inference.loops.response import LinearResponse
from cavity.inference.problem import Run, Solution
from cavity.inference.propagation.converge import Restart, converge, start_messages
from cavity.inference.regions.choice import OnRegions
from cavity.inference.regions.graph import RegionGraph
from cavity.model.checks import require_number


@dataclass(frozen=True, kw_only=True)
class BP(OnRegions):
    """Belief propagation, with the Bethe estimate of log Z."""

    name = "bp"

    damping: float | None = None
    """The share of the old log messages that a sweep keeps. None damps, and then accelerates, only on a stall."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.damping is not None:
            require_number(self.damping, "damping", 0, 0.999)

    def solve_on(self, graph: RegionGraph, run: Run) -> Solution:
        messages = start_messages(graph, run)
        outcome = converge(messages, run, self.damping)
        inner, outer = messages.inner_beliefs(), messages.outer_beliefs()
        log_z = graph.log_z(outer, inner)
        return Solution(
            method=self.name,
            details=self.details,
            marginals=graph.marginals(inner),
            factor_marginals=graph.factor_marginals(outer),
            log_z=log_z.sum(),
            log_z_of_copies=log_z,
            covariances=LinearResponse(graph, graph.marginals(inner), outer),
            converged=outcome.converged,
            iterations=outcome.iterations,
            change=outcome.change,
            restart=Restart(type(messages), graph.links, messages.state()),
        )


@dataclass(frozen=True, kw_only=True)
class DC(LoopCorrection):
    """Density Consistency (Catania's thesis, chapter 3). With regions="chessboard", its plaquette form (4.1.2)."""

    name = "dc"

    closure: str = "density"
    """The default is (3.34). For spins there are also "variance" (3.54) and "moments" (3.55), inexact on trees."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.closure not in THESIS_CLOSURES:
            raise InputError(f"The closure must be one of {', '.join(THESIS_CLOSURES)}, not {self.closure!r}.")
        if self.closure == "moments" and self.regions != "bethe":
            raise InputError("The closure 'moments' is defined on Bethe regions only. Use the closure 'density'.")

    def solve_on(self, graph: RegionGraph, run: Run) -> Solution:
        return self.correct(graph, THESIS_CLOSURES[self.closure], run)


@dataclass(frozen=True, kw_only=True)
class BetheLR(LoopCorrection):
    """The Bethe approximation made consistent with its own linear response (Raymond and Ricci-Tersenghi)."""

    name = "bethe-lr"

    def solve_on(self, graph: RegionGraph, run: Run) -> Solution:
        return self.correct(graph, LINEAR_RESPONSE, run)
