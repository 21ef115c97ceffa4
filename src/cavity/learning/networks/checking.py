"""Whether a model as a whole has the means and covariances of its data."""

import math
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from cavity.errors import NotConverged
from cavity.learning.networks.features import Features, Parameters
from cavity.learning.networks.forward import states_of
from cavity.learning.networks.statistics import Statistics
from cavity.model.observations import Moments
from cavity.numerics.arrays import Flags, Floats
from cavity.numerics.progress import staged

_MOST_ENUMERATED = 2**22
_MOST_DRAWN_CELLS = 2e7
_BATCHES = 8
# Errors beyond noise pass if they are this small, in standard deviations of the data: in the mean square, and singly.
_TOLERATED, _TOLERATED_SINGLY = 0.01, 0.02
# They also pass if their root mean square is this share of the data's typical correlation, and none exceeds that.
_TOLERATED_SHARE = 0.25


class MomentCheck(NamedTuple):
    data: Moments
    model: Moments
    mean_error: float
    covariance_error: float
    """Both are root mean squares of model - data."""
    noise: float
    """The covariance error that sampling alone, of the data and of the model, would give."""
    agrees: bool
    """Whether the errors are within noise or small beside the data's correlations, together and one by one."""
    agrees_where_fitted: bool
    """Whether the means and the edges' covariances, which maximum likelihood would match, are within noise."""


def checked(
    features: Features, parameters: Parameters, data: Statistics, rows: float, labels: Sequence[Hashable], seed: int
) -> MomentCheck:
    variances = np.maximum(data.covariance.diagonal(), features.variances)
    pairs, scales = np.triu(features.owners[:, None] != features.owners), np.outer(variances, variances)
    if np.log(features.sizes + 1).sum() <= math.log(_MOST_ENUMERATED) + 1e-9:
        (means, covariance), draws, mixed = _enumerated(features, parameters), (math.inf, math.inf), True
    else:
        count = int(min(np.clip(4 * rows, 4000, 200_000), max(2000, _MOST_DRAWN_CELLS / len(variances))))
        with staged("Checking the model"):
            means, covariance, draws, mixed = _sampled(features, parameters, count, seed)
    spreads = np.maximum(data.spreads, scales)[pairs]
    noise, errors = spreads * (1 / rows + 1 / draws[1]), (covariance - data.covariance)[pairs]
    sizes = math.sqrt(np.mean(data.covariance[pairs] ** 2 / scales[pairs]))

    shifts = means - data.means

    def agrees(chosen: Flags, correlation: float) -> bool:
        of_means = _is_small(shifts, variances * (1 / rows + 1 / draws[0]), variances, correlation)
        return mixed and of_means and _is_small(errors[chosen], noise[chosen], scales[pairs][chosen], correlation)

    return MomentCheck(
        Moments.unchecked(data.means, data.covariance, labels),
        Moments.unchecked(means, covariance, labels),
        math.sqrt(np.mean(shifts**2)),
        math.sqrt(np.mean(errors**2)),
        math.sqrt(np.mean(noise)),
        agrees(np.ones(len(errors), np.bool_), sizes),
        agrees(parameters.J[pairs] != 0, 0.0),
    )


def _is_small(errors: Floats, noise: Floats, scales: Floats, correlation: float) -> bool:
    """`noise` and `scales` are variances. The mean square's allowance is loose, as the errors are not independent."""
    if not len(errors):
        return True
    allowed = (1.2 + 4 * math.sqrt(2 / len(errors))) * np.mean(noise / scales)
    singly = 5 * np.sqrt(noise) + max(_TOLERATED_SINGLY, correlation) * np.sqrt(scales)
    tolerated = max(_TOLERATED, _TOLERATED_SHARE * correlation) ** 2
    return bool(np.mean(errors**2 / scales) <= allowed + tolerated and (abs(errors) <= singly).all())


def _enumerated(features: Features, parameters: Parameters) -> tuple[Floats, Floats]:
    """All states as a table, with those of the first variables down its side and those of the rest along its top."""
    logs, (J, h) = np.log(features.sizes + 1).cumsum(), parameters
    cut = min(int(np.searchsorted(logs, logs[-1] / 2)) + 1, len(logs) - 1)
    a, b = (
        np.hstack([features.contrasts(i)[column] for i, column in zip(part, _states(features, part), strict=True)])
        for part in (range(cut), range(cut, len(logs)))
    )
    first, second = slice(a.shape[1]), slice(a.shape[1], None)
    table = a @ J[first, second] @ b.T
    table += np.vecdot(a @ J[first, first] / 2 + h[first], a)[:, None]
    table += np.vecdot(b @ J[second, second] / 2 + h[second], b)
    table = softmax(table)
    down, along, across = a.T * table.sum(axis=1), b.T * table.sum(axis=0), a.T @ table @ b
    means = np.append(down.sum(axis=1), along.sum(axis=1))
    return means, np.block([[down @ a, across], [across.T, along @ b]]) - np.outer(means, means)


def _states(features: Features, variables: range) -> Floats:
    return np.indices(features.sizes[variables] + 1).reshape(len(variables), -1)


def _sampled(
    features: Features, parameters: Parameters, count: int, seed: int
) -> tuple[Floats, Floats, tuple[float, float], bool]:
    """Also how many independent draws these are worth, for means and for covariances, and whether the chains mixed."""
    model = features.model(parameters, np.argwhere(np.triu(features.gathered(abs(parameters.J)))))
    try:
        states, mixed = states_of(model, count, seed), True
    except NotConverged as error:
        if error.result is None:
            raise
        states, mixed = np.asarray(error.result), False
    batches = [features.centred(batch) for batch in np.array_split(states, _BATCHES)]
    shifts = np.array([batch.mean(axis=1, dtype=np.float64) for batch in batches])
    products, squares = np.zeros((2, *parameters.J.shape))
    for batch in batches:
        products += (each := batch @ batch.T / batch.shape[1]) / _BATCHES
        squares += np.square(each, dtype=np.float64) / _BATCHES
    scales = np.outer(features.variances, features.variances)
    noise = np.mean(shifts.var(axis=0) / features.variances), np.mean((squares - products**2) / scales)
    worth = [min(count, (_BATCHES - 1) / max(each, 1e-300)) for each in noise]
    shift = shifts.mean(axis=0)
    return features.means + shift, products - np.outer(shift, shift), (worth[0], worth[1]), mixed
