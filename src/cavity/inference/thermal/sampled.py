"""Thermodynamics by population annealing, which stops to measure at each beta."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from cavity.inference.problem import Problem
from cavity.inference.reduction.constraints import has_zeros
from cavity.inference.sampling.cooling import Cooling
from cavity.inference.sampling.population import GROUPS, Pool, Population, jackknife_error
from cavity.inference.sampling.starts import is_above, witnesses
from cavity.inference.sampling.system import lay_out
from cavity.inference.sampling.tally import MOMENTS, Tally
from cavity.inference.thermal.family import Family
from cavity.model.scan import QUANTITIES
from cavity.numerics.arrays import Floats
from cavity.numerics.lanes import WIDTH
from cavity.numerics.memory import require_memory

_LOG_Z, _HEAT = map(QUANTITIES.index, ("log_z", "specific_heat"))
# For each unit of relative error of the specific heat: the error allowed in log Z, and a heat that counts as none.
_LOG_Z_ALLOWANCE, _LEAST_HEAT = 2.5, 0.03
# The share of the sweeps that is spent between the stops.
_COOLING = (0.15, 0.8)
# A run that would leave less than this many times its own work takes all that is left.
_LAST = 1.5
# Groups have mixed if their means vary this little beside single states.
_MOST_SPREAD = 0.01
# Under constraints, beta = 0 stands for this share of the least other beta.
_NEARLY_ZERO = 1e-9


class Estimates(NamedTuple):
    values: Floats
    errors: Floats
    troubles: list[str]
    """For each beta, why it cannot be trusted, if it cannot."""


class Sampled:
    def __init__(self, family: Family, betas: Floats, seed: int) -> None:
        """The betas ascend."""
        size, states = family.problem.size, len(family.priors)
        require_memory(8.0 * GROUPS * (2 * WIDTH * size + states), "This scan", "Use a smaller model.")
        self._family, self._betas, self._seed, self._unit = family, betas, seed, 1.0
        if has_zeros(family.problem.factors):
            # Softened zeros are as good as zeros from beta = 1 upwards, so the least beta is made the unit.
            self._unit = float(betas[0] or _NEARLY_ZERO * betas[1:].min(initial=1))
            betas = np.maximum(betas, self._unit)
        problem = family.scaled(self._unit)
        self._cooling = Cooling(lay_out(problem, family.priors), betas / self._unit, seed)
        tables = problem.factors.log_tables
        finite = tables.where(tables.values > -np.inf)
        self._least_feasible = finite.reduce(np.minimum).sum() + problem.fields.reduce(np.minimum).sum() - 1
        self._centres, self._are_feasible = np.full(len(betas), np.nan), np.ones(len(betas), np.bool_)

    def estimate(self, target: float, work: float) -> Estimates:
        """Each run spends its sweeps where the last one's errors were largest beside their targets."""
        shares = np.full(len(self._betas), 0.5 / len(self._betas))
        while True:
            if is_last := bool(self._cooling.pools) and (1 + _LAST) * self._cooling.work(shares.sum()) > work:
                self._cooling.fit_to(work, shares.sum())
            work -= self._cooling.work(shares.sum())
            self._cooling.run(shares, self._measure)
            values, errors, troubles = zip(*map(self._at, range(len(self._betas))), strict=True)
            found = Estimates(np.array(values), np.array(errors), list(troubles))
            for_heat = found.errors[:, _HEAT] / (found.values[:, _HEAT] + _LEAST_HEAT)
            for_log_z = found.errors[:, _LOG_Z].max() / _LOG_Z_ALLOWANCE
            if is_last or work <= 0 or (not any(troubles) and max(for_heat.max(), for_log_z) <= target):
                return found
            needs, cooling_need = shares * for_heat**2 + 1e-300, (1 - shares.sum()) * for_log_z**2
            cooling = np.clip(cooling_need / (cooling_need + needs.sum()), *_COOLING)
            # An error is itself uncertain, so part of the last run's shares is kept.
            shares = (1 - cooling) * (0.7 * needs / needs.sum() + 0.3 * shares / shares.sum())

    def _measure(self, population: Population, stop: int, sweeps: int) -> Floats:
        self._are_feasible[stop] = population.log_weights.min() >= self._least_feasible
        if np.isnan(self._centres[stop]) or not self._cooling.is_sound(self._cooling.pools[stop]):
            self._centres[stop] = np.median(population.log_weights)
        sums, census = np.zeros((GROUPS, len(MOMENTS))), self._family.census
        tally = Tally(centre=self._centres[stop], census=census)
        population.dwell(
            sweeps, [tally._replace(moments=row, counts=np.empty((len(census.fixed) + 1, WIDTH))) for row in sums]
        )
        return sums[:, :-1] / sums[:, -1:]

    def _at(self, stop: int) -> tuple[Floats, Floats, str]:
        pool, beta, trouble = self._cooling.pools[stop], self._betas[stop], ""
        log_z, log_zs = pool.log_z, pool.jackknife()[0]
        if not self._cooling.is_sound(pool):
            log_z, error = pool.normal_log_z()
            # Values whose jackknife error is that error.
            log_zs, pool = log_z + np.resize([-error, error], GROUPS) / np.sqrt(GROUPS - 1), pool.evenly()
            trouble = "" if _has_mixed(pool) else "its populations disagree"
        moments = np.vstack([pool.means, pool.jackknife()[1]])
        moments[:, 1] = (moments[:, 1] - moments[:, 0] ** 2) / self._unit**2
        moments[:, 0] = (moments[:, 0] + self._centres[stop]) / self._unit
        found = self._family.thermodynamics(beta, np.append(log_z, log_zs), moments)
        errors = jackknife_error(found[1:])
        if is_above(max(bound + beta * slope for bound, slope in self._bounds), log_z, errors[_LOG_Z]):
            trouble = "its populations all miss a phase that mean field finds"
        return found[0], errors, trouble if self._are_feasible[stop] else "some replicas break the constraints"

    @cached_property
    def _bounds(self) -> list[tuple[float, float]]:
        """Lines in beta that log Z lies above: the intercept and slope for each mean-field state of the coldest."""
        coldest, priors = (
            max(self._betas[-1], self._unit * has_zeros(self._family.problem.factors), 1e-9),
            self._family.priors,
        )
        problem = self._family.scaled(coldest)
        problem = Problem(problem.fields.holding(problem.fields.values + priors), problem.factors)
        lines = []
        for each in witnesses(problem, np.random.default_rng(self._seed)):
            tempered = each.mean_log_weight - float((each.marginals * priors).sum())
            lines.append((each.log_z_bound - tempered, tempered / coldest))
        return lines


def _has_mixed(pool: Pool) -> bool:
    """Whether the groups agree on energy and order. Resampling leaves each few ancestors, so frozen ones differ."""
    means, deviations = dict(zip(MOMENTS, pool.means, strict=False)), dict(zip(MOMENTS, pool.deviations, strict=False))
    return all(
        deviations[name] ** 2 <= _MOST_SPREAD * (means[f"{name}_2"] - means[name] ** 2) + 1e-12
        for name in ("log_weight", "order")
    )
