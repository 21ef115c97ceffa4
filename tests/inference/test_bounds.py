import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cavity
from cavity import generators
from cavity.methods import MiniBucket
from tests.models import glass, random_model
from tests.oracle import Enumeration


@given(
    st.integers(0, 10**6),
    st.sampled_from([0.5, 30.0]),
    st.sampled_from([0.0, 0.1]),
    st.sampled_from([MiniBucket(2, 0), MiniBucket(8, 5), MiniBucket(40, 3), "bp", "mf"]),
)
def test_bounds_hold(seed, strength, zeros, method):
    model = random_model(seed, factors=13, strength=strength, zeros=zeros)
    truth = Enumeration(model).log_z
    if truth > -np.inf:
        result = cavity.infer(model, method, strict=False)
        low, high = result.log_z_bounds
        assert -np.inf < low <= truth + 1e-9
        assert truth <= high + 1e-9
        assert result.log_z is None or low <= result.log_z <= high
        assert result.entropy is None or result.entropy >= 0


def test_passes_and_size_tighten_both_bounds():
    model = glass(10, 0.7, 0.5)
    truth = cavity.infer(model).log_z
    settings = MiniBucket(16, 0), MiniBucket(16, 20), MiniBucket(256, 20)
    gaps = np.abs([np.subtract(cavity.infer(model, method).log_z_bounds, truth) for method in settings])
    assert (np.diff(gaps, axis=0) < 0).all()
    assert cavity.infer(model, MiniBucket(2**14)).log_z_bounds == pytest.approx((truth, truth))


def test_a_hub_is_split_in_several_rounds():
    model = cavity.ising(0.01 * generators.fully_connected(70), 0.1)
    low, high = cavity.infer(model, MiniBucket(4, 2)).log_z_bounds
    assert low < cavity.infer(model, "bethe-lr").log_z < high


def test_what_cannot_be_is_withheld_with_the_reason():
    result = cavity.infer(generators.spin_glass(generators.fully_connected(12), 3.0, 0.0), "tap", strict=False)
    assert result.log_z is None
    assert "must lie" in result.withheld
