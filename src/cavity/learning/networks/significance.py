"""Wald tests of the edges that are there, and score tests of some that are not.

Both take a pair's covariance as a multiple of the inverse of its information (Rao and Scott). The multiple comes from
the rows' scores, so it allows for the dependence of the pair's two ends, for row weights and for missing cells.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression
from scipy.special import chdtrc

from cavity.learning.networks.features import Parameters
from cavity.learning.networks.scores import Scores
from cavity.numerics.arrays import Flags, Floats

# Below this observed share of a pair's information, its estimate is noise.
_LEAST_OBSERVED = 0.01
# Six independent draws would show 5/6 of a variance, and six perfectly stratified ones all of it.
_UNSEEN = 1.08


class Tests(NamedTuple):
    """One entry for each pair of the scores."""

    p_values: Floats
    surprise: Floats
    """It orders the pairs as their p-values do, even where those underflow."""
    scales: Floats
    """An estimate's covariance over the inverse of its information."""
    seen: Floats
    """The share of that information that is observed."""


class _Sums(NamedTuple):
    """Of squares, for each slot or for each pair."""

    expected: Floats
    """What the model expects of `apart`."""
    apart: Floats
    """Of the two ends' scores."""
    averaged: Floats
    """Of their sum's mean over a row's draws."""
    drawn: Floats
    """Of the draws' deviations from that mean: the information that is missing."""
    statistic: Floats


def tested(scores: Scores, parameters: Parameters, is_fitted: Flags) -> Tests:
    total, apart, averaged, drawn = np.zeros((4, len(scores.owners)))
    for chunk, values, squares in scores.by_chunk():
        total += values @ chunk.weights
        apart += squares
        means = values if chunk.draws == 1 else _mean_of_draws(values, chunk.draws)
        averaged += (of_means := np.square(means) @ chunk.squares)
        if chunk.draws > 1:
            drawn += np.square(values, out=values) @ np.repeat(chunk.squares / chunk.draws, chunk.draws) - of_means
    wald = scores.whitening @ (scores.information @ scores.estimates(parameters))
    statistic = np.where(is_fitted[scores.owners], wald, total) ** 2
    slots = _Sums(scores.expected, apart, averaged, drawn, statistic)

    def test(chosen: Floats | Flags) -> Tests:
        return _chi_squared(_Sums(*(np.bincount(scores.owners, each * chosen) for each in slots)), is_fitted)

    whole, in_trend = test(np.ones(len(total))), scores.in_trend()
    if in_trend.all():
        return whole
    # A trend is what ordered categories mostly show, and one degree of freedom finds it far sooner than many.
    trend, tries = test(in_trend), np.where(np.bincount(scores.owners, ~in_trend) > 0, 2, 1)
    p_values = np.minimum(tries * np.minimum(whole.p_values, trend.p_values), 1)
    return whole._replace(p_values=p_values, surprise=np.maximum(whole.surprise, trend.surprise))


def _mean_of_draws(values: Floats, draws: int) -> Floats:
    return (values.reshape(-1, draws) @ np.full(draws, 1 / draws, values.dtype)).reshape(len(values), -1)


def _chi_squared(sums: _Sums, is_fitted: Flags) -> Tests:
    dependence, drawn = np.clip((sums.averaged + sums.drawn) / (sums.apart + 1e-300), 1, 2), sums.drawn
    # Where a joint state is never seen, the sandwich alone would give an edge no error at all.
    complete = dependence * np.maximum(sums.expected, sums.apart)
    seen = np.maximum(1 - _UNSEEN * drawn / complete, _LEAST_OBSERVED)
    of_estimate = complete / seen
    # The model's variance overstates a rare coincidence and the data's a rare absence. Two parts to one match the
    # likelihood ratio to third order, as in Bernstein's inequality.
    of_score = np.maximum(dependence * (2 * sums.expected + sums.apart) / 3 - drawn, sums.averaged / 3 + 1e-12)
    statistic = sums.statistic * sums.expected / np.where(is_fitted, of_estimate, of_score)
    freedom = np.ceil(sums.expected)
    p_values = chdtrc(freedom, statistic)
    surprise = np.where(p_values > 1e-300, -np.log(np.maximum(p_values, 1e-300)), statistic / 2 + 700)
    return Tests(p_values, surprise, of_estimate / sums.expected, seen)


def adjusted(p_values: Floats, count: int) -> Floats:
    """Benjamini and Hochberg's, for the smallest p-values of `count` tests."""
    order, result = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    result[order] = np.minimum.accumulate((p_values[order] * count / np.arange(1, len(order) + 1))[::-1])[::-1]
    return np.minimum(result, 1)


def local_rates(p_values: Floats, count: int) -> Floats:
    """The share of false discoveries among those as strong as each, from the p-values' spacings (Grenander)."""
    order, result = np.argsort(p_values, kind="stable"), np.empty(len(p_values))
    if len(order):
        result[order] = count * isotonic_regression(np.diff(p_values[order], prepend=0)).x
    return result
