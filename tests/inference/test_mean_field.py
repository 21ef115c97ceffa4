"""Mean field, TAP, the tree-reweighted bound, and plain linear response."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cavity
from cavity import generators
from cavity.methods import Susceptibility
from tests.models import TREES, potts_glass, random_model
from tests.oracle import Enumeration, mean_error

J = generators.random_couplings(generators.erdos_renyi(10, 5), 0.2).toarray()
H = np.random.default_rng(0).normal(0, 0.4, 10)
MODEL = cavity.ising(J, H)


@given(st.integers(0, 10**6), st.sampled_from([0.5, 2.0]), st.sampled_from([0.0, 0.1]))
def test_the_bounds_hold(seed, strength, zeros):
    model = random_model(seed, strength=strength, zeros=zeros)
    if (log_z := Enumeration(model).log_z) > -np.inf:
        assert -np.inf < cavity.infer(model, "mf").log_z <= log_z + 1e-9
        assert cavity.infer(model, "trw").log_z >= log_z - 1e-6


def test_the_mean_field_equations():
    m = cavity.infer(MODEL, "mf", tol=1e-12).magnetizations
    np.testing.assert_allclose(m, np.tanh(H + J @ m), atol=1e-10)


def test_the_tap_equations():
    m = cavity.infer(MODEL, "tap", tol=1e-12).magnetizations
    np.testing.assert_allclose(m, np.tanh(H + J @ m - m * (J**2 @ (1 - m**2))), atol=1e-10)


@pytest.mark.parametrize(("method", "order"), [("mf", 2), ("tap", 3)])
def test_orders_of_log_z_with_many_states(method, order):
    fields = np.random.default_rng(0).normal(size=(5, 3))

    def error(strength):
        model = cavity.potts(strength * generators.fully_connected(5), fields)
        return cavity.infer(model, method, tol=1e-13).log_z - Enumeration(model).log_z

    assert error(0.004) / error(0.002) == pytest.approx(2**order, rel=0.05)


def test_the_adaptive_tap_equations():
    result = cavity.infer(MODEL, "adaptive-tap", tol=1e-12)
    m, chi = result.magnetizations, np.array([[result.correlation(i, j) for j in range(10)] for i in range(10)])
    precision = np.linalg.inv(chi)
    reaction = precision.diagonal() - 1 / (1 - m**2)
    np.testing.assert_allclose(chi.diagonal(), 1 - m**2, atol=1e-9)
    np.testing.assert_allclose(np.diag(precision.diagonal()) - precision, J, atol=1e-9)
    np.testing.assert_allclose(m, np.tanh(H + J @ m - reaction * m), atol=1e-9)
    assert result.log_z == pytest.approx(Enumeration(MODEL).log_z, abs=0.02)


@pytest.mark.parametrize("method", ["tap", "adaptive-tap"])
def test_zeros_are_refused(method):
    with pytest.raises(cavity.InputError, match="zero"):
        cavity.infer(TREES["equality constraints"], method)


def test_susceptibility_is_the_derivative_of_bp():
    step = 1e-5 * np.eye(10)[0]
    above, below = (cavity.infer(cavity.ising(J, H + shift), "bp", tol=1e-13).magnetizations for shift in (step, -step))
    result, neighbour = cavity.infer(MODEL, "susceptibility", tol=1e-12), int(np.flatnonzero(J[0])[0])
    derivatives = (above - below) / 2e-5
    np.testing.assert_allclose([result.correlation(0, j) for j in range(10)], derivatives, atol=1e-7)
    assert result.correlations[0, neighbour] == pytest.approx(derivatives[neighbour], abs=1e-7)


@pytest.mark.parametrize("method", [Susceptibility(normalised=True), "i-susp"])
def test_a_consistent_response_beats_the_beliefs_of_bp(method):
    exact, bp, response = (cavity.infer(MODEL, each) for each in ("exact", "bp", method))
    assert response.correlation(0, 0) == pytest.approx(1 - response.magnetizations[0] ** 2)
    errors = [np.abs(result.correlations.array - exact.correlations.array).mean() for result in (response, bp)]
    assert errors[0] < errors[1] / 5


@pytest.mark.parametrize("model", [MODEL, potts_glass(generators.lattice((3, 3)))])
def test_i_susp_improves_the_marginals(model):
    exact, bp, improved = (cavity.infer(model, method).marginals for method in ("exact", "bp", "i-susp"))
    assert mean_error(improved, exact) < mean_error(bp, exact)
