"""The counted work of the moves, for one replica, in units of about a nanosecond."""

import numpy as np

from cavity.inference.sampling.advance import SPIN_PERIOD, Jumps
from cavity.inference.sampling.system import System

# A relabelling costs about two sweeps.
_RELABELLING_PERIOD = 32


def local_work(system: System) -> float:
    """Of a sweep."""
    degrees, states = np.diff(system.link_starts), system.fields.lengths
    if system.is_spins:
        return float(10 + 0.5 * len(states) + 0.045 * degrees.sum())
    per_link = 0.1 + 0.1 * states if system.is_pairs else 0.9 + 0.4 * states
    return float(10 + degrees @ per_link + (2 + 0.6 * states).sum())


def tally_work(system: System) -> float:
    """Of counting marginals and factor marginals, for each sweep."""
    return (1.5 * system.factors.scopes.rows + 0.1 * len(system.priors)) / (SPIN_PERIOD if system.is_spins else 1)


def cluster_work(system: System) -> float:
    """Of a cluster that takes in half of the model."""
    return 3.0 * system.fields.rows + 1.2 * len(system.link_factors)


def jumps_for(system: System, cluster_share: float, relabels: bool) -> Jumps:
    """With clusters as often as makes their work this share of the sweeps'."""
    period = max(1, round(cluster_work(system) / local_work(system) / cluster_share)) if cluster_share else 0
    return Jumps(period, _RELABELLING_PERIOD * relabels)


def step_work(system: System, jumps: Jumps) -> float:
    """Of a sweep and its share of the jumps."""
    work = local_work(system) * (1 + (2 / jumps.relabelling if jumps.relabelling else 0))
    return work + (cluster_work(system) / jumps.cluster if jumps.cluster else 0)
