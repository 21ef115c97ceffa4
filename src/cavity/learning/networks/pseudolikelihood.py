"""Pseudolikelihood: a logistic regression of each spin on the others, all at once.

Spin i's loss is the mean over the rows of -log p(s_i | rest), plus l2 sum_j J_ij^2 + l1 sum_j |J_ij|.

The parameters are one matrix: J, with b_i = h_i + sum_j J_ij m_j on its diagonal. Centring the spins like this frees
the fields from the couplings.
"""

from typing import Any

import numpy as np
from scipy import linalg

from cavity.errors import InputError, NotConverged
from cavity.learning.networks.task import Estimate, Settings, Task
from cavity.model.observations import Observations
from cavity.numerics.arrays import Floats
from cavity.numerics.descent import Descent, minimise
from cavity.numerics.memory import require_memory
from cavity.numerics.threads import run_over_range, serial_blas

_CELLS_IN_CACHE = 2**16
# Above this many cells, single precision's rounding is far below the statistical error, and twice as fast.
_MOST_IN_DOUBLE = 500_000
_AS_GOOD_AS_INFINITE = 12.0


class Spins:
    """The data, centred, in chunks that stay in cache."""

    def __init__(self, data: Observations, means: Floats) -> None:
        size = len(means)
        self.means = means
        self.dtype: Any = np.float64 if data.cells.size <= _MOST_IN_DOUBLE else np.float32
        require_memory(5.0 * data.cells.size + 300.0 * size**2, "Pseudolikelihood", "Use a closed form such as dc.")
        self._scale = data.masses.max() / data.masses.sum()
        # Each has the spins, the centred spins, and the weights of the rows unless they are all 1.
        self._chunks: list[tuple[Floats, Floats, Floats | None]] = []
        centre, heaviest = means.astype(self.dtype), data.masses.max()
        for spins, weights in data.chunks(max(_CELLS_IN_CACHE, 512 * size)):
            cells = None if (weights == heaviest).all() else (weights[:, None] / heaviest).astype(self.dtype)
            centred: Floats = np.subtract(spins, centre, dtype=self.dtype)
            self._chunks.append((spins, centred, cells))

    def gradient(self, parameters: Floats) -> Floats:
        fields, couplings = self._split(parameters)

        def add_up(first: int, stop: int) -> Floats:
            total = np.zeros_like(parameters)
            for spins, centred, weights in self._chunks[first:stop]:
                residuals = centred @ couplings
                residuals += fields
                np.tanh(residuals, out=residuals)
                residuals -= spins
                if weights is not None:
                    residuals *= weights
                part = residuals.T @ centred
                np.fill_diagonal(part, np.ones(len(spins), self.dtype) @ residuals)
                total += part
            return total

        with serial_blas:
            return self._scale * np.sum(
                run_over_range(add_up, len(self._chunks), _CELLS_IN_CACHE * (len(self._chunks) - 1)), axis=0
            )

    def loss(self, estimate: Estimate) -> float:
        """The mean over the rows of -sum_i log p(s_i | rest)."""
        (fields, couplings), total = self._split(self.packed(estimate)), 0.0
        for spins, centred, weights in self._chunks:
            margins = 2 * spins * (centred @ couplings + fields)
            losses = np.log1p(np.exp(-abs(margins))) - np.minimum(margins, 0)
            total += float(np.sum(losses if weights is None else losses * weights, dtype=np.float64))
        return self._scale * total

    def packed(self, estimate: Estimate) -> Floats:
        return estimate.J + np.diag(estimate.h + estimate.J @ self.means)

    def _split(self, parameters: Floats) -> tuple[Floats, Floats]:
        couplings = parameters.T.astype(self.dtype, order="C")
        np.fill_diagonal(couplings, 0)
        return parameters.diagonal().astype(self.dtype), couplings


def pseudolikelihood(
    task: Task, settings: Settings, rows: Spins | None = None, start: Estimate | None = None, rough: bool = False
) -> Estimate:
    """A `rough` fit is only good enough to compare penalties."""
    if not isinstance(task.source, Observations):
        raise InputError(
            "Pseudolikelihood needs the samples themselves. From moments, use boltzmann or sessak-monasson."
        )
    if not (settings.l1 or settings.l2):
        task.require_seen(task.moments, "Set l2 above 0.")
    moments = task.moments.softened(1 / (1 + task.rows))
    rows, size, links = rows or Spins(task.source, moments.means), len(task.links), task.links
    free, shape = links | np.eye(size, dtype=np.bool_), (1, size * size) if settings.joint else (size, size)

    def tied(matrix: Floats) -> Floats:
        return (((matrix + matrix.T) / 2 if settings.joint else matrix) * free).reshape(shape)

    def gradient(point: Floats) -> Floats:
        parameters = point.reshape(size, size)
        return tied(rows.gradient(parameters) + 2 * settings.l2 * links * parameters)

    curvature = _Curvature(moments.covariance, settings)
    plan = Descent(
        stage="Pseudolikelihood",
        gradient=gradient,
        precondition=lambda slope: tied(curvature.solve(slope.reshape(size, size))),
        tol=3e-4 if rough else 1e-8 if rows.dtype is np.float64 else 1e-5,
        l1=(settings.l1 * links).reshape(shape) if settings.l1 else None,
        max_iterations=1000,
    )
    found = minimise(tied(rows.packed(start) if start else np.diag(np.arctanh(moments.means))), plan)
    parameters = found.point.reshape(size, size)
    runaway = "" if settings.l1 or settings.l2 else task.named_pairs(abs(parameters) > _AS_GOOD_AS_INFINITE)
    if runaway or not found.converged:
        cause = f"the couplings of {runaway} grow without bound" if runaway else "some spin may follow from the others"
        raise NotConverged(f"Pseudolikelihood did not converge: {cause}. Use a larger l2.")
    J = (parameters + parameters.T) / 2 * links
    how = "joint" if settings.joint else "node-wise, symmetrised by the mean"
    fields = parameters.diagonal() - (parameters * links) @ rows.means
    return Estimate(J, fields, found.iterations, how)


class _Curvature:
    """Spin i's Hessian is near its unexplained variance times the covariance of the others."""

    def __init__(self, covariance: Floats, settings: Settings) -> None:
        variances, ridge = covariance.diagonal(), 2 * settings.l2
        values, vectors = linalg.eigh(covariance)
        values = np.maximum(values, 1e-3 * variances.min())
        inverse = (vectors / (values + ridge / variances.mean())) @ vectors.T
        self._unexplained = np.clip(1 / inverse.diagonal(), 0.2 * variances, variances)[:, None]
        self._inverse = None if settings.l1 else inverse
        self._diagonal = self._unexplained * variances + ridge
        if settings.joint:
            self._diagonal = (self._diagonal + self._diagonal.T) / 2

    def solve(self, slope: Floats) -> Floats:
        if self._inverse is None:
            steps = slope / self._diagonal
        else:
            # The inverse without spin i's row and column is a Schur complement of the whole inverse.
            steps = (slope - np.diag(slope.diagonal())) @ self._inverse
            steps = (steps - (steps.diagonal() / self._inverse.diagonal())[:, None] * self._inverse) / self._unexplained
        np.fill_diagonal(steps, slope.diagonal() / self._unexplained[:, 0])
        return steps
