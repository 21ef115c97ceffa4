"""What every registered method owes its users."""

import pickle
from contextlib import suppress

import numpy as np
import pytest

import cavity
from cavity.methods import BP, CVM, DC, METHODS, Clamped
from tests.models import TREES, glass, random_model
from tests.oracle import Enumeration, assert_exact, mean_error

MEAN_FIELD = {"mf", "tap", "adaptive-tap"}
RANDOM = {"gibbs", "annealing", "guided"}
EXACT_ON_TREES = [
    *(name for name in METHODS if name not in MEAN_FIELD | RANDOM),
    DC(eta=1.0),
    DC(sequential=True),
    CVM(regions="clusters"),
    Clamped(BP(), 2),
]
# These expand in the log weights.
NO_ZEROS = {"tap", "adaptive-tap"}


def briefly(name):
    return METHODS[name](work=1e8) if name in {*RANDOM, "approx"} else name


@pytest.mark.parametrize("tree", TREES)
@pytest.mark.parametrize("method", EXACT_ON_TREES, ids=str)
def test_exact_on_trees(method, tree):
    assert_exact(cavity.infer(TREES[tree], method, tol=1e-11), atol=1e-8)


@pytest.mark.parametrize("method", METHODS)
def test_close_to_the_truth_at_weak_coupling(method):
    model = glass(3, coupling=0.15).given({4: [1, 2], 8: 1})
    result, truth = cavity.infer(model, method), Enumeration(model)
    assert result.converged
    assert result.method in METHODS.keys() - {"auto", "approx"}
    assert result.marginals[8].tolist() == [0, 1]
    assert mean_error(result.marginals, map(truth.marginal, model.variables)) < 0.005
    assert result.log_z is None or result.log_z == pytest.approx(truth.log_z, abs=0.2)
    for table in result.factor_marginals:
        assert table.min() >= 0
        assert table.sum() == pytest.approx(1)


@pytest.mark.parametrize("method", [name for name in METHODS if name not in {*RANDOM, "trw"}])
def test_labels_and_the_order_of_variables_change_nothing(method):
    """The sampler's noise and the spanning trees of trw do depend on the order."""
    model = glass(3, coupling=0.2) if method == "adaptive-tap" else random_model(3, strength=0.3)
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


@pytest.mark.parametrize("method", [name for name in METHODS if name not in NO_ZEROS])
def test_no_nan_on_hard_models(method):
    for seed in range(12):
        model = random_model(seed, strength=4.0, zeros=0.15)
        if Enumeration(model).log_z == -np.inf:
            continue
        result = cavity.infer(model, briefly(method), strict=False)
        assert np.isfinite([result.energy, result.log_z or 0]).all()
        np.testing.assert_allclose(result.marginals.flat.reduce(np.add), 1)
        np.testing.assert_allclose(result.factor_marginals.flat.reduce(np.add), 1)


@pytest.mark.parametrize("method", METHODS)
def test_no_nan_at_strong_coupling(method):
    result = cavity.infer(glass(4, coupling=30.0, field=10.0), briefly(method), strict=False)
    assert np.isfinite([result.energy, result.log_z or 0, *result.correlations.array]).all()
    np.testing.assert_allclose(result.marginals.flat.reduce(np.add), 1)


@pytest.mark.parametrize("tree", ["all observed", "no factors", "no variables"])
@pytest.mark.parametrize("method", sorted(MEAN_FIELD | RANDOM - {"guided"}))
def test_independent_variables(method, tree):
    assert_exact(cavity.infer(TREES[tree], method), atol=1e-7)


@pytest.mark.parametrize("method", METHODS)
def test_a_start_from_any_other_method_keeps_the_answer(method):
    model = glass(4, coupling=0.2)
    cold = cavity.infer(model, method)
    for other in ("exact", "bp", "dc", "i-susp", "cvm-lr"):
        warm = cavity.infer(model, method, start=cavity.infer(model, other))
        np.testing.assert_allclose(warm.marginals, cold.marginals, atol=1e-6)


def test_each_method_is_listed_under_its_own_name():
    assert [method.name for method in METHODS.values()] == list(METHODS)


@pytest.mark.parametrize("method", [*METHODS, Clamped(BP(), 1)], ids=str)
def test_a_result_can_come_back_from_another_process(method):
    result = cavity.infer(glass(3), method)
    assert pickle.loads(pickle.dumps(result)).correlation(0, 8) == pytest.approx(result.correlation(0, 8))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [1e-300, 1e17, 1e99])
def test_extreme_numbers_give_an_answer_or_an_error_of_ours(method, size):
    for model in (cavity.ising([[0, size], [size, 0]], 0.1), glass(3, size, 0.1), glass(3, 0.3, size)):
        with suppress(cavity.CavityError):
            result = cavity.infer(model, briefly(method))
            assert np.isfinite([result.energy, result.log_z or 0, *result.log_z_bounds, result.correlation(0, 1)]).all()
            np.testing.assert_allclose(result.marginals.flat.reduce(np.add), 1)
