"""Maximum likelihood: match the model's moments to the data's."""

import math
from dataclasses import replace

import numpy as np

from cavity.errors import NotConverged
from cavity.inference.bethe import BetheLR
from cavity.inference.exact.method import Exact
from cavity.inference.infer import infer
from cavity.inference.problem import Method
from cavity.learning.networks.features import Parameters
from cavity.learning.networks.forward import is_quickly_exact
from cavity.learning.networks.likelihood import Likelihood
from cavity.learning.networks.reweighting import fit_by_sampling
from cavity.learning.networks.task import Estimate, Settings
from cavity.model.result import Result
from cavity.numerics.arrays import Floats
from cavity.numerics.descent import minimise
from cavity.numerics.progress import quietly

EXPECTATIONS = ("auto", "exact", "loop-corrected", "sampled")


def boltzmann(likelihood: Likelihood, settings: Settings, start: Parameters, most_draws: float = math.inf) -> Estimate:
    how = settings.expectations
    if how == "auto":
        how = "exact" if is_quickly_exact(likelihood.features, likelihood.links) else "sampled"
    first = np.append(start.h + start.J @ likelihood.means, start.J[likelihood.ends])
    if how == "sampled":
        parameters, steps = fit_by_sampling(likelihood, first, settings.seed, most_draws)
    else:
        parameters, steps = _by_inference(likelihood, first, Exact() if how == "exact" else BetheLR(eta=1.0))
    return Estimate(*likelihood.unpacked(parameters), steps, f"{how} expectations")


def _by_inference(likelihood: Likelihood, first: Floats, method: Method) -> tuple[Floats, int]:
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
        assert result.factor_marginals is not None
        return likelihood.expected(result.factor_marginals.flat.values)

    reached = [first]
    plan = likelihood.descent(expect, 1e-8)
    found = minimise(first[None], plan if isinstance(method, Exact) else replace(plan, max_iterations=300, tol=1e-7))
    if not (found.converged and np.array_equal(reached[0], found.point[0])):
        advice = "Use a larger l2." if isinstance(method, Exact) else "Use sampled expectations."
        raise NotConverged(f"Maximum likelihood did not converge in {found.iterations:,} steps. {advice}")
    return found.point[0], found.iterations
