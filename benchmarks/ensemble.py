"""Random models of many kinds and strengths, each small enough to solve exactly."""

import numpy as np

import cavity
from cavity import generators
from tests.models import edges, with_random_tables

_EXACT = cavity.methods.Exact(max_entries=2.0**26)


def _lattice(rng):
    return generators.lattice(rng.integers(8, 18, 2).tolist())


def _size(rng, least, most):
    return 2 * int(rng.integers(least // 2, most // 2))


GRAPHS = {
    "square": _lattice,
    "torus": lambda rng: generators.lattice(rng.integers(5, 9, 2).tolist(), periodic=True),
    "diluted": lambda rng: generators.lattice((20, 20), dilution=rng.uniform(0.1, 0.35), seed=rng),
    "triangular": lambda rng: generators.triangular(rng.integers(7, 14, 2).tolist()),
    "cubic": lambda rng: generators.lattice((4, 4, int(rng.integers(3, 7)))),
    "regular": lambda rng: generators.random_regular(_size(rng, 40, 110), 3, seed=rng),
    "Erdos-Renyi": lambda rng: generators.erdos_renyi(_size(rng, 40, 90), rng.uniform(2.5, 4), seed=rng),
    "Barabasi-Albert": lambda rng: generators.barabasi_albert(_size(rng, 30, 80), 2, seed=rng),
    "complete": lambda rng: generators.fully_connected(_size(rng, 12, 22)),
}


def _ising(graph, rng):
    branching = max(graph.sum(axis=0).mean() - 1, 1.5)
    strength, field = np.exp(rng.uniform(np.log(0.4), np.log(2.5))), rng.choice([0.0, 0.05, 0.2, 0.2, 0.6])
    if rng.random() < 0.35:
        mean = strength / branching
        return f"ferromagnet {strength:.1f}", generators.spin_glass(graph, 0.3 * mean, field, mean=mean, seed=rng)
    return f"glass {strength:.1f}", generators.spin_glass(graph, strength / np.sqrt(branching), field, seed=rng)


def _potts(rng):
    states, strength = int(rng.integers(3, 6)), rng.uniform(0.3, 1.5)
    graph = generators.lattice((6, 8)) if rng.random() < 0.5 else generators.random_regular(36, 3, seed=rng)
    size = graph.shape[0]
    if rng.random() < 0.5:
        return f"Potts ferromagnet {strength:.1f}", cavity.potts(strength * graph, rng.normal(0, 0.15, (size, states)))
    return f"Potts glass {strength:.1f}", with_random_tables([states] * size, edges(graph), strength, seed=rng)


def _three_body(rng):
    size, strength = _size(rng, 24, 60), rng.uniform(0.3, 1.5)
    scopes = [rng.choice(size, 3, replace=False).tolist() for _ in range(int(size * rng.uniform(0.8, 1.5)))]
    return f"three-body {strength:.1f}", with_random_tables([2] * size, scopes, strength, seed=rng)


def _formula(rng):
    size, density = _size(rng, 20, 36), rng.uniform(1.0, 3.5)
    return f"3-SAT {density:.1f}", generators.random_sat(size, int(density * size), seed=rng)


def draw(seed):
    """A name, a model, and its exact result."""
    rng = np.random.default_rng(seed)
    while True:
        kind = rng.choice([*GRAPHS, _potts, _potts, _three_body, _three_body, _formula])
        name, model = kind(rng) if callable(kind) else _ising(GRAPHS[kind](rng), rng)
        try:
            return name if callable(kind) else f"{kind} {name}", model, cavity.infer(model, _EXACT)
        except cavity.TooLarge, cavity.Infeasible:
            continue
