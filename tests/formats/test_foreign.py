from fractions import Fraction

import dimod
import numpy as np
import pytest
from pgmpy.factors.discrete import DiscreteFactor, TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork, LinearGaussianBayesianNetwork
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


def bayesian():
    network = DiscreteBayesianNetwork.get_random(7, edge_prob=0.5, n_states=3, seed=1)
    for table in list(network.get_cpds()):
        names = {label: ["low", "mid", "high"] for label in table.variables}
        parents = table.variables[1:]
        network.remove_cpds(table)
        network.add_cpds(TabularCPD(table.variable, 3, table.get_values(), parents, [3] * len(parents), names))
    return network


def markov():
    rng, network = np.random.default_rng(2), DiscreteMarkovNetwork(["ab", "bc", "ca", "cd", "da"])
    for scope in ("cab", "dc", "ad"):
        names = {label: ["low", "mid", "high"] for label in scope}
        network.add_factors(DiscreteFactor(list(scope), [3] * len(scope), rng.random(3 ** len(scope)), names))
    return network


@pytest.mark.parametrize("make", [bayesian, markov])
def test_pgmpy_networks_match_pgmpys_elimination(make):
    *others, last = (network := make()).nodes
    result = cavity.infer(network, evidence={last: "mid"})
    assert list(result.variables) == [*others, last]
    for label in others:
        expected = VariableElimination(network).query([label], {last: "mid"}, show_progress=False)
        np.testing.assert_allclose(result.marginals[label], expected.values / expected.values.sum())
        assert list(result.to_networkx().nodes[label]["marginal"]) == expected.state_names[label]


def test_every_form_of_a_markov_network_has_its_partition_function():
    expected = np.log(markov().get_partition_function())
    for form in (markov(), markov().to_factor_graph(), markov().to_junction_tree()):
        assert cavity.infer(form).log_z == pytest.approx(expected)


def test_states_are_matched_by_name():
    network = DiscreteMarkovNetwork([("a", "b")])
    network.add_factors(
        DiscreteFactor(["a"], [2], [1, 3], {"a": ["no", "yes"]}),
        DiscreteFactor(["a", "b"], [2, 1], [3, 1], {"a": ["yes", "no"], "b": ["only"]}),
    )
    np.testing.assert_allclose(cavity.infer(network).marginals["a"], [0.1, 0.9])
    network.add_factors(DiscreteFactor(["a"], [2], [1, 1]))
    with pytest.raises(cavity.InputError, match="in another"):
        cavity.infer(network)


def test_what_has_no_discrete_distribution_is_refused():
    bare = markov()
    bare.add_node("e")
    continuous = LinearGaussianBayesianNetwork.get_random(3, seed=0)
    for model in (bare, DiscreteBayesianNetwork(["ab"]), continuous, dimod.Integer("i"), dimod.CQM(), {}):
        with pytest.raises(cavity.InputError):
            cavity.infer(model)
    with pytest.raises(cavity.InputError, match="from_dimod"):
        cavity.ising(quadratic("SPIN")[0])
