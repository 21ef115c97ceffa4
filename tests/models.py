"""Small models for the tests, and the reference data where it is present."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import cavity
from cavity import generators

DATA = Path(__file__).parents[2] / "shared" / "data"
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="The reference data is not beside the project.")


def glass(side, coupling=0.3, field=0.2, seed=0):
    return generators.spin_glass(generators.lattice(np.broadcast_to(side, 2).tolist()), coupling, field, seed=seed)


def with_random_tables(cardinalities, scopes, strength=1.0, zeros=0.0, seed=0):
    rng = np.random.default_rng(seed)
    factors = []
    for scope in scopes:
        shape = [cardinalities[variable] for variable in scope]
        factors.append((scope, np.exp(strength * rng.normal(size=shape)) * (rng.random(shape) >= zeros)))
    return cavity.FactorGraph(cardinalities, factors)


def random_model(seed, size=7, factors=9, strength=1.0, zeros=0.0):
    """Mixed state counts and arities, with unsorted scopes."""
    rng = np.random.default_rng(seed)
    scopes = [rng.choice(size, rng.integers(1, 4), replace=False).tolist() for _ in range(factors)]
    return with_random_tables(rng.integers(1, 5, size).tolist(), scopes, strength, zeros, seed)


def random_network(seed, zeros=0.0, size=7):
    """A Bayesian network whose children lie on any axis."""
    rng = np.random.default_rng(seed)
    states, order, factors = rng.integers(1, 4, size), rng.permutation(size), []
    for place, child in enumerate(order):
        scope = rng.permutation([*rng.choice(order[:place], rng.integers(min(place, 2) + 1), replace=False), child])
        table, axis = rng.random(states[scope]), list(scope).index(child)
        table *= (rng.random(table.shape) >= zeros) | (table == table.max(axis, keepdims=True))
        factors.append((scope.tolist(), table / table.sum(axis, keepdims=True)))
    return cavity.FactorGraph(states, factors)


def latin_squares(order):
    cells = itertools.combinations(range(order**2), 2)
    pairs = [(a, b) for a, b in cells if a // order == b // order or a % order == b % order]
    return cavity.FactorGraph([order] * order**2, [(pair, 1 - np.eye(order)) for pair in pairs])


def edges(graph):
    return [[i, j] for i, j in np.transpose(graph.nonzero()).tolist() if i < j]


def potts_glass(graph, states=3, strength=0.4, seed=0):
    size = graph.shape[0]
    return with_random_tables([states] * size, [[i] for i in range(size)] + edges(graph), strength, seed=seed)


TREES = {
    "spins": generators.spin_glass(generators.barabasi_albert(9, 1), 0.8, 0.5),
    "mixed": with_random_tables([2, 3, 4, 2, 3, 2], [[2, 0, 1], [3, 2], [5, 3, 4], [1], [4]]),
    "disconnected": with_random_tables([2, 3, 2, 2, 3], [[0, 1], [3, 2], [2, 4]]),
    "lone and one-state variables": with_random_tables([3, 1, 2, 1, 2, 4], [[1, 2], [2, 3, 4], [1], []]),
    "repeated scopes": with_random_tables([2, 3, 2], [[0, 1], [1, 0], [0, 1], [1, 2], [2], [2]]),
    "nested scopes": with_random_tables([2, 3, 2, 2], [[0, 1, 2], [2, 0], [1, 2], [2, 3]]),
    "equality constraints": cavity.FactorGraph(
        [3, 3, 3, 2], [([0, 1], np.eye(3)), ([1, 2], np.eye(3)), ([0], [1, 2, 3]), ([2, 3], [[1, 2], [0, 1], [3, 1]])]
    ),
    "weights of 1e150": cavity.FactorGraph(
        [2] * 5,
        [([k, k + 1], [[1e150, 3e149], [1, 2e150]]) for k in range(3)] + [([3, 4], [[1e-150, 1], [1e150, 1]])],
    ),
    "evidence": with_random_tables([2, 3, 2, 2], [[0, 1], [1, 2], [2, 3], [3, 0]]).given({0: 1, 2: [0.2, 3]}),
    "all observed": with_random_tables([2, 3], [[0, 1]]).given({0: 1, 1: 2}),
    "no factors": cavity.FactorGraph([2, 2]),
    "no variables": cavity.FactorGraph([]),
}

LAWN = cavity.FactorGraph(
    {"rain": ["no", "yes"], "grass": ["dry", "wet"]},
    [(["rain"], [0.8, 0.2]), (["rain", "grass"], [[0.9, 0.1], [0.2, 0.8]])],
)
