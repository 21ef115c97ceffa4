"""Linear response with no consistency, or on the diagonal only: `susceptibility` and `i-susp`."""

from dataclasses import dataclass, replace

from cavity.errors import NotConverged
from cavity.inference.bethe import BP, BetheLR
from cavity.inference.loops.response import LinearResponse
from cavity.inference.loops.scheme import DiagonalScheme
from cavity.inference.problem import Run, Solution
from cavity.inference.regions.graph import RegionGraph


@dataclass(frozen=True, kw_only=True)
class Susceptibility(BP):
    """BP's marginals, with all correlations from its linear response B[C]^-1."""

    name = "susceptibility"

    normalised: bool = False
    """Scale the response to the variances that the marginals imply (thesis 4.3.5)."""

    def solve_on(self, graph: RegionGraph, run: Run) -> Solution:
        return _with_responses(super().solve_on(graph, run), self.normalised)


@dataclass(frozen=True, kw_only=True)
class ISusp(BetheLR):
    """Improved susceptibility propagation: only each variable's response to its own field is made consistent."""

    name = "i-susp"
    scheme = DiagonalScheme

    def solve_on(self, graph: RegionGraph, run: Run) -> Solution:
        return _with_responses(replace(super().solve_on(graph, run), log_z=None), True)


def _with_responses(solution: Solution, normalised: bool) -> Solution:
    assert isinstance(solution.covariances, LinearResponse)
    response = replace(solution.covariances, normalised=normalised)
    try:
        return replace(solution, covariances=response, responses=response.on_factors())
    except NotConverged:
        return replace(solution, converged=False, trouble="it reached an unstable fixed point, whose response diverges")
