"""Pseudolikelihood: a softmax regression of each column on the others, symmetrised by the mean.

Column i's loss is -sum_n w_n log p(x_i | rest) + l2 |J_i|^2 + 0.01 |b_i|^2, where b is its field once the other
columns are centred on their frequencies. A few columns are solved together, so that their couplings stay in cache.
"""

from typing import NamedTuple

import numpy as np

from cavity.errors import NotConverged
from cavity.model.alignment import Codes
from cavity.numerics.arrays import Floats, Ragged, equal_rows, group_by
from cavity.numerics.descent import Descent, minimise
from cavity.numerics.jit import kernel
from cavity.numerics.progress import quietly, report
from cavity.numerics.threads import run_together, serial_blas, threads_for

_WIDTH = 128
_MODES = 64
_FIELD_PENALTY = 0.01
# So many rows of a dense matrix stay in the second-level cache.
_ROWS_IN_CACHE = 1024


class _OneHot(NamedTuple):
    """A sparse matrix of ones, cut into bands of columns."""

    bands: list[Ragged]

    def times(self, dense: Floats, product: Floats) -> None:
        """Add this matrix times `dense` to `product`."""
        for band in self.bands:
            _add_rows(band, dense, product)


def _one_hot(rows: Ragged, columns: int) -> _OneHot:
    band_of = rows.values // _ROWS_IN_CACHE
    bands = (rows.where(band_of == band) for band in range(-(-columns // _ROWS_IN_CACHE)))
    return _OneHot([band.holding(band.values.astype(np.uint32)) for band in bands])


@kernel
def _add_rows(ones: Ragged, dense: Floats, product: Floats) -> None:
    starts, columns = ones
    for index in range(len(product)):
        total, k = product[index], starts[index]
        while k + 6 <= starts[index + 1]:
            a, b, c = dense[columns[k]], dense[columns[k + 1]], dense[columns[k + 2]]
            d, e, f = dense[columns[k + 3]], dense[columns[k + 4]], dense[columns[k + 5]]
            for x in range(len(total)):
                total[x] += a[x] + b[x] + c[x] + d[x] + e[x] + f[x]
            k += 6
        for rest in range(k, starts[index + 1]):
            a = dense[columns[rest]]
            for x in range(len(total)):
                total[x] += a[x]


class _Regressions:
    def __init__(self, codes: Codes, weights: Floats, sites: Floats, l2: float, tol: float) -> None:
        self._codes, self._weights, self._sites, self._l2, self._tol = codes, weights.astype(np.float32), sites, l2, tol
        self._means = sites.ravel().astype(np.float32)
        features = equal_rows(codes + sites.shape[1] * np.arange(len(sites)))
        sequences = group_by(features.values, sites.size)
        self._by_sequence = _one_hot(features, sites.size)
        self._by_feature = _one_hot(sequences.holding(sequences.values // len(sites)), len(codes))
        values, self._modes = self._leading_modes()
        self._damped_modes = self._modes * (1 - 1 / np.maximum(values / max(values.min(), 1), 1))

    def _leading_modes(self) -> tuple[Floats, Floats]:
        """The largest eigenvalues of the features' correlations, with their vectors, by subspace iteration.

        They are the family's subfamilies, and would otherwise be the directions that slow the descent.
        """
        means, shares = self._means[:, None], self._weights[:, None] / self._weights.sum()
        scales = 1 / np.sqrt(means * (1 - means) + np.float32(40 * self._l2) / self._weights.sum())
        vectors = np.random.default_rng(0).standard_normal((len(means), min(_MODES, len(means))), np.float32)
        for _ in range(3):
            basis = np.linalg.qr(vectors)[0]
            projected = np.tile(-means.T @ (scaled := basis * scales), (len(shares), 1))
            self._by_sequence.times(scaled, projected)
            vectors = np.zeros_like(basis)
            self._by_feature.times(projected * shares, vectors)
            vectors *= scales
        values, rotation = np.linalg.eigh(basis.T @ vectors)
        return values, basis @ rotation

    def solve(self, group: range) -> tuple[Floats, Floats]:
        """The couplings into these columns, with a row for each state of every column, and their fields."""
        states, means, count = self._sites.shape[1], self._means, len(self._codes)
        used, total = len(group) * states, self._weights.sum()
        observed = (np.arange(count)[:, None], self._codes[:, group] + states * np.arange(len(group)))
        # The last row holds the fields.
        penalties = np.append(np.full(len(means), 2 * self._l2, np.float32), np.float32(2 * _FIELD_PENALTY))[:, None]
        marginals = np.pad((self._sites[group].ravel() * total + 0.1) / (total + 0.1 * states), (0, _WIDTH - used))
        curvature = total * np.outer(np.append(means * (1 - means), 1), marginals * (1 - marginals)) + penalties
        roots = (curvature**-0.5).astype(np.float32)
        logits, sums = (
            np.empty((count, _WIDTH), np.float32),
            np.kron(np.eye(len(group), dtype=np.float32), np.ones((states, 1), np.float32)),
        )

        def gradient(point: Floats) -> Floats:
            parameters = point.reshape(-1, _WIDTH)
            logits[:] = parameters[-1] - means @ parameters[:-1]
            self._by_sequence.times(parameters, logits)
            np.exp(np.minimum(logits, 80, out=logits), out=logits)
            logits[:, used:] = 0
            logits[:, :used] *= (self._weights[:, None] / (logits[:, :used] @ sums)) @ sums.T
            logits[observed] -= self._weights[:, None]
            slope, of_fields = parameters * penalties, np.ones(count, np.float32) @ logits
            self._by_feature.times(logits, slope[:-1])
            slope[:-1] -= means[:, None] * of_fields
            slope[-1] += of_fields
            for k, site in enumerate(group):
                slope[site * states : (site + 1) * states, k * states : (k + 1) * states] = 0
            return slope.reshape(1, -1)

        def precondition(slope: Floats) -> Floats:
            steps = slope.reshape(-1, _WIDTH) * roots
            steps[:-1] -= self._damped_modes @ (self._modes.T @ steps[:-1])
            steps *= roots
            # The optimum sums to zero over the states of either column. Only the penalty would pull a step back there.
            blocks = steps[:-1].reshape(-1, states, _WIDTH)
            blocks -= blocks.mean(axis=1, keepdims=True)
            steps[:, :used] -= (steps[:, :used] @ sums) @ (sums.T / states)
            for k, site in enumerate(group):
                steps[site * states : (site + 1) * states, k * states : (k + 1) * states] = 0
            return steps.reshape(1, -1)

        start = np.zeros(curvature.shape, np.float32)
        start[-1, :used] = (logs := np.log(marginals[:used])) - sums @ (logs @ sums) / states
        with quietly():
            found = minimise(
                start.reshape(1, -1), Descent("", gradient, precondition, self._tol, depth=5, longest_step=1.0)
            )
        if not found.converged:
            raise NotConverged(f"Pseudolikelihood did not converge in {found.iterations} steps. Use a larger l2.")
        parameters = found.point.reshape(-1, _WIDTH)[:, :used]
        return parameters[:-1], parameters[-1]


def pseudolikelihood(codes: Codes, weights: Floats, sites: Floats, l2: float, tol: float) -> tuple[Floats, Floats]:
    """J[i, a, j, b] and h[i, a]."""
    (length, states), regressions = sites.shape, _Regressions(codes, weights, sites, l2, tol)
    groups = [range(first, min(first + _WIDTH // states, length)) for first in range(0, length, _WIDTH // states)]
    couplings, fields, threads = (
        np.zeros((sites.size, sites.size), np.float32),
        np.empty(sites.size),
        threads_for(codes.size * _WIDTH),
    )
    for first in range(0, len(groups), threads):
        report("Pseudolikelihood", first / len(groups))
        with serial_blas:
            solved = run_together(regressions.solve, groups[first : first + threads])
        for group, (incoming, centred_fields) in zip(groups[first:], solved, strict=False):
            own = slice(group.start * states, group.stop * states)
            couplings[:, own] += incoming / 2
            couplings[own] += incoming.T / 2
            fields[own] = centred_fields
    fields -= couplings @ sites.ravel().astype(np.float32)
    return couplings.reshape(length, states, length, states), fields.reshape(length, states)
