"""The truth, by listing every joint state. It uses only a model's public (scope, weights) pairs."""

import numpy as np
from scipy.special import logsumexp


class Enumeration:
    def __init__(self, model):
        self.model = model
        self.states = np.indices(model.cardinalities).reshape(len(model.variables), -1).T if model.variables else [()]
        self.states = np.asarray(self.states, dtype=int)
        self.log_weights = np.zeros(len(self.states))
        for scope, weights in model.factors:
            with np.errstate(divide="ignore"):
                self.log_weights += np.log(weights[self._columns(scope)])
        if model.log_evidence is not None:
            self.log_weights += model.log_evidence[model.variables.state_starts[:-1] + self.states].sum(axis=1)
        self.log_z = logsumexp(self.log_weights) if self.log_weights.max() > -np.inf else -np.inf

    def _columns(self, scope):
        return tuple(self.states[:, self.model.variables.index(label)] for label in scope)

    @property
    def probabilities(self):
        return np.exp(self.log_weights - self.log_z)

    def marginal(self, *scope):
        table = np.zeros([self.model.cardinalities[self.model.variables.index(label)] for label in scope])
        if not scope:
            return np.array(1.0)
        np.add.at(table, self._columns(scope), self.probabilities)
        return table

    def covariance(self, a, b):
        return self.marginal(a, b) - np.outer(self.marginal(a), self.marginal(b))

    @property
    def energy(self):
        possible = self.log_weights > -np.inf
        return -self.probabilities[possible] @ self.log_weights[possible]


def assert_marginals(result, atol=1e-9):
    truth = Enumeration(result.model)
    for label in result.variables:
        np.testing.assert_allclose(result.marginals[label], truth.marginal(label), atol=atol, rtol=0)
    return truth


def assert_exact(result, atol=1e-9):
    truth = assert_marginals(result, atol)
    for (scope, _), marginal in zip(result.model.factors, result.factor_marginals, strict=True):
        np.testing.assert_allclose(marginal, truth.marginal(*scope), atol=atol, rtol=0)
    np.testing.assert_allclose(result.energy, truth.energy, atol=10 * atol, rtol=10 * atol)
    if result.log_z is not None:
        np.testing.assert_allclose(result.log_z, truth.log_z, atol=10 * atol, rtol=atol)


def mean_error(marginals, truth):
    """The mean absolute error of the probabilities of single variables."""
    return np.abs(np.concatenate(list(marginals)) - np.concatenate(list(truth))).mean()
