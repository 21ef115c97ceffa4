import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cavity
from cavity import generators
from cavity.inference.queries.relevance import dependencies_of, relevant_part
from cavity.methods import Auto
from tests.models import LAWN, glass, random_model, random_network
from tests.oracle import Enumeration, assert_exact

SEEDS = st.integers(0, 10**6)
ZEROS = st.sampled_from([0.0, 0.3])
MODELS = st.builds(random_network, SEEDS, ZEROS) | st.builds(
    random_model, SEEDS, strength=st.sampled_from([1.0, 120.0]), zeros=st.sampled_from([0.0, 0.1])
)


def random_evidence(model, rng):
    """Hard, soft and missing findings."""
    evidence = {}
    for variable in rng.choice(len(model.variables), rng.integers(4), replace=False).tolist():
        states = model.cardinalities[variable]
        soft = np.append(rng.random(states - 1) * (rng.random(states - 1) < 0.8), 0.5)
        evidence[variable] = [int(rng.integers(states)), int(rng.integers(states)), soft, None][rng.integers(4)]
    return evidence


@given(MODELS, SEEDS)
def test_one_question_equals_enumeration(model, seed):
    rng, plan = np.random.default_rng(seed), cavity.compile(model)
    for count in (None, 1, 1, 3):
        evidence, targets = random_evidence(model, rng), count and rng.choice(7, count, replace=False).tolist()
        truth = Enumeration(model.given(evidence))
        if truth.log_z == -np.inf:
            with pytest.raises(cavity.Infeasible):
                plan.infer(evidence, targets)
            continue
        result, few = plan.infer(evidence, targets), rng.choice(7, 3, replace=False).tolist()
        assert list(result.variables) == (targets or list(model.variables))
        assert_exact(result)
        assert result.log_z_bounds == pytest.approx((truth.log_z, truth.log_z))
        np.testing.assert_allclose(result.joint(*few), truth.marginal(*few), atol=1e-9)
        np.testing.assert_allclose(result.covariance(*few[:2]), truth.covariance(*few[:2]), atol=1e-9)


@given(MODELS, SEEDS, st.sampled_from([None, [4], [5, 0]]))
def test_many_rows_equal_enumeration(model, seed, targets):
    rng = np.random.default_rng(seed)
    rows = [random_evidence(model, rng) for _ in range(11)]
    results = cavity.compile(model).infer_many(rows, targets)
    for k, truth in enumerate(Enumeration(model.given(row)) for row in rows):
        assert results.impossible[k] == (truth.log_z == -np.inf)
        assert results.log_z[k] == pytest.approx(truth.log_z)
        for label in targets or model.variables:
            expected = 0 if results.impossible[k] else truth.marginal(label)
            np.testing.assert_allclose(results.marginals[label][k], expected, atol=1e-9)


def test_rows_whose_weights_would_underflow():
    sensors = [([0, k], [[1, 1e-9], [1e-9, 1]]) for k in range(1, 102)]
    row = {k: k % 2 for k in range(1, 102)}
    results = cavity.compile(cavity.FactorGraph([2] * 102, sensors)).infer_many([row, {}] * 4)
    np.testing.assert_allclose(results.marginals[0][:2], [[1e-9, 1], [0.5, 0.5]], rtol=1e-6)
    assert results.log_z[0] == pytest.approx(50 * np.log(1e-9))


def test_rows_with_large_messages_equal_single_questions():
    plan, rows = cavity.compile(glass(14, 1.0)), [{k: 1, 100 + k: -1} for k in range(20)]
    results = plan.infer_many(rows)
    for k in (0, 9, 19):
        np.testing.assert_allclose(results.marginals.flat[k], results[k].marginals.flat.values, atol=1e-12)
        assert results.log_z[k] == pytest.approx(results[k].log_z, rel=1e-12)


def test_barren_and_separated_parts_go():
    step = [[0.9, 0.1], [0.0, 1.0]]
    model = cavity.FactorGraph([2] * 9, [([0], [0.5, 0.5])] + [([k, k + 1], step) for k in range(8)])
    part = relevant_part(dependencies_of(model), model.given({3: 0}).log_evidence, np.array([5]), False)
    assert part.structure.free.tolist() == [4, 5]
    assert part.factors.scopes.values.tolist() == [3, 4, 4, 5]
    with pytest.raises(cavity.Infeasible):
        cavity.compile(model).infer({1: 1, 3: 0}, [5])


def test_a_target_of_a_network_too_wide_as_a_whole():
    rng = np.random.default_rng(0)
    causes = [([k], [0.7, 0.3]) for k in range(150)]
    effects = [([*rng.choice(150, 3, replace=False), k], rng.dirichlet([1, 1], (2, 2, 2))) for k in range(150, 900)]
    plan, (scope, table) = cavity.compile(model := cavity.FactorGraph([2] * 900, causes + effects)), effects[0]
    assert not plan.is_exact
    expected = np.einsum("a,b,c,abcd->d", *[[0.7, 0.3]] * 3, table)
    np.testing.assert_allclose(plan.infer(targets=[scope[-1]]).marginals[scope[-1]], expected)
    samples = cavity.sample(model, 4000)
    assert samples.exact
    assert samples[:, scope[-1]].mean() == pytest.approx(expected[1], abs=0.03)


def test_a_plan_too_wide_to_be_exact_approximates():
    model, rows = glass(6), [{0: 1}, {0: -1, 7: 1}]
    results, exact = (cavity.compile(model, how).infer_many(rows, [8]) for how in (Auto(max_entries=10), "exact"))
    whole = cavity.compile(model, Auto(max_entries=10)).infer_many(rows)
    assert (whole.error_estimate > 0).all()
    assert whole[1].method != "exact"
    for found in (results, whole):
        np.testing.assert_allclose(found.marginals[8], exact.marginals[8], atol=1e-5)
        np.testing.assert_allclose(found.log_z, exact.log_z, atol=1e-4)


def test_a_plan_takes_new_numbers():
    plan = cavity.compile(glass(3))
    assert_exact(plan.with_model(glass(3, seed=1)).infer({2: 1}))
    with pytest.raises(cavity.InputError, match="scopes"):
        plan.with_model(cavity.ising(generators.lattice([9])))


CELLS = {"rain": [None, "yes", None, "no", None], "grass": ["wet", None, None, "dry", "dry"]}


@pytest.mark.parametrize(
    "rows",
    [
        CELLS,
        pd.DataFrame(CELLS),
        pd.DataFrame(CELLS, dtype="category"),
        pd.DataFrame(CELLS | {"rain": [None, True, None, False, None]}),
        pd.DataFrame(CELLS | {"grass": [1, None, None, 0, 0]}),
        pd.DataFrame(CELLS | {"grass": [[0, 1], None, [1, 1], "dry", {"wet": 0, "dry": 1}]}),
        pl.DataFrame(CELLS),
        pl.DataFrame(CELLS, schema_overrides={"rain": pl.Categorical, "grass": pl.Enum(["wet", "dry"])}).lazy(),
        pl.DataFrame(CELLS | {"grass": [1.0, np.nan, None, 0.0, 0.0]}),
        [row for _, row in pd.DataFrame(CELLS).iterrows()],
        "Cases\n\nRain;Grass\nNA;wet\nyes;\n?;?\nNo;DRY\n;dry\n",
        ",rain,grass\n0,,wet\n1,yes,\n,,\n2,,\n3,no,dry\n4,,dry\n,,\n",
        "Cases,\r\n,\r\nrain,grass\r\n,wet\r\nyes,\r\n,\r\n\r\nno,dry\r\n,dry\r\n",
    ],
)
def test_rows_as_people_hold_them(rows, tmp_path):
    if isinstance(rows, str):
        (tmp_path / "cases.csv").write_text(rows)
        rows = tmp_path / "cases.csv"
    results = cavity.compile(LAWN).infer_many(rows)
    np.testing.assert_allclose(results.marginals["rain"]["yes"], [2 / 3, 1, 0.2, 0, 0.04 / 0.76])
    np.testing.assert_allclose(np.exp(results.log_z), [0.24, 0.2, 1, 0.72, 0.76])
    assert results.to_pandas()["rain=yes"][1] == 1


def test_an_unknown_column_or_state_is_refused_by_name():
    plan = cavity.compile(LAWN)
    with pytest.raises(cavity.InputError, match="'lawn'"):
        plan.infer_many({"lawn": ["wet"]})
    with pytest.raises(cavity.InputError, match=r"Row 1.*'damp'"):
        plan.infer_many({"grass": ["wet", "damp"]})
    mapped = plan.infer_many({"id": [7], "lawn": ["wet"]}, columns={"id": None, "lawn": "grass"})
    assert mapped.marginals["rain"][0, 1] == pytest.approx(2 / 3)
    assert len(plan.infer_many([])) == 0


def test_a_result_with_targets_says_what_it_lacks_and_survives_pickling():
    result = pickle.loads(pickle.dumps(cavity.compile(LAWN).infer({"grass": "wet"}, "rain")))
    assert (result.marginals["rain"]["yes"], result.log_z) == pytest.approx((2 / 3, np.log(0.24)))
    with pytest.raises(cavity.InputError, match="targets"):
        result.marginals["grass"]


@pytest.mark.parametrize("scale", [1.0, 1e-200, 1e200])
def test_a_long_chain_shares_its_table(scale):
    rng, length = np.random.default_rng(0), 3000
    step, seen = rng.random((12, 12)) * (rng.random((12, 12)) < 0.7) * scale, rng.random((length, 12))
    factors = [([k, k + 1], step) for k in range(length - 1)] + [([k], seen[k]) for k in range(length)]
    model = cavity.FactorGraph([12] * length, factors)
    result = cavity.infer(model, evidence={5: 3})
    assert len(model.shared.log_values) == step.size + seen.size
    assert "tables" not in vars(model)
    copied = cavity.infer(cavity.FactorGraph([12] * length, model.tables), "bp", {5: 3}, tol=1e-12)
    np.testing.assert_allclose(result.marginals, copied.marginals, atol=1e-10)
    assert (result.log_z, result.energy) == pytest.approx((copied.log_z, copied.energy))


def test_a_noisy_or_of_forty_parents():
    strengths, priors = np.random.default_rng(0).random((2, 40)) / 4
    factors = [([k], [1 - p, p]) for k, p in enumerate(priors)] + [(range(41), cavity.noisy_or(strengths, 0.01))]
    model, absent = cavity.FactorGraph([2] * 41, factors), 0.99 * np.prod(1 - strengths * priors)
    result = cavity.infer(model, evidence={40: 1})
    assert result.log_z == pytest.approx(np.log(1 - absent))
    posterior = priors * (1 - absent * (1 - strengths) / (1 - strengths * priors)) / (1 - absent)
    np.testing.assert_allclose(np.asarray(result.marginals)[:, 1], [*posterior, 1])
    assert cavity.compile(model).infer_many([{40: 1}] * 5).marginals[3][4, 1] == pytest.approx(posterior[3])
    assert cavity.sample(model, 5000).mean(axis=0)[40:] == pytest.approx([1 - absent], abs=0.03)


def test_a_noisy_max_equals_its_definition():
    rng = np.random.default_rng(0)
    causes, leak = rng.dirichlet(np.ones(3), (7, 2)), rng.dirichlet(np.ones(3))
    at_most = leak.cumsum()
    for cause in causes:
        at_most = at_most[..., None, :] * cause.cumsum(axis=1)
    priors, states = [([k], rng.random(2)) for k in range(7)], [2] * 7 + [3]
    model = cavity.FactorGraph(states, [*priors, (range(8), cavity.noisy_max(causes, leak))]).given({7: [1, 0, 2]})
    truth = Enumeration(
        cavity.FactorGraph(states, [*priors, (range(8), np.diff(at_most, prepend=0))]).given({7: [1, 0, 2]})
    )
    for method in ("auto", "bp"):
        result = cavity.infer(model, method)
        np.testing.assert_allclose(result.joint(7, 2), truth.marginal(7, 2), atol=1e-7)
        assert result.log_z == pytest.approx(truth.log_z)
    assert cavity.most_probable(model).log_weight == pytest.approx(truth.log_weights.max())


def test_a_network_of_pyagrum_keeps_its_names():
    import pyagrum

    pyagrum.initRandom(1)
    network = pyagrum.fastBN("a{x|y|z}->c{no|yes}<-b[2];c->d[4]")
    expected = pyagrum.getPosterior(network, target="a", evs={"c": "yes", "b": "0"}).toarray()
    assert cavity.infer(network, evidence={"c": "yes", "b": "0"}).marginals["a"]["z"] == pytest.approx(expected[2])
