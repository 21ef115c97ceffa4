import numpy as np
import pytest

import cavity
from cavity import generators
from cavity.methods import DC, BetheLR
from tests import thesis
from tests.models import TREES, glass, potts_glass, with_random_tables
from tests.oracle import Enumeration, assert_marginals, mean_error

POTTS = potts_glass(generators.lattice((3, 3)))


@pytest.mark.parametrize("model", [glass(5), POTTS])
@pytest.mark.parametrize("method", [DC(eta=0), BetheLR(eta=0)])
def test_eta_zero_is_bp(method, model):
    corrected, bp = cavity.infer(model, method, tol=1e-11), cavity.infer(model, "bp", tol=1e-11)
    np.testing.assert_allclose(corrected.factor_marginals.flat.values, bp.factor_marginals.flat.values, atol=1e-9)
    assert corrected.log_z == pytest.approx(bp.log_z, abs=1e-9)


@pytest.mark.parametrize("sequential", [False, True])
@pytest.mark.parametrize(
    ("closure", "eta", "field"),
    [("density", 1, 0.3), ("density", 0.7, 0.3), ("variance", 1, 0.3), ("moments", 1, 0.04)],
)
def test_dc_equals_algorithm_3_1(closure, eta, field, sequential):
    J = generators.random_couplings(generators.lattice((4, 4)), 0.3)
    h = np.random.default_rng(1).normal(0, field, 16)
    edges, tables = thesis.ising_factors(J, h)
    magnetizations, covariances, _ = thesis.density_consistency(16, edges, tables, closure, eta, tol=1e-11)
    result = cavity.infer(cavity.ising(J, h), DC(eta=eta, closure=closure, sequential=sequential), tol=1e-11)
    np.testing.assert_allclose(result.magnetizations, magnetizations, atol=1e-8)
    np.testing.assert_allclose([result.correlations[i, j] for i, j in edges], covariances[:, 0, 1], atol=1e-8)


def test_dc_equals_algorithm_3_1_on_three_body_factors():
    lines_of_fano_plane = np.sort([[k, (k + 1) % 7, (k + 3) % 7] for k in range(7)])
    model = with_random_tables([2] * 7, lines_of_fano_plane.tolist(), 0.3)
    tables = np.log([weights for _, weights in model.factors])
    magnetizations, _, _ = thesis.density_consistency(7, lines_of_fano_plane, tables, tol=1e-11)
    np.testing.assert_allclose(cavity.infer(model, "dc", tol=1e-11).magnetizations, magnetizations, atol=1e-8)


def test_the_variance_closure_is_exact_on_a_tree_and_moment_matching_is_not():
    tree = generators.spin_glass(generators.barabasi_albert(8, 1), 0.3, 0.1)
    assert_marginals(cavity.infer(tree, DC(closure="variance"), tol=1e-11))
    with pytest.raises(AssertionError):
        assert_marginals(cavity.infer(tree, DC(closure="moments"), tol=1e-11), atol=1e-6)
    with pytest.raises(cavity.InputError, match="two-state"):
        cavity.infer(POTTS, DC(closure="variance"))


@pytest.mark.parametrize(("method", "least", "most"), [("bp", 7, 9), ("dc", 7, 9), ("bethe-lr", 14, 40)])
def test_weak_coupling_orders(method, least, most):
    def error(scale):
        J = generators.random_couplings(generators.fully_connected(6), scale, mean=scale)
        model = cavity.ising(J, np.random.default_rng(0).normal(0, 0.5, 6))
        return mean_error(cavity.infer(model, method, tol=1e-14).marginals, cavity.infer(model, "exact").marginals)

    assert least < error(0.01) / error(0.005) < most


@pytest.mark.parametrize("model", [glass(8), POTTS])
def test_the_correction_improves_marginals_and_log_z(model):
    exact, bp, corrected = (cavity.infer(model, method) for method in ("exact", "bp", "bethe-lr"))
    assert mean_error(corrected.marginals, exact.marginals) < mean_error(bp.marginals, exact.marginals) / 4
    assert abs(corrected.log_z - exact.log_z) < abs(bp.log_z - exact.log_z) / 4


@pytest.mark.parametrize("method", ["bp", "dc", "bethe-lr"])
@pytest.mark.parametrize("tree", ["spins", "mixed", "equality constraints", "evidence"])
def test_distant_covariances_are_exact_on_pairwise_trees(method, tree):
    model = TREES[tree]
    result, truth = cavity.infer(model, method, tol=1e-11), Enumeration(model)
    for a in model.variables:
        for b in model.variables:
            np.testing.assert_allclose(result.covariance(a, b), truth.covariance(a, b), atol=1e-6)


def test_distant_correlations_on_a_lattice():
    model = cavity.ising(0.25 * generators.lattice((8, 8)), 0.05)
    exact, bp, corrected = (cavity.infer(model, method).correlation(18, 45) for method in ("exact", "bp", "bethe-lr"))
    assert corrected == pytest.approx(exact, rel=0.05)
    assert abs(corrected - exact) < abs(bp - exact)


def test_continuation_reports_the_largest_eta_that_converges():
    model = glass(10, coupling=0.9)
    with pytest.raises(cavity.NotConverged, match="smaller eta"):
        cavity.infer(model, DC(eta=1.0))
    result = cavity.infer(model, "dc")
    assert 0.5 <= result.eta < 1
    np.testing.assert_allclose(result.marginals, cavity.infer(model, DC(eta=result.eta)).marginals, atol=1e-6)


@pytest.mark.parametrize("method", ["bp", "dc", "bethe-lr"])
def test_a_warm_start_saves_steps(method):
    model = glass(10, 0.4)
    first = cavity.infer(model, method)
    assert cavity.infer(model, method, start=first).iterations <= 2
    for changed in (model.at_beta(1.001), model.given({3: 1})):
        cold, warm = cavity.infer(changed, method), cavity.infer(changed, method, start=first)
        np.testing.assert_allclose(warm.marginals, cold.marginals, atol=1e-6)
    with pytest.raises(cavity.InputError, match="same variables"):
        cavity.infer(glass(3), method, start=first)
