"""What every registered method owes its users."""

import numpy as np
import pytest

import cavity
from cavity.methods import DC, METHODS
from tests.models import TREES, glass, random_model
from tests.oracle import Enumeration, assert_exact, mean_error

EXACT_ON_TREES = [*METHODS, DC(eta=1.0), DC(sequential=True)]


@pytest.mark.parametrize("tree", TREES)
@pytest.mark.parametrize("method", EXACT_ON_TREES, ids=str)
def test_exact_on_trees(method, tree):
    assert_exact(cavity.infer(TREES[tree], method, tol=1e-11), atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_close_to_the_truth_at_weak_coupling(method):
    model = glass(3, coupling=0.15).given({4: [1, 2], 8: 1})
    result, truth = cavity.infer(model, method), Enumeration(model)
    assert result.converged
    assert result.method in METHODS.keys() - {"auto"}
    assert result.marginals[8].tolist() == [0, 1]
    assert mean_error(result.marginals, map(truth.marginal, model.variables)) < 0.005
    assert result.log_z is None or result.log_z == pytest.approx(truth.log_z, abs=0.2)
    for table in result.factor_marginals:
        assert table.min() >= 0
        assert table.sum() == pytest.approx(1)


@pytest.mark.parametrize("method", METHODS)
def test_labels_and_the_order_of_variables_change_nothing(method):
    model = random_model(3, strength=0.3)
    names = {variable: f"x{variable}" for variable in reversed(model.variables)}
    renamed = cavity.FactorGraph(
        {name: int(model.cardinalities[variable]) for variable, name in names.items()},
        [([names[variable] for variable in scope], weights) for scope, weights in model.factors[::-1]],
    )
    result, other = cavity.infer(model, method), cavity.infer(renamed, method)
    for variable, name in names.items():
        np.testing.assert_allclose(other.marginals[name], result.marginals[variable], atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_a_contradiction_that_no_single_factor_shows(method):
    differ = 1 - np.eye(2)
    with pytest.raises(cavity.Infeasible):
        cavity.infer(cavity.FactorGraph([2] * 3, [([0, 1], differ), ([1, 2], differ), ([0, 2], differ)]), method)


@pytest.mark.parametrize("method", METHODS)
def test_no_nan_on_hard_models(method):
    for seed in range(12):
        model = random_model(seed, strength=4.0, zeros=0.15)
        if Enumeration(model).log_z == -np.inf:
            continue
        result = cavity.infer(model, method, strict=False)
        assert np.isfinite([result.energy, result.log_z or 0]).all()
        np.testing.assert_allclose(result.marginals.flat.reduce(np.add), 1)
        np.testing.assert_allclose(result.factor_marginals.flat.reduce(np.add), 1)
