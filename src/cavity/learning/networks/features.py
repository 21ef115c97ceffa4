"""A variable with q categories as q - 1 numbers x, so that any pairwise model is p ~ exp(x'Jx / 2 + h'x).

A variable's features sum to 0 over its categories, and are orthogonal with a mean square of 1. So a binary variable's
one feature is its spin, and the norm of a block of J is the root mean square of that edge's table of log weights.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cavity.model.factor_graph import FactorGraph
from cavity.model.variables import Variables
from cavity.numerics.arrays import Flags, Floats, Ints, starts_of


class Parameters(NamedTuple):
    J: Floats
    """Symmetric, with a row for each feature."""
    h: Floats


class Alike(NamedTuple):
    """The variables that have one number of categories."""

    variables: Ints
    places: Ints
    """(variables, features): where their features are."""
    contrasts: Floats
    """(variables, categories, features)."""
    rotations: Floats
    """(variables, features, features). The first column is the direction that rises evenly with the category."""


class Features:
    def __init__(self, frequencies: Sequence[Floats], ordered: Flags, rotations: Floats | None = None) -> None:
        """The features are uncorrelated under the categories' `frequencies`, which keeps the fits well conditioned.

        `rotations`, from `flattened`, are those of the same features as another machine found them.
        """
        self.ordered, self.sizes = ordered, np.array([len(each) - 1 for each in frequencies])
        self.starts, self.owners = starts_of(self.sizes), np.repeat(np.arange(len(self.sizes)), self.sizes)
        self.means, self.variances, self.trends = np.empty((3, len(self.owners)))
        self.groups: dict[int, Alike] = {}
        self._ranks = np.empty(len(self.sizes), np.int64)
        for size in np.unique(self.sizes).tolist():
            members = np.flatnonzero(self.sizes == size)
            shares, basis = np.array([frequencies[i] for i in members.tolist()]), _polynomials(size + 1)
            means, places = shares @ basis, self.starts[members, None] + np.arange(size)
            covariances = (basis.T * shares[:, None]) @ basis - means[:, None] * means[..., None]
            vectors = np.linalg.eigh(covariances)[1]
            if rotations is not None:
                vectors, rotations = rotations[: vectors.size].reshape(vectors.shape).mT, rotations[vectors.size :]
            variances = np.vecdot(vectors.mT, vectors.mT @ covariances)
            self.groups[size] = Alike(members, places, basis @ vectors, vectors.mT)
            self.means[places], self.variances[places] = np.vecmat(means, vectors), np.maximum(variances, 1e-9)
            self.trends[places] = vectors[:, 0]
            self._ranks[members] = np.arange(len(members))

    @classmethod
    def of_spins(cls, means: Floats) -> Features:
        return cls(list(np.column_stack([1 - means, 1 + means]) / 2), np.ones(len(means), np.bool_))

    @property
    def are_spins(self) -> bool:
        return len(self.owners) == len(self.sizes)

    def flattened(self) -> Floats:
        return np.concatenate([group.rotations.ravel() for group in self.groups.values()])

    def span(self, variable: int) -> slice:
        return slice(self.starts[variable], self.starts[variable + 1])

    def contrasts(self, variable: int) -> Floats:
        return self.groups[self.sizes[variable]].contrasts[self._ranks[variable]]

    def some(self, variables: Ints) -> Alike:
        """Of variables that all have one number of categories."""
        return Alike(*(each[self._ranks[variables]] for each in self.groups[self.sizes[variables[0]]]))

    def centred(self, codes: Ints, dtype: type = np.float32) -> Floats:
        """From (rows, variables) categories to (features, rows), less the means."""
        values: Floats = np.empty((len(self.owners), len(codes)), dtype)
        for variable, column in enumerate(np.ascontiguousarray(codes.T)):
            span = self.span(variable)
            (self.contrasts(variable) - self.means[span]).T.astype(dtype).take(column, 1, values[span], "wrap")
        return values

    def spread(self, pairs: Floats) -> Floats:
        """From a matrix over the variables to one over their features."""
        return pairs if self.are_spins else pairs[np.ix_(self.owners, self.owners)]

    def gathered(self, entries: Floats) -> Floats:
        """The sum of each block of a matrix over the features."""
        firsts = self.starts[:-1]
        return entries if self.are_spins else np.add.reduceat(np.add.reduceat(entries, firsts, 0), firsts, 1)

    def penalties(self, l2: float) -> Floats:
        """For each pair of variables. A cell of a larger table sums more parameters, and gets the same prior."""
        return l2 * np.outer(self.sizes, self.sizes)

    def expected(self, fields: Floats) -> Floats:
        """The mean of each feature of a variable in this field, for (features, rows) of them."""
        if self.are_spins:
            return np.tanh(fields)
        means = np.empty_like(fields)
        for group in self.groups.values():
            contrasts = group.contrasts.astype(fields.dtype)
            means[group.places] = contrasts.mT @ probabilities(contrasts, fields[group.places])
        return means

    def by_shape(self, pairs: Ints) -> Iterator[tuple[Ints, Alike, Alike]]:
        """The places of the pairs whose tables have one shape, and their first and second variables."""
        shapes = self.sizes[pairs] @ [self.sizes.max() + 1, 1]
        for shape in np.unique(shapes):
            places = np.flatnonzero(shapes == shape)
            yield places, self.some(pairs[places, 0]), self.some(pairs[places, 1])

    def model(self, parameters: Parameters, pairs: Ints, variables: Variables | None = None) -> FactorGraph:
        """Its factors are those of `groups`, and then those of `by_shape(pairs)`."""
        J, h = parameters
        batches = [
            (each.variables[:, None], np.matvec(each.contrasts, h[each.places])) for each in self.groups.values()
        ]
        for places, first, second in self.by_shape(pairs):
            blocks = J[first.places[:, :, None], second.places[:, None]]
            batches.append((pairs[places], first.contrasts @ blocks @ second.contrasts.mT))
        return FactorGraph.from_batches(variables or self.sizes + 1, batches)

    def moments(self, marginals: Floats, pairs: Ints) -> tuple[Floats, Floats]:
        """<x>, and <x x'> on the pairs, from the marginals of the factors of `model`, laid end to end."""
        means, products, done = np.empty(len(self.owners)), np.zeros((len(self.owners),) * 2), 0
        for group in self.groups.values():
            count, categories, _ = group.contrasts.shape
            singles = marginals[done : (done := done + count * categories)].reshape(count, categories)
            means[group.places] = np.vecmat(singles, group.contrasts)
        for places, first, second in self.by_shape(pairs):
            rows, columns = first.contrasts.shape[1], second.contrasts.shape[1]
            tables = marginals[done : (done := done + len(places) * rows * columns)].reshape(-1, rows, columns)
            products[first.places[:, :, None], second.places[:, None]] = first.contrasts.mT @ tables @ second.contrasts
        return means, products + products.T


def probabilities(contrasts: Floats, fields: Floats) -> Floats:
    """Of each category, along the last axis but one."""
    weights = contrasts @ fields
    weights -= weights.max(axis=-2, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=-2, keepdims=True)
    return weights


def _polynomials(count: int) -> Floats:
    """Of the degrees 1 to count - 1, orthogonal over evenly spaced points."""
    if count == 2:
        return np.array([[-1.0], [1.0]])
    basis = np.linalg.qr(np.polynomial.legendre.legvander(np.linspace(-1, 1, count), count - 1))[0][:, 1:]
    return basis * np.copysign(np.sqrt(count), basis[-1])
