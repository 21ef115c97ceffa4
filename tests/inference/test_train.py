import pickle

import numpy as np
import pytest
from scipy.stats import chisquare

import cavity
from benchmarks import wide_models
from cavity import generators
from cavity.inference.problem import Run
from cavity.inference.reduction import prepared, reduced
from cavity.inference.train.method import Train
from cavity.numerics import threads
from tests.models import TREES, edges, glass, potts_glass, random_model, with_random_tables
from tests.oracle import Enumeration, assert_exact, mean_error

RUN = Run(1e-8, 100)
PLAQUETTES = [[k, k + 1, k + 9, k + 10] for k in range(71) if k % 9 < 8]
HARD_SQUARES = cavity.FactorGraph(
    [2] * 196, [(pair, [[1, 1.4], [1.4, 0]]) for pair in edges(generators.lattice((14, 14)))]
)


def problem_of(model):
    return reduced(prepared(model, None)).problem


def assert_honest(result, truth):
    assert mean_error(result.marginals, truth.marginals) <= 3 * result.error_estimate + 1e-14
    errors = np.abs(result.factor_marginals.flat.values - truth.factor_marginals.flat.values)
    assert errors.mean() <= 3 * result.factor_error_estimate + 1e-14


@pytest.mark.parametrize(
    "model",
    [
        *TREES.values(),
        *(random_model(seed, 9, 14, zeros=0.03) for seed in (0, 1, 3, 4, 5)),
        with_random_tables([2] * 11, [list(range(10)), [0, 10], [10, 5]]),
        with_random_tables([40, 3, 30], [[0, 1], [1, 2], [0, 2]]),
        generators.spin_glass(generators.fully_connected(12), 0.5, 0.3),
    ],
)
def test_small_models_come_out_exact(model):
    assert_exact(cavity.infer(model, Train(), tol=1e-12))


@pytest.mark.parametrize(
    "model",
    [
        glass(15, coupling=1.0),
        potts_glass(generators.triangular((9, 9))),
        with_random_tables([2] * 81, PLAQUETTES),
        HARD_SQUARES,
    ],
)
def test_a_cut_train_states_its_error_and_a_larger_bond_meets_the_target(model):
    truth = cavity.infer(model, "exact")
    assert_honest(cavity.infer(model, Train(bond=6)), truth)
    result = cavity.infer(model, Train())
    assert_honest(result, truth)
    assert result.error_estimate < 1e-8
    assert result.log_z == pytest.approx(truth.log_z, abs=1e-7)


@pytest.mark.parametrize(
    ("graph", "coupling", "mean"),
    [(wide_models.square(32), 1.0, 0.0), (wide_models.square(32), 0.0, 0.4407), (wide_models.mesh(700, 5), 0.6, 0.0)],
)
def test_wide_planar_models_with_shuffled_labels_match_kac_and_ward(graph, coupling, mean):
    graph = wide_models.shuffled(graph, 1)
    model, truth = wide_models.planar_ising(graph, coupling, mean)
    result = cavity.infer(model, Train(), tol=1e-7)
    assert result.log_z == pytest.approx(truth.log_z, abs=1e-6)
    assert mean_error(result.marginals, truth.marginals) < 1e-7
    assert np.abs(wide_models.edge_correlations(result, graph.edges) - truth.correlations).mean() < 4e-7


def test_components_are_swept_one_after_another():
    parts = [glass(12, 0.8, seed=1), glass((2, 30), 0.8, seed=2)]
    shifted = [([v + 144 for v in scope], weights) for scope, weights in parts[1].factors]
    result = cavity.infer(cavity.FactorGraph([2] * 205, [*parts[0].factors, *shifted]), Train(bond=16))
    assert result.log_z == pytest.approx(np.log(2) + sum(cavity.infer(part, "exact").log_z for part in parts), abs=1e-8)


def test_a_qubo_is_as_easy_as_its_ising_model():
    graph = wide_models.square(24)
    couplings = np.random.default_rng(0).normal(0, 1.2, len(graph.edges))
    fields = -2 * wide_models.coupling_matrix(graph.edges, couplings).sum(axis=1)
    batches = (
        (graph.edges, couplings[:, None, None] * [[0, 0], [0, 4]]),
        (np.arange(576)[:, None], fields[:, None] * [0, 1]),
    )
    result = cavity.infer(cavity.FactorGraph.from_batches([2] * 576, batches), Train(bond=16))
    assert np.abs(np.asarray(result.marginals) - 0.5).mean() < 1e-8


def test_a_missed_target_and_a_grid_too_cold_for_floats_are_noticed():
    with pytest.raises(cavity.NotConverged, match="above 1e-09"):
        cavity.infer(glass(16, coupling=1.0), Train(bond=4, target=1e-9))
    with pytest.raises(cavity.NotConverged, match="disagreed") as raised:
        cavity.infer(glass(16, coupling=60.0), Train())
    assert raised.value.result.log_z is None


@pytest.mark.parametrize(
    "graph", [generators.fully_connected(200), generators.random_regular(6000, 3), generators.erdos_renyi(500, 8)]
)
def test_graphs_far_from_flat_are_refused(graph):
    model = generators.spin_glass(graph, 0.3)
    assert not list(Train().attempts(problem_of(model), RUN))
    with pytest.raises(cavity.TooLarge, match="far from flat"):
        cavity.infer(model, Train())


@pytest.mark.parametrize(
    "model", [glass((3, 3), 0.4), generators.random_sat(7, 10), potts_glass(generators.lattice((2, 3)))]
)
def test_draws_follow_the_joint_distribution(model):
    reduction = reduced(prepared(model, None))
    draws = reduction.states(Train().solve(reduction.problem, RUN).draw(40_000, np.random.default_rng(0)))
    expected = 40_000 * Enumeration(model).probabilities
    counts = np.bincount(np.ravel_multi_index(draws.T, model.cardinalities), minlength=len(expected))
    assert not counts[expected == 0].any()
    assert chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-3


def test_draws_of_a_cut_train_keep_the_constraints_and_the_marginals():
    problem = problem_of(HARD_SQUARES)
    solution = Train(bond=8).solve(problem, RUN)
    draws = solution.draw(2000, np.random.default_rng(0))
    assert not draws[:, problem.factors.scopes.values.reshape(-1, 2)].prod(axis=2).any()
    np.testing.assert_allclose(draws.mean(axis=0), solution.marginals[1::2], atol=0.05)


def test_distant_covariances_survive_a_pickle():
    model = potts_glass(generators.lattice((3, 3)), strength=1.0)
    result = pickle.loads(pickle.dumps(cavity.infer(model, Train())))
    np.testing.assert_allclose(result.covariance(0, 8), Enumeration(model).covariance(0, 8), atol=1e-12)


def test_threads_change_no_bit(monkeypatch):
    results = []
    for count in (1, 2):
        monkeypatch.setattr(threads, "THREADS", count)
        results.append(cavity.infer(glass(20, 1.0), Train(bond=8)))
    assert results[0].log_z == results[1].log_z
    np.testing.assert_array_equal(results[0].marginals, results[1].marginals)


@pytest.mark.parametrize(("coupling", "field"), [(3.0, 0.2), (5.0, 0.6)])
def test_a_phase_that_both_ends_dislike_can_still_win(coupling, field):
    bands = field * np.repeat([1, -1.2, -1.2, 1], 15 * 12)
    model = cavity.ising(coupling * generators.lattice((60, 12)), bands)
    result, truth = cavity.infer(model, Train()), cavity.infer(model, "exact")
    assert mean_error(result.marginals, truth.marginals) < 1e-9
    assert result.log_z == pytest.approx(truth.log_z, abs=1e-8)
