import numpy as np
import pytest
from scipy.stats import chisquare

import cavity
from cavity import generators
from cavity.inference.reduction import prepared, reduced
from cavity.inference.sampling.escalation import draw_from_chains
from cavity.methods import Gibbs
from cavity.numerics import threads
from tests.inference.test_annealing import NAIVE_BAYES
from tests.models import TREES, glass, random_model
from tests.oracle import Enumeration, assert_exact

SPINS = glass((2, 3), 0.6, 0.4)
ORDERED = cavity.ising(0.9 * generators.lattice((8, 8)), 0.005)


@pytest.mark.parametrize(
    ("model", "move"),
    [
        (SPINS, "gibbs"),
        (SPINS, "wolff"),
        (SPINS, "tempering"),
        (cavity.potts(generators.lattice((2, 2)), [0.5, 0, -0.3]), "wolff"),
        (TREES["evidence"], "gibbs"),
        (TREES["nested scopes"], "gibbs"),
        (TREES["nested scopes"], "tempering"),
        (TREES["equality constraints"], "auto"),
        (generators.random_sat(6, 9), "auto"),
    ],
)
def test_draws_follow_the_joint_distribution(model, move):
    draws, expected = cavity.sample(model, 40_000, thin=30, move=move), 40_000 * Enumeration(model).probabilities
    counts = np.bincount(np.ravel_multi_index(draws.T, model.cardinalities), minlength=len(expected))
    assert not counts[expected == 0].any()
    assert chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-3


def test_the_seed_alone_decides_the_draws(monkeypatch):
    model = glass(20)
    first = cavity.sample(model, 101, seed=5)
    monkeypatch.setattr(threads, "THREADS", 1)
    assert first.shape == (101, 400)
    np.testing.assert_array_equal(cavity.sample(model, 101, seed=5), first)
    assert not np.array_equal(cavity.sample(model, 101, seed=6), first)


@pytest.mark.parametrize("tree", ["all observed", "no variables", "lone and one-state variables"])
@pytest.mark.parametrize("n", [0, 3])
def test_degenerate_shapes(tree, n):
    draws = cavity.sample(TREES[tree], n)
    assert draws.shape == (n, len(TREES[tree].variables))
    assert (draws < TREES[tree].cardinalities).all()


def test_standard_errors_are_honest():
    model = glass(12)
    result, exact = cavity.infer(model, Gibbs(sweeps=2000, chains=32)), cavity.infer(model, "exact")
    errors = np.asarray(result.marginals) - exact.marginals
    assert np.std(errors / result.standard_errors) == pytest.approx(1, abs=0.2)
    assert np.abs(errors).mean() == pytest.approx(result.error_estimate, rel=0.3)


def test_tempering_gives_log_z_and_draws_give_distant_covariances():
    model = random_model(4)
    result = cavity.infer(model, Gibbs(move="tempering"))
    assert_exact(result, atol=0.005)
    assert result.log_z == pytest.approx(Enumeration(model).log_z, abs=0.02)
    np.testing.assert_allclose(result.covariance(0, 3), Enumeration(model).covariance(0, 3), atol=0.005)


def test_chains_stuck_in_two_phases_are_reported():
    with pytest.raises(cavity.NotConverged, match="disagree"):
        cavity.infer(ORDERED, Gibbs(move="gibbs", sweeps=1000))
    with pytest.raises(cavity.NotConverged, match="disagree"):
        cavity.sample(ORDERED, 10, move="gibbs")


@pytest.mark.parametrize(
    ("model", "move"),
    [
        (ORDERED, "wolff"),
        (cavity.ising(-0.9 * generators.lattice((8, 8)), 0.005), "wolff"),
        (cavity.potts(2.5 * generators.lattice((5, 5)), [0.02, 0, 0]), "wolff"),
        (glass(6, coupling=3.0), "tempering"),
    ],
)
def test_by_default_a_stronger_move_takes_over(model, move):
    result = cavity.infer(model, "gibbs")
    assert result.details == move
    np.testing.assert_allclose(result.marginals, cavity.infer(model, "exact").marginals, atol=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_a_phase_that_tempering_cannot_reach_is_not_passed_over(seed):
    with pytest.raises(cavity.NotConverged):
        cavity.infer(NAIVE_BAYES, Gibbs(move="tempering", sweeps=2000, seed=seed))


def test_chains_from_a_problem_say_whether_they_mixed():
    problem = reduced(prepared(ORDERED, None)).problem
    (draws, mixed), (_, stuck_mixed) = (
        draw_from_chains(problem, 2000, 0, 1000, 10, move) for move in ("auto", "gibbs")
    )
    assert mixed
    assert not stuck_mixed
    assert draws.mean() == pytest.approx(cavity.infer(ORDERED, "exact").marginals[0][1], abs=0.05)
