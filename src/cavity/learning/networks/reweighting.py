"""Maximum likelihood with sampled expectations: fit the reweighted draws as far as they can be trusted, and draw again.

Some draws of every earlier round are kept. Data with mostly positive couplings give the model a second phase that the
latest draws do not show, and a fit that had forgotten it would fall into it again and again.
"""

from dataclasses import replace

import numpy as np
from scipy.special import logsumexp, softmax

from cavity.errors import NotConverged
from cavity.learning.networks.forward import states_of
from cavity.learning.networks.likelihood import Likelihood
from cavity.numerics.arrays import Floats
from cavity.numerics.descent import minimise
from cavity.numerics.fixed_point import Iteration, find_fixed_point
from cavity.numerics.progress import quietly, report

_DRAWS = (20_000, 50_000, 200_000)
_KEPT = 3000
_MOST_ROUNDS = 60
# A step may leave the draws this share of their worth.
_LEAST_EFFECTIVE = 0.3


class _Pool:
    """Draws from several models, as draws from their mixture (the multistate Bennett acceptance ratio)."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood, self._log_z, self._log_mixture = likelihood, np.empty(0), np.empty(0)
        self._models: list[Floats] = []
        self._draws: list[Floats] = []

    def add(self, parameters: Floats, count: int, rng: np.random.Generator) -> None:
        states = states_of(self._likelihood.model(parameters), count, rng)
        first_guess = logsumexp(self._log_weights(parameters) - self._log_mixture) if self._models else 0.0
        self._draws = [each[:: max(1, len(each) // _KEPT)].copy() for each in self._draws]
        self._draws.append(self._likelihood.centred(states))
        self._models.append(parameters)
        self._values, log_counts = np.concatenate(self._draws), np.log(list(map(len, self._draws)))
        log_weights = np.array([self._log_weights(model) for model in self._models], np.float64)

        def step(log_z: Floats) -> tuple[Floats, float]:
            self._log_mixture = logsumexp(log_weights + (log_counts - log_z)[:, None], axis=0)
            image = logsumexp(log_weights - self._log_mixture, axis=1)
            return image - image[0], float(np.ptp(image - log_z))

        self._log_z = find_fixed_point(
            step, np.append(self._log_z, first_guess), Iteration("", 1e-3, 40, 40, depth=5)
        ).state

    def _log_weights(self, parameters: Floats) -> Floats:
        fields = self._values @ (self._likelihood.matrix(parameters) / 2).astype(np.float32)
        fields += parameters[: self._likelihood.size].astype(np.float32)
        return np.vecdot(fields, self._values)

    def shares(self, parameters: Floats) -> Floats:
        return softmax(self._log_weights(parameters) - self._log_mixture).astype(np.float32)

    def worth(self, parameters: Floats) -> float:
        """As many independent draws would be as good."""
        return float(1 / np.sum(self.shares(parameters) ** 2))

    def expect(self, parameters: Floats) -> Floats:
        weighted = self._values * self.shares(parameters)[:, None]
        return np.append(weighted.sum(axis=0, dtype=np.float64), (weighted.T @ self._values)[self._likelihood.ends])


def fit_by_sampling(likelihood: Likelihood, parameters: Floats, seed: int, most_draws: float) -> tuple[Floats, int]:
    """Each time that noise is all that is left, more is drawn."""
    rng, counts, pool = (
        np.random.default_rng(seed),
        [int(min(count, max(most_draws, _DRAWS[0]))) for count in _DRAWS],
        _Pool(likelihood),
    )
    plan = replace(likelihood.descent(pool.expect, 1e-4), max_iterations=25, longest_step=0.2)
    for number in range(_MOST_ROUNDS):
        report("Maximum likelihood", 1 - len(counts) / len(_DRAWS))
        with quietly():
            pool.add(parameters, counts[0], rng)
            step = minimise(parameters[None], plan).point[0] - parameters
        slope = np.maximum(abs(plan.gradient(parameters[None])[0]) - (0 if plan.l1 is None else plan.l1), 0)
        # The last fit's noise and these draws' add up, and draws from a chain are not independent.
        if np.mean(slope**2 / likelihood.variances) < 6 / counts[0]:
            counts.pop(0)
        least = _LEAST_EFFECTIVE * pool.worth(parameters)
        while pool.worth(parameters + step) < least:
            step *= 0.7
        parameters = parameters + step
        if not counts:
            return parameters, number + 1
    raise NotConverged(f"The sampled moments did not reach the data's in {_MOST_ROUNDS} rounds. Use a larger l2.")
