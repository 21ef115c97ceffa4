"""The weights of a given graph, by joint pseudolikelihood, for any categories and with missing cells.

The loss is the mean over the rows of -sum_i log p(x_i | rest), plus each edge's penalty once for each of its ends.
"""

import math
from itertools import chain

import numpy as np

from cavity.errors import NotConverged
from cavity.learning.networks.features import Features, Parameters
from cavity.learning.networks.rows import Chunk, Rows
from cavity.numerics.arrays import Flags, Floats, Ints
from cavity.numerics.descent import Descent, minimise
from cavity.numerics.progress import quietly, report
from cavity.numerics.threads import run_over_range

FIELD_PRIOR = 1e-4
"""A precision that keeps a field finite where a category has lost all its weight."""
# An odds ratio of e^20, past which single precision sees no slope.
_AS_GOOD_AS_INFINITE = 5.0
# A step of EM covers the share of the way that is observed. Any multiple of it below 2 still converges.
_MOST_GAIN = 1.8
_WINDOWS = (4, 8, 16, 32, 64, 128, 256, 512)
# What the draws add to a step, in standard errors of a fit to complete rows.
_LEAST_NOISE = 0.2


def refit(rows: Rows, links: Flags, l2: float, start: Parameters, tol: float) -> Parameters:
    """To the rows as they are now drawn. `tol` is in standard errors."""
    features, size = rows.features, len(start.h)
    ends = np.nonzero(np.triu(features.spread(links)))
    ridge = np.append(np.full(size, FIELD_PRIOR / rows.count), 4 * features.spread(features.penalties(l2))[ends])
    curvature = ridge + np.append(features.variances, 2 * features.variances[ends[0]] * features.variances[ends[1]])

    def gradient(point: Floats) -> Floats:
        centred = rows.in_precision(_unpacked(features, ends, point[0]))

        def score(chunk: Chunk) -> Floats:
            residuals = rows.residuals(chunk, centred)[0]
            residuals *= chunk.weights
            products = residuals @ chunk.values.T
            return np.append(residuals.sum(axis=1), products[ends] + products[ends[::-1]]).astype(np.float64)

        shares = run_over_range(lambda a, b: list(map(score, rows.chunks[a:b])), len(rows.chunks), work)
        slope = ridge * point - sum(chain.from_iterable(shares)) / rows.count
        # For a rare answer, a slope that is only rounding would ask for a long step.
        return slope * (abs(slope) > 2 * np.finfo(rows.dtype).eps)

    work = sum(chunk.values.size for chunk in rows.chunks[1:])
    tol = max(tol / math.sqrt(rows.count), 1e-9 if rows.dtype is np.float64 else 1e-5)
    plan = Descent("", gradient, lambda slope: slope / curvature, tol, max_iterations=1000, longest_step=1.0)
    with quietly():
        found = minimise(_packed(features, ends, start)[None], plan)
    if not found.converged or (not l2 and abs(found.point[0, size:]).max(initial=0) > _AS_GOOD_AS_INFINITE):
        raise NotConverged("Pseudolikelihood did not converge: some column follows from others. Use a larger l2.")
    return _unpacked(features, ends, found.point[0])


def improved(rows: Rows, links: Flags, l2: float, start: Parameters) -> Parameters:
    """A fit that is good enough to test edges by. With missing cells it is one step of EM, and they are drawn anew."""
    if rows.are_whole:
        return refit(rows, links, l2, start, 0.03)
    rows.redraw(fit := _moved(rows, links, start, start, refit(rows, links, l2, start, 0.1)))
    return fit


def settled(rows: Rows, links: Flags, l2: float, start: Parameters, left: float = 0.02, seen: float = 1) -> Parameters:
    """The final fit. With missing cells it is the mean of some steps of EM, once they have stopped drifting.

    Those begin when this share of the way should be `left`, if at least the share `seen` of each parameter's
    information is observed.
    """
    if rows.are_whole:
        return refit(rows, links, l2, start, 0.0)
    features, shares = rows.features, rows.observed[links | np.eye(len(links), dtype=np.bool_)]
    # A cautious guess at the share of the way that a step covers: combinations of parameters are slower than any one.
    pace = 0.7 * max(0.1, min(1, _MOST_GAIN * min(seen, shares.min()))) ** 1.5
    ends = np.nonzero(np.triu(features.spread(links)))
    errors = (
        rows.count * np.append(features.variances, np.outer(features.variances, features.variances)[ends])
    ) ** -0.5
    for _ in range(math.ceil(math.log(left) / math.log(1 - pace))):
        report("Drawing the missing cells")
        start = improved(rows, links, l2, start)
    for count in _WINDOWS:
        path = np.empty((count, len(errors)))
        for step, point in enumerate(path):
            report("Drawing the missing cells", step / count)
            start = improved(rows, links, l2, start)
            point[:] = _packed(features, ends, start)
        drift = path[count // 2 :].mean(axis=0) - path[: count // 2].mean(axis=0)
        noise = np.maximum(np.sqrt(np.mean(np.diff(path, 2, axis=0) ** 2, axis=0) / 4), _LEAST_NOISE * errors)
        # A parameter that the data say nothing about walks at random, and this is five deviations of that.
        if (abs(drift) <= 3 * math.sqrt(count) * noise).all():
            rows.redraw(fit := _unpacked(features, ends, path.mean(axis=0)))
            return fit
    raise NotConverged("The fit still drifts as the missing cells are redrawn. Leave out the emptiest columns.")


def pruned(rows: Rows, links: Flags, l2: float, fit: Parameters) -> Parameters:
    """A settled fit without a few weak edges. On the same draws, the change that this makes is nearly free of noise."""
    with_them, without = (refit(rows, each, l2, fit, 0.03) for each in (rows.features.gathered(abs(fit.J)) > 0, links))
    rows.redraw(fit := _moved(rows, links, fit, with_them, without))
    return fit


def _moved(rows: Rows, links: Flags, start: Parameters, before: Parameters, after: Parameters) -> Parameters:
    """By a step that was made on the drawn rows, lengthened for the share of them that is not observed."""
    gains, means, step = rows.features.spread(_gains(rows)), rows.features.means, after.J - before.J
    J = (start.J + gains * step) * rows.features.spread(links)
    return Parameters(J, start.h + gains.diagonal() * (after.h - before.h + step @ means) + (start.J - J) @ means)


def _packed(features: Features, ends: tuple[Ints, ...], parameters: Parameters) -> Floats:
    """The fields of the centred features, and then the couplings at `ends`."""
    return np.append(parameters.h + parameters.J @ features.means, parameters.J[ends])


def _unpacked(features: Features, ends: tuple[Ints, ...], point: Floats) -> Parameters:
    J = np.zeros((size := len(features.means), size))
    J[ends] = J[ends[::-1]] = point[size:]
    return Parameters(J, point[:size] - J @ features.means)


def _gains(rows: Rows) -> Floats:
    return 1 / np.maximum(rows.observed, 1 / _MOST_GAIN)
