"""Rows of categorical observations, and the first two moments of binary ones."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cavity.errors import InputError
from cavity.model.checks import as_finite
from cavity.numerics.arrays import Flags, Floats, Ints, read_only
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import report

# Single precision counts exactly up to 2^24 rows.
_CELLS_AT_ONCE = 2**24


@dataclass(frozen=True, eq=False)
class Observations:
    cells: NDArray[Any]
    """Each cell's place among its column's categories, or -1 if it is missing."""
    variables: Sequence[Hashable]
    coding: Sequence[tuple[Hashable, ...]]
    """Each column's categories, in order. Of two, the first is the spin -1 and the second +1."""
    ordered: Flags
    """Whether that order means something, as it does for numbers."""
    missing: int
    weights: Floats
    """One for each row."""
    counts: Floats | None = None
    """How often each row counts, if not once. Unlike a weight, this adds to the number of rows."""
    values: NDArray[Any] | None = None
    """A very large binary array is not copied. Then `cells` is that array, and this holds its columns' two values."""

    @property
    def are_binary(self) -> bool:
        return all(len(categories) == 2 for categories in self.coding)

    @cached_property
    def masses(self) -> Floats:
        return self.weights if self.counts is None else self.weights * self.counts

    @property
    def rows(self) -> float:
        """The effective number: (sum w)^2 / sum w^2."""
        return math.fsum(self.masses) ** 2 / math.fsum(self.masses * self.weights)

    @cached_property
    def frequencies(self) -> list[Floats]:
        """Of each column's categories, among its cells that are not missing."""
        codes, masses = self.codes(order := self.order()), self.masses[order]
        totals = (
            np.bincount(column + 1, masses, len(categories) + 1)[1:] + 1e-300
            for column, categories in zip(codes.T, self.coding, strict=True)
        )
        return [each / each.sum() for each in totals]

    def weighted(self, factors: Floats) -> Observations:
        return replace(self, weights=self.weights * factors)

    def codes(self, rows: Ints | slice = slice(None)) -> Ints:
        cells = self.cells[rows]
        if self.values is None:
            return cells
        return 2 * (cells == self.values[1]).view(np.int8) + (cells == self.values[0]).view(np.int8) - 1

    def order(self) -> Ints:
        """An order of the rows that depends only on what they hold: by two hashes, whose sums are exact."""
        keys, step = np.random.default_rng(0).integers(2**30, size=(len(self.variables), 2)) * 1.0, self._step(2**18)
        hashes = np.vstack([self.codes(slice(k, k + step)) @ keys for k in range(0, len(self.cells), step)])
        return np.lexsort((self.masses, *hashes.T))

    def chunks(self, most_cells: int = _CELLS_AT_ONCE) -> Iterator[tuple[Ints, Floats]]:
        """Of binary data with no missing cell: the rows of some weight as int8 spins, and their masses."""
        used, step = np.flatnonzero(self.masses), self._step(most_cells)
        for first in range(0, len(used), step):
            rows = used[first : first + step]
            cells = self.cells[first : first + step] if len(used) == len(self.cells) else self.cells[rows]
            yield 2 * (cells if self.values is None else (cells == self.values[1]).view(np.int8)) - 1, self.masses[rows]

    def _step(self, cells: int) -> int:
        return max(1, cells // len(self.variables))


class Moments:
    """The means <s_i> and the covariances <s_i s_j> - <s_i><s_j> of spins that are -1 or +1.

    A pandas series and frame give their labels to the variables, and are matched by them.
    """

    def __init__(self, means: Any, covariance: Any, variables: Sequence[Hashable] | None = None) -> None:
        means, covariance, variables = _by_label(means, covariance, variables)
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
        self.means, self.covariance = read_only(self.means), read_only(self.covariance)

    @classmethod
    def of(cls, data: Observations) -> Moments:
        """Of binary data with no missing cell."""
        size, done, total = len(data.variables), 0, data.masses.sum()
        require_memory(100.0 * size * size, f"Learning on {size:,} variables", "Use fewer columns.")
        products, sums = np.zeros((size, size)), np.zeros(size)
        for spins, weights in data.chunks():
            report("Counting pairs", done / len(data.cells))
            plain, done = (weights == 1).all(), done + len(spins)
            values = spins.astype(np.float32) if plain else spins * np.sqrt(weights)[:, None]
            products += values.T @ values
            sums += values.sum(axis=0) if plain else weights @ spins
        means = sums / total
        return cls.unchecked(means, products / total - np.outer(means, means), data.variables)

    @classmethod
    def unchecked(cls, means: Floats, covariance: Floats, variables: Sequence[Hashable]) -> Moments:
        """For moments of our own making, where a spin may be constant."""
        moments = cls.__new__(cls)
        moments.means, moments.covariance, moments.variables = read_only(means), read_only(covariance), variables
        return moments

    def pair_probabilities(self, first: int, second: int) -> Floats:
        """p(s_i = first, s_j = second), for all i and j."""
        return (np.outer(1 + first * self.means, 1 + second * self.means) + first * second * self.covariance) / 4

    def softened(self, pseudocount: float, shrink: float = 1.0) -> Moments:
        """Mixed with this share of the uniform distribution (5.75), after scaling the correlations by `shrink`."""
        kept, means = 1 - pseudocount, self.means
        # Moments that were rounded or estimated apart may be more than a pair can have.
        least = -np.minimum(np.outer(1 + means, 1 + means), np.outer(1 - means, 1 - means))
        most = np.minimum(np.outer(1 + means, 1 - means), np.outer(1 - means, 1 + means))
        covariance = kept * (shrink * np.clip(self.covariance, least, most) + pseudocount * np.outer(means, means))
        np.fill_diagonal(covariance, 1 - (kept * means) ** 2)
        return Moments(kept * means, covariance, self.variables)


def _by_label(means: Any, covariance: Any, variables: Sequence[Hashable] | None) -> tuple[Any, Any, Any]:
    named = [list(each.index) for each in (means, covariance) if hasattr(each, "loc")]
    named += [list(covariance.columns)] if hasattr(covariance, "columns") else []
    if variables is not None and named and set(variables) != set(named[0]):
        return *_by_label(means, covariance, None)[:2], variables
    if not named:
        return means, covariance, variables
    labels = named[0] if variables is None else list(variables)
    if any(len(each) != len(set(labels)) or set(each) != set(labels) for each in named):
        raise InputError("The means and the covariance's rows and columns must have the same labels, once each.")
    if hasattr(covariance, "columns"):
        places = {label: place for place, label in enumerate(covariance.columns)}
        columns = [places[label] for label in labels]
        covariance = np.asarray(covariance.loc[labels] if hasattr(covariance, "loc") else covariance[columns])[
            :, columns
        ]
    return means.loc[labels] if hasattr(means, "loc") else means, covariance, labels
