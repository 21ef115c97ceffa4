"""Priors on one unknown. Each gives the moments of prior(x) exp(w x - s x^2 / 2), for arrays of w and s >= 0."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from cavity.errors import InputError
from cavity.inference.mean_field.expectation import Moments
from cavity.model.checks import require_number
from cavity.numerics.arrays import Floats

_LEAST_CHANCE, _LEAST_SPREAD = 1e-9, 1e-100
_NODES, _NODE_WEIGHTS = special.roots_sh_legendre(64)
# Where the log density has fallen by this much, nothing is left to integrate.
_DROP = 36.0


class Prior(ABC):
    @abstractmethod
    def tilted(self, w: Floats, s: Floats) -> Moments: ...

    def learned(self, w: Floats, s: Floats) -> Prior:
        """The parameters after one step of expectation-maximisation."""
        raise InputError(f"The prior {type(self).__name__} has no parameters to learn. Leave out learn=True.")


@dataclass(frozen=True)
class Gaussian(Prior):
    mean: float = 0.0
    sd: float = 1.0

    def __post_init__(self) -> None:
        require_number(self.mean, "mean")
        require_number(self.sd, "sd", _LEAST_SPREAD, 1 / _LEAST_SPREAD)

    def tilted(self, w: Floats, s: Floats) -> Moments:
        shrink, pull = 1 + s * self.sd**2, w - s * self.mean
        log_z = self.mean * (w + pull) / 2 + (pull**2 * self.sd**2 / shrink - np.log(shrink)) / 2
        return Moments(self.mean + pull * self.sd**2 / shrink, self.sd**2 / shrink, log_z)

    def learned(self, w: Floats, s: Floats, weights: Floats | None = None) -> Gaussian:
        means, variances, *_ = self.tilted(w, s)
        mean = float(np.average(means, weights=weights))
        return Gaussian(mean, math.sqrt(np.average(variances + (means - mean) ** 2, weights=weights)))


@dataclass(frozen=True)
class SpikeAndSlab(Prior):
    """Gaussian with probability `density`, and otherwise 0."""

    density: float
    mean: float = 0.0
    sd: float = 1.0

    def __post_init__(self) -> None:
        require_number(self.density, "density", _LEAST_CHANCE, 1)
        Gaussian(self.mean, self.sd)

    def tilted(self, w: Floats, s: Floats) -> Moments:
        slab = Gaussian(self.mean, self.sd).tilted(w, s)
        log_in, log_out = math.log(self.density) + slab.log_z, special.log1p(-self.density)
        inside, outside = special.expit(log_in - log_out), special.expit(log_out - log_in)
        variances = inside * (slab.variances + outside * slab.means**2)
        return Moments(inside * slab.means, variances, np.logaddexp(log_in, log_out), inside)

    def learned(self, w: Floats, s: Floats) -> SpikeAndSlab:
        inside = self.tilted(w, s).kept.clip(1e-300)
        slab = Gaussian(self.mean, self.sd).learned(w, s, inside)
        return SpikeAndSlab(max(float(inside.mean()), _LEAST_CHANCE), slab.mean, slab.sd)


@dataclass(frozen=True)
class Binary(Prior):
    """`high` with probability `chance`, and otherwise `low`."""

    chance: float = 0.5
    low: float = -1.0
    high: float = 1.0

    def __post_init__(self) -> None:
        require_number(self.chance, "chance", _LEAST_CHANCE, 1 - _LEAST_CHANCE)
        _require_span(self.low, self.high)

    def tilted(self, w: Floats, s: Floats) -> Moments:
        log_low = math.log1p(-self.chance) + self.low * (w - s * self.low / 2)
        log_high = math.log(self.chance) + self.high * (w - s * self.high / 2)
        is_high, is_low, span = (
            special.expit(log_high - log_low),
            special.expit(log_low - log_high),
            self.high - self.low,
        )
        return Moments(self.low + span * is_high, span**2 * is_high * is_low, np.logaddexp(log_low, log_high), is_high)

    def learned(self, w: Floats, s: Floats) -> Binary:
        return replace(self, chance=float(self.tilted(w, s).kept.mean().clip(_LEAST_CHANCE, 1 - _LEAST_CHANCE)))


@dataclass(frozen=True)
class Interval(Prior):
    """Uniform."""

    low: float = 0.0
    high: float = 1.0

    def __post_init__(self) -> None:
        _require_span(self.low, self.high)

    def tilted(self, w: Floats, s: Floats) -> Moments:
        """By quadrature around the peak. The closed form loses every digit far in a tail, and at s = 0."""
        span = self.high - self.low
        s = np.maximum(s, 1e-30 / span**2)
        peak = np.clip(w / s, self.low, self.high)
        slope = w - s * peak
        reach = 2 * _DROP / (abs(slope) + np.sqrt(slope**2 + 2 * _DROP * s))
        left, right = np.maximum(self.low - peak, -reach), np.minimum(self.high - peak, reach)
        offsets = left + (right - left) * _NODES[:, None]
        weights = _NODE_WEIGHTS[:, None] * np.exp(offsets * (slope - s * offsets / 2))
        total = weights.sum(axis=0)
        shift = (weights * offsets).sum(axis=0) / total
        log_z = peak * (w + slope) / 2 + np.log(total * (right - left) / span)
        return Moments(peak + shift, (weights * (offsets - shift) ** 2).sum(axis=0) / total, log_z)


def _require_span(low: float, high: float) -> None:
    require_number(low, "low")
    require_number(high, "high")
    require_number(high - low, "high - low", _LEAST_SPREAD, 1 / _LEAST_SPREAD)
