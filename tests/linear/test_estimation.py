import itertools

import numpy as np
import pytest
from scipy import integrate, stats
from sklearn.linear_model import lars_path

import cavity
from cavity.linear import Binary, Gaussian, Interval, SpikeAndSlab, estimate


def sparse_problem(size, count, density, seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=size) * (rng.permutation(size) < density * size)
    F = rng.normal(size=(count, size)) / size**0.5
    return F, F @ x, x


@pytest.mark.parametrize("count", [5, 12, 30])
@pytest.mark.parametrize("prior", [Gaussian(0.7, 2), SpikeAndSlab(1, 0.7, 2)])
def test_a_gaussian_prior_is_exact(count, prior):
    rng = np.random.default_rng(count)
    F, y = rng.normal(size=(count, 12)), rng.normal(size=count)
    covariance = np.linalg.inv(F.T @ F / 0.3**2 + np.eye(12) / 4)
    evidence = stats.multivariate_normal(0.7 * F.sum(axis=1), 4 * F @ F.T + 0.3**2 * np.eye(count))
    found = estimate(F, y, prior, 0.3, tol=1e-12)
    np.testing.assert_allclose(found.means, covariance @ (F.T @ y / 0.3**2 + 0.7 / 4), atol=1e-9)
    np.testing.assert_allclose(found.variances, covariance.diagonal(), atol=1e-9)
    assert found.free_energy == pytest.approx(-evidence.logpdf(y), abs=1e-8)


@pytest.mark.parametrize(("w", "s"), [(0, 0), (3, 0), (0.4, 2), (-300, 50), (4000, 5000)])
def test_the_interval_prior_matches_quadrature(w, s):
    peak = np.clip(w / s, -1, 2) if s else 2
    top = w * peak - s * peak**2 / 2

    def moment(power):
        return integrate.quad(lambda x: x**power * np.exp(w * x - s * x * x / 2 - top), -1, 2, points=[peak])[0]

    mean, variance, log_z, _ = Interval(-1, 2).tilted(np.array([w], float), np.array([s], float))
    assert mean[0] == pytest.approx(moment(1) / moment(0), abs=1e-8)
    assert variance[0] == pytest.approx(moment(2) / moment(0) - mean[0] ** 2, abs=1e-8)
    assert log_z[0] == pytest.approx(top + np.log(moment(0) / 3), abs=1e-7)


def test_binary_unknowns_are_close_to_enumeration():
    rng = np.random.default_rng(0)
    F, states = rng.normal(size=(30, 10)) / 30**0.5, np.array(list(itertools.product([0, 3], repeat=10)))
    y = F @ states[345] + 2 * rng.normal(size=30)
    weights = stats.norm.pdf(y, states @ F.T, 2).prod(axis=1) * np.where(states, 0.3, 0.7).prod(axis=1)
    found = estimate(F, y, Binary(0.3, 0, 3), 2)
    np.testing.assert_allclose(found.means, weights @ states / weights.sum(), atol=0.02)
    assert found.free_energy == pytest.approx(-np.log(weights.sum()), abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_sparse_signal_is_recovered_where_l1_fails(seed):
    F, y, x = sparse_problem(300, 129, 0.2, seed)
    path = lars_path(F, y, method="lasso", max_iter=5000)[2]
    assert np.linalg.norm(path - x[:, None], axis=0).min() > 0.1 * np.linalg.norm(x)
    np.testing.assert_allclose(estimate(F, y, SpikeAndSlab(0.2), noise=0).means, x, atol=1e-4)


def test_the_prior_is_learned():
    F, y, x = sparse_problem(300, 170, 0.2, 0)
    found = estimate(F, 3 * y, SpikeAndSlab(0.5), noise=0, learn=True)
    signal = 3 * x[x != 0]
    np.testing.assert_allclose(found.means, 3 * x, atol=1e-3)
    learned = found.prior.density, found.prior.mean, found.prior.sd
    np.testing.assert_allclose(learned, (0.2, signal.mean(), signal.std()), atol=0.01)


def test_bounds_alone_determine_a_signal_that_mostly_touches_them():
    rng = np.random.default_rng(1)
    F, x = rng.normal(size=(80, 100)), rng.normal(0.5, 3, 100).clip(0, 1)
    np.testing.assert_allclose(estimate(F, F @ x, Interval(), noise=1e-3).means, x, atol=0.01)


def test_units_do_not_matter():
    F, y, _ = sparse_problem(60, 40, 0.2, 0)
    plain, scaled = (
        estimate(F, y, SpikeAndSlab(0.2), 0.05),
        estimate(F * 1e3, y / 1e3, SpikeAndSlab(0.2, sd=1e-6), 5e-5),
    )
    np.testing.assert_allclose(scaled.means * 1e6, plain.means, atol=1e-5)


def test_a_missed_tolerance_raises_with_the_last_iterate():
    F, y, _ = sparse_problem(60, 40, 0.2, 0)
    with pytest.raises(cavity.NotConverged) as raised:
        estimate(F, y, SpikeAndSlab(0.2), 0, max_iterations=2)
    assert not raised.value.result.converged
    assert np.isfinite(raised.value.result.means).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda: estimate([[1, 2]], [1, 2], Binary(), 1),
        lambda: estimate([[1, np.nan]], [1], Binary(), 1),
        lambda: estimate([[1, 2]], [1], Binary(), -1),
        lambda: estimate([[1, 2]], [1], "binary", 1),
        lambda: estimate([[1, 2]], [1], Interval(), 1, learn=True),
        lambda: Interval(2, 1),
        lambda: SpikeAndSlab(0),
    ],
)
def test_bad_input_is_refused(call):
    with pytest.raises(cavity.InputError):
        call()


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_the_unit_of_y_changes_only_the_free_energy(unit):
    F, y = np.array([[1, 2, 4], [0, 1, -1]]), np.array([-1, 2])
    usual, scaled = (estimate(F * each, y * each, Binary(), 0.5 * each) for each in (1, unit))
    np.testing.assert_allclose(scaled.means, usual.means)
    assert scaled.free_energy == pytest.approx(usual.free_energy + 2 * np.log(unit))
    assert not scaled.means.flags.writeable
    with pytest.raises(cavity.InputError, match="too far"):
        estimate(F * 1e-200, y * 1e200, Binary(), 0)
