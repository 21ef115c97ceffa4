"""Growth on graphs that are not square lattices: each at one size, and at ten times its table entries."""

from functools import partial

import numpy as np
from scipy import sparse

import cavity
from benchmarks.timing import timed
from cavity import generators

_METHODS = ("auto", "bp", "dc")


def _wheel(spokes):
    rim = np.arange(spokes)
    half = sparse.coo_array((np.ones(2 * spokes), (np.tile(rim, 2), np.append((rim + 1) % spokes, [spokes] * spokes))))
    half.resize(spokes + 1, spokes + 1)
    return half + half.T


def _tables(size, states, scopes):
    log_tables = np.random.default_rng(0).normal(0, 0.3, (len(scopes), *[states] * scopes.shape[1]))
    return cavity.FactorGraph.from_batches([states] * size, [(scopes, log_tables)])


def _models(scale):
    def glass(graph, coupling=0.25):
        return generators.spin_glass(graph, coupling, 0.2)

    root, rng = scale**0.5, np.random.default_rng(0)
    grid = np.argwhere(np.triu(generators.lattice((10, 10)).toarray()))
    wide = np.array([rng.choice(100 * scale, 8, replace=False) for _ in range(30 * scale)])
    return {
        "chain": glass(generators.lattice((20_000 * scale,))),
        "wheel": glass(_wheel(10_000 * scale), 0.02),
        "components": glass(sparse.kron(sparse.eye_array(2000 * scale), 1 - np.eye(4))),
        "complete": glass(generators.fully_connected(round(100 * root)), 0.04 / root**0.5),
        "random": glass(generators.random_regular(1000 * scale, 3)),
        "scale-free": glass(generators.barabasi_albert(500 * scale, 2), 0.1),
        "many states": _tables(100, round(20 * root), grid),
        "wide factors": _tables(100 * scale, 2, wide),
    }


def shapes(_):
    small, large = _models(1), _models(10)
    for name in small:
        print(f"{name:13}", end="")
        for method in _METHODS:
            first, second = (timed(partial(cavity.infer, models[name], method), 0.5)[0] for models in (small, large))
            print(f"   {method} {1e3 * first:6.1f} {1e3 * second:7.1f} ms", end="")
        print(flush=True)
