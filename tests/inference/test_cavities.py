"""Loop-corrected BP, and clamping."""

import numpy as np
import pytest

import cavity
from cavity import generators
from cavity.methods import BP, CVM, LCBP, BetheLR, Clamped, Exact, Gibbs
from tests.models import glass, potts_glass, random_model, with_random_tables
from tests.oracle import assert_exact, mean_error

ONE_LOOP = [
    generators.spin_glass(generators.lattice([7], periodic=True), 1.0, 0.3),
    potts_glass(generators.lattice([5], periodic=True), strength=1.5),
    with_random_tables([2, 3, 2, 2, 3, 2, 2], [[0, 1, 2], [2, 3], [3, 4, 5], [5, 0], [5, 6]], 1.5),
    cavity.FactorGraph([3] * 5, [([0], [1, 2, 4])] + [([k, (k + 1) % 5], 1 - np.eye(3)) for k in range(5)]),
    cavity.FactorGraph([2] * 4, [([0], [1, 2])] + [([k, (k + 1) % 4], [[1, 2], [0, 1]]) for k in range(4)]),
]


@pytest.mark.parametrize("model", ONE_LOOP)
@pytest.mark.parametrize("method", ["lcbp", "lcbp-lr"])
def test_lcbp_is_exact_with_one_loop(method, model):
    assert_exact(cavity.infer(model, method, tol=1e-11), atol=1e-8)


def test_the_gaussian_improves_the_cavity_tables():
    model = generators.spin_glass(generators.random_regular(24, 3), 0.4, 0.2)
    exact, *others = (cavity.infer(model, method).marginals for method in ("exact", "bp", "lcbp", "lcbp-lr"))
    bp, plain, corrected = (mean_error(marginals, exact) for marginals in others)
    assert corrected < plain / 3 < bp / 30


def test_lcbp_states_its_cost_first():
    with pytest.raises(cavity.TooLarge, match="runs"):
        cavity.infer(cavity.ising(0.1 * generators.fully_connected(40)), "lcbp")


@pytest.mark.parametrize("model", ONE_LOOP)
def test_clamping_one_variable_cuts_one_loop(model):
    result = cavity.infer(model, Clamped(BP(), 1), tol=1e-11)
    assert_exact(result)
    np.testing.assert_allclose(result.covariance(1, 3), cavity.infer(model, "exact").covariance(1, 3), atol=1e-6)


def test_clamping_by_label_around_exact_inference():
    result = cavity.infer(random_model(2).given({3: 0}), Clamped(Exact(), [3, 1, 5]))
    assert_exact(result)
    assert result.error_estimate == 0


def test_clamping_keeps_given_regions():
    assert_exact(cavity.infer(glass(3), Clamped(CVM(regions=[range(9)]), [4]), tol=1e-11))


def test_clamping_finds_both_phases_of_a_ferromagnet():
    model = cavity.ising(0.8 * generators.lattice((8, 8)), 0.005)
    exact, bp, clamped = (cavity.infer(model, method) for method in ("exact", "bp", Clamped(BP(), 1)))
    assert mean_error(bp.marginals, exact.marginals) > 0.3
    assert mean_error(clamped.marginals, exact.marginals) < 0.005
    assert abs(clamped.log_z - exact.log_z) < 0.05


@pytest.mark.parametrize(
    ("method", "error"),
    [
        (Clamped(LCBP(), 1), cavity.InputError),
        (Clamped(Gibbs(sweeps=10), 1), cavity.InputError),
        (Clamped(BetheLR(), 25), cavity.TooLarge),
    ],
)
def test_what_cannot_be_clamped(method, error):
    with pytest.raises(error):
        cavity.infer(glass(6), method)
