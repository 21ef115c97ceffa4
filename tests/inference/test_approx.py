import itertools

import numpy as np
import pytest

import cavity
from benchmarks.wide_models import torus
from cavity import generators
from cavity.methods import Approx, Auto, Train
from cavity.numerics import budget, threads
from tests.models import glass, latin_squares, with_random_tables
from tests.oracle import mean_error

TRIPLES = [np.random.default_rng(k).choice(24, 3, replace=False).tolist() for k in range(24)]


@pytest.fixture
def without_train(monkeypatch):
    """On models small enough to check, train would be exact."""
    monkeypatch.setattr(Train, "attempts", lambda *_: iter(()))


@pytest.mark.parametrize(
    ("model", "most"),
    [
        (glass(10, 0.5), 1e-5),
        (glass(8, 0.5, 0.0), 1e-5),
        (generators.spin_glass(generators.random_regular(40, 3), 0.5, 0.2), 1e-3),
        (generators.spin_glass(generators.fully_connected(16), 0.15, 0.2), 1e-3),
        (with_random_tables([2] * 24, TRIPLES, 0.5), 1e-3),
        # Message passing settles in one of two phases here.
        (cavity.ising(0.8 * generators.lattice((10, 10)), 0.003), 5e-3),
        (cavity.ising(0.2 * generators.fully_connected(16), 0.02), 5e-3),
    ],
)
@pytest.mark.usefixtures("without_train")
def test_accurate_and_knows_it(model, most):
    exact, result = cavity.infer(model, "exact"), cavity.infer(model, Approx(work=3e9, target=most / 2))
    error = max(mean_error(result.marginals, exact.marginals), mean_error_of_factors(result, exact))
    assert error < most
    assert error / 5 < max(result.error_estimate, result.factor_error_estimate) < 500 * error
    assert abs(result.log_z - exact.log_z) < 5 * result.log_z_error < 0.5
    assert result.log_z_bounds[0] <= exact.log_z + 1e-9
    assert exact.log_z <= result.log_z_bounds[1] + 1e-9
    assert result.correlation(0, 9) == pytest.approx(exact.correlation(0, 9), abs=0.03)
    np.testing.assert_allclose(result.joint(9, 0, 4), exact.joint(9, 0, 4), atol=0.02)


def mean_error_of_factors(result, exact):
    return np.abs(result.factor_marginals.flat.values - exact.factor_marginals.flat.values).mean()


def test_auto_is_exact_while_it_can_be_and_tells_why_not():
    assert cavity.infer(glass(8)).method == "exact"
    result = cavity.infer(glass(8), Auto(max_entries=100))
    assert result.method == "train"
    assert "limit is 1e+02" in result.trace[0].outcome
    assert result.trace[-1].outcome.startswith("chosen")


def test_log_z_of_a_wide_ordered_ferromagnet():
    model, truth = cavity.ising(0.8 * generators.lattice((30, 30))), 1395.57491924
    assert cavity.infer(model).log_z == pytest.approx(truth, abs=1e-6)


def test_log_z_of_a_critical_torus():
    model, truth = torus(16, 0.44)
    assert cavity.infer(model, Auto(max_entries=1, work=3e9)).log_z == pytest.approx(truth.log_z, abs=0.1)


def test_latin_squares_are_counted():
    assert cavity.infer(latin_squares(5), Auto(work=2e9)).log_z == pytest.approx(np.log(161_280), abs=0.1)


def test_a_decoded_code_has_a_small_error():
    rng, size = np.random.default_rng(1), 120
    checks = [np.unique(row) for row in rng.permutation(np.repeat(np.arange(size), 3)).reshape(-1, 6)]
    factors = [(row, 1 - np.indices([2] * len(row)).sum(axis=0) % 2) for row in checks]
    factors += [([k], [0.03, 0.97] if k % 40 == 0 else [0.97, 0.03]) for k in range(size)]
    result = cavity.infer(cavity.FactorGraph([2] * size, factors), Auto(work=1e9))
    assert np.asarray(result.marginals)[:, 1].max() < 0.01
    assert 0 < result.error_estimate < 0.01


def test_the_budget_and_the_most_iterations_are_obeyed():
    model = generators.spin_glass(generators.lattice((5, 5, 5), periodic=True), 0.3, 0.2)
    assert sum(step.work for step in cavity.infer(model, Approx(work=2e8)).trace) < 2.4e8
    hurried = cavity.infer(model, Approx(work=2e8), max_iterations=2)
    assert hurried.trace[0].outcome.startswith("did not converge")


@pytest.mark.usefixtures("without_train")
def test_neither_the_clock_nor_threads_change_a_bit(monkeypatch):
    model = generators.spin_glass(generators.random_regular(60, 4), 1.0, 0.2)
    first = cavity.infer(model, Approx(work=4e8), seed=3)
    monkeypatch.setattr(budget, "clock", itertools.count(step=1000).__next__)
    monkeypatch.setattr(threads, "THREADS", 3)
    again, other = (cavity.infer(model, Approx(work=4e8), seed=seed) for seed in (3, 4))
    assert (first.marginals.tolist(), first.log_z) == (again.marginals.tolist(), again.log_z)
    assert first.log_z != other.log_z


def test_a_memory_budget_leaves_out_what_does_not_fit():
    trace = cavity.infer(glass(12), Approx(max_memory=1e5, work=1e8)).trace
    assert not any(step.method.startswith("train") for step in trace)


def test_work_past_its_deadline_stops(monkeypatch):
    monkeypatch.setattr(budget, "clock", itertools.count().__next__)
    with pytest.raises(cavity.TooLarge, match="time"):
        cavity.infer(glass(12), Approx(seconds=2))
