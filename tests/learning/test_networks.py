import dataclasses

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from scipy.special import logsumexp, softmax

import cavity
from cavity import generators
from cavity.learning.networks.significance import adjusted, local_rates
from tests.oracle import Enumeration


def chain(size, weight):
    J = np.diag(np.full(size - 1, weight), 1)
    return J + J.T


def draws(model, rows, seed=0):
    truth = Enumeration(model)
    return np.random.default_rng(seed).choice(truth.states, rows, p=truth.probabilities)


def planted(seed, rows, missing=0.0):
    rng = np.random.default_rng([seed, 1])
    pattern = np.triu(generators.random_couplings(generators.random_regular(12, 3, seed=seed), 1).toarray() != 0)
    J = pattern * rng.choice([-0.35, 0.35], pattern.shape)
    bits = draws(cavity.ising(J + J.T, rng.normal(0, 0.2, 12)), rows, seed)
    return J + J.T, np.where(rng.random(bits.shape) < missing, np.nan, bits)


@pytest.mark.parametrize("missing", [0, 0.25])
def test_edges_are_real_and_errors_are_honest(missing):
    false = missed = found = 0
    deviations = []
    for seed in range(12):
        J, bits = planted(seed, 1000, missing)
        fit = cavity.learn_ising(bits)
        is_found, is_real = np.triu(fit.J != 0), np.triu(J != 0)
        false, missed, found = (
            false + np.sum(is_found > is_real),
            missed + np.sum(is_real > is_found),
            found + is_found.sum(),
        )
        deviations += list((fit.J - J)[is_found & is_real] / fit.errors[is_found & is_real])
        assert fit.p_values[is_found].max() <= 0.05
        assert fit.checked.agrees
    assert false <= 0.08 * found
    assert missed <= 0.03 * found
    assert 0.8 < np.sqrt(np.mean(np.square(deviations))) < 1.15


def test_two_spins_have_the_log_odds_ratio_and_its_textbook_error():
    counts = np.array([500, 200, 100, 300])
    (edge,) = cavity.learn_ising(np.repeat([[0, 0], [0, 1], [1, 0], [1, 1]], counts, axis=0), l2=0).edges()
    error = np.sqrt(np.sum(1 / counts)) / 4
    assert edge[2:4] == pytest.approx((np.log(500 * 300 / (200 * 100)) / 4, error), rel=1e-3)
    assert np.log(edge.p_value) == pytest.approx(np.log(2 * stats.norm.sf(edge.weight / error)), rel=0.01)


def test_the_local_rate_is_low_among_strong_edges_and_high_past_them():
    rates = local_rates(np.append([1e-9] * 40, [0.002, 0.004]), 500)
    assert (rates[:40].max() < 1e-6, rates[40:].tolist()) == (True, pytest.approx([1, 1], rel=1e-3))


def test_the_adjustment_is_benjamini_and_hochbergs():
    p_values = np.random.default_rng(0).random(30) ** 3
    np.testing.assert_allclose(adjusted(p_values, 30), stats.false_discovery_control(p_values))


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.integers(2, size=(30, 80)),
        lambda rng: rng.random((400, 20)) < 0.03,
        lambda rng: rng.choice(5, (200, 10), p=[0.04, 0.1, 0.2, 0.4, 0.26]),
        lambda rng: np.where(rng.random((200, 10)) < 0.3, np.nan, rng.integers(3, size=(200, 10))),
    ],
)
def test_independent_columns_have_next_to_no_edges(make):
    assert sum(len(cavity.learn(make(np.random.default_rng(seed))).edges()) for seed in range(6)) <= 1


def test_a_single_one_makes_no_edge_and_copies_make_a_finite_one():
    bits = draws(cavity.ising(chain(4, 0.4)), 300)
    fit = cavity.learn_ising(bits := np.column_stack([bits, np.arange(300) == 7, bits[:, 0]]))
    with pytest.raises(cavity.NotConverged, match="larger l2"):
        cavity.learn_ising(bits, l2=0)
    assert not fit.J[4].any()
    assert 1.5 < fit.J[0, 5] < 5
    assert np.isfinite(fit.bootstrap(20).J).all()


@pytest.mark.parametrize("method", ["auto", "pseudolikelihood", "boltzmann"])
def test_with_cells_missing_at_random_the_fit_maximises_the_likelihood_of_the_rest(method):
    bits, rng = draws(cavity.ising(chain(3, 0.8)), 10_000) * 1.0, np.random.default_rng(1)
    bits[(bits[:, 0] == 0) & (rng.random(len(bits)) < 0.8), 1] = np.nan
    bits[rng.random(len(bits)) < 0.3, 2] = np.nan
    fit, states = cavity.learn_ising(bits, method), 2 * np.indices((2, 2, 2)).reshape(3, 8).T - 1
    patterns, counts = np.unique(np.nan_to_num(2 * bits - 1), axis=0, return_counts=True)
    is_possible, (i, j) = (patterns[:, None] * states >= 0).all(axis=2), np.nonzero(np.triu(fit.J))
    statistics = np.c_[states, states[:, i] * states[:, j]]
    best = optimize.minimize(lambda x: -counts @ np.log(is_possible @ softmax(statistics @ x)), np.zeros(3 + len(i))).x
    np.testing.assert_allclose(np.append(fit.h, fit.J[i, j]), best, atol=0.025)
    np.testing.assert_allclose(np.c_[fit.J, fit.h], np.c_[chain(3, 0.8), np.zeros(3)], atol=0.1)


@pytest.mark.parametrize("missing", [0, 0.2])
@pytest.mark.parametrize("method", ["auto", "predictive"])
def test_the_order_of_rows_changes_nothing(method, missing):
    bits, weights = planted(0, 200, missing)[1][:, :6], np.random.default_rng(0).uniform(1, 2, 200)
    orders = np.arange(200), np.random.default_rng(1).permutation(200)
    first, second = (cavity.learn_ising(bits[order], method, weights=weights[order]).J for order in orders)
    np.testing.assert_allclose(first, second, atol=1e-7)


def test_uneven_weights_widen_the_errors():
    bits, weights = draws(cavity.ising(chain(3, 0.4)), 4000), np.random.default_rng(1).exponential(size=4000)
    plain, weighted = (cavity.learn_ising(bits, weights=each).errors[0, 1] for each in (None, weights))
    assert weighted / plain == pytest.approx(np.sqrt(2), rel=0.1)


def test_the_bootstrap_agrees_with_the_errors():
    J, bits = planted(0, 1500)
    fit = cavity.learn_ising(bits)
    (lower, upper), wald = fit.bootstrap(40).J, fit.intervals().J
    assert ((lower <= J) & (upper >= J))[J != 0].mean() > 0.8
    assert np.mean((upper - lower)[J != 0]) == pytest.approx(np.mean((wald[1] - wald[0])[J != 0]), rel=0.3)


@pytest.mark.parametrize("size", [8, 30])
@pytest.mark.parametrize("edges", [1, 7])
def test_the_check_fails_without_the_couplings(size, edges):
    fit = cavity.learn_ising(
        cavity.sample(cavity.ising(np.pad(chain(edges + 1, 0.5), (0, size - edges - 1)), -0.4), 4000)
    )
    alone = dataclasses.replace(fit, J=0 * fit.J, h=np.arctanh(fit.checked.data.means))
    assert (fit.check().agrees, alone.check().agrees) == (True, False)


def test_the_default_steps_up_when_its_model_misses_the_data():
    # A common cause that is on in few rows, as when neurons burst together.
    rng = np.random.default_rng(0)
    bits = rng.random((5000, 12)) < np.where(rng.random((5000, 1)) < 0.1, 0.5, 0.02)
    plain, default = cavity.learn_ising(bits, "sparse"), cavity.learn_ising(bits)
    assert (plain.check().agrees, default.check().agrees) == (False, True)
    assert "maximum likelihood" in default.details
    np.testing.assert_array_equal(plain.J != 0, default.J != 0)


def test_a_failure_that_no_refit_mends_is_named():
    assert "FAILS" in cavity.learn_ising(draws(cavity.ising(chain(4, 0.6)), 2000), graph=[(0, 1)]).details


@pytest.mark.parametrize(
    ("method", "option"),
    [
        ("dc", {"l1": 0.1}),
        ("dc", {"joint": True}),
        ("pseudolikelihood", {"pseudocount": 0.1}),
        ("pseudolikelihood", {"fdr": 0.1}),
        ("auto", {"expectations": "exact"}),
        ("auto", {"fdr": 0.1, "graph": [(0, 1)]}),
    ],
)
def test_an_option_that_would_do_nothing_is_refused(method, option):
    with pytest.raises(cavity.InputError, match=next(iter(option))):
        cavity.learn_ising(planted(0, 50)[1], method, **option)


def test_an_l1_penalty_is_used_by_the_default():
    bits = draws(cavity.ising(chain(3, 0.4)), 500)
    for source in (bits, cavity.Moments(2 * bits.mean(axis=0) - 1, 4 * np.cov(bits.T))):
        assert 0 < cavity.learn_ising(source, l1=0.2).J[0, 1] < 0.3


@pytest.mark.parametrize("missing", [0, 0.25])
def test_a_chain_of_four_level_items_is_recovered(missing):
    answers = draws(cavity.potts(chain(6, 0.8), states=4), 2000) + 1.0
    answers[np.random.default_rng(1).random(answers.shape) < missing] = np.nan
    fit = cavity.learn(answers, fdr=0.01)
    assert sorted(fit.to_networkx().edges) == [(k, k + 1) for k in range(5)]
    tables = [fit.table(k + 1, k) for k in range(5)]
    deviations = [(each.log_weights - 0.8 * (np.eye(4) - 0.25)) / each.errors for each in tables]
    assert 0.7 < np.sqrt(np.mean(np.square(deviations))) < 1.25
    assert tables[0].rows == (1, 2, 3, 4)


MIXED = {"smokes": ["no", "yes"], "region": ["east", "north", "west"], "mood": [1, 2, 3, 4]}


def mixed(rows):
    rng = np.random.default_rng(3)
    factors = [
        (pair, np.exp(rng.normal(0, 0.6, [len(MIXED[k]) for k in pair])))
        for pair in (("smokes", "region"), ("region", "mood"))
    ]
    states = draws(cavity.FactorGraph(MIXED, factors), rows)
    return states, pd.DataFrame(
        {name: np.array(MIXED[name])[column] for name, column in zip(MIXED, states.T, strict=True)}
    )


def test_mixed_columns_get_the_tables_that_maximise_the_pseudolikelihood():
    states, frame = mixed(600)
    fit = cavity.learn(frame, graph=[("region", "smokes"), ("mood", "region")], l2=0)

    def log_weights(x):
        return x[:6].reshape(2, 3, 1) + x[6:].reshape(1, 3, 4)

    def loss(x):
        return -sum(
            (log_weights(x) - logsumexp(log_weights(x), k, keepdims=True))[tuple(states.T)].sum() for k in range(3)
        )

    best, truth = log_weights(optimize.minimize(loss, np.zeros(18)).x), Enumeration(fit.model)
    assert np.ptp(best[tuple(truth.states.T)] - truth.log_weights) < 1e-3
    assert fit.categories == {name: tuple(each) for name, each in MIXED.items()}
    assert cavity.infer(fit.model, evidence={"region": "west"}).marginals["region"][2] == 1
    own = fit.table("smokes", "region").log_weights[1, 2] - fit.table("smokes", "region").log_weights[0, 2]
    assert own + fit.field("smokes")["yes"] - fit.field("smokes")["no"] == pytest.approx(
        best[1, 2, 0] - best[0, 2, 0], abs=1e-3
    )


def test_renaming_unordered_categories_changes_no_edge():
    frame = mixed(800)[1]
    first, second = cavity.learn(frame), cavity.learn(frame.replace({"east": "zenith"}))
    np.testing.assert_allclose(
        [first.J, first.errors, np.log(first.p_values)], [second.J, second.errors, np.log(second.p_values)], rtol=1e-2
    )


def test_a_weak_trend_is_found_with_its_sign_only_if_the_order_is_known():
    table = np.exp(-0.02 * np.outer(np.arange(9) - 4, np.arange(9) - 4))
    states = draws(cavity.FactorGraph([9, 9], [((0, 1), table)]), 600)
    assert cavity.learn(states).J[0, 1] < 0
    assert not cavity.learn(np.array(list("abcdefghi"))[states]).edges()


def groups(first, second, seed, fields=0.0):
    models = cavity.ising(first), cavity.ising(second, fields)
    rows = np.vstack([draws(model, count, (seed, count)) for model, count in zip(models, (200, 500), strict=True)])
    return dict(enumerate(rows.T)) | {"group": ["a"] * 200 + ["b"] * 500}


def test_groups_that_differ_only_in_prevalence_have_even_p_values():
    J = chain(5, 0.3)
    p_values = [
        cavity.compare_networks(groups(J, J, seed, 0.3), "group", permutations=200).p_value for seed in range(20)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01


def test_a_difference_between_groups_is_found_where_it_is():
    (other := chain(5, 0.3))[[1, 2], [2, 1]] = -0.2
    found = cavity.compare_networks(groups(chain(5, 0.3), other, 0), "group")
    assert found.p_value < 0.005
    assert np.argwhere(np.triu(found.p_values < 0.05)).tolist() == [[1, 2]]
    assert found.fits[0].J[1, 2] > 0 > found.fits[1].J[1, 2]
    with pytest.raises(cavity.InputError, match="two groups"):
        cavity.compare_networks(mixed(100)[1], "region")


def test_a_fit_cannot_be_changed():
    bits = planted(0, 300)[1]
    fit = cavity.learn_ising(bits)
    before, bits[:] = fit.check().covariance_error, 0
    assert fit.check().covariance_error == before
    for array in (fit.J, fit.h, fit.errors, fit.p_values, fit.data.cells, fit.checked.model.means):
        with pytest.raises(ValueError, match="read-only"):
            array[...] = 0
