"""Random couplings, spin glasses and formulas."""

from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.model.checks import require_count, require_few_variables, require_number
from cavity.model.clauses import satisfiability
from cavity.model.couplings import Couplings, couplings_of
from cavity.model.factor_graph import FactorGraph
from cavity.model.graphs import Seed
from cavity.model.pairwise import ising
from cavity.model.variables import Variables
from cavity.numerics.arrays import equal_rows
from cavity.numerics.memory import require_memory

# Each has mean 0. The scale is the standard deviation, the size, and the half-width.
_DISTRIBUTIONS = {
    "normal": lambda rng, count: rng.standard_normal(count),
    "binary": lambda rng, count: rng.choice([-1.0, 1.0], count),
    "uniform": lambda rng, count: rng.uniform(-1.0, 1.0, count),
}


def random_couplings(
    graph: Any, scale: float = 1.0, *, mean: float = 0.0, distribution: str = "normal", seed: Seed = 0
) -> Any:
    """A sparse symmetric matrix with mean + scale x on each edge, for x normal, binary (±1) or uniform (-1, 1)."""
    return _draw(graph, scale, mean, distribution, np.random.default_rng(seed)).to_sparse()


def spin_glass(
    graph: Any, coupling: float, field: float = 0.0, *, mean: float = 0.0, distribution: str = "normal", seed: Seed = 0
) -> FactorGraph:
    """An Ising model with `random_couplings` of scale `coupling`, and fields of scale `field` and mean 0."""
    require_number(field, "field")
    rng = np.random.default_rng(seed)
    couplings = _draw(graph, coupling, mean, distribution, rng)
    return ising(couplings, field * _DISTRIBUTIONS[distribution](rng, couplings.size))


def random_sat(n: int, clauses: int, k: int = 3, *, seed: Seed = 0) -> FactorGraph:
    """Uniform random k-SAT: each clause has k distinct variables, each negated with probability 1/2."""
    require_count(n, "n", 1)
    require_count(clauses, "clauses")
    require_count(k, "k", 1, n)
    require_few_variables(n)
    require_memory(40.0 * clauses * k, "This formula", "Use fewer clauses.")
    rng = np.random.default_rng(seed)
    scopes = np.empty((clauses, k), np.int64)
    # Floyd's sampling without replacement, for all clauses at once.
    for column, last in enumerate(range(n - k, n)):
        drawn = rng.integers(last + 1, size=clauses)
        scopes[:, column] = np.where((scopes[:, :column] == drawn[:, None]).any(axis=1), last, drawn)
    literals = (scopes + 1) * rng.choice([-1, 1], scopes.shape)
    return satisfiability(Variables(np.full(n, 2)), equal_rows(literals))


def _draw(graph: Any, scale: float, mean: float, distribution: str, rng: np.random.Generator) -> Couplings:
    require_number(scale, "The scale of the couplings")
    require_number(mean, "mean")
    if distribution not in _DISTRIBUTIONS:
        raise InputError(f"The distribution must be one of {', '.join(_DISTRIBUTIONS)}, not {distribution!r}.")
    couplings = couplings_of(graph)
    return couplings._replace(values=mean + scale * _DISTRIBUTIONS[distribution](rng, len(couplings.values)))
