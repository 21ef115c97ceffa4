import itertools

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cavity
from cavity import generators
from cavity.inference.problem import Run
from cavity.inference.propagation.double_loop import DoubleLoop
from cavity.inference.reduction import reduced
from cavity.inference.regions.short_loops import chessboard, short_loops
from cavity.methods import CVM, CVMLR, DC
from tests import thesis
from tests.models import glass, potts_glass, random_model, with_random_tables
from tests.oracle import assert_exact, mean_error

SEEDS = st.integers(0, 10**6)


def rows(ragged):
    return [tuple(ragged.row(k).tolist()) for k in range(ragged.rows)]


@given(SEEDS)
def test_short_loops_are_the_chordless_cycles(seed):
    graph = generators.erdos_renyi(12, 4, seed=seed)
    expected = sorted(tuple(sorted(cycle)) for cycle in nx.chordless_cycles(nx.Graph(graph), 4))
    assert sorted(rows(short_loops(reduced(cavity.ising(graph)).problem))) == expected


@pytest.mark.parametrize("regions", ["loops", "cycles", "windows", "chessboard", "clusters"])
@given(seed=SEEDS)
def test_every_variable_is_counted_once(regions, seed):
    problem = reduced(generators.spin_glass(generators.erdos_renyi(14, 3.5, seed=seed), 0.3)).problem
    graph = CVM(regions=regions, max_entries=64).region_graph(problem, Run(1e-8, 10))
    counts = [
        np.bincount(part.scopes.values, part.scopes.spread(part.counting), 14) for part in (graph.outer, graph.inner)
    ]
    np.testing.assert_allclose(sum(counts), 1)
    assert graph.outer.log_tables.lengths.max() <= 64


@pytest.mark.parametrize("method", ["cvm", "cvm-dc", "cvm-lr"])
@pytest.mark.parametrize("model", [glass((2, 7), 0.9), potts_glass(generators.lattice((2, 4)), strength=1.0)])
def test_exact_on_a_ladder(model, method):
    assert_exact(cavity.infer(model, method, tol=1e-11))


def test_windows_are_exact_on_a_strip_of_three():
    assert_exact(cavity.infer(glass((3, 5), 0.9), CVM(regions="windows"), tol=1e-11))


def test_cycles_hold_a_loop_of_wider_factors():
    model = with_random_tables([2, 3, 2, 2, 2, 3, 2], [[0, 1, 2], [2, 3, 4], [4, 5, 6], [6, 0]], 1.5)
    assert_exact(cavity.infer(model, CVM(regions="cycles"), tol=1e-11))


@given(SEEDS)
def test_clusters_that_need_no_split_are_a_junction_tree(seed):
    assert_exact(cavity.infer(random_model(seed), CVM(regions="clusters", max_entries=2**14), tol=1e-11))


def test_regions_given_by_label():
    ring = cavity.ising(nx.cycle_graph("abcdef"), {"a": 0.3}).given({"c": [1, 2]})
    assert_exact(cavity.infer(ring, CVM(regions=["abcd", "adef"]), tol=1e-11))
    with pytest.raises(cavity.InputError, match="no variable 'z'"):
        cavity.infer(ring, CVM(regions=[["a", "z"]]))


def test_the_convex_double_loop_descends_to_the_same_point():
    model = generators.spin_glass(generators.lattice((3, 3, 3)), 0.3, 0.2)
    graph = CVM().region_graph(reduced(model).problem, Run(1e-8, 10))
    messages = DoubleLoop(graph)
    messages.seed(graph.inner.log_tables.values)
    list(messages.strategies())
    log_z = []
    while messages.sweep() > 1e-7:
        log_z.append(graph.log_z(messages.outer_beliefs(), messages.inner_beliefs())[0])
    assert np.diff(log_z[1:]).min() > -1e-5
    assert log_z[-1] == pytest.approx(cavity.infer(model, "cvm").log_z, abs=1e-5)


def test_plaquette_dc_equals_algorithm_3_1_on_the_black_cells():
    model = generators.spin_glass(generators.lattice((6, 6), periodic=True), 0.3, 0.2)
    problem = reduced(model).problem
    cells = rows(chessboard(problem, short_loops(problem)))
    assert len(cells) == 18
    tables = np.zeros((18, 2, 2, 2, 2))
    for (cell, table), (scope, weights) in itertools.product(zip(cells, tables, strict=True), model.factors):
        if set(scope) <= set(cell):
            # A spin lies in two cells, and an edge in one.
            table += np.log(weights).reshape([2 if spin in scope else 1 for spin in cell]) * len(scope) / 2
    magnetizations, _, _ = thesis.density_consistency(36, np.array(cells), tables, tol=1e-10)
    result = cavity.infer(model, DC(regions="chessboard"), tol=1e-11)
    np.testing.assert_allclose(result.magnetizations, magnetizations, atol=1e-8)


def test_each_step_up_gains_on_a_lattice():
    model, methods = glass(9, 0.45), ["bp", "bethe-lr", "cvm", "cvm-lr", CVMLR(regions="windows")]
    exact = cavity.infer(model, "exact")
    errors = [mean_error(cavity.infer(model, method).marginals, exact.marginals) for method in methods]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 1e-6
    assert cavity.infer(model, "cvm-lr").correlation(20, 50) == pytest.approx(exact.correlation(20, 50), rel=0.05)


def test_a_dense_graph_is_refused_quickly():
    with pytest.raises(cavity.TooLarge, match="clusters"):
        cavity.infer(cavity.ising(0.01 * generators.fully_connected(200)), "cvm")


@pytest.mark.parametrize("method", ["cvm", "cvm-lr"])
@pytest.mark.parametrize("beta", [0.6, 0.7, 1])
def test_an_ordered_ferromagnet_follows_its_field(method, beta):
    model = cavity.ising(generators.lattice((6, 6), periodic=True), 0.05, beta)
    assert cavity.infer(model, method).magnetizations.min() > 0.9


@pytest.mark.parametrize("hub", [0, 70, 150])
def test_a_hub_changes_no_region(hub):
    """A fan is a chain of triangles, on which the loops give a junction tree."""
    rim, J = np.delete(np.arange(151), hub), np.zeros((151, 151))
    J[hub, rim], J[rim[:-1], rim[1:]] = np.random.default_rng(0).normal(0, 0.1, 150), 0.4
    model = cavity.ising(J + J.T, 0.1)
    assert cavity.infer(model, "cvm").log_z == pytest.approx(cavity.infer(model, "exact").log_z, abs=1e-6)
