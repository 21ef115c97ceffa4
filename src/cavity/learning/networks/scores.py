"""Each row's score for each of some pairs, cleared of what the model's other parameters could absorb.

In the regression of variable i on its neighbours, the score of the pair (i, j) is r_i x~_j: the residual of i, times
what is left of j's features after projecting out i's other neighbours. The pair's score is the sum from its two ends,
and so is its information H. Nothing larger than one variable's regression is inverted.

A pair (i, i) stands for the field of i. Each parameter of a pair has a slot, and scores are whitened by H.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from cavity.learning.networks.features import Parameters, probabilities
from cavity.learning.networks.joint import FIELD_PRIOR
from cavity.learning.networks.rows import Chunk, Rows
from cavity.numerics.arrays import Flags, Floats, Ints, ranges, starts_of
from cavity.numerics.memory import require_memory

# Added to the diagonal of an information matrix, as a share of it: the rounding of single precision.
_ROUNDING = 2e-6


class _Regression(NamedTuple):
    """Of one variable. Its parameters run through its own features for a constant and then for each of `columns`."""

    span: slice
    columns: Ints
    """The features of its neighbours, and then of the others that it is tested with."""
    fitted: int
    """How many parameters belong to the field and the neighbours."""
    slots: Ints
    same: Flags
    """Whether two parameters belong to one pair."""
    entries: Ints
    """Where those are in the pairs' blocks, laid end to end."""


class Scores:
    def __init__(self, rows: Rows, parameters: Parameters, links: Flags, others: Flags, l2: float) -> None:
        """For the fields, the fitted `links`, and `others` that are held at 0."""
        self._rows, self._centred, features = rows, rows.in_precision(parameters), rows.features
        pairs = np.argwhere(np.triu(links | others))
        # With the ordered variable first, a trend takes a pair's first slots.
        pairs = np.where(features.ordered[pairs[:, :1]], pairs, pairs[:, ::-1])
        self.pairs = np.concatenate([np.arange(len(links)).repeat(2).reshape(-1, 2), pairs])
        self._widths = np.append(np.ones(len(links), np.int64), features.sizes[pairs[:, 1]])
        self.sizes = features.sizes[self.pairs[:, 0]] * self._widths
        self.starts, self.owners = starts_of(self.sizes), np.repeat(np.arange(len(self.sizes)), self.sizes)
        self._blocks, self._numbers = starts_of(self.sizes**2), np.zeros(links.shape, np.int64)
        self._numbers[tuple(self.pairs.T)] = self._numbers[tuple(self.pairs.T[::-1])] = np.arange(len(self.pairs))
        widths = features.sizes * (1 + (links | others) @ features.sizes)
        require_memory(
            40.0 * float(widths @ widths) + 12.0 * self.starts[-1] * max(len(chunk.weights) for chunk in rows.chunks),
            "Testing these edges",
            "Use fewer columns, or merge categories.",
        )
        self._regressions = [self._regression(i, links[i], others[i]) for i in range(len(links))]

        priors = np.append(np.full(len(links), FIELD_PRIOR), 2 * rows.count * features.penalties(l2)[tuple(pairs.T)])
        information, projections = np.zeros(self._blocks[-1]), []
        for regression, hessian in zip(self._regressions, self._hessians(), strict=True):
            np.fill_diagonal(hessian, hessian.diagonal() * (1 + _ROUNDING) + priors[self.owners[regression.slots]])
            projection, own = _projection(regression, hessian, features.means)
            information[regression.entries] += own[regression.same]
            projections.append(projection)
        whitening = self._whitening(information)
        self.information, self.whitening = map(self._block_diagonal, (information, whitening))
        priors[len(links) :] *= 2
        self.expected: Floats = np.maximum(1 - priors[self.owners] * self.whitening.power(2).sum(axis=1), 1e-6)
        """The share of each slot's information that comes from the data."""
        self._projections = []
        for regression, projection in zip(self._regressions, projections, strict=True):
            own = np.zeros(regression.same.shape)
            own[regression.same] = whitening[regression.entries]
            self._projections.append((own @ projection).astype(rows.dtype))

    def estimates(self, parameters: Parameters) -> Floats:
        """The parameter in each slot."""
        firsts, within = self._rows.features.starts[self.pairs[self.owners]], self._within()
        a, b = firsts.T + np.divmod(within, self._widths[self.owners])
        return np.append(parameters.h, parameters.J[a, b][len(parameters.h) :])

    def in_trend(self) -> Flags:
        """The slots in which the log weights change evenly with the category of each ordered variable."""
        first, second = self._rows.features.ordered[self.pairs].T
        return self._within() < np.where(first, np.where(second, 1, self._widths), self.sizes)[self.owners]

    def by_chunk(self) -> Iterator[tuple[Chunk, Floats, Floats]]:
        """The scores as (slots, rows x draws), and the weighted sum of the squares of their parts from either end."""
        for chunk in self._rows.chunks:
            residuals, squares = self._rows.residuals(chunk, self._centred)[0], np.zeros(self.starts[-1])
            scores = np.zeros((self.starts[-1], len(chunk.weights)), self._rows.dtype)
            weights = np.repeat(chunk.squares / chunk.draws, chunk.draws)
            for regression, projection in zip(self._regressions, self._projections, strict=True):
                products = _design(chunk, regression)[:, None] * residuals[regression.span]
                part = projection @ products.reshape(len(projection), -1)
                scores[regression.slots] += part
                squares[regression.slots] += np.square(part, out=part) @ weights
            yield chunk, scores, squares

    def _within(self) -> Ints:
        return np.arange(self.starts[-1]) - self.starts[self.owners]

    def _regression(self, variable: int, links: Flags, others: Flags) -> _Regression:
        features = self._rows.features
        near, own = np.flatnonzero(links[features.owners]), np.arange(features.sizes[variable])
        columns = np.append(near, np.flatnonzero(others[features.owners]))
        partners = features.owners[columns]
        pairs = np.append(variable, self._numbers[variable, partners])[:, None]
        theirs, widths = np.append(0, columns - features.starts[partners])[:, None], self._widths[pairs]
        within = np.where(self.pairs[pairs, 0] == variable, own * widths + theirs, theirs * widths + own).ravel()
        pairs = pairs.repeat(len(own))
        same = pairs[:, None] == pairs
        entries = ((self._blocks[pairs] + within * self.sizes[pairs])[:, None] + within)[same]
        fitted = (1 + len(near)) * len(own)
        return _Regression(features.span(variable), columns, fitted, self.starts[pairs] + within, same, entries)

    def _hessians(self) -> list[Floats]:
        """sum_rows weight (design design') (x) Cov(x_i | rest), for each variable."""
        rows, hessians = self._rows, [np.zeros(each.same.shape) for each in self._regressions]
        for chunk in rows.chunks:
            fields = rows.residuals(chunk, self._centred)[1]
            for variable, (regression, hessian) in enumerate(zip(self._regressions, hessians, strict=True)):
                design, contrasts = _design(chunk, regression), rows.features.contrasts(variable).astype(rows.dtype)
                size = contrasts.shape[1]
                for a, covariances in enumerate(_covariances(contrasts, fields[regression.span])):
                    weighted = design[:, None] * (covariances * chunk.weights)
                    hessian[a::size] += design @ weighted.reshape(len(hessian), -1).T
        return hessians

    def _whitening(self, information: Floats) -> Floats:
        """L^-1 Q' for each pair, where Q turns to trends first and L L' = Q' H Q."""
        features, whitening = self._rows.features, np.empty_like(information)
        if features.are_spins:
            return information**-0.5
        turns = [(group.variables, group.rotations) for group in features.groups.values()]
        for places, first, second in features.by_shape(self.pairs[len(features.sizes) :]):
            products = first.rotations[:, :, None, :, None] * second.rotations[:, None, :, None, :]
            places = places + len(features.sizes)
            turns.append((places, products.reshape(len(places), self.sizes[places[0]], -1)))
        for places, turn in turns:
            entries = self._blocks[places, None, None] + np.arange(turn[0].size).reshape(turn[0].shape)
            whitening[entries] = np.linalg.solve(np.linalg.cholesky(turn.mT @ information[entries] @ turn), turn.mT)
        return whitening

    def _block_diagonal(self, blocks: Floats) -> sparse.csr_array:
        lengths = self.sizes[self.owners]
        return sparse.csr_array((blocks, ranges(self.starts[self.owners], lengths).values, starts_of(lengths)))


def _design(chunk: Chunk, regression: _Regression) -> Floats:
    design = np.empty((1 + len(regression.columns), len(chunk.weights)), chunk.values.dtype)
    design[0] = 1
    chunk.values.take(regression.columns, 0, design[1:], "clip")
    return design


def _covariances(contrasts: Floats, fields: Floats) -> Iterator[Floats]:
    """Of each feature of one variable with all of them, in each row's field."""
    if len(contrasts) == 2:
        yield 1 - np.tanh(fields) ** 2
        return
    shares = probabilities(contrasts, fields)
    means = contrasts.T @ shares
    for column, mean in zip(contrasts.T, means, strict=True):
        yield contrasts.T @ (shares * (column[:, None] - mean))


def _projection(regression: _Regression, hessian: Floats, means: Floats) -> tuple[Floats, Floats]:
    """The matrix that makes each pair's efficient score from the regression's plain scores, and their information."""
    fitted, size = regression.fitted, regression.span.stop - regression.span.start
    inverse, projection, information = np.linalg.inv(hessian[:fitted, :fitted]), np.eye(len(hessian)), hessian.copy()
    # The field h is the centred one less J times the means.
    uncentre = np.eye(fitted)
    uncentre[:size, size:] = -(np.eye(size)[:, None] * means[regression.columns[: fitted // size - 1], None]).reshape(
        size, -1
    )
    influence = uncentre @ inverse
    information[:fitted, :fitted] = np.linalg.inv(influence @ uncentre.T * regression.same[:fitted, :fitted])
    projection[:fitted, :fitted] = information[:fitted, :fitted] @ influence
    projection[fitted:, :fitted] = -hessian[fitted:, :fitted] @ inverse
    information[fitted:, fitted:] += projection[fitted:, :fitted] @ hessian[:fitted, fitted:]
    return projection, information
