"""The moments of features, with what it takes to tell their noise."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from cavity.learning.networks.features import Features
from cavity.learning.networks.rows import Chunk
from cavity.model.observations import Moments
from cavity.numerics.arrays import Floats


class Statistics(NamedTuple):
    means: Floats
    covariance: Floats
    spreads: Floats
    """The variance, from row to row, of the product of two centred features."""


def statistics_of(chunks: Iterable[Chunk], features: Features) -> Statistics:
    size, total = len(features.means), 0.0
    shifts, products, squares = np.zeros(size), np.zeros((size, size)), np.zeros((size, size))
    for chunk in chunks:
        weighted, total = chunk.values * chunk.weights, total + chunk.weights.sum(dtype=np.float64)
        shifts += weighted.sum(axis=1, dtype=np.float64)
        products += weighted @ chunk.values.T
        squares += (weighted * chunk.values) @ np.square(chunk.values).T
    shifts, products = shifts / total, (products + products.T) / (2 * total)
    return Statistics(features.means + shifts, products - np.outer(shifts, shifts), squares / total - products**2)


def spin_statistics(moments: Moments) -> Statistics:
    m, covariance = moments.means, moments.covariance
    squares = np.outer(1 - m**2, 1 - m**2) + 4 * np.outer(m, m) * covariance
    return Statistics(m, covariance, squares - covariance**2)
