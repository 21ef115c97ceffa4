import math
from fractions import Fraction

import numpy as np
import pytest

import cavity
from cavity import methods
from cavity.lattice import Ferromagnet, critical_series
from cavity.lattice.greens import BONDS, Green


def periodic(lattice, side):
    bonds = BONDS[lattice] if lattice in BONDS else np.eye(lattice, dtype=int)
    shape = [side] * bonds.shape[1]
    sites, J = np.indices(shape).reshape(len(shape), -1), np.zeros((side ** len(shape),) * 2)
    for bond in bonds:
        J[np.arange(len(J)), np.ravel_multi_index(sites + bond[:, None], shape, mode="wrap")] = 1
    return J + J.T


@pytest.mark.parametrize(
    ("dimension", "beta_p"), [(2, 0.376930), (3, 0.222222963), (4, 0.149901337), (5, 0.113947213), (6, 0.0923045951)]
)
def test_beta_p_matches_high_precision_quadrature(dimension, beta_p):
    assert Ferromagnet(dimension).critical().beta_p == pytest.approx(beta_p, abs=1e-6 if dimension == 2 else 1e-9)


@pytest.mark.parametrize(("dimension", "beta_m"), [(3, 0.218908), (4, 0.149816)])
def test_beta_m_is_the_least_beta_with_a_magnetised_state(dimension, beta_m):
    ferromagnet = Ferromagnet(dimension)
    assert ferromagnet.critical().beta_m == pytest.approx(beta_m, abs=1e-6)
    assert ferromagnet.solve(beta_m - 2e-5).magnetization == 0
    assert ferromagnet.solve(beta_m + 2e-5).magnetization > 0.05


def test_the_series_is_the_thesiss_and_converges_to_beta_p():
    series = critical_series(5)
    assert series == [1, *map(Fraction, ("-1/2", "-1/3", "-13/24", "-979/720", "-2039/480"))]
    summed = sum(float(term) / 40**power for power, term in enumerate(series))
    assert 1 / (80 * Ferromagnet(40).critical().beta_p) == pytest.approx(summed, abs=1e-8)


@pytest.mark.parametrize(("lattice", "side"), [(1, 9), (2, 6), (3, 4), ("triangular", 5), ("bcc", 4), ("fcc", 4)])
@pytest.mark.parametrize(("closure", "general"), [("dc", "density"), ("variance", "variance"), ("ep", "moments")])
def test_a_finite_side_equals_general_dc(lattice, side, closure, general):
    ferromagnet = Ferromagnet(lattice, side, closure)
    beta = 0.6 / ferromagnet.neighbours
    model = cavity.ising(periodic(lattice, side), -0.4, beta)
    result, state = cavity.infer(model, methods.DC(eta=1, closure=general), tol=1e-12), ferromagnet.solve(beta, -0.4)
    np.testing.assert_allclose(result.magnetizations, state.magnetization, atol=1e-8)
    np.testing.assert_allclose(np.asarray(result.correlations), state.correlation, atol=1e-8)


@pytest.mark.parametrize(
    ("closure", "method"), [("bethe", "bp"), ("mean-field", "mf"), ("univariate-ep", "adaptive-tap")]
)
def test_the_other_closures_equal_their_general_methods(closure, method):
    result = cavity.infer(cavity.ising(periodic(3, 4), 0.5, 0.12), method, tol=1e-12)
    state = Ferromagnet(3, 4, closure).solve(0.12, 0.5)
    np.testing.assert_allclose(result.magnetizations, state.magnetization, atol=1e-8)


@pytest.mark.parametrize(("beta", "field"), [(0.3, 0), (0.8, 0.1), (1.5, -0.02)])
def test_the_infinite_chain_is_exact(beta, field):
    pull = math.sinh(beta * field)
    state = Ferromagnet(1).solve(beta, field)
    assert state.magnetization == pytest.approx(pull / math.hypot(pull, math.exp(-2 * beta)), abs=1e-7)
    assert field or state.correlation == pytest.approx(math.tanh(beta), abs=1e-7)
    assert Ferromagnet(1).critical() == (None, None)


@pytest.mark.parametrize(("kind", "watson"), [("hypercubic", 1.516386059), ("bcc", 1.393203930), ("fcc", 1.344661183)])
def test_greens_functions_reach_watsons_integrals(kind, watson):
    assert Green(kind, 3, None).at(np.array(55.0)).returns == pytest.approx(watson, abs=1e-8)


@pytest.mark.parametrize("kind", BONDS)
def test_closed_forms_equal_sums_over_a_large_lattice(kind):
    logits, dimension = np.array([-2.0, 0.0, 1.5]), BONDS[kind].shape[1]
    infinite, finite = (Green(kind, dimension, side).at(logits).returns for side in (None, 36))
    np.testing.assert_allclose(infinite, finite, rtol=1e-8)


def test_the_square_lattice_has_a_gap_without_a_stable_state():
    square = Ferromagnet(2)
    beta_p, beta_m = square.critical()
    assert square.solve(beta_p - 1e-4).magnetization == 0
    assert square.solve(beta_m + 1e-4).magnetization > 0.25
    with pytest.raises(cavity.NotConverged, match="no stable solution"):
        square.solve((beta_p + beta_m) / 2)


def test_an_unstable_state_lies_between_two_stable_ones():
    ordered, disordered, between = (state for state in Ferromagnet(3).states(0.2205) if state.magnetization >= 0)
    assert (ordered.stable, disordered.stable, between.stable) == (True, True, False)
    assert disordered.magnetization == 0 < between.magnetization < ordered.magnetization


@pytest.mark.parametrize("arguments", [(0,), (2.5,), ("kagome",), (3, 2), (3, None, "tap"), ("fcc", 5000)])
def test_bad_lattices_are_refused(arguments):
    with pytest.raises(cavity.CavityError):
        Ferromagnet(*arguments)


def test_a_branch_cannot_be_changed():
    cubic = Ferromagnet(3)
    assert not any(values.flags.writeable for values in (*cubic.magnetised(), *cubic.paramagnetic()))
