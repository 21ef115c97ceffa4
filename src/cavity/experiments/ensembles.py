"""The papers' random Ising models, and their measures of error."""

from typing import Any, NamedTuple

import numpy as np

import cavity
from cavity import generators, methods
from cavity.numerics.arrays import Floats


class Draw(NamedTuple):
    """mean + scale x, for x as in `generators.random_couplings`."""

    mean: float = 0.0
    scale: float = 0.0
    distribution: str = "binary"


FERROMAGNET, UNEVEN, GLASS = Draw(1), Draw(1, 0.5, "uniform"), Draw(0, 1)


class Ensemble(NamedTuple):
    graph: str
    """"regular", "scale-free", "random", "complete", or the periodic "square", "diluted", "cubic" or "triangular"."""
    size: int
    """Nodes, or a lattice's side."""
    couplings: Draw
    fields: Draw = Draw()
    degree: int = 4

    def draw(self, seed: int) -> tuple[Any, Floats]:
        rng, size = np.random.default_rng(seed), self.size
        graph = {
            "regular": lambda: generators.random_regular(size, self.degree, seed=rng),
            "scale-free": lambda: generators.barabasi_albert(size, 2, seed=rng),
            "random": lambda: generators.erdos_renyi(size, self.degree, seed=rng),
            "complete": lambda: generators.fully_connected(size),
            "square": lambda: generators.lattice((size,) * 2, periodic=True),
            "diluted": lambda: generators.lattice((size,) * 2, periodic=True, dilution=0.3, seed=rng),
            "cubic": lambda: generators.lattice((size,) * 3, periodic=True),
            "triangular": lambda: generators.triangular((size,) * 2, periodic=True),
        }[self.graph]()
        (mean, scale, distribution), count = self.couplings, graph.shape[0]
        J = generators.random_couplings(graph, scale, mean=mean, distribution=distribution, seed=rng)
        x = rng.choice([-1.0, 1.0], count) if self.fields.distribution == "binary" else rng.uniform(-1, 1, count)
        return J, self.fields.mean + self.fields.scale * x

    def model(self, beta: float, seed: int = 0) -> cavity.FactorGraph:
        return cavity.ising(*self.draw(seed), beta)


def sampled(model: cavity.FactorGraph, full: bool) -> cavity.Result:
    """The papers' truth is a million sweeps."""
    return cavity.infer(model, methods.Gibbs(sweeps=125_000 if full else 25_000))


def attempt(model: cavity.FactorGraph, method: str | methods.Method, **options: Any) -> cavity.Result | None:
    result = cavity.infer(model, method, strict=False, **options)
    return result if result.converged else None


def observed(result: cavity.Result | None, quantity: str) -> Any:
    """An array of "magnetizations" or "correlations", a number such as "entropy", or NaN without a result."""
    return np.nan if result is None else np.asarray(getattr(result, quantity), float)


def error(result: cavity.Result | None, truth: cavity.Result, quantity: str = "correlations") -> float:
    """The root mean square (4.24)."""
    return float(np.sqrt(np.mean((observed(result, quantity) - observed(truth, quantity)) ** 2)))
