"""The method `annealing`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import ClassVar

import numpy as np

from cavity.errors import NotConverged
from cavity.inference.attempts import Attempt, Refinable, refine
from cavity.inference.problem import Problem, Run, Solution
from cavity.inference.sampling.advance import Blocks, Jumps, ramp
from cavity.inference.sampling.cooling import Cooling
from cavity.inference.sampling.covariances import FromDraws
from cavity.inference.sampling.method import mean_error
from cavity.inference.sampling.moves import Scratch
from cavity.inference.sampling.population import GROUPS, Population, jackknife_error
from cavity.inference.sampling.starts import Witness, witness_work, witnesses
from cavity.inference.sampling.system import System, lay_out
from cavity.inference.sampling.tally import Tally, as_marginals
from cavity.model.checks import require_count, require_number
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.lanes import WIDTH, aligned
from cavity.numerics.memory import fits_in_memory, require_memory
from cavity.numerics.progress import report

# The share of a run's sweeps that goes to the marginals. The rest is what log Z gains from.
_DWELLING = (0.05, 0.6)
_SUMMARY_WORK = 40.0 * GROUPS
_THIN = 32
# Constraints that this many ever longer runs could not satisfy are beyond single updates.
_MOST_BROKEN = 4


@dataclass(frozen=True, kw_only=True)
class Annealing(Refinable):
    """Population annealing from infinite temperature, with log Z and standard errors.

    It has converged if its 16 independent populations agree on log Z.

    >>> import cavity
    >>> torus = cavity.ising(cavity.generators.lattice((8, 8), periodic=True), beta=0.44)
    >>> round(cavity.infer(torus, Annealing()).log_z, 1)
    60.1
    """

    name = "annealing"
    log_z_allowance: ClassVar[float] = 15.0

    target: float = 1e-3
    """The mean error of the marginals at which it stops, if that of log Z is within 15 times as much."""
    work: float = 6e10
    """The most to spend, in counted units of about a nanosecond."""
    seed: int | None = None
    """None is the seed of the call."""

    def __post_init__(self) -> None:
        require_number(self.target, "target", 0, 1)
        require_number(self.work, "work", 0)
        require_count(self.seed or 0, "seed")

    def attempts(self, problem: Problem, run: Run) -> Iterator[Attempt]:
        numbers = len(problem.fields.values) + len(problem.factors.log_tables.values)
        if not fits_in_memory(_bytes_needed(problem)):
            return
        runs = _Runs(problem, run.seed if self.seed is None else self.seed, self.log_z_allowance)
        extra = witness_work(problem)
        while runs.broken < _MOST_BROKEN:
            size, work = runs.cooling.size, runs.cooling.work(runs.dwelling) + _SUMMARY_WORK * numbers + extra
            yield Attempt(f"annealing, {size.replicas:,} replicas of {size.sweeps:,} sweeps", work, runs.solve)
            extra = 0.0

    def solve(self, problem: Problem, run: Run) -> Solution:
        require_memory(_bytes_needed(problem), "Annealing", "Use gibbs, which gives no log Z.")
        solution = refine(self.attempts(problem, run), self.target, self.work, self.log_z_allowance)
        assert solution is not None
        return solution


def _bytes_needed(problem: Problem) -> float:
    states, entries = len(problem.fields.values), len(problem.factors.log_tables.values)
    return 8.0 * GROUPS * (6 * (states + entries) + WIDTH * (states + 2 * problem.size))


class _Runs:
    def __init__(self, problem: Problem, seed: int, log_z_allowance: float) -> None:
        self._problem, self._seed, self._allowance, self.broken = problem, seed, log_z_allowance, 0
        self.cooling, self.dwelling = Cooling(lay_out(problem), np.ones(1), seed), 0.3

    @cached_property
    def _witnesses(self) -> list[Witness]:
        return witnesses(self._problem, np.random.default_rng(self._seed))

    def _measure(self, population: Population, _: int, sweeps: int) -> Floats:
        fields, tables = self._problem.fields, self._problem.factors.log_tables
        sums, counts = aligned(GROUPS, len(fields.values), WIDTH), np.zeros((GROUPS, len(tables.values), 1))
        population.dwell(sweeps, [Tally(*pair) for pair in zip(sums, counts, strict=True)])
        return np.hstack([as_marginals(fields, sums.sum(axis=2)), as_marginals(tables, counts[:, :, 0])])

    def solve(self) -> Solution:
        problem, cooling, size = self._problem, self.cooling, self.cooling.size
        population = cooling.run(np.array([self.dwelling]), self._measure)
        (pool,), split = cooling.pools, [len(problem.fields.values)]
        log_zs, means = pool.jackknife()
        # Sixteen groups can agree by chance, and that is just when a run would stop.
        log_z_error, errors = max(float(jackknife_error(log_zs)), pool.least_variance**0.5), jackknife_error(means)
        marginals, factor_marginals = np.split(pool.means, split)
        generous = errors[: split[0]] + 1 / size.replicas
        trouble = ""
        if factor_marginals[problem.factors.log_tables.values == -np.inf].any():
            errors, self.broken = np.full(len(errors), 0.5), self.broken + 1
            trouble = "some replicas still broke the model's constraints"
        elif not cooling.is_sound(pool):
            trouble = f"its populations disagree on log Z by {pool.scatter:.1f}, so they are not in equilibrium"
        elif any(each.refutes(problem, marginals, generous, pool.log_z, log_z_error) for each in self._witnesses):
            trouble = "its populations all miss a phase that mean field finds"
        errors, factor_errors = np.split(np.maximum(errors, pool.deviations) if trouble else errors, split)
        # Each error's square goes inversely with its share of the sweeps, and they should meet their targets together.
        for_marginals = self.dwelling * max(mean_error(errors), mean_error(factor_errors)) ** 2
        for_log_z = (1 - self.dwelling) * (log_z_error / self._allowance) ** 2
        self.dwelling = float(np.clip(for_marginals / (for_marginals + for_log_z + 1e-300), *_DWELLING))
        draw = partial(_draw, problem, cooling.system, cooling.jumps, population.states(), population.log_z)
        return Solution(
            method=Annealing.name,
            details=f"{size.replicas:,} replicas",
            marginals=marginals,
            factor_marginals=factor_marginals,
            log_z=None if trouble else pool.log_z,
            log_z_error=None if trouble else log_z_error,
            covariances=FromDraws(problem, draw, self._seed),
            draw=draw,
            converged=not trouble,
            iterations=size.sweeps,
            trouble=trouble,
            error_estimate=mean_error(errors),
            factor_error_estimate=mean_error(factor_errors),
            standard_errors=errors,
        )


def _draw(
    problem: Problem, system: System, jumps: Jumps, states: Ints, log_z: Floats, count: int, rng: np.random.Generator
) -> Ints:
    """Choose replicas by their groups' Z, and move each on, since it may be chosen more than once."""
    weights = np.exp(log_z - log_z.max())
    chosen = rng.choice(GROUPS, count, p=weights / weights.sum()), rng.integers(states.shape[1], size=count)
    draws, counter = states[chosen].astype(np.int64), np.array([rng.integers(2**62), 0])
    block = Blocks(aligned(1, problem.size, WIDTH), np.empty((1, WIDTH)), counter, jumps, Scratch.suiting(system))
    for first in range(0, count, WIDTH):
        report("Sampling", first / count)
        part = draws[first : first + WIDTH]
        block.states[0, :, : len(part)] = part.T
        ramp(system, block, (1.0, 1.0, _THIN), Tally(), np.empty((1, WIDTH)))
        part[:] = block.states[0, :, : len(part)].T
    if any(problem.log_weight(state) == -np.inf for state in draws):
        raise NotConverged("Annealing did not reach the states of positive weight. Try guided, or more work.")
    return draws
