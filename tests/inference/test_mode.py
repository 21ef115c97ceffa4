import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cavity
from cavity import generators
from cavity.inference.mode.search import search
from cavity.inference.reduction import reduced
from tests.models import TREES, glass, potts_glass, random_model
from tests.oracle import Enumeration

RANDOM = st.builds(random_model, st.integers(0, 10**6), zeros=st.sampled_from([0.0, 0.2]))


@given(st.one_of(RANDOM, st.sampled_from(list(TREES.values()))))
def test_equals_enumeration(model):
    truth = Enumeration(model)
    if truth.log_z == -np.inf:
        with pytest.raises(cavity.Infeasible):
            cavity.most_probable(model)
        return
    mode = cavity.most_probable(model)
    assert mode.method == "exact"
    assert mode.log_weight == pytest.approx(truth.log_weights.max())
    assert truth.log_weights[(truth.states == mode.state).all(axis=1)] == pytest.approx(mode.log_weight)


@pytest.mark.parametrize("model", [glass(16, 1.0, 0.0), potts_glass(generators.lattice((9, 9)), strength=1.0)])
def test_the_search_comes_close_to_the_exact_ground_state(model):
    problem = reduced(model).problem
    assert problem.log_weight(search(problem, 0)) == pytest.approx(cavity.most_probable(model).log_weight, rel=5e-3)


def test_a_planted_state_in_a_model_too_wide_to_solve():
    planted = np.random.default_rng(0).choice([-1, 1], 300)
    J = generators.random_regular(300, 6).toarray() * np.outer(planted, planted)
    mode = cavity.most_probable(cavity.ising(J), {0: int(planted[0])})
    assert mode.method == "search"
    np.testing.assert_array_equal(2 * mode.state - 1, planted)


def test_the_search_satisfies_a_wide_formula():
    mode = cavity.most_probable(generators.random_sat(300, 1000))
    assert (mode.method, mode.log_weight) == ("search", 0)
