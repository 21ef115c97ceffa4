"""The method `adaptive-tap`."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy

from cavity.errors import InputError, NotConverged
from cavity.inference.mean_field.expectation import Expectations, Moments
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.spins import as_spins
from cavity.model.variables import SPIN_STATES
from cavity.numerics.arrays import Floats
from cavity.numerics.fixed_point import FixedPoint, Iteration, try_in_turn
from cavity.numerics.gaussian import SparseGaussian

# A site's precision is 1 / variance, and the cavity's is found by subtracting it.
_LEAST_VARIANCE = 1e-7
_SPIN_PRODUCTS = np.outer(SPIN_STATES, SPIN_STATES)


@dataclass(frozen=True)
class AdaptiveTAP(Method):
    """Opper and Winther's adaptive TAP for spins: expectation propagation with the couplings in the Gaussian."""

    name = "adaptive-tap"

    def solve(self, problem: Problem, run: Run) -> Solution:
        spins, size = as_spins(problem), problem.size
        if spins is None:
            raise InputError("adaptive-tap needs two-state variables in pairs, with no weight of zero. Use bp or auto.")
        rows, columns = np.append(np.tile(np.arange(size), (2, 1)), spins.edges.T, axis=1)
        gaussian = SparseGaussian(size, rows, columns)

        def with_sites(site_fields: Floats, site_precisions: Floats) -> Moments:
            precision, fields = np.append(site_precisions, -spins.couplings), spins.fields + site_fields
            factor = gaussian.factor(precision)
            means, covariances = factor.solve(fields), factor.into_selected_inverse()
            log_z = (fields @ means - factor.log_determinant) / 2
            return Moments(means, covariances[:size], log_z, (precision, covariances[size:]))

        solver = Expectations(with_sites, _spin)
        dominant = 1 + np.bincount(spins.edges.ravel(), np.repeat(abs(spins.couplings), 2), size)

        def attempt(strategy: tuple[int, float], left: int) -> FixedPoint:
            return solver.solve(np.zeros(size), dominant, Iteration(self.name, run.tol, left, 100, *strategy))

        outcome = try_in_turn(attempt, ((10, 0.3), (0, 0.8)), run.max_iterations)
        if not hasattr(solver, "last"):
            raise NotConverged("adaptive-tap cannot start: these couplings are too large for 16 digits. Use auto.")
        last = solver.last
        precision, on_edges = last.gaussian.kept
        marginals = scipy.special.expit(2 * np.outer(last.cavity_fields, SPIN_STATES))
        covariances = partial(_covariances, gaussian, precision, size)
        pairs = _pair_tables(marginals[spins.edges[:, 0]], marginals[spins.edges[:, 1]], on_edges)
        log_z = last.log_z + spins.log_constant
        return Solution(
            self.name,
            marginals.ravel(),
            pairs,
            log_z,
            covariances,
            outcome.converged,
            outcome.iterations,
            outcome.change,
        )


def _covariances(gaussian: SparseGaussian, precision: Floats, size: int, variable: int) -> Floats:
    return np.kron(gaussian.factor(precision).solve(1.0 * (np.arange(size) == variable)), _SPIN_PRODUCTS) / 4


def _spin(field: Floats, precision: Floats) -> Moments:
    mean = np.tanh(field)
    return Moments(mean, np.maximum(1 - mean**2, _LEAST_VARIANCE), np.logaddexp(field, -field) - precision / 2)


def _pair_tables(first: Floats, second: Floats, covariances: Floats) -> Floats:
    """A Gaussian's covariance can be more than two spins allow; it is then the most that they do."""
    products = first[:, :, None] * second[:, None]
    least, most = -np.minimum(products[:, 0, 0], products[:, 1, 1]), np.minimum(products[:, 0, 1], products[:, 1, 0])
    return (products + np.clip(covariances / 4, least, most)[:, None, None] * _SPIN_PRODUCTS).ravel()
