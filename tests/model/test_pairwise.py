import itertools

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import cavity

J = np.array([[0, 0.5, -0.3], [0.5, 0, 0.2], [-0.3, 0.2, 0]])
H = np.array([0.1, -0.4, 0.3])


@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sparse.coo_matrix, sparse.csr_array, nx.Graph])
def test_the_ising_convention(form):
    spins = np.array(list(itertools.product([-1, 1], repeat=3)))
    weights = np.exp(1.7 * (np.einsum("ai,ij,aj->a", spins, J, spins) / 2 + spins @ H))
    p = weights / weights.sum()
    m = p @ spins
    result = cavity.infer(cavity.ising(form(J), H, beta=1.7))
    assert result.log_z == pytest.approx(np.log(weights.sum()))
    assert result.entropy == pytest.approx(-p @ np.log(p))
    np.testing.assert_allclose(result.magnetizations, m)
    assert result.correlations[2, 0] == pytest.approx(p @ (spins[:, 0] * spins[:, 2]) - m[0] * m[2])


def test_graph_labels_and_spin_evidence():
    model = cavity.ising(nx.Graph([("a", "b", {"weight": 0.5})]), {"b": 0.2})
    assert cavity.infer(model, evidence={"a": -1}).magnetizations == pytest.approx([-1, np.tanh(-0.3)])
    with pytest.raises(cavity.InputError, match="-1, 1"):
        model.given({"a": 2})


def test_two_state_potts_is_ising():
    potts = cavity.potts(2 * J, np.outer(H, [-1, 1]))
    general = cavity.potts(J[:, :, None, None] * np.array([[1, -1], [-1, 1]]), np.outer(H, [-1, 1]))
    for model in (potts, general):
        np.testing.assert_allclose(cavity.infer(model).marginals, cavity.infer(cavity.ising(J, H)).marginals)


@pytest.mark.parametrize(
    ("couplings", "fields", "complaint"),
    [
        (np.triu(J), None, "symmetric"),
        (J + np.eye(3), None, "itself"),
        (J[:2], None, "square"),
        (J * np.nan, None, "finite"),
        (J, [1, 2], "shape"),
        (nx.Graph([(0, 1, {"J": 2})]), None, "weight"),
    ],
)
def test_bad_couplings(couplings, fields, complaint):
    with pytest.raises(cavity.InputError, match=complaint):
        cavity.ising(couplings, fields)


def test_a_frames_rows_are_matched_by_name():
    J = np.array([[0, 1, 2], [1, 0, 3], [2, 3, 0.0]])
    named, h = pd.DataFrame(J, list("abc"), list("abc")), pd.Series([0.1, 0.2, 0.3], list("abc"))
    expected = cavity.ising(J, h.to_numpy()).tables.log_tables.values
    for frame in (
        named.iloc[::-1],
        named.convert_dtypes(),
        pd.DataFrame(J, list("abc")),
        pl.DataFrame({"": list("cba")} | dict(zip("abc", J[:, ::-1], strict=True))).lazy(),
        np.broadcast_to(J, J.shape),
    ):
        model = cavity.ising(frame, h)
        assert (list(model.variables), model.tables.log_tables.values.tolist()) == (list("abc"), expected.tolist())
    fields = pd.DataFrame([[0, 1], [2, 3], [4, 5]], list("cba"))
    np.testing.assert_allclose(np.log(cavity.potts(named, fields).factors[0].weights), [4, 5])
    with pytest.raises(cavity.InputError, match="row 'x'"):
        cavity.ising(named.rename(index={"b": "x"}))


@pytest.mark.parametrize("options", [{"h": np.ma.array([1, 2], mask=[0, 1])}, {"h": 10**400}, {"beta": 10**400}])
def test_masked_and_enormous_numbers_are_refused(options):
    with pytest.raises(cavity.InputError, match=next(iter(options))):
        cavity.ising([[0, 1], [1, 0]], **options)


def test_a_graphs_fields_are_used():
    (graph := nx.path_graph("ab")).nodes["b"]["field"] = 0.5
    assert np.log([factor.weights[1] for factor in cavity.ising(graph).factors[:2]]).tolist() == pytest.approx([0, 0.5])
