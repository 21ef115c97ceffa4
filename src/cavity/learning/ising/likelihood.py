"""The loss of maximum likelihood: the mean of -log p(s), plus l2 sum_{i<j} J_ij^2 + l1 sum_{i<j} |J_ij|.

The statistics are centred on the data's means, so the parameters are b = h + J m and then the couplings of the links.
"""

from collections.abc import Callable

import numpy as np

from cavity.learning.ising.task import Estimate, Settings, Task
from cavity.model.couplings import Couplings
from cavity.model.factor_graph import FactorGraph
from cavity.model.pairwise import ising
from cavity.numerics.arrays import Floats
from cavity.numerics.descent import Descent


class Likelihood:
    def __init__(self, task: Task, settings: Settings) -> None:
        moments, self.size = task.moments.softened(settings.pseudocount), len(task.links)
        self.means, self.edges = moments.means, np.argwhere(np.triu(task.links))
        self.ends = self.edges[:, 0], self.edges[:, 1]
        self.wanted = np.append(np.zeros(self.size), moments.covariance[self.ends])
        self._penalised, self._settings = np.arange(len(self.wanted)) >= self.size, settings
        i, j = (self.means[end] for end in self.ends)
        # The variance of each centred statistic in the data.
        squares = (1 - i**2) * (1 - j**2) + 4 * i * j * moments.covariance[self.ends]
        self.variances = np.append(
            1 - self.means**2, np.maximum(squares - self.wanted[self.size :] ** 2, 0.1 * (1 - i**2) * (1 - j**2))
        )

    def matrix(self, parameters: Floats) -> Floats:
        return Couplings(self.size, self.edges, parameters[self.size :]).to_sparse().toarray()

    def estimate(self, parameters: Floats) -> Estimate:
        return Estimate(J := self.matrix(parameters), parameters[: self.size] - J @ self.means)

    def model(self, parameters: Floats) -> FactorGraph:
        return ising(Couplings(self.size, self.edges, parameters[self.size :]), self.estimate(parameters).h)

    def descent(self, expect: Callable[[Floats], Floats], tol: float) -> Descent:
        l1, ridge = self._settings.l1, 2 * self._settings.l2 * self._penalised
        return Descent(
            stage="Maximum likelihood",
            gradient=lambda point: expect(point[0]) - self.wanted + ridge * point,
            precondition=lambda slope: slope / (self.variances + ridge),
            tol=tol,
            l1=l1 * self._penalised if l1 else None,
            longest_step=0.5,
            max_iterations=2000,
            depth=30,
        )
