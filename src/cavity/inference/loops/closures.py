"""Closures: the features v(x) through which the Gaussian's correction exp(-v' L v / 2) acts on each variable.

The functions here take marginals p of shape (states, variables) and return (states, states - 1, variables).
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cavity.numerics.arrays import Floats, Ints, starts_of

# u grows as p^-1/2 and would magnify the rounding error of L without bound. Rarer states than this get a weaker
# correction instead, which moves no probability by more than about this much.
_LEAST_PROBABILITY = 1e-7


def reflection(p: Floats) -> Floats:
    """Rows 1 and up of H = I - 2 w w' / w'w with w = sqrt(p) + e_0: an orthonormal basis orthogonal to sqrt(p)."""
    w = np.sqrt(p)
    w[0] += 1
    return np.eye(len(p))[:, 1:, None] - w[:, None] * (w[1:] / w[0])


def linear_response(p: Floats) -> Floats:
    """u(x) = H[1:, x] / sqrt(p(x)), centred and orthonormal under p. For a spin, (s - m) / sqrt(1 - m^2)."""
    return reflection(p) / np.sqrt(p)[:, None]


def density(p: Floats) -> Floats:
    """v = P^(1/2) u with P = H[1:] diag(d p) H[1:]' and d = 2 log(2 p) / (2 p - 1).

    For a spin, P = (1 - m^2) atanh(m) / m.
    """
    excess = 2 * p - 1
    d = 2 * np.divide(np.log1p(excess), excess, out=np.ones_like(p), where=excess != 0)
    basis = reflection(p)
    u = basis / np.sqrt(p)[:, None]
    if len(p) == 2:
        return np.asarray(u * np.sqrt((d[0] + d[1]) * p[0] * p[1]))
    basis = basis.transpose(2, 0, 1)
    values, vectors = np.linalg.eigh(basis.mT @ (basis * (d * p).T[:, :, None]))
    roots = (vectors * np.sqrt(values)[:, None]) @ vectors.mT
    return np.asarray((u.transpose(2, 0, 1) @ roots).transpose(1, 2, 0))


def variance(p: Floats) -> Floats:
    """Equation (3.54), for spins: v = (s - (1 - m^2) atanh m) / sqrt(1 - m^2)."""
    spread = 4 * p[0] * p[1]
    return np.asarray((np.array([-1.0, 1.0])[:, None, None] - spread * np.log(p[1] / p[0]) / 2) / np.sqrt(spread))


def moment_matching_field(marginals: Floats, counting: Floats) -> Floats:
    """Equation (3.55) adds the field (degree - 1)(m / (1 - m^2) - atanh m) to each spin. As log tables."""
    down, up = _regularised(marginals.reshape(-1, 2).T)
    field = np.maximum(-counting, 0) * ((up - down) / (4 * up * down) - np.log(up / down) / 2)
    return np.outer(field, [-1.0, 1.0]).ravel()


class Closure(NamedTuple):
    features: Callable[[Floats], Floats]
    extra_field: Callable[[Floats, Floats], Floats] | None = None
    spins_only: bool = False


LINEAR_RESPONSE = Closure(linear_response)
THESIS_CLOSURES = {
    "density": Closure(density),
    "variance": Closure(variance, spins_only=True),
    "moments": Closure(linear_response, moment_matching_field, spins_only=True),
}


def _regularised(p: Floats) -> Floats:
    p = np.maximum(p, _LEAST_PROBABILITY, order="C")
    return np.asarray(p / p.sum(axis=0))


class FeatureLayout:
    """Evaluates a closure on all variables with the same state count at once, into one flat array."""

    def __init__(self, cardinalities: Ints) -> None:
        self.starts = starts_of(cardinalities * (cardinalities - 1))
        """Variable i's features are a (states, states - 1) matrix from here."""
        self._counts = np.flatnonzero(np.bincount(cardinalities)).tolist()
        self._places = []
        if len(self._counts) > 1:
            for q in self._counts:
                members = np.flatnonzero(cardinalities == q)
                states = starts_of(cardinalities)[members] + np.arange(q)[:, None]
                self._places.append((states, self.starts[members] + np.arange(q * (q - 1))[:, None]))

    def evaluate(self, closure: Closure, marginals: Floats) -> Floats:
        if len(self._counts) == 1:
            return closure.features(_regularised(marginals.reshape(-1, self._counts[0]).T)).transpose(2, 0, 1).ravel()
        features = np.empty(self.starts[-1])
        for states, places in self._places:
            features[places] = closure.features(_regularised(marginals[states])).reshape(places.shape)
        return features
