"""Equations of state. Given y = atanh m and the Gaussian, each closure yields beta and beta h in closed form."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from cavity.lattice.greens import Gaussian
from cavity.numerics.arrays import Floats


class Conditions(NamedTuple):
    beta: Floats
    field: Floats
    """beta h."""
    pearson: Floats
    """The correlation coefficient of two neighbours."""


def _pair(y: Floats, k: Floats) -> tuple[Floats, Floats]:
    """The coupling b and field a of two spins with this magnetisation and correlation: (4.48) and (4.49) inverted."""
    up, down = np.log1p(k * np.exp(-2 * y)), np.log1p(k * np.exp(2 * y))
    return (up + down) / 4 - np.log1p(-k) / 2, y + (up - down) / 4


def _density_moments(y: Floats) -> tuple[Floats, Floats]:
    """(3.34)."""
    return y, y / np.tanh(y)


def _variance_moments(y: Floats) -> tuple[Floats, Floats]:
    """(3.54)."""
    return y, np.cosh(y) ** 2


def _matched_moments(y: Floats) -> tuple[Floats, Floats]:
    """(3.55)."""
    return np.sinh(2 * y) / 2, np.cosh(y) ** 2


def _loop_corrected(
    moments: Callable[[Floats], tuple[Floats, Floats]], y: Floats, gaussian: Gaussian, neighbours: int
) -> Conditions:
    """(4.52) to (4.56). `moments` gives the Gaussian's mean / variance and 1 / variance at a site."""
    k, (tilt, precision), share = gaussian.correlation, moments(y), gaussian.returns / neighbours
    coupling, field = _pair(y, k)
    cavity_coupling = precision * (k / (1 - k**2) - gaussian.x * share)
    cavity_field = tilt * (1 / (1 + k) - gaussian.gap * share)
    return Conditions(coupling - cavity_coupling, neighbours * (field - cavity_field), k)


def _univariate(y: Floats, gaussian: Gaussian, neighbours: int) -> Conditions:
    """EP with the couplings inside the Gaussian, which is adaptive TAP."""
    tilt, precision = _matched_moments(y)
    beta = precision * gaussian.x * gaussian.returns / neighbours
    return Conditions(beta, y - tilt * (1 - gaussian.gap * gaussian.returns), gaussian.correlation)


def _bethe(y: Floats, gaussian: Gaussian, neighbours: int) -> Conditions:
    """There is no Gaussian here or in mean field, and x only runs along the isotherms."""
    k = gaussian.x * (1 - 1e-15)
    coupling, field = _pair(y, k)
    return Conditions(coupling, neighbours * field - (neighbours - 1) * y, k)


def _mean_field(y: Floats, gaussian: Gaussian, neighbours: int) -> Conditions:
    beta = gaussian.x / gaussian.gap * np.ones_like(y)
    return Conditions(beta, y - neighbours * beta * np.tanh(y), 0 * beta)


CLOSURES: dict[str, Callable[[Floats, Gaussian, int], Conditions]] = {
    "dc": partial(_loop_corrected, _density_moments),
    "variance": partial(_loop_corrected, _variance_moments),
    "ep": partial(_loop_corrected, _matched_moments),
    "univariate-ep": _univariate,
    "bethe": _bethe,
    "mean-field": _mean_field,
}
