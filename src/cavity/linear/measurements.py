"""The Gaussian of the measurements and the sites, inverted in the space of the measurements."""

import math

import numpy as np
from scipy.linalg import blas, lapack, qr, solve_triangular

from cavity.inference.mean_field.expectation import Moments
from cavity.numerics.arrays import Floats
from cavity.numerics.gaussian import NotPositiveDefinite


class Measurements:
    """N(y; F x, noise^2). A step costs 2 M^2 N flops, and more measurements than unknowns are first reduced to N."""

    def __init__(self, matrix: Floats, y: Floats, noise: float) -> None:
        count, size = matrix.shape
        self._log_constant = -count * math.log(2 * math.pi) / 2
        if count > size:
            (reduced,) = qr(np.column_stack([matrix, y]), mode="r", overwrite_a=True, check_finite=False)
            matrix, y, misfit = reduced[:size, :size], reduced[:size, size], reduced[size, size]
            self._log_constant -= (misfit / noise) ** 2 / 2 + (count - size) * math.log(noise)
        self._matrix, self._y, self._noise = np.asfortranarray(matrix), y, noise

    def __call__(self, site_fields: Floats, site_precisions: Floats) -> Moments:
        """With sites of mean r and variance v, y has the mean F r and the covariance noise^2 + F v F'."""
        spreads, centres = site_precisions**-0.5, site_fields / site_precisions
        scaled = self._matrix * spreads
        covariance = blas.dsyrk(1.0, scaled, lower=True)
        covariance[np.diag_indices_from(covariance)] += self._noise**2
        root, failure = lapack.dpotrf(covariance, lower=True, overwrite_a=True)
        if failure or not np.isfinite(spreads).all():
            raise NotPositiveDefinite
        surprise = solve_triangular(root, self._y - self._matrix @ centres, lower=True, check_finite=False)
        whitened = blas.dtrsm(1.0, root, scaled, lower=True, overwrite_b=True)
        unexplained = (1 - np.einsum("mn,mn->n", whitened, whitened)).clip(1e-15)
        log_z = self._log_constant - np.log(root.diagonal()).sum() - surprise @ surprise / 2
        log_z += np.log(spreads).sum() + site_fields @ centres / 2
        return Moments(centres + spreads * (surprise @ whitened), spreads**2 * unexplained, log_z)
