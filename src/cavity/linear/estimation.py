"""The entry point."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse

from cavity.errors import InputError, NotConverged
from cavity.inference.mean_field.expectation import Expectations, Moments
from cavity.linear.measurements import Measurements
from cavity.linear.priors import Prior
from cavity.model.checks import as_finite, require_count, require_number
from cavity.model.tabular import Columns, Tabular
from cavity.numerics.arrays import Floats, read_only
from cavity.numerics.fixed_point import FixedPoint, Iteration, try_in_turn
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import Listener, reporting_to

# All in units in which the prior has mean 0 and variance 1.
_LEAST_VARIANCE, _LEAST_PRECISION, _LEAST_NOISE = 1e-10, 1e-2, 1e-5
_MOST_OFFSET, _MOST_SURPRISE = 1e12, 1e50
_TOO_FAR = "y is too far from anything that F and the prior allow. Check their units, and the noise."
_DAMPINGS = (0.3, 0.7, 0.9)
_PATIENCE = 30


@dataclass(frozen=True, eq=False)
class Estimate(Tabular):
    _summary = "prior", "converged", "free_energy"

    means: Floats = field(repr=False)
    variances: Floats = field(repr=False)
    free_energy: float
    """-log p(y)."""
    prior: Prior
    """As given, or as learned."""
    converged: bool
    iterations: int

    def columns(self) -> Columns:
        return {"mean": self.means, "variance": self.variances}


def estimate(
    F: Any,
    y: Any,
    prior: Prior,
    noise: float,
    *,
    learn: bool = False,
    tol: float = 1e-6,
    strict: bool = True,
    max_iterations: int = 2000,
    progress: Listener | None = None,
) -> Estimate:
    """The posterior of x, given y = F x + noise.

    Args:
        noise: Its standard deviation, or 0.
        learn: Fit the prior's parameters by minimising the free energy, from those given.
        tol: Stop when the two estimates of each mean agree to this share of the prior's standard deviation.

    >>> from cavity.linear import Binary
    >>> estimate([[1, 2, 4]], [-1], Binary(), noise=0.1).means.round(2).tolist()
    [1.0, 1.0, -1.0]
    """
    require_number(noise, "noise", 0)
    require_number(tol, "tol", 1e-15, 0.1)
    require_count(max_iterations, "max_iterations", 1)
    if not isinstance(prior, Prior):
        raise InputError("The prior must be a cavity.linear.Gaussian, SpikeAndSlab, Binary or Interval.")
    require_memory(32.0 * math.prod(getattr(F, "shape", ())), "This estimate", "Use fewer measurements.")
    matrix, y = as_finite(F.toarray() if sparse.issparse(F) else F, "F"), as_finite(y, "y")
    if matrix.ndim != 2 or y.shape != matrix.shape[:1] or not matrix.any():
        raise InputError(
            f"F must be a nonzero matrix with a row for each y, but they are {matrix.shape} and {y.shape}."
        )

    # Numbers that pass the range of floats are caught in what they lead to.
    with np.errstate(all="ignore"):
        units, size = _Standardised(prior, learn), matrix.shape[1]
        data, log_unit = _measurements(matrix, y, noise, units)
    solver = Expectations(data, units.tilted, _LEAST_PRECISION)

    def attempt(damping: float, left: int) -> FixedPoint:
        units.prior = prior
        plan = Iteration("Expectation propagation", tol, left, round(_PATIENCE / (1 - damping)), damping=damping)
        return solver.solve(np.zeros(size), np.ones(size), plan)

    with reporting_to(progress), np.errstate(all="ignore"):
        _, converged, iterations, change = try_in_turn(attempt, _DAMPINGS, max_iterations)
    if not hasattr(solver, "last"):
        raise InputError(_TOO_FAR)
    tilted, free_energy = solver.last.tilted, len(y) * log_unit - float(solver.last.log_z)
    means, variances = units.centre + units.scale * tilted.means, units.scale**2 * tilted.variances
    if not np.isfinite([*means, *variances, free_energy]).all():
        raise InputError(_TOO_FAR)
    outcome = Estimate(read_only(means), read_only(variances), free_energy, tilted.kept, converged, iterations)
    if strict and not converged:
        raise NotConverged(
            f"Expectation propagation did not converge: after {iterations:,} steps it still moved by {change:.1e}. "
            "There may be too few measurements, or more noise than stated. Pass strict=False for the last iterate.",
            outcome,
        )
    return outcome


def _measurements(matrix: Floats, y: Floats, noise: float, units: _Standardised) -> tuple[Measurements, float]:
    """In the unit of a typical signal, or of the noise if that is larger; and the log of that unit."""
    if not abs(units.centre) <= _MOST_OFFSET * units.scale:
        raise InputError(f"The prior's mean is over {_MOST_OFFSET:g} of its standard deviations. Subtract it from x.")
    largest = abs(matrix).max()
    unit = max(units.scale * largest * (np.linalg.norm(matrix / largest) / math.sqrt(len(y))), noise)
    if not 1e-300 < unit < 1e300:
        raise InputError("F x or the noise is beyond the range of floats. Use other units.")
    scaled = matrix / largest * (units.scale * largest / unit)
    surprise = y / unit - units.centre / units.scale * scaled.sum(axis=1)
    if not (abs(surprise) < _MOST_SURPRISE).all():
        raise InputError(_TOO_FAR)
    return Measurements(scaled, surprise, max(noise / unit, _LEAST_NOISE)), math.log(unit)


class _Standardised:
    """The prior of (x - centre) / scale."""

    def __init__(self, prior: Prior, learn: bool) -> None:
        means, variances, *_ = prior.tilted(np.zeros(1), np.zeros(1))
        self.prior, self._learn, self.centre, self.scale = prior, learn, means[0], math.sqrt(variances[0])

    def tilted(self, w: Floats, s: Floats) -> Moments:
        precisions = s.clip(0) / self.scale**2
        fields = w / self.scale + precisions * self.centre
        if self._learn and np.isfinite(fields).all():
            self.prior = self.prior.learned(fields, precisions)
        means, variances, log_z, _ = self.prior.tilted(fields, precisions)
        log_z = log_z - self.centre * (fields - precisions * self.centre / 2)
        return Moments(
            (means - self.centre) / self.scale, (variances / self.scale**2).clip(_LEAST_VARIANCE), log_z, self.prior
        )
