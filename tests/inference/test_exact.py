import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cavity
from cavity import generators
from cavity.methods import Exact
from tests.models import glass, potts_glass, random_model
from tests.oracle import Enumeration, assert_exact


@given(st.integers(0, 10**6), st.sampled_from([1.0, 100.0]), st.sampled_from([0.0, 0.3]))
def test_equals_enumeration(seed, strength, zeros):
    model = random_model(seed, strength=strength, zeros=zeros)
    if Enumeration(model).log_z == -np.inf:
        with pytest.raises(cavity.Infeasible):
            cavity.infer(model, "exact")
    else:
        assert_exact(cavity.infer(model, "exact"))


@pytest.mark.parametrize(
    "model",
    [generators.spin_glass(generators.fully_connected(15), 0.3, 0.3), potts_glass(generators.fully_connected(9))],
)
def test_buckets_of_many_chunks(model):
    assert_exact(cavity.infer(model, "exact"))


def test_buckets_shared_among_threads():
    size, coupling = 22, 0.06
    result = cavity.infer(cavity.ising(coupling * generators.fully_connected(size), 0.1), "exact")
    # In the Curie-Weiss model the weight depends on the total spin alone.
    counts = np.poly1d([1, 1]) ** size
    totals = np.arange(-size, size + 1, 2)
    weights = counts.coeffs * np.exp(coupling * (totals**2 - size) / 2 + 0.1 * totals)
    assert result.log_z == pytest.approx(np.log(weights.sum()), rel=1e-12)
    np.testing.assert_allclose(result.magnetizations, weights @ totals / weights.sum() / size)


def test_a_long_ring_against_its_transfer_matrix():
    size = 20_000
    result = cavity.infer(cavity.ising(0.7 * generators.lattice([size], periodic=True)), "exact")
    assert result.log_z == pytest.approx(size * np.log(2 * np.cosh(0.7)), rel=1e-12)
    np.testing.assert_allclose(result.correlations.array, np.tanh(0.7))


def test_covariances_of_any_two_variables():
    model = random_model(1).given({2: 0})
    result, truth = cavity.infer(model, "exact"), Enumeration(model)
    for a in model.variables:
        for b in model.variables:
            np.testing.assert_allclose(result.covariance(a, b), truth.covariance(a, b), atol=1e-12)


@pytest.mark.parametrize(("side", "method"), [(60, Exact()), (12, Exact(max_entries=1e4)), (12, Exact(max_memory=1e4))])
def test_refuses_what_is_too_large(side, method):
    with pytest.raises(cavity.TooLarge, match="auto"):
        cavity.infer(glass(side), method)
