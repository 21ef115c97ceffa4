"""Runs of population annealing that grow, each with a schedule learnt from the one before."""

import math
from collections.abc import Callable

import numpy as np

from cavity.inference.sampling import costs
from cavity.inference.sampling.population import GROUPS, Pool, Population, Size, annealing_jumps, size_for
from cavity.inference.sampling.system import System, hottest_beta
from cavity.numerics.arrays import Floats
from cavity.numerics.lanes import WIDTH

_LEAST_SWEEPS, _LEAST_WORK = 128 * GROUPS * WIDTH, 1e7
_LEAST_LEGS = 32
# Once a replica's log ratio varies this little, more replicas gain as much as more sweeps, and see rarer phases.
_ENOUGH_VARIANCE, _ENOUGH_SWEEPS = 1.0, 512
_LEG_WORK = 2e5
# Up to this scatter of the groups' log Z, their errors held on lattices, glasses and many-body models.
_MOST_SCATTER = 0.5
# Runs that cannot be trusted are thrown away, so they grow faster than those that add up.
_GROWTH, _PILOT_GROWTH = 1.7, 3.0


class Cooling:
    """Through some ascending betas, at each of which `measure` makes a row of averages for each group."""

    def __init__(self, system: System, stops: Floats, seed: int) -> None:
        self.system, self.jumps, self._stops = system, annealing_jumps(system), stops
        self._rng, self._step_work = np.random.default_rng(seed), costs.step_work(system, self.jumps)
        self._sweeps = max(_LEAST_SWEEPS, _LEAST_WORK / self._step_work)
        # Legs are spaced evenly in a length that at first is log(beta + shift).
        self._shift = hottest_beta(system)
        self._betas, self._lengths = np.array([0, stops[-1]]), np.array([0.0, 1.0])
        self._variance = 0.0
        """Of a replica's log ratio along the best schedule, times its sweeps."""
        self.pools: list[Pool] = []
        """One for each stop."""

    @property
    def size(self) -> Size:
        """Of the next run."""
        return size_for(self.system, self._sweeps, max(_ENOUGH_SWEEPS, self._variance / _ENOUGH_VARIANCE))

    def work(self, dwelling: float) -> float:
        """Of the next run, if it spends this share of its sweeps at the stops."""
        legs = _LEAST_LEGS + 3 * len(self._stops)
        return self._sweeps * (self._step_work + dwelling * costs.tally_work(self.system)) + _LEG_WORK * legs

    def fit_to(self, work: float, dwelling: float) -> None:
        self._sweeps = max(_LEAST_SWEEPS, self._sweeps * work / self.work(dwelling))

    @staticmethod
    def is_sound(pool: Pool) -> bool:
        return pool.scatter <= _MOST_SCATTER

    def run(self, shares: Floats, measure: Callable[[Population, int, int], Floats]) -> Population:
        """Spend these shares of the sweeps at the stops, and the rest on the way.

        `measure` is given the population, the number of the stop, and the sweeps to spend there.
        """
        size, pools = self.size, []
        population = Population(self.system, self.jumps, size, self._rng)
        betas, sweeps = self._legs(round(size.sweeps * (1 - shares.sum())))
        variances, stop = np.zeros(len(betas)), 0
        for leg, beta in enumerate(betas):
            if leg:
                variances[leg] = population.cool(beta, int(sweeps[leg - 1]))
            if beta == self._stops[stop]:
                averages = measure(population, stop, math.ceil(size.sweeps * shares[stop]))
                pools.append(Pool(population.log_z, averages, self._sweeps, population.least_variance))
                stop += 1
        # A leg's variance falls with its sweeps, so the total is least when they go by this length.
        lengths = np.sqrt(variances * np.append(0, sweeps)).cumsum()
        self._betas, self._variance = betas, lengths[-1] ** 2
        self._lengths = lengths / max(lengths[-1], 1e-300) + np.linspace(0, 0.1, len(betas))
        for stop, earlier in enumerate(self.pools):
            pools[stop] = pools[stop].joined(earlier) if self.is_sound(earlier) else pools[stop]
        self.pools = pools
        self._sweeps *= _GROWTH if all(map(self.is_sound, pools)) else _PILOT_GROWTH
        return population

    def _legs(self, sweeps: int) -> tuple[Floats, Floats]:
        """Their ends, from 0, and their sweeps. There are enough that no leg's log ratios vary by much."""
        if not self._stops[-1]:
            return np.zeros(1), np.zeros(0)
        count = max(_LEAST_LEGS, int(min(4 * self._variance / sweeps, sweeps / 2)))
        logs, marks = np.log1p(self._betas / self._shift), np.linspace(0, self._lengths[-1], count + 1)[:-1]
        inner = self._shift * np.expm1(np.interp(marks, self._lengths, logs))
        betas = np.union1d(inner[inner < self._stops[-1]], self._stops)
        lengths = np.diff(np.interp(np.log1p(betas / self._shift), logs, self._lengths))
        return betas, np.ceil(sweeps * lengths / lengths.sum()).clip(1)
