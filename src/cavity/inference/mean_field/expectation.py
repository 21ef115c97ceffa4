"""Expectation propagation for p(x) ~ exp(b'x - x'Ax / 2) prod_i prior_i(x_i)  (thesis 2.4).

Each prior is replaced by a site exp(g_i x_i - d_i x_i^2 / 2), until the Gaussian has the same mean and variance
of x_i as it has with that one prior put back.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.fixed_point import FixedPoint, Iteration, find_fixed_point
from cavity.numerics.gaussian import SparseGaussian

Tilted = Callable[[Floats, Floats], tuple[Floats, Floats, Floats]]
"""From each cavity's w and s to the mean, variance and log normaliser of prior(x) exp(w x - s x^2 / 2)."""


class Quadratic(NamedTuple):
    """A has `values` at (rows, columns): the whole diagonal first, in order, and then one triangle."""

    rows: Ints
    columns: Ints
    values: Floats
    fields: Floats


class Posterior(NamedTuple):
    means: Floats
    cavity_fields: Floats
    precision: Floats
    """Laid out like the quadratic's values, as is the next."""
    covariances: Floats
    log_z: float


class Expectations:
    def __init__(self, quadratic: Quadratic, tilted: Tilted) -> None:
        self._quadratic, self._tilted, self._size = quadratic, tilted, len(quadratic.fields)
        self.gaussian = SparseGaussian(self._size, quadratic.rows, quadratic.columns)

    def solve(self, site_fields: Floats, site_precisions: Floats, plan: Iteration) -> FixedPoint:
        """The first sites must make the Gaussian proper. Leaves the last valid iterate in `last`."""
        return find_fixed_point(self._step, np.append(site_fields, site_precisions), plan)

    def _step(self, state: Floats) -> tuple[Floats, float]:
        size, (site_fields, site_precisions) = self._size, np.split(state, 2)
        precision, fields = self._quadratic.values.copy(), self._quadratic.fields + site_fields
        precision[:size] += site_precisions
        factor = self.gaussian.factor(precision)
        means, covariances = factor.solve(fields), factor.into_selected_inverse()
        variances = covariances[:size]

        cavity_fields, cavity_precisions = means / variances - site_fields, 1 / variances - site_precisions
        new_means, new_variances, log_normalisers = self._tilted(cavity_fields, cavity_precisions)
        change = float(np.maximum(abs(new_means - means), abs(new_variances - variances)).max(initial=0))
        if np.isfinite(change):
            own = log_normalisers - (np.log(variances) + means**2 / variances) / 2
            log_z = own.sum() + (fields @ means - factor.log_determinant) / 2
            self.last = Posterior(new_means, cavity_fields, precision, covariances, log_z)
        return np.append(new_means / new_variances - cavity_fields, 1 / new_variances - cavity_precisions), change
