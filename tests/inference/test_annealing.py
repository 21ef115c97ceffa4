import pickle
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chisquare

import cavity
from benchmarks import wide_models
from cavity import generators
from cavity.inference.problem import Run
from cavity.inference.reduction import prepared, reduced
from cavity.inference.sampling.annealing import Annealing
from cavity.methods import Exact
from cavity.numerics import threads
from tests.models import TREES, glass, random_model
from tests.oracle import Enumeration, assert_exact

QUICK = Annealing(target=3e-3)
# Its class has two phases, and the one with weight 0.3 has none to speak of at any higher temperature.
NAIVE_BAYES = cavity.FactorGraph(
    [2] * 61, [([0], [0.7, 0.3])] + [([0, v], [[0.5, 0.5], [0.01, 0.99]]) for v in range(1, 61)]
)


def solve(model, method):
    reduction = reduced(prepared(model, None))
    solution = method.solve(reduction.problem, Run(1e-8, 1))
    return replace(solution, log_z=solution.log_z + reduction.log_constant)


def assert_within_errors(solution, log_z, marginals):
    assert solution.converged
    assert abs(solution.log_z - log_z) <= 4 * solution.log_z_error
    assert np.abs(solution.marginals - marginals).mean() <= 4 * solution.error_estimate


@pytest.mark.parametrize("tree", ["all observed", "no factors", "no variables"])
def test_independent_variables(tree):
    assert_exact(cavity.infer(TREES[tree], QUICK), atol=1e-7)


@pytest.mark.parametrize(
    "model",
    [
        glass(6, coupling=1.0),
        random_model(4),
        TREES["equality constraints"],
        generators.random_sat(12, 30),
        generators.spin_glass(generators.fully_connected(16), 0.3, 0.2),
        cavity.potts(2.0 * generators.lattice((5, 5)), [0.03, 0, 0]),
        cavity.potts(-1.5 * generators.triangular((4, 4)), [0.3, 0, 0, 0.1]),
        cavity.ising(-0.9 * generators.lattice((7, 7)), 0.2),
    ],
)
def test_close_to_the_truth_by_its_own_errors(model):
    result, truth = solve(model, QUICK), solve(model, Exact())
    assert_within_errors(result, truth.log_z, truth.marginals)
    assert result.error_estimate < 3e-3
    assert result.log_z_error < 0.05
    assert np.abs(result.factor_marginals - truth.factor_marginals).mean() <= 4 * result.factor_error_estimate


@pytest.mark.parametrize("beta", [0.3, 0.44, 0.6])
def test_a_torus_matches_kaufman_on_both_sides_of_its_transition(beta):
    model, truth = wide_models.torus(12, beta)
    assert_within_errors(solve(model, QUICK), truth.log_z, 0.5)


def test_the_error_of_log_z_is_its_scatter():
    model = glass(6, coupling=1.0)
    truth = cavity.infer(model, "exact").log_z
    results = [solve(model, Annealing(work=0, seed=seed)) for seed in range(30)]
    scores = [(result.log_z - truth) / result.log_z_error for result in results]
    assert np.sqrt(np.mean(np.square(scores))) == pytest.approx(1.05, abs=0.4)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (NAIVE_BAYES, "miss a phase"),
        (cavity.potts(1.8 * generators.lattice((12, 12), periodic=True), states=20), "disagree"),
    ],
)
def test_a_first_order_transition_is_doubted(model, cause):
    with pytest.raises(cavity.NotConverged, match=cause) as raised:
        cavity.infer(model, Annealing(work=2e8))
    assert raised.value.result.log_z is None


def test_draws_follow_the_joint_distribution_and_give_covariances():
    model = random_model(4)
    reduction, truth = reduced(prepared(model, None)), Enumeration(model)
    draws = reduction.states(QUICK.solve(reduction.problem, Run(1e-8, 1)).draw(20_000, np.random.default_rng(0)))
    counts = np.bincount(np.ravel_multi_index(draws.T, model.cardinalities), minlength=len(truth.states))
    assert chisquare(counts, 20_000 * truth.probabilities).pvalue > 1e-3
    result = pickle.loads(pickle.dumps(cavity.infer(model, QUICK)))
    np.testing.assert_allclose(result.covariance(0, 3), truth.covariance(0, 3), atol=0.005)


def test_the_seed_alone_decides_the_bits(monkeypatch):
    def outcome(count, seed):
        monkeypatch.setattr(threads, "THREADS", count)
        result = cavity.infer(glass(8), Annealing(work=6e7, seed=seed))
        return result.log_z, result.marginals.tolist()

    assert outcome(1, 5) == outcome(2, 5) != outcome(2, 6)
