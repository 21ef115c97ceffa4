import networkx as nx
import numpy as np
import pytest

from cavity import InputError, TooLarge, generators


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("shape", [(5,), (3, 4), (2, 3, 4), (1, 5)])
def test_lattices(shape, periodic):
    ours = nx.Graph(generators.lattice(shape, periodic=periodic))
    theirs = nx.grid_graph(shape, periodic=[periodic and side > 2 for side in shape])
    assert nx.is_isomorphic(ours, theirs)


def test_dilution():
    assert generators.lattice((100, 100), periodic=True, dilution=0.3).nnz / 40_000 == pytest.approx(0.7, abs=0.02)


def test_a_triangular_lattice_has_six_triangles_at_each_site():
    assert set(nx.triangles(nx.Graph(generators.triangular((5, 6), periodic=True))).values()) == {6}


@pytest.mark.parametrize(("n", "degree"), [(4, 3), (6, 2), (7, 4), (10, 0), (20, 9), (1000, 3)])
def test_random_regular(n, degree):
    for seed in range(5):
        graph = generators.random_regular(n, degree, seed=seed).toarray()
        assert set(graph.sum(axis=0)) == {degree}
        assert set(graph.ravel()) <= {0, 1}
        assert not graph.diagonal().any()


def test_erdos_renyi_degrees_are_poisson():
    degrees = generators.erdos_renyi(20_000, 4).sum(axis=0)
    assert [degrees.mean(), degrees.var()] == pytest.approx([4, 4], rel=0.05)


def test_barabasi_albert_degrees_follow_the_master_equation():
    degrees = generators.barabasi_albert(20_000, 2).sum(axis=0)
    assert [(degrees == k).mean() for k in (2, 3, 4)] == pytest.approx([1 / 2, 1 / 5, 1 / 10], rel=0.08)


def test_each_clause_forbids_one_state():
    formula = generators.random_sat(10, 30, k=4)
    assert [(len(set(scope)), weights.sum()) for scope, weights in formula.factors] == [(4, 15)] * 30


def test_seeds():
    first, again, other = (generators.erdos_renyi(50, 3, seed=seed).toarray() for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_impossible_requests():
    with pytest.raises(InputError, match="even"):
        generators.random_regular(5, 3)
    with pytest.raises(TooLarge):
        generators.lattice((10**5, 10**5))
