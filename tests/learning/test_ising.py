import itertools

import networkx as nx
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import cavity
from cavity import generators
from cavity.learning.networks.estimation import METHODS
from cavity.methods import DC, BetheLR
from tests.models import DATA, needs_data
from tests.oracle import Enumeration

SIZE = 8
J = generators.random_couplings(generators.random_regular(SIZE, 3), 0.4).toarray()
H = np.random.default_rng(0).normal(0, 0.3, SIZE)
DENSE = generators.random_couplings(generators.fully_connected(SIZE), 0.15).toarray()


def exact_moments(J, h):
    truth = Enumeration(cavity.ising(J, h))
    spins = 2 * truth.states - 1
    return cavity.Moments(truth.probabilities @ spins, np.cov(spins.T, aweights=truth.probabilities, bias=True))


def draws(count, seed=0):
    truth = Enumeration(cavity.ising(J, H))
    return 2 * np.random.default_rng(seed).choice(truth.states, count, p=truth.probabilities) - 1


def assert_parameters(fit, J, h, atol):
    np.testing.assert_allclose(fit.J, J, atol=atol, rtol=0)
    np.testing.assert_allclose(fit.h, h, atol=atol, rtol=0)


@pytest.mark.parametrize(
    ("method", "knows_graph"),
    [("bethe", False), *itertools.product(["bethe", "independent-pair", "dc", "sessak-monasson"], [True])],
)
def test_a_tree_is_recovered_from_exact_moments(method, knows_graph):
    tree = generators.random_couplings(generators.barabasi_albert(SIZE, 1), 0.6).toarray()
    assert_parameters(
        cavity.learn_ising(exact_moments(tree, H), method, graph=tree if knows_graph else None), tree, H, 1e-10
    )


@pytest.mark.parametrize("couplings", [DENSE, J])
@pytest.mark.parametrize(
    ("forward", "inverse", "h"),
    [(DC(eta=1), "dc", H), (BetheLR(eta=1), "sessak-monasson", H), (DC(eta=1, closure="moments"), "ep", H / 20)],
)
def test_each_inverts_its_forward_method(forward, inverse, h, couplings):
    result = cavity.infer(cavity.ising(couplings, h), forward, tol=1e-12)
    moments = cavity.Moments(m := result.magnetizations, result.correlations.toarray() + np.diag(1 - m**2))
    assert_parameters(cavity.learn_ising(moments, inverse, graph=couplings), couplings, h, 1e-8)


@pytest.mark.parametrize(
    ("method", "order"), [("mf", 2), ("independent-pair", 2), ("tap", 3), ("bethe", 3), ("sessak-monasson", 4)]
)
def test_weak_coupling_orders(method, order):
    def error(scale):
        return np.abs(cavity.learn_ising(exact_moments(scale * DENSE, H), method).J - scale * DENSE).max()

    assert error(0.04) / error(0.02) == pytest.approx(2**order, rel=0.15)


@pytest.mark.parametrize("method", ["tap", "bethe"])
def test_pairs_without_a_real_solution_are_named(method):
    couplings = np.array([[0, -1.2, 0.9], [-1.2, 0, 0.9], [0.9, 0.9, 0]])
    moments = exact_moments(couplings, [1.2, 1.2, 0.3])
    with pytest.raises(cavity.InputError, match=r"no real solution for the pairs \('a', 'b'\)"):
        cavity.learn_ising(cavity.Moments(moments.means, moments.covariance, "abc"), method)


@pytest.mark.parametrize("method", ["boltzmann", "auto"])
def test_maximum_likelihood_recovers_a_model_from_exact_moments(method):
    assert_parameters(cavity.learn_ising(exact_moments(J, H), method), J, H, 1e-6)


@pytest.mark.parametrize(("expectations", "atol"), [("exact", 1e-7), ("loop-corrected", 0.01), ("sampled", 0.015)])
def test_boltzmann_matches_the_moments_of_the_data(expectations, atol):
    data = draws(2000)
    fit = cavity.learn_ising(data, "boltzmann", l2=0, expectations=expectations)
    own = exact_moments(fit.J, fit.h)
    np.testing.assert_allclose(own.means, data.mean(axis=0), atol=atol)
    np.testing.assert_allclose(own.covariance, np.cov(data.T, bias=True), atol=atol)
    assert fit.check().covariance_error < atol


@pytest.mark.parametrize(
    ("rows", "l2", "l1", "atol"), [(500, 0, 0, 1e-6), (500, 0.02, 0, 1e-6), (500, 0, 0.03, 1e-5), (70_000, 0, 0, 5e-5)]
)
def test_pseudolikelihood_is_logistic_regression(rows, l2, l1, atol):
    data, couplings, fields = draws(rows), np.zeros((SIZE, SIZE)), []
    # Its weights are 2 J, and its penalties are alpha times their half square or their size.
    options = (
        {"alpha": l1 * rows / 2, "l1_ratio": 1, "solver": "saga"}
        if l1
        else {"alpha": l2 * rows / 2, "solver": "newton-cholesky"}
    )
    for spin in range(SIZE):
        others = np.arange(SIZE) != spin
        regression = LogisticRegression(tol=1e-10, max_iter=10_000, **options).fit(data[:, others], data[:, spin])
        couplings[spin, others] = regression.coef_[0] / 2
        fields.append(regression.intercept_[0] / 2)
    fit = cavity.learn_ising(data, "pseudolikelihood", l2, l1=l1, joint=False)
    assert_parameters(fit, (couplings + couplings.T) / 2, fields, atol)


@pytest.mark.parametrize("joint", [False, True])
def test_pseudolikelihood_is_consistent(joint):
    truth = Enumeration(cavity.ising(J, H))
    assert_parameters(
        cavity.learn_ising(truth.states, "pseudolikelihood", 0, weights=truth.probabilities, joint=joint), J, H, 1e-6
    )


@pytest.mark.parametrize("method", METHODS)
def test_a_known_graph_keeps_other_couplings_at_zero(method):
    fit = cavity.learn_ising(draws(5000), method, graph=nx.Graph(J))
    assert not fit.J[J == 0].any()
    assert fit.against(J, H).coupling_error < 0.35


@pytest.mark.parametrize("method", ["dc", "pseudolikelihood", "boltzmann"])
def test_a_weight_is_as_good_as_repeating_the_row(method):
    data, weights = draws(300), np.random.default_rng(0).integers(0, 4, 300)
    repeated = cavity.learn_ising(np.repeat(data, weights, axis=0), method, 0)
    assert_parameters(cavity.learn_ising(data, method, 0, weights=weights), repeated.J, repeated.h, 1e-6)


@pytest.mark.parametrize("method", ["dc", "pseudolikelihood"])
def test_rows_with_missing_cells_are_used(method):
    data = draws(40_000).astype(float)
    # No row is whole.
    data[np.arange(len(data)), np.arange(len(data)) % SIZE] = np.nan
    fit = cavity.learn_ising(data, method)
    assert fit.data.missing == len(data)
    assert fit.against(J, H).coupling_error < 0.1


def test_auto_is_finite_on_copies_and_on_fewer_rows_than_columns():
    data = draws(200)
    copies, wide = np.column_stack([data, data[:, 0]]), np.random.default_rng(0).choice([0, 1], (25, 40))
    assert max(np.abs(cavity.learn_ising(each).J).max() for each in (copies, wide)) < 5
    with pytest.raises(cavity.InputError, match=r"pairs \(0, 8\)"):
        cavity.learn_ising(copies, "pseudolikelihood", l2=0)
    with pytest.raises(cavity.InputError, match="too few rows"):
        cavity.learn_ising(wide, "mf")


def test_auto_beats_an_unpenalised_fit_on_little_data():
    couplings = generators.random_couplings(generators.random_regular(30, 3), 0.4)
    data = cavity.sample(cavity.ising(couplings), 600)
    auto, plain = (cavity.learn_ising(data, *how).against(couplings, 0) for how in ((), ("pseudolikelihood", 0)))
    assert auto.coupling_error < 0.7 * plain.coupling_error


def test_bootstrap_intervals_cover_the_truth():
    lower, upper = cavity.learn_ising(draws(3000), "pseudolikelihood").bootstrap(100).J
    pairs = np.triu_indices(SIZE, 1)
    assert ((lower <= J) & (upper >= J))[pairs].mean() > 0.8
    assert (upper - lower)[pairs].mean() == pytest.approx(4 * 1.2 / np.sqrt(3000), rel=0.3)


def test_the_measures_of_recovery():
    fit, pairs = cavity.learn_ising(draws(100), "mf"), np.triu_indices(SIZE, 1)
    expected = np.linalg.norm(fit.J - J) / np.linalg.norm(J), np.linalg.norm(fit.h - H) / np.linalg.norm(H)
    assert fit.against(J, H) == pytest.approx((*expected, roc_auc_score(J[pairs] != 0, np.abs(fit.J[pairs]))))


def test_the_zero_one_convention_is_the_same_distribution():
    fit = cavity.learn_ising(draws(100), "mf")
    (couplings, thresholds), truth = fit.zero_one(), Enumeration(fit.model)
    log_weights = truth.states @ thresholds + np.einsum("ai,ij,aj->a", truth.states, couplings, truth.states) / 2
    assert np.ptp(log_weights - truth.log_weights) < 1e-12


def test_moments_of_bits_are_refused():
    bits = (draws(500) + 1) / 2
    with pytest.raises(cavity.InputError, match="coded 0 and 1"):
        cavity.Moments(bits.mean(axis=0), np.cov(bits.T))


@needs_data
def test_real_data_with_default_settings():
    ability = cavity.learn_ising(DATA / "samples" / "ability.csv")
    assert (len(ability.data.cells), ability.check().agrees) == (1525, True)
    # Items of one kind are tied most strongly.
    assert {ability.variables[k][:6] for k in np.unravel_index(ability.J.argmax(), ability.J.shape)} == {"rotate"}


@needs_data
def test_the_default_keeps_out_of_a_phase_that_the_data_lack():
    fit = cavity.learn_ising(DATA / "samples" / "spikes50.npz")
    assert "maximum likelihood" in fit.details
    assert fit.checked.covariance_error < 0.003
    assert fit.h.sum() < 0, "all firing outweighs silence"
