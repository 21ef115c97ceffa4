"""Binary data: rows of observations, and their first two moments."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cavity.errors import InputError
from cavity.model.checks import as_finite
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import report

# Single precision counts exactly up to 2^24 rows.
_CELLS_AT_ONCE = 2**24


@dataclass(frozen=True, eq=False)
class Observations:
    """The cells stay as they came, so that a large array is never copied whole."""

    cells: NDArray[Any]
    downs: NDArray[Any]
    ups: NDArray[Any]
    """Each column's value for +1, as `downs` is for -1. Any other cell is missing."""
    variables: Sequence[Hashable]
    coding: list[tuple[Hashable, Hashable]]
    """What the user's data calls -1 and +1, in each column."""
    missing: int
    weights: Floats
    """One for each row."""

    @property
    def rows(self) -> float:
        """The effective number: (sum w)^2 / sum w^2."""
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights))

    def weighted(self, factors: Floats) -> Observations:
        return replace(self, weights=self.weights * factors)

    def chunks(self, most_cells: int = _CELLS_AT_ONCE) -> Iterator[tuple[Ints, Floats]]:
        """The rows of some weight as int8 spins, with 0 for missing, and their weights."""
        used, step = np.flatnonzero(self.weights), max(1, most_cells // len(self.variables))
        for first in range(0, len(used), step):
            rows = used[first : first + step]
            cells = self.cells[first : first + step] if len(used) == len(self.cells) else self.cells[rows]
            yield (cells == self.ups).view(np.int8) - (cells == self.downs).view(np.int8), self.weights[rows]


class Moments:
    """The means <s_i> and the covariances <s_i s_j> - <s_i><s_j> of spins that are -1 or +1."""

    def __init__(self, means: Any, covariance: Any, variables: Sequence[Hashable] | None = None) -> None:
        self.means, given = as_finite(means, "The means").copy(), as_finite(covariance, "The covariance")
        size = self.means.size
        self.variables: Sequence[Hashable] = range(size) if variables is None else list(variables)
        if self.means.ndim != 1 or given.shape != (size, size) or len(self.variables) != size or not size:
            raise InputError(f"Moments need n means and an n x n covariance, not {self.means.shape} and {given.shape}.")
        if (abs(self.means) >= 1).any():
            raise InputError(f"Variable {self.variables[abs(self.means).argmax()]!r} needs a mean between -1 and 1.")
        # np.cov divides by one row less, which this much allows for.
        if not (np.allclose(given, given.T, atol=1e-6) and np.allclose(given.diagonal(), 1 - self.means**2, rtol=0.05)):
            raise InputError(
                "The covariance must be symmetric, with 1 - mean^2 on its diagonal, as for spins of -1 and +1. "
                "For data coded 0 and 1, pass Moments(2 * means - 1, 4 * covariance)."
            )
        self.covariance = (given + given.T) / 2
        np.fill_diagonal(self.covariance, 1 - self.means**2)

    @classmethod
    def of(cls, data: Observations) -> Moments:
        """Each mean is over the rows that have its variable, and each covariance over those that have both."""
        size, done = len(data.variables), 0
        require_memory(100.0 * size * size, f"Learning on {size:,} variables", "Use fewer columns.")
        products, sums, counts = np.zeros((size, size)), np.zeros((size, size)), np.zeros((size, size))
        for spins, weights in data.chunks():
            report("Counting pairs", done / len(data.cells))
            plain, done = (weights == 1).all(), done + len(spins)
            values = spins.astype(np.float32) if plain else spins * np.sqrt(weights)[:, None]
            products += values.T @ values
            if data.missing:
                present = abs(values)
                sums, counts = sums + values.T @ present, counts + present.T @ present
            else:
                sums += (values.sum(axis=0) if plain else weights @ spins)[:, None]
                counts += weights.sum()
        # sums[i, j] is of spin i, over the rows that have j as well.
        sums, products = (total / np.maximum(counts, 1e-300) for total in (sums, products))
        return cls.unchecked(sums.diagonal().copy(), products - sums * sums.T, data.variables)

    @classmethod
    def unchecked(cls, means: Floats, covariance: Floats, variables: Sequence[Hashable]) -> Moments:
        """For moments of our own making, where a spin may be constant."""
        moments = cls.__new__(cls)
        moments.means, moments.covariance, moments.variables = means, covariance, variables
        return moments

    def pair_probabilities(self, first: int, second: int) -> Floats:
        """p(s_i = first, s_j = second), for all i and j."""
        return (np.outer(1 + first * self.means, 1 + second * self.means) + first * second * self.covariance) / 4

    def softened(self, pseudocount: float, shrink: float = 1.0) -> Moments:
        """Mixed with this share of the uniform distribution (5.75), after scaling the correlations by `shrink`."""
        kept, means = 1 - pseudocount, self.means
        # Moments from different rows may be more than a pair can have.
        least = -np.minimum(np.outer(1 + means, 1 + means), np.outer(1 - means, 1 - means))
        most = np.minimum(np.outer(1 + means, 1 - means), np.outer(1 - means, 1 + means))
        covariance = kept * (shrink * np.clip(self.covariance, least, most) + pseudocount * np.outer(means, means))
        np.fill_diagonal(covariance, 1 - (kept * means) ** 2)
        return Moments(kept * means, covariance, self.variables)
