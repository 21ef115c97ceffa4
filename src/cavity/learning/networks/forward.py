"""What learning asks of inference, again and again, and so within a small budget."""

from contextlib import suppress

import numpy as np

from cavity.errors import NotConverged
from cavity.inference.exact.method import Exact
from cavity.inference.queries.plan import compile
from cavity.inference.sample import sample
from cavity.learning.networks.features import Features, Parameters
from cavity.model.factor_graph import FactorGraph
from cavity.numerics.arrays import Flags, Ints

_QUICKLY_EXACT = Exact(max_entries=2.0**22)


def is_quickly_exact(features: Features, links: Flags) -> bool:
    ones = Parameters(features.spread(links) * 1.0, np.ones(len(features.owners)))
    return compile(features.model(ones, np.argwhere(np.triu(links))), _QUICKLY_EXACT).is_exact


def states_of(model: FactorGraph, count: int, seed: int | np.random.Generator) -> Ints:
    """Left to itself, `sample` would spend many seconds on exact draws where chains do as well."""
    if not compile(model, _QUICKLY_EXACT).is_exact:
        with suppress(NotConverged):
            return np.asarray(sample(model, count, seed, burn_in=300, thin=3, move="gibbs"))
    return np.asarray(sample(model, count, seed, thin=3))
