from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cavity
from cavity import generators
from cavity.inference.buckets.order import find_order
from cavity.inference.buckets.rotations import rotate
from cavity.inference.reduction import reduced
from cavity.methods import Exact
from cavity.numerics import threads
from tests.models import TREES, edges, glass, potts_glass, random_model, random_network, with_random_tables
from tests.oracle import Enumeration, assert_exact


@given(st.integers(0, 10**6), st.sampled_from([1.0, 100.0]), st.sampled_from([0.0, 0.3]))
def test_equals_enumeration(seed, strength, zeros):
    model = random_model(seed, strength=strength, zeros=zeros)
    if Enumeration(model).log_z == -np.inf:
        with pytest.raises(cavity.Infeasible):
            cavity.infer(model, "exact")
    else:
        assert_exact(cavity.infer(model, "exact"))


@pytest.mark.parametrize(
    "model",
    [generators.spin_glass(generators.fully_connected(15), 0.3, 0.3), potts_glass(generators.fully_connected(9))],
)
def test_buckets_of_many_chunks(model):
    assert_exact(cavity.infer(model, "exact"))


def test_buckets_shared_among_threads():
    size, coupling = 22, 0.06
    result = cavity.infer(cavity.ising(coupling * generators.fully_connected(size), 0.1), "exact")
    # In the Curie-Weiss model the weight depends on the total spin alone.
    counts = np.poly1d([1, 1]) ** size
    totals = np.arange(-size, size + 1, 2)
    weights = counts.coeffs * np.exp(coupling * (totals**2 - size) / 2 + 0.1 * totals)
    assert result.log_z == pytest.approx(np.log(weights.sum()), rel=1e-12)
    np.testing.assert_allclose(result.magnetizations, weights @ totals / weights.sum() / size)


def test_a_long_ring_against_its_transfer_matrix():
    size = 20_000
    result = cavity.infer(cavity.ising(0.7 * generators.lattice([size], periodic=True)), "exact")
    assert result.log_z == pytest.approx(size * np.log(2 * np.cosh(0.7)), rel=1e-12)
    np.testing.assert_allclose(result.correlations.array, np.tanh(0.7))


def test_covariances_of_any_two_variables():
    model = random_model(1).given({2: 0})
    result, truth = cavity.infer(model, "exact"), Enumeration(model)
    for a in model.variables:
        for b in model.variables:
            np.testing.assert_allclose(result.covariance(a, b), truth.covariance(a, b), atol=1e-12)


@pytest.mark.parametrize(("side", "method"), [(60, Exact()), (12, Exact(max_entries=1e4)), (12, Exact(max_memory=1e3))])
def test_refuses_what_is_too_large(side, method):
    with pytest.raises(cavity.TooLarge, match="auto"):
        cavity.infer(glass(side), method)


@given(st.integers(0, 10**6), st.sampled_from(["exact", "bp"]))
def test_joints_equal_enumeration(seed, method):
    model = random_model(seed).given({1: 0}) if method == "exact" else TREES["mixed"]
    few = np.random.default_rng(seed).permutation(6)[: 1 + seed % 4].tolist()
    np.testing.assert_allclose(cavity.infer(model, method).joint(*few), Enumeration(model).marginal(*few), atol=1e-7)


def test_threads_change_no_bit(monkeypatch):
    model, found = glass((19, 21), 0.6), []
    for count in (1, 3):
        monkeypatch.setattr(threads, "THREADS", count)
        found.append(cavity.infer(model, "exact").factor_marginals.flat.values)
    np.testing.assert_array_equal(*found)


def test_slices_give_the_whole_answer():
    model = with_random_tables([3] * 49, edges(generators.lattice((7, 7))), zeros=0.1)
    whole, sliced = (cavity.infer(model, Exact(max_memory=memory)) for memory in (None, 3e4))
    assert "slices" in sliced.details
    assert sliced.log_z == pytest.approx(whole.log_z, rel=1e-12)
    np.testing.assert_allclose(sliced.factor_marginals.flat.values, whole.factor_marginals.flat.values, atol=1e-12)
    np.testing.assert_allclose(sliced.covariance(24, 3), whole.covariance(24, 3), atol=1e-12)

    problem, rng = reduced(model).problem, np.random.default_rng(0)
    elimination = Exact(max_memory=3e4).plan(problem.structure)
    best = problem.log_weight(elimination.mode(problem.potentials)) + reduced(model).log_constant
    assert best == pytest.approx(cavity.most_probable(model).log_weight)
    samples = reduced(model).states(elimination.draw(problem.potentials, 5000, rng))
    np.testing.assert_allclose(np.eye(3)[samples].mean(axis=0), whole.marginals, atol=0.03)


def test_slices_run_on_an_executor_and_resume(tmp_path):
    class Counting(ThreadPoolExecutor):
        tasks = 0

        def submit(self, *arguments):
            self.tasks += 1
            return super().submit(*arguments)

    def solve(model):
        with Counting(2) as pool:
            return cavity.infer(model, Exact(max_memory=4e4, executor=pool, store=tmp_path)).log_z, pool.tasks

    log_z, tasks = solve(glass(9))
    assert log_z == pytest.approx(cavity.infer(glass(9)).log_z)
    assert tasks > 1
    next(tmp_path.glob("*.npz")).unlink()
    assert solve(glass(9)) == (log_z, 1)
    assert solve(glass(9, seed=1))[0] == pytest.approx(cavity.infer(glass(9, seed=1)).log_z)


def test_rotations_mend_a_poor_order():
    structure = reduced(generators.spin_glass(generators.random_regular(60, 3), 1.0, 0.0)).problem.structure
    order = rotate(structure.tree(structure.free), 2e5, 0)
    assert sorted(order) == list(range(60))
    assert structure.tree(order).entries.sum() < 2 * find_order(structure, 2.0**30).entries
    assert structure.tree(order).entries.sum() < structure.tree(structure.free).entries.sum() / 100


@given(st.integers(0, 10**6), st.booleans())
def test_samples_follow_the_joint_distribution(seed, is_network):
    model = (random_network(seed, 0.3, 5) if is_network else random_model(seed, 5, 6, zeros=0.1)).given({seed % 5: 0})
    truth, count = Enumeration(model), 20_000
    if truth.log_z == -np.inf:
        with pytest.raises(cavity.Infeasible):
            cavity.sample(model, count)
        return
    samples, p = cavity.sample(model, count, seed), truth.probabilities
    seen = np.bincount(np.ravel_multi_index(samples.T, model.cardinalities), minlength=len(p))
    assert samples.exact
    assert (abs(seen - count * p) <= 5 * np.sqrt(count * p) + 2 * (p > 0)).all()


@pytest.mark.parametrize("name", ["win95pts", "hailfinder", "pigs"])
@pytest.mark.skipif(not find_spec("pgmpy"), reason="The networks come with pgmpy.")
def test_samples_of_published_networks(name):
    model, count = cavity.read(Path(find_spec("pgmpy").origin).parent / f"utils/example_models/{name}.bif.gz"), 20_000
    for evidence in ({}, {model.variables[-1]: model.variables.states(-1)[0]}):
        samples, p = (
            cavity.sample(model, count, evidence=evidence),
            cavity.infer(model, evidence=evidence).marginals.flat,
        )
        seen = np.bincount((samples + p.starts[:-1]).ravel(), minlength=len(p.values))
        assert samples.exact
        assert (abs(seen - count * p.values) <= 4.5 * np.sqrt(count * p.values * (1 - p.values)) + 2).all()
