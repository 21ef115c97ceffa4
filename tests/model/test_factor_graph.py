import numpy as np
import pytest

import cavity
from cavity import FactorGraph, InputError

GRASS = FactorGraph({"rain": 2, "grass": ["dry", "wet"]}, [(["rain", "grass"], [[9, 1], [1, 4]])])


@pytest.mark.parametrize(
    ("evidence", "rain", "z"),
    [
        ({"grass": "wet"}, [0.2, 0.8], 5),
        ({"grass": 1}, [0.2, 0.8], 5),
        ({"grass": [1, 2]}, [0.55, 0.45], 20),
        ({}, [2 / 3, 1 / 3], 15),
    ],
)
def test_hard_and_soft_evidence(evidence, rain, z):
    result = cavity.infer(GRASS, evidence=evidence)
    np.testing.assert_allclose(result.marginals["rain"], rain)
    assert result.log_z == pytest.approx(np.log(z))
    assert GRASS.log_evidence is None


@pytest.mark.parametrize(
    ("evidence", "complaint"),
    [({"snow": 0}, "no variable 'snow'"), ({"grass": "damp"}, "'dry', 'wet'"), ({"rain": [1, -1]}, "not negative")],
)
def test_bad_evidence(evidence, complaint):
    with pytest.raises(InputError, match=complaint):
        GRASS.given(evidence)


def test_contradictory_evidence():
    with pytest.raises(cavity.Infeasible, match="rain"):
        GRASS.given({"rain": 0}).given({"rain": 1})


@pytest.mark.parametrize(
    ("cardinalities", "factors", "complaint"),
    [
        ([2, 0], [], "at least one state"),
        ([2.5], [], "whole numbers"),
        ([2], [([1], [1, 1])], "no variable 1"),
        ([2], [([0, 0], np.eye(2))], "twice"),
        ([2], [([0], [1, 1, 1])], "3 weights"),
        ([2, 3], [([0, 1], np.ones((3, 2)))], "shape"),
        ([2], [([0], [1, -1])], "not negative"),
        ([2], [([0], [1, np.nan])], "finite"),
        ([2], [[1, 1]], "pair"),
        ([2], 3, "pairs"),
    ],
)
def test_bad_models(cardinalities, factors, complaint):
    with pytest.raises(InputError, match=complaint):
        FactorGraph(cardinalities, factors)


def test_a_model_does_not_change_with_its_inputs():
    cardinalities, table = np.array([2, 2]), np.zeros((1, 2, 2))
    model = FactorGraph.from_batches(cardinalities, [([[0, 1]], table)])
    cardinalities[0], table[0, 0, 0] = 5, 3.0
    assert cavity.infer(model).log_z == pytest.approx(np.log(4))


def test_beta_leaves_zeros_alone():
    model = FactorGraph([3], [([0], [0, 2, 4])])
    np.testing.assert_allclose(model.at_beta(2).factors[0].weights, [0, 4, 16])
    np.testing.assert_allclose(model.at_beta(0).factors[0].weights, [0, 1, 1])


@pytest.mark.parametrize(
    ("states", "seen", "index"),
    [
        (["True", "False"], True, 0),
        (["yes", "no"], np.False_, 1),
        (["1", "0"], 1, 0),
        (["1", "2", "3"], 2.0, 1),
        (["01", "1"], "01", 0),
        (["low", "high"], 1, 1),
        ([10, 20], "20", 1),
        ([-1, 1], 0, 0),
    ],
)
def test_evidence_that_spells_a_name_means_that_state(states, seen, index):
    assert cavity.infer(cavity.FactorGraph({"x": states}), evidence={"x": seen}).marginals["x"][index] == 1


@pytest.mark.parametrize(
    ("states", "seen"), [(["1", "2"], 0), (["01", "1"], 1), (["up", "down"], True), (["a", "b"], "1")]
)
def test_evidence_that_could_mean_another_state_is_refused(states, seen):
    with pytest.raises(cavity.InputError, match="no state"):
        cavity.FactorGraph({"x": states}).given({"x": seen})


def test_results_cannot_be_written_to():
    model = cavity.ising([[0, 1], [1, 0]], 0.3)
    result, rows = cavity.infer(model), cavity.compile(model).infer_many([{}])
    arrays = result.marginals[0], result.factor_marginals[0], result.magnetizations, result.correlations.array
    for array in (*arrays, cavity.most_probable(model).state, rows.marginals[0], rows.log_z):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
