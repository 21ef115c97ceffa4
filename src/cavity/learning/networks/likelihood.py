"""The loss of maximum likelihood: the mean of -log p(s), plus l2 sum_{i<j} J_ij^2 + l1 sum_{i<j} |J_ij|.

The statistics are centred on the data's means, so the parameters are b = h + J m and then the couplings of the links.
"""

from collections.abc import Callable

import numpy as np

from cavity.learning.networks.features import Features, Parameters
from cavity.learning.networks.statistics import Statistics
from cavity.learning.networks.task import Settings
from cavity.model.factor_graph import FactorGraph
from cavity.numerics.arrays import Flags, Floats, Ints
from cavity.numerics.descent import Descent


class Likelihood:
    def __init__(self, features: Features, links: Flags, data: Statistics, settings: Settings) -> None:
        self.features, self.links, self.means, self.size = features, links, data.means, len(data.means)
        self._pairs, self.ends = np.argwhere(np.triu(links)), np.nonzero(np.triu(features.spread(links)))
        self.wanted, self._l1 = np.append(np.zeros(self.size), data.covariance[self.ends]), settings.l1
        self._ridge = np.append(np.zeros(self.size), 2 * features.spread(features.penalties(settings.l2))[self.ends])
        own = data.covariance.diagonal()
        self.variances = np.append(own, np.maximum(data.spreads, 0.1 * np.outer(own, own))[self.ends])
        """Of each centred statistic in the data."""

    def matrix(self, parameters: Floats) -> Floats:
        J = np.zeros((self.size, self.size))
        J[self.ends] = J[self.ends[::-1]] = parameters[self.size :]
        return J

    def unpacked(self, parameters: Floats) -> Parameters:
        return Parameters(J := self.matrix(parameters), parameters[: self.size] - J @ self.means)

    def model(self, parameters: Floats) -> FactorGraph:
        return self.features.model(self.unpacked(parameters), self._pairs)

    def centred(self, states: Ints) -> Floats:
        """A row of features for each row of states."""
        return np.add(self.features.centred(states).T, self.features.means - self.means, dtype=np.float32, order="C")

    def expected(self, factor_marginals: Floats) -> Floats:
        means, products = self.features.moments(factor_marginals, self._pairs)
        shifts = means - self.means
        return np.append(shifts, (products - np.outer(means, means) + np.outer(shifts, shifts))[self.ends])

    def descent(self, expect: Callable[[Floats], Floats], tol: float) -> Descent:
        return Descent(
            stage="Maximum likelihood",
            gradient=lambda point: expect(point[0]) - self.wanted + self._ridge * point,
            precondition=lambda slope: slope / (self.variances + self._ridge),
            tol=tol,
            l1=self._l1 * (np.arange(len(self.wanted)) >= self.size) if self._l1 else None,
            longest_step=0.5,
            max_iterations=2000,
            depth=30,
        )
