"""Population annealing: cool many replicas from beta = 0, and resample them by the weight that each gains.

The product of the mean weights estimates Z without bias. Independent groups give the errors.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from cavity.inference.sampling import costs
from cavity.inference.sampling.advance import SPIN_PERIOD, Blocks, Jumps, ramp
from cavity.inference.sampling.chains import CHUNK
from cavity.inference.sampling.moves import Scratch
from cavity.inference.sampling.system import System, is_unfrustrated
from cavity.inference.sampling.tally import Tally
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.lanes import WIDTH, aligned
from cavity.numerics.progress import report
from cavity.numerics.threads import run_over_range

GROUPS = 16
_CLUSTER_SHARE = 0.25
# Replicas number a quarter of their sweeps: lattices gain from more sweeps, and glasses from more replicas.
_SWEEPS_PER_REPLICA = 4
_MOST_STATES = 2**25


class Size(NamedTuple):
    blocks: int
    """In each group."""
    sweeps: int

    @property
    def replicas(self) -> int:
        return GROUPS * WIDTH * self.blocks


def size_for(system: System, total_sweeps: float, most_sweeps: float) -> Size:
    replicas = max(math.sqrt(total_sweeps / _SWEEPS_PER_REPLICA), total_sweeps / most_sweeps)
    replicas = min(replicas, _MOST_STATES / (WIDTH + system.fields.rows))
    blocks = max(1, round(replicas / (GROUPS * WIDTH)))
    return Size(blocks, round(total_sweeps / (GROUPS * WIDTH * blocks)))


def annealing_jumps(system: System) -> Jumps:
    return costs.jumps_for(system, _CLUSTER_SHARE * is_unfrustrated(system), relabels=True)


class Population:
    def __init__(self, system: System, jumps: Jumps, size: Size, rng: np.random.Generator) -> None:
        self._system, self._rng, self._size = system, rng, size
        self._states = aligned(GROUPS, size.blocks, system.fields.rows, WIDTH)
        self._log_weights, self._log_ratios = np.empty((2, GROUPS, size.blocks, WIDTH))
        self._groups = [
            Blocks(states, log_weights, np.array([rng.integers(2**62), 0]), jumps, Scratch.suiting(system))
            for states, log_weights in zip(self._states, self._log_weights, strict=True)
        ]
        self._work = size.replicas * costs.step_work(system, jumps)
        self.beta, self._swept = 0.0, 0
        priors = system.fields.holding(system.priors).reduce(np.logaddexp)
        self.log_z = np.full(GROUPS, priors.sum())
        """Each group's estimate."""
        self.least_variance = 0.0
        """Of the log of their mean, if replicas forgot each leg in the next."""
        self._run(0.0, 1, lambda _: Tally())

    @property
    def log_weights(self) -> Floats:
        """Of the replicas as the last sweep left them, before any resampling."""
        return self._log_weights.ravel()

    def _run(self, beta: float, sweeps: int, tally_of: Callable[[int], Tally]) -> Floats:
        """Returns the (groups, replicas) log ratios."""
        most, totals = max(SPIN_PERIOD, int(CHUNK / self._work)), np.zeros_like(self._log_ratios)

        def ramp_some(first: int, stop: int) -> None:
            for group in range(first, stop):
                ramp(self._system, self._groups[group], leg, tally_of(group), self._log_ratios[group])

        for left in range(sweeps, 0, -most):
            report("Annealing", min(self._swept / self._size.sweeps, 1.0))
            taken = min(most, left)
            leg = self.beta, beta - (beta - self.beta) * (1 - taken / left), taken
            run_over_range(ramp_some, GROUPS, self._work * taken)
            self.beta, self._swept, totals = leg[1], self._swept + taken, totals + self._log_ratios
        return totals.reshape(GROUPS, -1)

    def cool(self, beta: float, sweeps: int) -> float:
        """Go on to this beta, and resample. Returns the variance of the replicas' log ratios."""
        log_ratios = self._run(beta, sweeps, lambda _: Tally())
        tops, replicas = log_ratios.max(axis=1), log_ratios.shape[1]
        sums = np.exp(log_ratios - tops[:, None]).cumsum(axis=1)
        self.log_z = self.log_z + tops + np.log(sums[:, -1] / replicas)
        # Systematic resampling. Survivors stay where they are, and their copies take the places of the dead.
        ends = np.minimum(np.floor(replicas * (sums / sums[:, -1:]) + self._rng.random((GROUPS, 1))), replicas)
        copies = np.diff(ends.astype(np.int64), prepend=0).ravel()
        dead, parents = np.flatnonzero(copies == 0), np.repeat(np.arange(len(copies)), (copies - 1).clip(0))
        blocks = self._states.reshape(len(copies) // WIDTH, -1, WIDTH)
        blocks[dead // WIDTH, :, dead % WIDTH] = blocks[parents // WIDTH, :, parents % WIDTH]
        self.least_variance += float((np.diff(sums, prepend=0) * (replicas / sums[:, -1:])).var()) / log_ratios.size
        return float(log_ratios.var())

    def dwell(self, sweeps: int, tallies: Sequence[Tally]) -> None:
        """Stay at this beta, adding to each group's tally."""
        self._run(self.beta, sweeps, tallies.__getitem__)

    def states(self) -> Ints:
        """(groups, replicas, variables), in the smallest type that holds them."""
        kind = np.min_scalar_type(self._system.fields.lengths.max(initial=0))
        return self._states.astype(kind).transpose(0, 1, 3, 2).reshape(GROUPS, WIDTH * self._size.blocks, -1)


class Pool:
    """Each group's estimates of Z and of some averages, over all the runs so far, which count by their sweeps."""

    def __init__(self, log_z: Floats, averages: Floats, sweeps: float, least_variance: float) -> None:
        """`averages` has a row for each group."""
        self._log_z, self._averages, self.sweeps, self.least_variance = log_z, averages, sweeps, least_variance

    def joined(self, other: Pool) -> Pool:
        sweeps = self.sweeps + other.sweeps
        ours, theirs = (pool._log_z + math.log(pool.sweeps / sweeps) for pool in (self, other))
        share = scipy.special.expit(theirs - ours)[:, None]
        averages = (1 - share) * self._averages + share * other._averages
        least_variance = sum(pool.least_variance * (pool.sweeps / sweeps) ** 2 for pool in (self, other))
        return Pool(np.logaddexp(ours, theirs), averages, sweeps, least_variance)

    @property
    def scatter(self) -> float:
        """Of the groups' log Z. Near 1 or above, rare replicas hold the weight, and most runs have none of them."""
        return float(self._log_z.std(ddof=1))

    @property
    def log_z(self) -> float:
        return float(scipy.special.logsumexp(self._log_z) - math.log(GROUPS))

    @property
    def weights(self) -> Floats:
        return scipy.special.softmax(self._log_z)

    @property
    def means(self) -> Floats:
        return np.einsum("g,gk->k", self.weights, self._averages)

    @property
    def deviations(self) -> Floats:
        """The standard deviations of the groups' averages."""
        return self._averages.std(axis=0, ddof=1)

    def evenly(self) -> Pool:
        """With equal weights, for groups that have each had time to forget how they came."""
        return Pool(np.zeros(GROUPS), self._averages, self.sweeps, 0.0)

    def normal_log_z(self) -> tuple[float, float]:
        """With its error, if the groups' log Z are normal, as sums of many small independent terms are."""
        variance = self.scatter**2
        return float(self._log_z.mean() + variance / 2), math.sqrt(variance / GROUPS + variance**2 / (2 * GROUPS - 2))

    def jackknife(self) -> tuple[Floats, Floats]:
        """log Z and the means, without each group in turn."""
        logs = np.where(np.eye(GROUPS), -np.inf, self._log_z)
        means = np.einsum("hg,gk->hk", scipy.special.softmax(logs, axis=1), self._averages)
        return scipy.special.logsumexp(logs, axis=1) - math.log(GROUPS - 1), means


def jackknife_error(estimates: Floats) -> Floats:
    return math.sqrt(len(estimates) - 1) * estimates.std(axis=0)
