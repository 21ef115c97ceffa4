"""Several chains on one problem, started far apart so that they can show whether they mix."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from cavity.errors import InputError
from cavity.inference.problem import Problem
from cavity.inference.reduction.constraints import find_state
from cavity.inference.sampling.advance import Chain, Tally, advance
from cavity.inference.sampling.moves import Scratch
from cavity.inference.sampling.system import System
from cavity.numerics.arrays import Floats, Ints, ranges
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import report
from cavity.numerics.threads import run_over_range

MOVES = ("gibbs", "wolff", "tempering")
# Between chunks of this much work we report progress and Python sees Ctrl-C.
_CHUNK = 5e7
_MOST_RUNGS = 48
# The variance between the chains' means, over the variance of one draw, is 1 / (effective draws in a chain).
_MOST_MEAN_SPREAD = 0.05
_MOST_SPREAD = 0.7
_NO_FLOATS, _NO_DRAWS = np.empty(0), np.empty((0, 0), np.int64)


class Averages(NamedTuple):
    """One row for each chain."""

    marginals: Floats
    factor_marginals: Floats


def rungs_for(system: System, move: str) -> int:
    return min(_MOST_RUNGS, 5 + round(math.sqrt(system.fields.rows))) if move == "tempering" else 1


def sweep_work(system: System, move: str) -> float:
    """Roughly the nanoseconds that one chain takes for a sweep and its tally."""
    links, counts = len(system.link_factors), system.fields.lengths
    if system.is_spins:
        one = 1.2 * links + 2.0 * len(counts)
    else:
        per_link = np.where(counts == 2, 3.0, 1.5 + 1.3 * counts)
        one = np.diff(system.link_starts) @ per_link + np.where(counts == 2, 20.0, 25.0 + 8.0 * counts).sum()
    return float(one + 30) * (rungs_for(system, move) + (6 if move == "wolff" else 0.3))


def _first_ladder(system: System, rungs: int) -> Floats:
    """From beta = 1 down to where even a softened zero counts for little, and then 0."""
    logs = system.factors.log_tables.values
    hottest = 0.1 / (1 + logs.max(initial=0) - logs.min(initial=0))
    return np.append(np.geomspace(1, hottest, rungs - 1), 0.0) if rungs > 1 else np.ones(1)


def moves_for(system: System) -> list[str]:
    """From the cheapest move to the most robust."""
    is_ferromagnet = system.is_spins and system.spins.weights.min(initial=0) >= 0
    return [move for move in MOVES if move != "wolff" or is_ferromagnet]


class Chains:
    """Each chain has a random sequence of its own, so the thread count changes nothing."""

    def __init__(
        self, problem: Problem, system: System, move: str, count: int, seed: int | np.random.Generator
    ) -> None:
        if move == "wolff" and not system.is_spins:
            raise InputError("Wolff clusters need two-state variables in pairs, with no weight of zero. Use tempering.")
        self.problem, self.system, self.move, self.count = problem, system, move, count
        self._rng, rungs = np.random.default_rng(seed), rungs_for(system, move)
        numbers = 4 * len(problem.fields.values) + 3 * len(problem.factors.log_tables.values) + rungs * problem.size
        require_memory(8.0 * count * numbers, "Sampling", "Use fewer chains.")
        self._betas = _first_ladder(system, rungs)
        self._chains = [self._start(number) for number in range(count)]
        self.sweeps = 0
        """In the tallies, of each chain."""
        self._sums: Averages | None = None

    def _start(self, number: int) -> Chain:
        """The first two chains start from the first and from the last states, and the others at random."""
        problem, rungs, size = self.problem, len(self._betas), self.problem.size
        indices = ranges(np.zeros(size, np.int64), problem.cardinalities).values.astype(np.float64)
        preferences = (-indices, indices)[number] if number < 2 else self._rng.random(len(indices))
        state, _ = find_state(problem, preferences)
        log_weight = Problem(self.system.fields, self.system.factors).log_weight(state)
        logits = np.empty(problem.cardinalities.max(initial=0))
        return Chain(
            clusters=self.move == "wolff",
            counter=np.array([self._rng.integers(2**62), 0]),
            states=np.tile(state.astype(np.int32), (rungs, 1)),
            entries=np.tile(self.system.entries_at(state), (rungs, 1)),
            log_weights=np.full(rungs, log_weight),
            replica_at=np.arange(rungs),
            betas=self._betas,
            rejections=np.zeros(rungs - 1),
            stones=np.full(rungs - 1, -np.inf),
            scratch=Scratch(
                np.empty(size), np.empty(len(indices)), logits, np.empty(size, np.int64), np.zeros(size, np.bool_)
            ),
        )

    @property
    def states(self) -> list[Ints]:
        return [chain.states[chain.replica_at[0]].astype(np.int64) for chain in self._chains]

    @property
    def work(self) -> float:
        return self.count * sweep_work(self.system, self.move)

    def _chunks(self, stage: str, steps: int, sweeps_per_step: int = 1) -> Iterator[range]:
        most = max(1, int(_CHUNK / (self.work * sweeps_per_step)))
        for first in range(0, steps, most):
            report(stage, first / steps)
            yield range(first, min(first + most, steps))

    def _advance(self, sweeps: int, tally_of: Callable[[int], Tally]) -> None:
        def advance_some(first: int, stop: int) -> None:
            for number in range(first, stop):
                advance(self.system, self._chains[number], tally_of(number), sweeps)

        run_over_range(advance_some, self.count, self.work * sweeps)

    def run(self, sweeps: int, beta: float = 1.0) -> None:
        """Without tallies. `beta` is for annealing, with no ladder."""
        self._betas[0] = beta
        for chunk in self._chunks("Burning in", sweeps):
            self._advance(len(chunk), lambda _: Tally(_NO_FLOATS, _NO_FLOATS, _NO_DRAWS, 1))

    def burn_in(self, sweeps: int) -> None:
        """Tempering also moves its rungs, until exchanges fail equally often all along the ladder."""
        rounds = [sweeps // 16, sweeps // 16, sweeps // 8, sweeps // 4] if len(self._betas) > 1 else []
        for length in filter(None, rounds):
            self.run(length)
            self._space_rungs(length * self.count)
        self.run(sweeps - sum(rounds))
        self.forget()

    def forget(self) -> None:
        """Count all sweeps so far as burn-in."""
        self.sweeps, self._sums = 0, None
        for chain in self._chains:
            chain.stones[:] = -np.inf

    def _space_rungs(self, trials: int) -> None:
        barrier = np.append(0, np.cumsum(sum(chain.rejections for chain in self._chains) / trials + 1e-3))
        shift = self._betas[-2] / 2
        spaced = np.interp(np.linspace(0, barrier[-1], len(barrier)), barrier, np.log(self._betas + shift))
        self._betas[1:-1] = np.exp(spaced[1:-1]) - shift
        for chain in self._chains:
            chain.rejections[:] = 0.0

    def measure(self, sweeps: int, factors: bool = True) -> None:
        """Add so many sweeps to the tallies."""
        sizes = len(self.problem.fields.values), len(self.problem.factors.log_tables.values) * factors
        sums = self._sums = self._sums or Averages(*(np.zeros((self.count, size)) for size in sizes))
        for chunk in self._chunks("Sampling", sweeps):
            self._advance(len(chunk), lambda k: Tally(sums.marginals[k], sums.factor_marginals[k], _NO_DRAWS, 1))
            self.sweeps += len(chunk)

    def draw(self, count: int, thin: int) -> Ints:
        """Joint states, `thin` sweeps apart, from each chain in turn."""
        each = -(-count // self.count)
        draws = np.empty((self.count, each, self.problem.size), np.int64)
        for chunk in self._chunks("Sampling", each, thin):
            part = draws[:, chunk.start : chunk.stop]
            self._advance(len(chunk) * thin, partial(_recording, part, thin))
        return draws.reshape(self.count * each, self.problem.size)[:count]

    @property
    def averages(self) -> Averages:
        assert self._sums is not None
        return Averages(*(sums / self.sweeps for sums in self._sums))

    @property
    def are_feasible(self) -> bool:
        return all(self.problem.log_weight(state) > -np.inf for state in self.states)

    @property
    def agree(self) -> bool:
        """Whether the chains' means lie close beside the spread of single draws, on the whole and at the worst."""
        marginals = self.averages.marginals
        means, between = marginals.mean(axis=0), marginals.var(axis=0)
        total = means * (1 - means) + 1 / self.sweeps
        mixed = between.sum() <= _MOST_MEAN_SPREAD * total.sum() and (between <= _MOST_SPREAD * total).all()
        return bool(mixed) and self.are_feasible

    @property
    def log_z(self) -> float | None:
        """From the ratios between neighbouring rungs, down to beta = 0 where Z counts the states."""
        if len(self._betas) == 1:
            return None
        ratios = scipy.special.logsumexp([chain.stones for chain in self._chains], axis=0) - math.log(
            self.count * self.sweeps
        )
        return float(ratios.sum() + np.log(self.problem.cardinalities).sum())


def _recording(draws: Ints, thin: int, chain: int) -> Tally:
    return Tally(_NO_FLOATS, _NO_FLOATS, draws[chain], thin)
