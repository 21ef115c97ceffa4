"""Maximum likelihood: match the model's moments to the data's.

The loss is the mean of -log p(s), plus l2 sum_{i<j} J_ij^2 + l1 sum_{i<j} |J_ij|. The statistics are centred on the
data's means, so the parameters are b = h + J m and then the couplings of the links.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from cavity.errors import InputError, NotConverged, TooLarge
from cavity.inference.bethe import BetheLR
from cavity.inference.exact.method import Exact
from cavity.inference.infer import infer
from cavity.inference.problem import Method
from cavity.inference.reduction import reduced
from cavity.inference.sampling.sample import sample
from cavity.learning.ising.task import Estimate, Settings, Task
from cavity.model.couplings import Couplings
from cavity.model.factor_graph import FactorGraph
from cavity.model.pairwise import ising
from cavity.model.result import Result
from cavity.numerics.arrays import Floats
from cavity.numerics.descent import Descent, minimise
from cavity.numerics.progress import quietly, report

EXPECTATIONS = ("auto", "exact", "loop-corrected", "sampled")
_QUICKLY_EXACT = Exact(max_entries=2.0**22)
_DRAWS = (20_000, 50_000, 200_000)
_MOST_ROUNDS = 40
# Reweighted draws are trusted while they are worth this share of their number.
_LEAST_EFFECTIVE = 0.4


class _Likelihood:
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


def is_quickly_exact(task: Task) -> bool:
    try:
        _QUICKLY_EXACT.plan(reduced(ising(task.links * 1.0)).problem)
    except TooLarge:
        return False
    return True


def boltzmann(task: Task, settings: Settings, start: Estimate | None = None) -> Estimate:
    if not (settings.l1 or settings.l2 or settings.pseudocount) and (unseen := task.unseen_pairs(task.moments)):
        raise InputError(
            f"The pairs {unseen} lack one of their joint states, so their coupling is infinite. Set l2 above 0."
        )
    likelihood, how = _Likelihood(task, settings), settings.expectations
    if how == "auto":
        how = "exact" if is_quickly_exact(task) else "sampled"
    first = np.append(np.arctanh(likelihood.means), np.zeros(len(likelihood.edges)))
    if start:
        first = np.append(start.h + start.J @ likelihood.means, start.J[likelihood.ends])
    if how == "sampled":
        parameters, steps = _by_sampling(likelihood, first, settings.seed)
    else:
        parameters, steps = _by_inference(likelihood, first, Exact() if how == "exact" else BetheLR(eta=1.0))
    return likelihood.estimate(parameters)._replace(iterations=steps, details=f"{how} expectations")


def _by_inference(likelihood: _Likelihood, first: Floats, method: Method) -> tuple[Floats, int]:
    latest: list[Result] = []

    def expect(parameters: Floats) -> Floats:
        with quietly():
            result = infer(
                likelihood.model(parameters), method, tol=1e-11, strict=False, start=latest[0] if latest else None
            )
        if not result.converged:
            # A slope that points back makes the line search take a shorter step.
            if not latest:
                raise NotConverged(
                    "The loop correction has no solution near these couplings. Use sampled expectations."
                )
            return likelihood.wanted + 1e3 * (parameters - reached[0])
        latest[:], reached[:] = [result], [parameters]
        assert result.magnetizations is not None
        assert result.correlations is not None
        shifts = result.magnetizations - likelihood.means
        return np.append(shifts, result.correlations.array + shifts[likelihood.edges].prod(axis=1))

    reached = [first]
    plan = likelihood.descent(expect, 1e-8)
    found = minimise(first[None], plan if isinstance(method, Exact) else replace(plan, max_iterations=300, tol=1e-7))
    if not (found.converged and np.array_equal(reached[0], found.point[0])):
        advice = "Use a larger l2." if isinstance(method, Exact) else "Use sampled expectations."
        raise NotConverged(f"Maximum likelihood did not converge in {found.iterations:,} steps. {advice}")
    return found.point[0], found.iterations


class _Draws:
    """Draws from one model stand in for models near it, by reweighting."""

    def __init__(self, likelihood: _Likelihood, parameters: Floats, count: int, rng: np.random.Generator) -> None:
        self._likelihood, self._origin = likelihood, parameters
        with quietly():
            states = sample(likelihood.model(parameters), count, rng, thin=3)
        self._centred = (2 * states - 1 - likelihood.means).astype(np.float32)

    def weights(self, parameters: Floats) -> Floats:
        shift, x = (parameters - self._origin).astype(np.float32), self._centred
        fields = x @ (self._likelihood.matrix(shift) / 2).astype(np.float32) + shift[: x.shape[1]]
        return softmax(np.vecdot(fields, x))

    def expect(self, parameters: Floats) -> Floats:
        weighted = self._centred * self.weights(parameters)[:, None]
        return np.append(weighted.sum(axis=0, dtype=np.float64), (weighted.T @ self._centred)[self._likelihood.ends])


def _by_sampling(likelihood: _Likelihood, parameters: Floats, seed: int) -> tuple[Floats, int]:
    """Fit the reweighted draws as far as they can be trusted, and draw again: more, once only noise is left."""
    rng, counts = np.random.default_rng(seed), list(_DRAWS)
    for number in range(_MOST_ROUNDS):
        report("Maximum likelihood", 1 - len(counts) / len(_DRAWS))
        draws = _Draws(likelihood, parameters, counts[0], rng)
        plan = replace(likelihood.descent(draws.expect, 1e-4), max_iterations=15, longest_step=0.2)
        slope = np.maximum(abs(plan.gradient(parameters[None])[0]) - (0 if plan.l1 is None else plan.l1), 0)
        # The last fit's noise and these draws' add up, and draws from a chain are not independent.
        is_noise = np.mean(slope**2 / likelihood.variances) < 5 / counts[0]
        with quietly():
            step = minimise(parameters[None], plan).point[0] - parameters
        while np.sum(draws.weights(parameters + step) ** 2) * counts[0] * _LEAST_EFFECTIVE > 1:
            step *= 0.7
        parameters = parameters + step
        if is_noise and counts.pop(0) and not counts:
            return parameters, number + 1
    raise NotConverged(
        f"The sampled moments did not reach the data's in {_MOST_ROUNDS} rounds. Use a larger l2, or pseudolikelihood."
    )
