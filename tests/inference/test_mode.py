import itertools
import math
import unittest

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cavity
from cavity import generators
from cavity.inference.buckets.order import any_order
from cavity.inference.mode import cuts, marginal, toulbar
from cavity.inference.mode.annealing import Annealer
from cavity.inference.mode.flow import Arcs
from cavity.inference.mode.incumbent import Incumbent, start
from cavity.inference.mode.mini_buckets import MaximumBound
from cavity.inference.mode.objective import objective_of, weigh
from cavity.inference.mode.spins import ground_state
from cavity.inference.mode.trws import DualAscent
from cavity.inference.reduction import reduced
from cavity.inference.spins import as_spins
from cavity.numerics import budget
from tests.models import TREES, edges, glass, potts_glass, random_model, with_random_tables
from tests.oracle import Enumeration

SEEDS = st.integers(0, 10**6)
RANDOM = st.builds(random_model, SEEDS, zeros=st.sampled_from([0.0, 0.2]))
SMALL = st.one_of(RANDOM, st.sampled_from(list(TREES.values())))
needs_toulbar = pytest.mark.skipif(not toulbar.is_installed(), reason="pytoulbar2 has no wheel here.")


def weight_of(truth, state):
    return truth.log_weights[(truth.states == state).all(axis=1)][0]


def marginal_weights(truth, over):
    table = truth.marginal(*over)
    with np.errstate(divide="ignore"):
        return np.log(table) + truth.log_z


def pairwise_model(seed):
    rng = np.random.default_rng(seed)
    states = rng.permutation([2, 2, 3, 4, 11, 2]).tolist()
    return with_random_tables(states, [rng.choice(6, 2, replace=False).tolist() for _ in range(10)], seed=seed)


def plus_minus(shape, seed=0):
    J = np.triu(generators.lattice(shape).toarray())
    J *= np.random.default_rng(seed).choice([-1, 1], J.shape)
    return J + J.T


@pytest.fixture
def ticking(monkeypatch):
    """Each look at the clock takes a millisecond."""
    ticks = itertools.count()
    monkeypatch.setattr(budget, "clock", lambda: next(ticks) / 1000)


@given(SMALL)
def test_the_mode_and_the_best_states_equal_enumeration(model):
    truth = Enumeration(model)
    if truth.log_z == -np.inf:
        for call in (cavity.most_probable, lambda model: cavity.best_states(model, 3)):
            with pytest.raises(cavity.Infeasible):
                call(model)
        return
    expected = np.sort(truth.log_weights[truth.log_weights > -np.inf])[::-1][:30]
    mode, modes = cavity.most_probable(model), cavity.best_states(model, 30)
    assert [each.log_weight for each in [mode, *modes]] == pytest.approx([expected[0], *expected])
    assert len({each.state.tobytes() for each in modes}) == len(modes)
    for each in [mode, *modes]:
        assert (each.method, each.optimal, each.gap) == ("exact", True, 0)
        assert weight_of(truth, each.state) == pytest.approx(each.log_weight)


@given(RANDOM, st.lists(st.integers(0, 6), unique=True))
def test_the_marginal_mode_equals_enumeration(model, over):
    truth = Enumeration(model)
    if truth.log_z == -np.inf:
        with pytest.raises(cavity.Infeasible):
            cavity.most_probable(model, over=over)
        return
    mode, weights = cavity.most_probable(model, over=over), marginal_weights(truth, over)
    assert mode.optimal
    assert list(mode.assignment) == over
    assert [mode.log_weight, weights[tuple(mode.state)]] == pytest.approx([weights.max()] * 2)


@pytest.mark.parametrize(("most_entries", "is_summed"), [(2**13, True), (2**6, False)])
def test_a_marginal_mode_past_the_limit_is_bounded(monkeypatch, most_entries, is_summed):
    model, over = glass(6, 0.8, 0.5), list(range(0, 36, 2))[:9] + list(range(25, 36, 2))
    exact = cavity.most_probable(model, over=over)
    monkeypatch.setattr(marginal, "limits", lambda _: cavity.methods.Exact(most_entries))
    monkeypatch.setattr(marginal, "tree_within", lambda structure, order, _: structure.tree(order, 8))
    mode = cavity.most_probable(model, over=over)
    monkeypatch.undo()
    own = cavity.infer(model.given(mode.assignment)).log_z
    assert mode.method == "search"
    assert mode.log_weight - 1e-9 <= own <= exact.log_weight + 1e-9 < mode.upper_bound
    assert ("lower bound" not in mode.details) == is_summed
    assert not is_summed or mode.log_weight == pytest.approx(exact.log_weight)


@given(SEEDS)
def test_the_dual_bound_holds(seed):
    objective = objective_of(model := pairwise_model(seed))
    best, potentials = Incumbent(objective.potentials), objective.potentials
    DualAscent(potentials, Arcs.between(potentials.factors.scopes.values, 6)).run(best, 1 + seed % 20)
    top = Enumeration(model).log_weights.max() - objective.constant
    assert best.found.log_weight - 1e-9 <= top <= best.bound.value + 1e-12


def test_a_long_chain_with_one_table_is_proved_without_a_copy():
    rng = np.random.default_rng(0)
    costs, table = rng.random((5000, 9)), rng.random((9, 9)) * (1 - np.eye(9))
    model, least = cavity.image_model(costs, table), costs[0]
    for own in costs[1:]:
        least = (least[:, None] + table).min(axis=0) + own
    mode = cavity.most_probable(model)
    assert mode.optimal
    assert mode.log_weight == pytest.approx(-least.min())
    assert "tables" not in vars(model)


@given(st.builds(random_model, SEEDS, factors=st.just(14), zeros=st.sampled_from([0.0, 0.03])), SEEDS)
def test_mini_buckets_bound_any_marginal_mode(model, seed):
    truth, rng = Enumeration(model), np.random.default_rng(seed)
    if truth.log_z > -np.inf:
        objective, flags = objective_of(model), rng.random(7) < rng.choice([0.5, 1])
        potentials = objective.potentials
        is_maximised = objective.restrict(np.repeat(flags, model.cardinalities))[potentials.fields.starts[:-1]]
        order = any_order(potentials.structure, 1e3)
        tree = potentials.structure.tree(order[np.argsort(is_maximised[order], kind="stable")], 6)
        bound = MaximumBound(tree, potentials, is_maximised)
        bound.cool(1.0, 3)
        assert bound.bound + objective.constant >= marginal_weights(truth, np.flatnonzero(flags)).max() - 1e-9


@needs_toulbar
@settings(max_examples=8)
@given(SEEDS, st.sampled_from([1e-9, 1.0, 1e9]))
def test_branch_and_bound_proves_the_mode_at_any_scale(seed, beta):
    rng = np.random.default_rng(seed)
    scopes = [rng.choice(8, rng.integers(2, 5), replace=False).tolist() for _ in range(12)]
    model = with_random_tables([2, 3] * 4, scopes, zeros=0.05, seed=seed)
    objective = objective_of(model.at_beta(beta))
    start(best := Incumbent(objective.potentials))
    toulbar.branch_and_bound(best, 10**6)
    assert best.is_proved
    assert (best.found.log_weight + objective.constant) / beta == pytest.approx(Enumeration(model).log_weights.max())


@needs_toulbar
def test_branch_and_bound_that_is_cut_short_claims_no_proof():
    model = glass(12, 1.0, 0.0)
    start(best := Incumbent(objective_of(model).potentials))
    toulbar.branch_and_bound(best, 5)
    assert not best.is_proved
    assert best.bound.value >= cavity.most_probable(model).log_weight


@given(SEEDS)
def test_a_minimum_cut_equals_elimination(seed):
    rng = np.random.default_rng(seed)
    pairs = np.array(edges(generators.lattice((7, 9))))
    tables = rng.normal(size=(len(pairs), 2, 2)).round(seed % 3)
    tables[:, 0, 0] = tables[:, 0, 1] + tables[:, 1, 0] - tables[:, 1, 1] + rng.integers(4, size=len(pairs))
    model = cavity.FactorGraph.from_batches([2] * 63, [(rng.permuted(pairs, axis=1), tables)])
    potentials = objective_of(model).potentials
    state = cuts.minimum_cut(potentials, Arcs.between(potentials.factors.scopes.values, 63))
    assert weigh(potentials, state)[0] == pytest.approx(cavity.most_probable(model).log_weight)


def noisy_stripes(side, labels):
    clean = np.add.outer(np.arange(side), np.arange(side)) * labels // (2 * side)
    noisy = clean + np.random.default_rng(0).normal(0, 0.7, clean.shape)
    return clean, (noisy[..., None] - np.arange(labels)) ** 2


@pytest.mark.parametrize("labels", [2, 5])
def test_an_image_is_restored_around_its_evidence(labels):
    clean, costs = noisy_stripes(128, labels)
    mode = cavity.most_probable(cavity.image_model(costs, 1.5), {0: labels - 1})
    image = mode.state.reshape(clean.shape)
    cost = np.take_along_axis(costs, image[..., None], 2).sum()
    cost += 1.5 * sum(np.count_nonzero(np.diff(image, axis=axis)) for axis in (0, 1))
    assert mode.log_weight == pytest.approx(-cost)
    assert image[0, 0] == labels - 1
    assert np.mean(image == clean) > 0.97
    assert mode.optimal if labels == 2 else mode.gap < 1e-3 * cost


@pytest.mark.parametrize(
    ("costs", "pair_costs"),
    [(np.zeros(3), 1), (np.zeros((3, 3, 2)), np.eye(3)), (np.full((3, 2), np.nan), 1), (np.zeros((3, 2)), -np.inf)],
)
def test_a_bad_image_is_refused(costs, pair_costs):
    with pytest.raises(cavity.InputError):
        cavity.image_model(costs, pair_costs)


@pytest.mark.parametrize("model", [glass(16, 1.0, 0.0), glass(16, 1.0, 0.5), cavity.ising(plus_minus((16, 16)))])
def test_renormalised_annealing_finds_the_ground_state(model):
    problem = reduced(model).problem
    state = ground_state(as_spins(problem), np.zeros(256, np.int64), 2e7, np.random.default_rng(0))
    assert problem.log_weight(state) == pytest.approx(cavity.most_probable(model).log_weight)


@pytest.mark.parametrize("beta", [1e-6, 1e6])
def test_annealing_needs_no_scale(beta):
    model = potts_glass(generators.lattice((6, 6)), strength=1.0).at_beta(beta)
    potentials = objective_of(model).potentials
    state = Annealer(potentials).anneal(2e7, np.random.default_rng(0))
    assert weigh(potentials, state)[0] == pytest.approx(cavity.most_probable(model).log_weight)


def test_one_stiff_bond_does_not_spoil_the_search():
    J = plus_minus((8, 8, 8), seed=3)
    first = 2 * cavity.most_probable(cavity.ising(J)).state - 1
    stiff, (i, j) = J.copy(), np.argwhere(J * np.outer(first, first) > 0)[100]
    stiff[[i, j], [j, i]] *= 1e7
    second = 2 * cavity.most_probable(cavity.ising(stiff)).state - 1
    assert second @ J @ second >= first @ J @ first - 4


def test_an_assignment_with_one_hot_penalties_is_proved():
    rng, size = np.random.default_rng(5), 7
    flow, far = (np.triu(rng.integers(1, 10, (size, size)), 1) for _ in range(2))
    flow, far, same = flow + flow.T, far + far.T, np.eye(size)
    clashes = np.kron(same, 1 - same) + np.kron(1 - same, same)
    shuffle = rng.permutation(size**2)
    costs = (np.kron(flow, far) + 4096 * clashes)[np.ix_(shuffle, shuffle)]
    pairs, both = np.argwhere(np.triu(costs)), np.array([[0, 0], [0, 1]])
    batches = [(np.arange(size**2)[:, None], [0, 4096]), (pairs, -np.multiply.outer(costs[tuple(pairs.T)], both))]
    mode = cavity.most_probable(cavity.FactorGraph.from_batches([2] * size**2, batches))
    least = min((flow * far[np.ix_(order, order)]).sum() / 2 for order in itertools.permutations(range(size)))
    assert mode.optimal
    assert mode.log_weight == 4096 * size - least


def test_a_planted_state_is_proved_and_its_neighbours_are_ranked():
    planted = np.random.default_rng(0).choice([-1, 1], 300)
    J = generators.random_regular(300, 6).toarray() * np.outer(planted, planted)
    first, *others = cavity.best_states(cavity.ising(J), 5, {0: int(planted[0])})
    np.testing.assert_array_equal(2 * first.state - 1, planted)
    assert (first.method, first.optimal) == ("exact", True)
    assert [(mode.log_weight, mode.upper_bound, mode.optimal) for mode in others] == [(888, 900, False)] * 4


def test_the_search_satisfies_a_wide_formula():
    mode = cavity.most_probable(generators.random_sat(300, 1000))
    assert (mode.method, mode.log_weight, mode.optimal) == ("exact", 0, True)


def test_a_search_repeats_and_states_its_gap():
    first, second = (cavity.most_probable(cavity.ising(plus_minus((7, 7, 7)))) for _ in range(2))
    np.testing.assert_array_equal(first.state, second.state)
    assert not first.optimal
    assert first.log_weight < first.upper_bound == second.upper_bound < 3 * 7 * 7 * 6


@pytest.mark.parametrize("seconds", [0.001, 0.2])
def test_the_seconds_end_a_search(ticking, seconds):
    model = cavity.ising(plus_minus((7, 7, 7)))
    modes = [cavity.most_probable(model, over=over, seconds=seconds) for over in (None, range(100))]
    for mode in [*modes, *cavity.best_states(model, 3, seconds=seconds)]:
        assert -math.inf < mode.log_weight < mode.upper_bound < math.inf


def test_ctrl_c_returns_the_best_so_far_only_from_an_anytime_search():
    def interrupt(stage, fraction):
        if stage.startswith("Re-optimising"):
            raise KeyboardInterrupt

    model = cavity.ising(plus_minus((7, 7, 7)))
    assert cavity.most_probable(model, seconds=1e6, progress=interrupt).log_weight > 1.6 * 343
    with pytest.raises(KeyboardInterrupt):
        cavity.most_probable(model, progress=interrupt)


@pytest.mark.parametrize("options", [{"over": [0, 0]}, {"over": "0"}, {"over": [9]}, {"seconds": 0}, {"seed": -1}])
def test_bad_options_are_refused(options):
    with pytest.raises(cavity.InputError):
        cavity.most_probable(glass(2), **options)


def test_the_sampler_conforms_to_dimod():
    dimod, ocean = pytest.importorskip("dimod"), pytest.importorskip("cavity.ocean")
    testing = pytest.importorskip("dimod.testing")
    testing.assert_sampler_api(ocean.Sampler())
    suite = testing.load_sampler_bqm_tests(ocean.Sampler)(type("Suite", (unittest.TestCase,), {}))
    unittest.defaultTestLoader.loadTestsFromTestCase(suite).run(outcome := unittest.TestResult())
    assert outcome.testsRun > 10
    assert not outcome.failures + outcome.errors
    model = dimod.generators.gnp_random_bqm(8, 0.7, "BINARY", random_state=1)
    lowest = ocean.Sampler().sample(model, num_reads=5).record.energy
    assert lowest == pytest.approx(np.sort(dimod.ExactSolver().sample(model).record.energy)[:5])


@pytest.mark.parametrize("parents", [10, 40])
def test_the_likeliest_cause_of_a_wide_noisy_or(parents):
    strengths = np.linspace(0.2, 0.9, parents)
    factors = [([k], [0.9, 0.1]) for k in range(parents)] + [(range(parents + 1), cavity.noisy_or(strengths))]
    mode = cavity.most_probable(cavity.FactorGraph([2] * (parents + 1), factors), {parents: 1})
    assert np.flatnonzero(mode.state).tolist() == [parents - 1, parents]
    assert mode.log_weight == pytest.approx(np.log(0.9 ** (parents - 1) * 0.1 * 0.9))


def test_a_long_strip_is_still_solved_exactly():
    assert cavity.most_probable(cavity.image_model(np.random.default_rng(0).random((3, 2000, 4)) * 4, 1.2)).optimal


def test_a_wide_contradiction_is_reported():
    pairs = itertools.combinations(range(30), 2)
    factors = [(pair, 1 - np.eye(3)) for pair in pairs]
    with pytest.raises(cavity.Infeasible):
        cavity.most_probable(cavity.FactorGraph([3] * 30, factors))
