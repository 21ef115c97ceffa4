"""Lower eta only where the scheme stalls.

Any large disordered model has a few rare, strongly coupled spots with no solution at eta = 1. Lowering eta
everywhere for their sake would cost accuracy everywhere.
"""

import numpy as np

from cavity.inference.loops.pattern import RegionPattern
from cavity.inference.regions.graph import RegionGraph
from cavity.numerics.arrays import Floats

LEAST_REGIONS = 2000
"""In a smaller model no trouble counts as local."""
PATIENCE = 3
MOST_ROUNDS = 10

_STEP = 0.1
_LEAST_ETA = 0.45
_MOST_LOWERED = 0.05
# Spots that still move by this share of the worst would be the next to stall.
_SLOW = 0.02


def lowered(graph: RegionGraph, pattern: RegionPattern, etas: Floats, moved: Floats) -> Floats | None:
    """Each outer region's eta, lower around the entries of K that `moved` most. None if those are everywhere."""
    scopes = graph.outer.scopes
    slow = pattern.outer_slots.holding((moved >= _SLOW * moved.max())[pattern.outer_slots.values]).reduce(np.logical_or)
    is_near = np.bincount(scopes.values[scopes.spread(slow)], minlength=graph.size) > 0
    etas = etas - _STEP * scopes.holding(is_near[scopes.values]).reduce(np.logical_or)
    return etas if np.mean(etas < 1) <= _MOST_LOWERED and etas.min() > _LEAST_ETA else None
