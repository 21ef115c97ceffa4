from fractions import Fraction

import dimod
import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import cavity

LABELS = ["a", ("b", 1), 7, "d", 0]


def quadratic(vartype):
    rng = np.random.default_rng(0)
    pairs = {(a, b): rng.normal() for k, a in enumerate(LABELS) for b in LABELS[:k]}
    model = dimod.BinaryQuadraticModel({label: rng.normal() for label in LABELS}, pairs, 2.5, vartype)
    return model, dimod.ExactSolver().sample(model)


def polynomial(vartype):
    model = dimod.BinaryPolynomial({"abc": 0.7, "bd": -1.1, "a": 0.3, "abcd": 0.4, (): -2}, vartype)
    return model, dimod.ExactPolySolver().sample_poly(model)


def discrete(_):
    rng, model = np.random.default_rng(1), dimod.DiscreteQuadraticModel()
    for label, cases in {"x": 3, "y": 2, "z": 4}.items():
        model.set_linear(model.add_variable(cases, label), rng.normal(size=cases))
    model.set_quadratic("z", "x", rng.normal(size=(4, 3)))
    model.set_quadratic("x", "y", {(2, 0): 1.5})
    return model, dimod.ExactDQMSolver().sample_dqm(model)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize("make", [quadratic, polynomial, discrete])
def test_dimod_models_match_dimods_enumeration(make, vartype):
    model, states = make(vartype)
    result, log_weights = cavity.infer(cavity.from_dimod(model, beta=0.7)), -0.7 * states.record.energy
    assert result.log_z == pytest.approx(logsumexp(log_weights))
    for label, state, probability in result.to_pandas().itertuples(index=False):
        has_state = states.record.sample[:, states.variables.index(label)] == state
        assert probability == pytest.approx(softmax(log_weights)[has_state].sum())
    mode = cavity.most_probable(model)
    assert mode.log_weight == pytest.approx(-states.first.energy) == -model.energy(mode.assignment)


def test_dimods_named_cases_and_exact_biases_are_kept():
    model = dimod.CaseLabelDQM()
    model.add_variable(["red", "blue"], "x", shared_labels=True)
    model.add_variable(["blue", "red"], "y", shared_labels=True)
    model.set_linear_case("x", "red", -1)
    model.set_quadratic_case("x", "red", "y", "blue", -2)
    assert cavity.most_probable(model).assignment == {"x": "red", "y": "blue"}
    exact = dimod.BinaryQuadraticModel({"a": Fraction(1, 2)}, {}, 0, "SPIN", dtype=object)
    assert cavity.infer(exact).magnetizations == pytest.approx([-np.tanh(0.5)])
