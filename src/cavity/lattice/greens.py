"""A lattice's Green's function P(x) = <1 / (1 - x lambda)> over the eigenvalues lambda of adjacency / neighbours.

The thesis has r = -x and R(r) = P / neighbours. We work with Q = (P - 1) / x, the entry between two neighbours, and
with the gap 1 - x, which near a transition is far smaller than the rounding of x.
"""

from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.interpolate import make_interp_spline

from cavity.numerics.arrays import Floats

BONDS = {
    "triangular": np.array([[1, 0], [0, 1], [1, 1]]),
    "bcc": np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, 1, 1]]),
    "fcc": np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [1, -1, 0], [0, 1, -1], [1, 0, -1]]),
}
"""Half of a site's bonds, in the basis of a primitive cell."""
_LOG_GAPS = -np.append(np.arange(1, 200) / 40, np.linspace(5, 60, 551))
_LOG_TIME_STEP = 0.2
# Beyond this the closures subtract numbers so large that nothing is left.
_MOST_RETURNS = 1e6


class Gaussian(NamedTuple):
    """With a precision proportional to 1 - x adjacency / neighbours."""

    x: Floats
    gap: Floats
    returns: Floats
    """P."""
    correlation: Floats
    """Between neighbours: Q / P, which is k in (4.54)."""


class Green:
    """A spline of log (Q / x) in log gap, which is smooth at both ends."""

    def __init__(self, kind: str, dimension: int, side: int | None) -> None:
        self.neighbours = 2 * (len(BONDS[kind]) if kind in BONDS else dimension)
        gaps, x = np.exp(_LOG_GAPS), -np.expm1(_LOG_GAPS)
        if kind not in BONDS:
            entries = _hypercubic(gaps, dimension, side)
        else:
            entries = _summed(gaps, BONDS[kind], side) if side else (_INFINITE[kind](x, gaps) - 1) / x
        self._spline = make_interp_spline(
            np.append(0, -_LOG_GAPS), np.log(np.append(1 / self.neighbours, entries / x)), 7
        )
        self.most_logit = float(-_LOG_GAPS[entries < _MOST_RETURNS][-1])

    def at(self, logit: Floats) -> Gaussian:
        """Of x."""
        x = special.expit(logit)
        entry = x * np.exp(self._spline(-special.log_expit(-logit)))
        return Gaussian(x, special.expit(-logit), 1 + x * entry, entry / (1 + x * entry))


def _hypercubic(gaps: Floats, dimension: int, side: int | None) -> Floats:
    """(B.17): a walk in continuous time moves along each axis independently. The trapezoid rule is in log time."""
    times = np.exp(np.arange(-45, 80, _LOG_TIME_STEP))
    if side:
        cosines = np.cos(2 * np.pi * np.arange(side) / side)
        decays = np.expm1(-np.outer(times / dimension, 1 - cosines))
        staying, moving = 1 + decays.mean(axis=1), decays @ cosines / side
    else:
        staying, moving = special.i0e(times / dimension), special.i1e(times / dimension)
    weights = _LOG_TIME_STEP * times * moving * staying ** (dimension - 1)
    return np.exp(-np.outer(gaps / (1 - gaps), times)) @ weights / (1 - gaps)


def _summed(gaps: Floats, bonds: Floats, side: int) -> Floats:
    """(B.12), over the distinct values of 1 - lambda."""
    waves = np.indices([side] * bonds.shape[1]).reshape(bonds.shape[1], -1)
    spectrum = np.mean(2 * np.sin(np.pi * (bonds @ waves % side) / side) ** 2, axis=0)
    losses, counts = np.unique(spectrum.round(14), return_counts=True)
    return np.array([counts @ ((1 - losses) / (gap + (1 - gap) * losses)) for gap in gaps]) / len(spectrum)


def _triangular(x: Floats, gaps: Floats) -> Floats:
    """Horiguchi, J. Math. Phys. 13, 1411 (1972), with q^2 = 3 + 6 / x."""
    q = np.sqrt(3 + 6 / x)
    scale, excess = (q - 1) ** 3 * (q + 3), 6 * gaps / x / (q + 3)
    return 12 / (np.pi * x * np.sqrt(scale)) * special.ellipkm1(excess * (q + 1) ** 3 / scale)


def _bcc(x: Floats, gaps: Floats) -> Floats:
    """Joyce, J. Math. Phys. 12, 1390 (1971)."""
    return (2 / np.pi * special.ellipk((1 - np.sqrt(gaps * (1 + x))) / 2)) ** 2


def _fcc(x: Floats, gaps: Floats) -> Floats:
    """Joyce, J. Phys. A 31, 5105 (1998)."""
    xi = (np.sqrt(1 + x / 3) - 1) / (1 + np.sqrt(gaps))
    scale = (1 - xi) ** 3 * (1 + 3 * xi)
    return (2 / np.pi * (1 + 3 * xi**2) * special.ellipk(16 * xi**3 / scale)) ** 2 / scale


_INFINITE = {"triangular": _triangular, "bcc": _bcc, "fcc": _fcc}
