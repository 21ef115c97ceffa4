"""Choose the edges: fit those that are there, test them and the likeliest others, keep what passes, and repeat."""

import numpy as np

from cavity.learning.networks.features import Features, Parameters
from cavity.learning.networks.joint import improved, pruned, settled
from cavity.learning.networks.rows import Rows
from cavity.learning.networks.scores import Scores
from cavity.learning.networks.significance import Tests, adjusted, local_rates, tested
from cavity.learning.networks.statistics import statistics_of
from cavity.learning.networks.task import Support
from cavity.numerics.arrays import Flags, Floats, Ints
from cavity.numerics.progress import report

# Many strong edges would let Benjamini and Hochberg's rule add weak ones that are nearly all false. So the rate among
# edges like the weakest is bounded too, by this multiple: at an fdr of 0.05, each is likelier real than not.
_LOCAL = 10.0
# A pair that comes and goes sits on the threshold. After this many entries it stays out, so the search ends.
_MOST_ENTRIES = 2
# Edges from one variable to correlated partners can stand in for each other, so they change in different rounds.
_MOST_OVERLAP = 0.25
# Below this rough z^2 no pair passes the true test. Each variable puts forward this many, and half its degree more.
_LEAST_ROUGH = 3.0
_CANDIDATES = 4
# With missing cells the tests are noisy until the fit has settled. So edges first gather at a looser rate, until no
# clear one comes; then the fit settles, and the true rate prunes them.
_LENIENCY, _CLEAR, _LEAST_ROUNDS = 2.0, 0.25, 3
# By then, EM has this share of its way to go at most.
_LEFT = 0.15


def select(
    rows: Rows, l2: float, fdr: float, start: Parameters | None = None, fixed: Flags | None = None
) -> tuple[Parameters, Support, int]:
    """Each edge kept has an adjusted p-value of at most `fdr`, or is `fixed`. The last item counts the rounds."""
    fit, features, size = start or rows.independent(), rows.features, len(rows.features.sizes)
    fixed = np.zeros((size, size), np.bool_) if fixed is None else fixed
    links, entries = fixed | (features.gathered(abs(fit.J)) > 0), np.zeros((size, size), np.int64)
    covariance = statistics_of(rows.chunks, features).covariance
    deviations = np.sqrt(np.maximum(covariance.diagonal(), features.variances))
    correlation = covariance / np.outer(deviations, deviations)
    overlaps = features.gathered(correlation**2) / np.sqrt(np.outer(features.sizes, features.sizes))
    rounds, is_closed, seen = 0, False, 1.0
    while True:
        report(f"Choosing edges: {links.sum() // 2:,} so far")
        fit = settled(rows, links, l2, fit, _LEFT, seen) if is_closed else improved(rows, links, l2, fit)
        rounds += 1
        others = _candidates(rows, fit, links, correlation, entries)
        scores = Scores(rows, fit, links, others, l2)
        pairs = scores.pairs[size:]
        tests = tested(scores, fit, np.append(np.ones(size, np.bool_), is_edge := links[tuple(pairs.T)]))
        p_values = adjusted(tests.p_values[size:], count := size * (size - 1) // 2)
        rates = p_values
        # With missing cells the tests are cautious already, and the local bound would cost real edges.
        if rows.are_whole:
            rates = np.maximum(p_values, local_rates(tests.p_values[size:], count) / _LOCAL)
        to_stay, to_enter = (1, 1) if rows.are_whole else (1, _CLEAR) if is_closed else (_LENIENCY**2, _LENIENCY)
        passes = rates <= fdr * np.where(is_edge, to_stay, to_enter)
        seen = float(np.append(tests.seen[:size], tests.seen[size:][is_edge]).min())
        # The weakest edges go first, and then the strongest others come.
        wrong, surprise = np.flatnonzero((is_edge != passes) & ~fixed[tuple(pairs.T)]), tests.surprise[size:]
        wrong = wrong[np.lexsort((np.where(is_edge, surprise, -surprise)[wrong], ~is_edge[wrong]))]
        i, j = _independent(pairs[wrong], overlaps).T
        links[i, j] = links[j, i] = ~links[i, j]
        entries[i, j] = entries[j, i] = entries[i, j] + links[i, j]
        if rows.are_whole and not len(wrong):
            return settled(rows, links, l2, fit), _support(features, scores, tests, fit, links, p_values), rounds
        # Dropping weak edges that stand in for no others hardly moves the tests of the rest.
        if is_closed and len(i) == len(wrong) and is_edge[wrong].all():
            support = _support(features, scores, tests, fit, links, p_values)
            return pruned(rows, links, l2, fit) if len(i) else fit, support, rounds
        is_decided = len(i) == len(wrong) and bool((rates[wrong] > _CLEAR * fdr).all())
        is_closed |= is_decided and not rows.are_whole and rounds >= _LEAST_ROUNDS


def weigh(rows: Rows, links: Flags, l2: float) -> tuple[Parameters, Support, int]:
    """For a graph that is given."""
    fit, seen = rows.independent(), 1.0
    # The first tests tell how much information is missing, and so how long EM must run.
    for _ in range(1 if rows.are_whole else 2):
        fit = settled(rows, links, l2, fit, _LEFT, seen)
        scores = Scores(rows, fit, links, np.zeros_like(links), l2)
        tests = tested(scores, fit, np.ones(len(scores.pairs), np.bool_))
        seen = float(tests.seen.min())
    p_values = adjusted(tests.p_values[len(links) :], len(scores.pairs) - len(links))
    return fit, _support(rows.features, scores, tests, fit, links, p_values), 1


def _candidates(rows: Rows, fit: Parameters, links: Flags, correlation: Floats, entries: Ints) -> Flags:
    """The absent pairs with the largest scores, by a variance that takes the features for Gaussian."""
    features, centred = rows.features, rows.in_precision(fit)
    scores, unexplained = np.zeros(fit.J.shape), np.zeros(len(fit.h))
    for chunk in rows.chunks:
        residuals = rows.residuals(chunk, centred)[0]
        weighted = residuals * chunk.weights
        scores += weighted @ chunk.values.T
        unexplained += np.vecdot(weighted, residuals)
    # left[a, b] is the share of feature b's variance that the neighbours of a's variable leave.
    left = np.ones(fit.J.shape)
    for variable in np.flatnonzero(links.any(axis=1)).tolist():
        near = correlation[places := np.flatnonzero(links[variable, features.owners])]
        solved = np.linalg.solve(near[:, places] + 1e-3 * np.eye(len(places)), near)
        left[features.span(variable)] = np.maximum(1 - np.vecdot(solved.T, near.T), 0.01)
    variances = np.outer(unexplained, features.variances) * left
    variances = 1.7 * (variances + variances.T) * features.spread(np.maximum(rows.observed, 0.05)) + 1
    scores, freedom = scores + scores.T, np.outer(features.sizes, features.sizes)
    # As the z^2 with the same p-value, by Wilson and Hilferty's cube root.
    roots = np.cbrt(features.gathered(scores**2 / variances) / freedom)
    rough = ((roots - 1 + 2 / 9 / freedom) * np.sqrt(freedom) + 7 / 9) ** 3
    if not features.are_spins:
        trends = np.outer(features.trends, features.trends)
        rough = np.maximum(rough, features.gathered(scores * trends) ** 2 / features.gathered(variances * trends**2))
    rough *= (entries < _MOST_ENTRIES) & ~links & ~np.eye(len(links), dtype=np.bool_)
    ranks = np.minimum(_CANDIDATES + links.sum(axis=1) // 2, len(links))
    best = rough >= np.maximum(np.sort(rough)[np.arange(len(links)), -ranks], _LEAST_ROUGH)[:, None]
    return best | best.T


def _independent(pairs: Ints, overlaps: Floats) -> Ints:
    """Each pair in turn, unless one taken before it could stand in for it."""
    used, taken = np.zeros(overlaps.shape), []
    for i, j in pairs.tolist():
        if max(used[i, j], used[j, i]) < _MOST_OVERLAP:
            used[i] += overlaps[j]
            used[j] += overlaps[i]
            taken.append((i, j))
    return np.array(taken, np.int64).reshape(-1, 2)


def _support(
    features: Features, scores: Scores, tests: Tests, fit: Parameters, links: Flags, p_values: Floats
) -> Support:
    size, estimates = len(links), scores.estimates(fit)
    # The error of a block's norm: the noise along the block by the delta method, and the bias from that across it.
    norms = np.sqrt(np.bincount(scores.owners, estimates**2))
    directions = np.where(norms[scores.owners] > 0, estimates / (norms[scores.owners] + 1e-300), 1)
    along, total = (
        tests.scales * np.bincount(scores.owners, squares)
        for squares in ((scores.whitening @ directions) ** 2, scores.whitening.power(2).sum(axis=1))
    )
    errors = np.sqrt(along + (norms - np.sqrt(np.clip(norms**2 - (total - along), 0, None))) ** 2)
    support = Support(np.zeros(links.shape), np.ones(links.shape), None)
    kept = np.flatnonzero(np.append(np.ones(size, np.bool_), links[tuple(scores.pairs[size:].T)]))
    i, j = scores.pairs[kept].T
    support.errors[i, j] = support.errors[j, i] = errors[kept]
    support.p_values[i, j] = support.p_values[j, i] = np.append(tests.p_values[:size], p_values)[kept]
    if features.are_spins:
        return support
    firsts = features.starts + np.arange(size + 1)
    cells = np.zeros((firsts[-1], firsts[-1]))
    for pair, (i, j) in zip(kept[size:].tolist(), scores.pairs[kept[size:]].tolist(), strict=True):
        slots = slice(scores.starts[pair], scores.starts[pair + 1])
        spread = scores.whitening[slots, slots] @ np.kron(features.contrasts(i), features.contrasts(j)).T
        block = np.sqrt(tests.scales[pair] * (spread**2).sum(axis=0)).reshape(features.sizes[i] + 1, -1)
        cells[firsts[i] : firsts[i + 1], firsts[j] : firsts[j + 1]] = block
    return support._replace(cells=cells + cells.T)
