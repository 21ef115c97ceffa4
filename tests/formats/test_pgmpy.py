import dimod
import numpy as np
import pytest

import cavity
from tests.formats.test_foreign import quadratic

pytest.importorskip("pgmpy", reason="It has no release for Python 3.15.")

from pgmpy.factors.discrete import DiscreteFactor, TabularCPD
from pgmpy.inference import VariableElimination
from pgmpy.models import DiscreteBayesianNetwork, DiscreteMarkovNetwork, LinearGaussianBayesianNetwork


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
