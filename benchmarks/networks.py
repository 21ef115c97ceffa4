"""The default network on planted graphs, beside IsingFit's rule as built from scikit-learn."""

import time

import numpy as np

import cavity
from cavity import generators

# Spins, rows, and the number of networks. Half are 3-regular, and half have hubs.
_CASES = ((20, 700, 12), (20, 5000, 6), (50, 1000, 6), (100, 700, 2), (100, 5000, 2))
_SEED = 2000
# IsingFit's defaults: the weight of the extended term, and glmnet's path, which is shorter here.
_GAMMA, _PENALTIES = 0.25, 40


def planted(size, rows, seed):
    """Couplings of either sign and of the size 0.25 to 0.5, and fields from N(0, 0.2^2)."""
    rng = np.random.default_rng(seed)
    graph = (
        generators.barabasi_albert(size, 1, seed=seed) if seed % 2 else generators.random_regular(size, 3, seed=seed)
    )
    pattern = np.triu(generators.random_couplings(graph, 1.0).toarray() != 0)
    J = pattern * rng.uniform(0.25, 0.5, pattern.shape) * rng.choice([-1, 1], pattern.shape)
    return J + J.T, cavity.sample(cavity.ising(J + J.T, rng.normal(0, 0.2, size)), rows, seed).astype(float)


def ising_fit(bits):
    """A lasso for each column, penalised by EBIC, and the edges that both ends keep. Missing cells get the mean."""
    from sklearn.linear_model import LogisticRegression

    (rows, size), filled = bits.shape, np.where(np.isnan(bits), np.nanmean(bits, axis=0), bits)
    weights = np.zeros((size, size))
    for column in range(size):
        seen, others = ~np.isnan(bits[:, column]), np.arange(size) != column
        x, y, best = filled[seen][:, others], bits[seen, column], np.inf
        x = (x - x.mean(axis=0)) / (deviations := x.std(axis=0))
        fit = LogisticRegression(l1_ratio=1, solver="newton-cd-gram", warm_start=True)
        for penalty in abs(x.T @ y).max() * np.geomspace(1, 0.01, _PENALTIES):
            fit.set_params(alpha=penalty).fit(x, y)
            deviance = 2 * np.logaddexp(0, (1 - 2 * y) * (x @ fit.coef_[0] + fit.intercept_)).sum()
            score = deviance + np.count_nonzero(fit.coef_) * (np.log(rows) + 2 * _GAMMA * np.log(size - 1))
            if score < best:
                best, weights[column, others] = score, fit.coef_[0] / deviations
    return (weights + weights.T) / 8 * (weights * weights.T != 0)


def _timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def _tally(J, found, seconds):
    counts = [((found != 0) & (J == 0)).sum(), (found != 0).sum(), ((found == 0) & (J != 0)).sum(), (J != 0).sum()]
    return np.array([*counts, np.linalg.norm(found - J) / np.linalg.norm(J), seconds])


def networks(_, seed=_SEED, peer=ising_fit):
    for size in (30, 100):
        cavity.learn_ising(planted(size, 700, 0)[1])
    print("spins  rows missing |  false missed covered error | IsingFit: false missed error | error ratio, speed ratio")
    for size, rows, count in _CASES:
        for missing in (0, 0.25):
            ours, theirs, covered = np.zeros(6), np.zeros(6), 0
            for number in range(seed, seed + count):
                J, bits = planted(size, rows, number)
                bits[np.random.default_rng([number, 1]).random(bits.shape) < missing] = np.nan
                fit, seconds = _timed(cavity.learn_ising, bits)
                lower, upper = fit.intervals().J
                # Over the true edges, of which one that was missed counts as not covered.
                covered += ((lower <= J) & (upper >= J) & (J != 0)).sum()
                ours += _tally(J, fit.J, seconds)
                theirs += _tally(J, *_timed(peer, bits))
            print(
                f"{size:5} {rows:5} {missing:7.0%} | {ours[0] / ours[1]:6.1%} {ours[2] / ours[3]:6.1%} "
                f"{covered / ours[3]:7.1%} {ours[4] / count:5.3f} | {theirs[0] / theirs[1]:15.1%} "
                f"{theirs[2] / theirs[3]:6.1%} {theirs[4] / count:5.3f} | {ours[4] / theirs[4]:11.2f} "
                f"{theirs[5] / ours[5]:6.1f}x ({ours[5] / count:.3f} s)",
                flush=True,
            )
