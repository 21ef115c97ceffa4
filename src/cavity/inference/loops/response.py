"""Covariances between any two variables, from the Gaussian."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cavity.errors import NotConverged
from cavity.inference.loops.closures import LINEAR_RESPONSE, reflection
from cavity.inference.loops.pattern import RegionPattern
from cavity.inference.regions.graph import RegionGraph
from cavity.inference.regions.projections import sum_over_scopes
from cavity.numerics.arrays import Floats
from cavity.numerics.gaussian import Factor, NotPositiveDefinite
from cavity.numerics.gaussian.sparse import MAX_FLOPS

# Just short of 1, so that a deterministic factor has an inverse.
_FULL_STRENGTH = 1 - 1e-9


@dataclass(frozen=True)
class LinearResponse:
    """The covariance of u is (B[C] - L)^-1, scaled to a unit diagonal, with C at full strength whatever eta was.

    At eta = 1 that is K^-1. With L = 0 it is normalised susceptibility propagation.
    """

    graph: RegionGraph
    marginals: Floats
    outer_beliefs: Floats
    loops: Floats | float = 0.0
    pattern: RegionPattern | None = None
    normalised: bool = True

    @cached_property
    def _gaussian(self) -> tuple[RegionPattern, Factor, Floats, Floats]:
        pattern = self.pattern or RegionPattern(self.graph, MAX_FLOPS)
        blocks = pattern.blocks
        etas = np.full(self.graph.outer.scopes.rows, _FULL_STRENGTH)
        try:
            precision = blocks.sum_of_inverses(pattern.correlations(self.outer_beliefs, etas))[0] - self.loops
            inverse = pattern.gaussian.factor(precision).into_selected_inverse()
        except NotPositiveDefinite:
            raise NotConverged(
                "This approximation is unstable here, so it has no correlations between distant variables. "
                "Use result.correlations for the edges, or the method exact."
            ) from None
        deviations = np.sqrt(inverse[blocks.rows == blocks.columns]) if self.normalised else np.ones(blocks.size)
        scaled = inverse / (deviations[blocks.rows] * deviations[blocks.columns])
        return pattern, pattern.gaussian.factor(precision), deviations, scaled

    def on_factors(self) -> Floats:
        """Each factor's belief, moved so that its pairs have the response as their covariance."""
        graph, (pattern, _, _, response) = self.graph, self._gaussian
        own = pattern.blocks.add_up(pattern.correlations(self.outer_beliefs, np.ones(graph.outer.scopes.rows)))
        excess = response - own / pattern.blocks.add_up(np.ones(len(pattern.blocks.slots.values)))
        terms = pattern.pair_terms(pattern.features.evaluate(LINEAR_RESPONSE, self.marginals), excess)
        logs = sum_over_scopes(graph.cardinalities, graph.outer.scopes, np.log(np.maximum(self.marginals, 1e-300)))
        return graph.factor_marginals(self.outer_beliefs + np.exp(logs) * terms)

    def __call__(self, variable: int) -> Floats:
        pattern, factor, deviations, _ = self._gaussian
        counts, firsts = self.graph.cardinalities, pattern.first_features
        starts = self.graph.inner.log_tables.starts
        own = np.arange(firsts[variable], firsts[variable + 1])
        units = (np.arange(len(deviations)) == own[:, None]) / deviations
        by_feature = np.array([factor.solve(unit) for unit in units]) / deviations
        if self.normalised:
            by_feature[:, own] = np.eye(len(own))

        # p(x) u(x) = sqrt(p(x)) H[1:, x] maps features back to states.
        by_state = np.empty((len(own), len(self.marginals)))
        for q in np.unique(counts):
            members = np.flatnonzero(counts == q)
            states, features = starts[members] + np.arange(q)[:, None], firsts[members] + np.arange(q - 1)[:, None]
            by_state[:, states] = np.einsum("xfn,afn->axn", _to_states(self.marginals[states]), by_feature[:, features])
        own_marginal = self.marginals[starts[variable] : starts[variable + 1], None]
        return np.asarray(_to_states(own_marginal)[:, :, 0] @ by_state)


def _to_states(p: Floats) -> Floats:
    return reflection(p) * np.sqrt(p)[:, None]
