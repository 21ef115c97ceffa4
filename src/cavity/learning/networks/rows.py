"""Observations as centred features, with several draws in place of each missing cell.

The draws come from the model, given the rest of their row. A score averaged over them still has the mean 0 at the true
parameters when cells are missing at random, which is what makes the fits right then.
"""

from dataclasses import replace
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from cavity.learning.networks.features import Features, Parameters, probabilities
from cavity.model.observations import Observations
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.memory import require_memory

_CELLS_IN_CHUNK = 2**19
_LEAST_IN_CHUNK = 2048
# Up to this many cells, double precision costs nothing that shows.
_MOST_IN_DOUBLE = 20_000
# A row's draws are stratified, so that with a quarter of the cells missing these add under 5% to a score's variance.
_DRAWS = 6
_STRATA = np.array(list(permutations(range(_DRAWS))), np.float32) / _DRAWS


class Chunk(NamedTuple):
    values: Floats
    """(features, rows x draws). A row's draws are adjacent."""
    draws: int
    weights: Floats
    """For each draw, and so summing to a row's weight. Over all chunks they sum to the effective number of rows."""
    squares: Floats
    """For each row: what its squared score is multiplied by in the variance of a weighted sum."""
    rows: Ints
    """Their places in the data."""
    holes: list[Ints]
    """For each variable, the rows of this chunk that lack it."""


class Rows:
    """They are held in an order of their own, so that nothing depends on the order in which they came."""

    def __init__(self, data: Observations, features: Features, seed: int) -> None:
        self.data, self.features, self.count = data, features, data.rows
        self._rng, size = np.random.default_rng(seed), len(features.owners)
        order = data.order()
        codes = data.codes(order := order[data.masses[order] > 0])
        is_whole = (codes >= 0).all(axis=1)
        self.are_whole, partial = bool(is_whole.all()), np.count_nonzero(~is_whole)
        require_memory(
            5.0 * size * (len(codes) + _DRAWS * partial) + 200.0 * size**2,
            "Learning this network",
            "Use fewer columns.",
        )
        self.dtype: Any = np.float64 if self.are_whole and len(codes) * size <= _MOST_IN_DOUBLE else np.float32
        self.chunks: list[Chunk] = []
        scale, together = self.count / data.masses.sum(), np.zeros((codes.shape[1],) * 2)
        for chosen, copies in ((np.flatnonzero(is_whole), 1), (np.flatnonzero(~is_whole), _DRAWS)):
            step = max(_LEAST_IN_CHUNK, _CELLS_IN_CHUNK // size) // copies
            for first in range(0, len(chosen), step):
                cells, rows = codes[some := chosen[first : first + step]], order[some]
                weights = scale * data.masses[rows]
                together += weights.sum() if copies == 1 else ((cells >= 0).T * weights) @ (cells >= 0)
                self.chunks.append(
                    Chunk(
                        np.repeat(features.centred(cells, self.dtype), copies, axis=1),
                        copies,
                        np.repeat(weights / copies, copies).astype(self.dtype),
                        (weights * scale * data.weights[rows]).astype(self.dtype),
                        rows,
                        [] if copies == 1 else [np.flatnonzero(column < 0) for column in cells.T],
                    )
                )
        self.observed: Floats = together / self.count
        """The share of the rows that have both variables of a pair."""
        self.redraw(self.independent(), 1)

    def independent(self) -> Parameters:
        """The model with no edges whose marginals are those of the cells that are there."""
        features, h = self.features, np.empty(len(self.features.owners))
        for variable, shares in enumerate(self.data.frequencies):
            h[features.span(variable)] = np.log(shares + 1e-3 / self.count) @ features.contrasts(variable) / len(shares)
        return Parameters(np.zeros((len(h), len(h))), h)

    def in_precision(self, parameters: Parameters) -> Parameters:
        """For the centred features, and in their precision."""
        J, h = parameters
        return Parameters(J.astype(self.dtype), (h + J @ self.features.means).astype(self.dtype)[:, None])

    def residuals(self, chunk: Chunk, centred: Parameters) -> tuple[Floats, Floats]:
        """x - <x | rest>, and the fields that the rest exerts."""
        fields = centred.J @ chunk.values
        fields += centred.h
        residuals = self.features.expected(fields)
        residuals -= self.features.means.astype(self.dtype)[:, None]
        return np.subtract(chunk.values, residuals, out=residuals), fields

    def redraw(self, parameters: Parameters, sweeps: int | None = None) -> None:
        """Gibbs sweeps over the missing cells, from their last draws. The more are missing, the more it takes."""
        if self.are_whole:
            return
        (J, h), features = self.in_precision(parameters), self.features
        sweeps = sweeps or 1 + int(3 * (1 - self.observed.diagonal().mean()))
        for variable in np.tile(np.flatnonzero(self.observed.diagonal() < 1 - 1e-12), sweeps).tolist():
            span, contrasts = features.span(variable), features.contrasts(variable).astype(self.dtype)
            others, choices = (
                np.flatnonzero(J[span].any(axis=0)),
                (contrasts - features.means[span]).T.astype(self.dtype),
            )
            for chunk in self.chunks:
                if chunk.holes and len(holes := chunk.holes[variable]):
                    values, count = chunk.values.reshape(len(J), -1, chunk.draws), len(holes) * chunk.draws
                    fields = J[span, others] @ values[others[:, None], holes].reshape(len(others), count) + h[span]
                    drawn = _categories(contrasts, fields, self._uniforms(len(holes)))
                    values[span, holes] = choices.take(drawn, axis=1).reshape(-1, len(holes), chunk.draws)

    def _uniforms(self, cells: int) -> Floats:
        """For each cell, evenly spaced ones from a random start, in a random order."""
        bits = self._rng.integers(len(_STRATA) << 16, size=cells)
        starts = ((bits & 0xFFFF).astype(np.float32) + 0.5) / (_DRAWS << 16)
        return _STRATA.take(bits >> 16, axis=0).ravel() + starts.repeat(_DRAWS)

    def completed(self) -> tuple[Observations, Ints]:
        """Binary data with a row for each draw, and the row that each is a draw of."""
        cells = np.concatenate([-self.features.means < chunk.values.T for chunk in self.chunks]).view(np.int8)
        rows = np.concatenate([np.repeat(chunk.rows, chunk.draws) for chunk in self.chunks])
        counts = self.data.masses[rows] / self.data.weights[rows] / np.bincount(rows)[rows]
        weights = self.data.weights[rows]
        return replace(self.data, cells=cells, values=None, missing=0, weights=weights, counts=counts), rows


def _categories(contrasts: Floats, fields: Floats, uniforms: Floats) -> Ints:
    if len(contrasts) == 2:
        return (2 * uniforms - 1 < np.tanh(fields[0])).view(np.int8)
    return (probabilities(contrasts, fields)[:-1].cumsum(axis=0) <= uniforms).sum(axis=0)
