"""Expectation propagation for p(x) ~ Gaussian(x) prod_i prior_i(x_i)  (thesis 2.4).

Each prior is replaced by a site exp(g_i x_i - d_i x_i^2 / 2), until the Gaussian has the same mean and variance
of x_i as it has with that one prior put back.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cavity.numerics.arrays import Floats
from cavity.numerics.fixed_point import FixedPoint, Iteration, find_fixed_point


class Moments(NamedTuple):
    means: Floats
    variances: Floats
    log_z: Any
    """One for a Gaussian, less log(2 pi) / 2 for each variable; one for each variable with a prior."""
    kept: Any = None
    """Anything else that the caller wants of the last iterate."""


WithSites = Callable[[Floats, Floats], Moments]
"""From all g and d to the moments of the Gaussian times the sites."""
Tilted = Callable[[Floats, Floats], Moments]
"""From each cavity's w and s to the moments of prior(x) exp(w x - s x^2 / 2)."""


class Posterior(NamedTuple):
    gaussian: Moments
    tilted: Moments
    cavity_fields: Floats
    log_z: float


class Expectations:
    """With a `least_precision`, sites stay proper, and are mixed as means and variances. A site that is held at that
    limit matches the mean alone. Variances may then be tiny, so the stopping rule looks at their roots.
    """

    def __init__(self, gaussian: WithSites, tilted: Tilted, least_precision: float = -np.inf) -> None:
        self._gaussian, self._tilted, self._least_precision = gaussian, tilted, least_precision

    def solve(self, site_fields: Floats, site_precisions: Floats, plan: Iteration) -> FixedPoint:
        """The first sites must make the Gaussian proper. Leaves the last valid iterate in `last`."""
        return find_fixed_point(self._step, np.append(*self._swapped(site_fields, site_precisions)), plan)

    def _swapped(self, first: Floats, second: Floats) -> tuple[Floats, Floats]:
        """Between (g, d) and the coordinates that are mixed, either way."""
        return (first / second, 1 / second) if self._least_precision > 0 else (first, second)

    def _step(self, state: Floats) -> tuple[Floats, float]:
        site_fields, site_precisions = self._swapped(*np.split(state, 2))
        means, variances, log_z, _ = gaussian = self._gaussian(site_fields, site_precisions)
        cavity_fields, cavity_precisions = means / variances - site_fields, 1 / variances - site_precisions
        tilted = self._tilted(cavity_fields, cavity_precisions)
        precisions = np.maximum(1 / tilted.variances, cavity_precisions + self._least_precision)
        spreads = np.array([1 / precisions, variances]) ** (0.5 if self._least_precision > 0 else 1)
        change = float(np.maximum(abs(tilted.means - means), abs(spreads[0] - spreads[1])).max(initial=0))
        if np.isfinite(change):
            own = tilted.log_z - (np.log(variances) + means**2 / variances) / 2
            self.last = Posterior(gaussian, tilted, cavity_fields, own.sum() + log_z)
        sites = (
            tilted.means * precisions - cavity_fields,
            np.maximum(precisions - cavity_precisions, self._least_precision),
        )
        return np.append(*self._swapped(*sites)), change
