"""The weights of a given graph, by joint pseudolikelihood, for any categories and with missing cells.

The loss is the mean over the rows of -sum_i log p(x_i | rest), plus each edge's penalty once for each of its ends.
"""

import math

import numpy as np

from cavity.errors import NotConverged
from cavity.learning.networks.features import Parameters
from cavity.learning.networks.rows import Rows
from cavity.numerics.arrays import Flags, Floats
from cavity.numerics.descent import Descent, minimise
from cavity.numerics.progress import quietly, report
from cavity.numerics.threads import run_together

FIELD_PRIOR = 1e-4
"""A precision that keeps a field finite where a category has lost all its weight."""
_AS_GOOD_AS_INFINITE = 12.0
# A step of EM covers the share of the way that is observed. Any multiple of it below 2 still converges.
_MOST_GAIN = 1.8
_AVERAGED_STEPS = 4


def refit(rows: Rows, links: Flags, l2: float, start: Parameters, tol: float) -> Parameters:
    """To the rows as they are now drawn. `tol` is in standard errors."""
    features, size = rows.features, len(start.h)
    ends = np.nonzero(np.triu(features.spread(links)))
    ridge = np.append(np.full(size, FIELD_PRIOR / rows.count), 4 * features.spread(features.penalties(l2))[ends])
    curvature = ridge + np.append(features.variances, 2 * features.variances[ends[0]] * features.variances[ends[1]])

    def unpacked(point: Floats) -> Parameters:
        J = np.zeros((size, size))
        J[ends] = J[ends[::-1]] = point[0, size:]
        return Parameters(J, point[0, :size] - J @ features.means)

    def gradient(point: Floats) -> Floats:
        centred = rows.in_precision(unpacked(point))

        def score(index: int) -> Floats:
            residuals = rows.residuals(chunk := rows.chunks[index], centred)[0]
            residuals *= chunk.weights
            products = residuals @ chunk.values.T
            return np.append(residuals.sum(axis=1), products[ends] + products[ends[::-1]]).astype(np.float64)

        return ridge * point - sum(run_together(score, range(len(rows.chunks)))) / rows.count

    # Single precision resolves no less.
    least = 1e-9 if rows.dtype is np.float64 else 1e-5
    plan = Descent(
        "", gradient, lambda slope: slope / curvature, max(least, tol / math.sqrt(rows.count)), None, 1000, 1.0
    )
    with quietly():
        found = minimise(np.append(start.h + start.J @ features.means, start.J[ends])[None], plan)
    if not found.converged or (not l2 and abs(found.point[0, size:]).max(initial=0) > _AS_GOOD_AS_INFINITE):
        raise NotConverged("Pseudolikelihood did not converge: some column follows from others. Use a larger l2.")
    return unpacked(found.point)


def improved(rows: Rows, links: Flags, l2: float, start: Parameters) -> Parameters:
    """A fit that is good enough to test edges by. With missing cells it is one step of EM, and they are drawn anew."""
    fit = refit(rows, links, l2, start, 0.03 if rows.are_whole else 0.1)
    if rows.are_whole:
        return fit
    gains, means = rows.features.spread(_gains(rows)), rows.features.means
    J = (start.J + gains * (fit.J - start.J)) * rows.features.spread(links)
    before, after = (each.h + each.J @ means for each in (start, fit))
    rows.redraw(fit := Parameters(J, before + gains.diagonal() * (after - before) - J @ means))
    return fit


def settled(rows: Rows, links: Flags, l2: float, start: Parameters, is_near: bool = False) -> Parameters:
    """The final fit. With missing cells it is the mean of some steps of EM, once 98% of the way is covered."""
    if rows.are_whole:
        return refit(rows, links, l2, start, 1e-7)
    # The share of the information that is observed may be less than that of the cells.
    pace = 0.7 * max(0.07, (_gains(rows) * rows.observed)[links | np.eye(len(links), dtype=np.bool_)].min())
    steps, total = (
        math.ceil(math.log(0.5 if is_near else 0.02) / math.log(1 - pace)),
        Parameters(0 * start.J, 0 * start.h),
    )
    for step in range(steps + _AVERAGED_STEPS):
        report("Drawing the missing cells", step / (steps + _AVERAGED_STEPS))
        start = improved(rows, links, l2, start)
        if step >= steps:
            total = Parameters(total.J + start.J / _AVERAGED_STEPS, total.h + start.h / _AVERAGED_STEPS)
    rows.redraw(total)
    return total


def _gains(rows: Rows) -> Floats:
    return 1 / np.maximum(rows.observed, 1 / _MOST_GAIN)
