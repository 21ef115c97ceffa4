"""Several chains on one problem, started far apart so that they can show whether they mix."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy

from cavity.errors import InputError
from cavity.inference.problem import Problem
from cavity.inference.sampling import costs
from cavity.inference.sampling.advance import SPIN_PERIOD, Blocks, Jumps, Ladder, advance
from cavity.inference.sampling.moves import Scratch
from cavity.inference.sampling.starts import far_apart
from cavity.inference.sampling.system import System, hottest_beta, is_unfrustrated
from cavity.inference.sampling.tally import Tally, as_marginals
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.lanes import WIDTH, aligned
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import report
from cavity.numerics.threads import run_over_range

MOVES = ("gibbs", "wolff", "tempering")
CHUNK = 5e7
"""Between chunks of this much work we report progress and Python sees Ctrl-C."""
_MOST_RUNGS = 48
_CLUSTER_SHARE = 4.0
# The variance between the chains' means, over the variance of one draw, is 1 / (effective draws in a chain).
# One chain that keeps to a state which the others lack makes it nearly 1.
_MOST_MEAN_SPREAD = 0.05
_MOST_SPREAD = 0.2
# Tempering forgets only as fast as replicas come down from beta = 0.
_LEAST_ARRIVALS = 5
# Beyond so many table entries, four chains share each tally of them.
_MANY_ENTRIES = 2**21


class Averages(NamedTuple):
    """One row for each chain, or for each of a few groups of them."""

    marginals: Floats
    factor_marginals: Floats


def _rungs(system: System, move: str) -> int:
    return min(_MOST_RUNGS, 5 + round(math.sqrt(system.fields.rows))) if move == "tempering" else 1


def _jumps(system: System, move: str) -> Jumps:
    return costs.jumps_for(system, _CLUSTER_SHARE * (move == "wolff"), relabels=move == "tempering")


def sweep_work(system: System, move: str) -> float:
    """Of one chain's sweep and its tally."""
    exchange = 15 + 0.1 * system.fields.rows if move == "tempering" else 0
    return _rungs(system, move) * (costs.step_work(system, _jumps(system, move)) + exchange) + costs.tally_work(system)


def moves_for(system: System) -> list[str]:
    """From the cheapest move to the most robust."""
    return [move for move in MOVES if move != "wolff" or is_unfrustrated(system)]


class Chains:
    """They run in blocks of eight. Each block has a random sequence of its own, so threads change nothing."""

    def __init__(
        self, problem: Problem, system: System, move: str, count: int, seed: int | np.random.Generator
    ) -> None:
        if move == "wolff" and not (system.is_spins or is_unfrustrated(system)):
            raise InputError("Wolff clusters need an Ising model or a Potts ferromagnet. Use tempering.")
        self.problem, self.system, self.move, self.count = problem, system, move, count
        rng, rungs, blocks = np.random.default_rng(seed), _rungs(system, move), -(-count // WIDTH)
        entries = len(problem.factors.log_tables.values)
        self._columns = WIDTH if entries < _MANY_ENTRIES or count % WIDTH else 2
        numbers = WIDTH * (3 * len(problem.fields.values) + rungs * problem.size) + 3 * self._columns * entries
        require_memory(8.0 * blocks * numbers, "Sampling", "Use fewer chains.")
        self._betas = np.append(np.geomspace(1, hottest_beta(system), rungs - 1), 0.0) if rungs > 1 else np.ones(1)
        self._ladders = [self._ladder(rng) for _ in range(blocks)]
        for chain, state in zip(range(blocks * WIDTH), far_apart(problem, rng), strict=False):
            self._ladders[chain // WIDTH].blocks.states[:, :, chain % WIDTH] = state
        self.work = blocks * WIDTH * sweep_work(system, move)
        """Of a sweep of all the chains."""
        self.sweeps = 0
        """In the tallies, of each chain."""
        self._tallies: list[Tally] = []

    def _ladder(self, rng: np.random.Generator) -> Ladder:
        rungs, system = len(self._betas), self.system
        states, counter = aligned(rungs, self.problem.size, WIDTH), np.array([rng.integers(2**62), 0])
        return Ladder(
            Blocks(states, np.empty((rungs, WIDTH)), counter, _jumps(system, self.move), Scratch.suiting(system)),
            self._betas,
            rejections=np.zeros(rungs - 1),
            stones=np.full((rungs - 1, WIDTH), -np.inf),
            is_fresh=np.zeros((rungs, WIDTH)),
            arrivals=np.zeros(WIDTH),
        )

    def _by_chain(self, arrays: list[Floats]) -> Floats:
        """From each block's lanes."""
        return np.concatenate([array.T for array in arrays])[: self.count]

    @property
    def states(self) -> list[Ints]:
        return list(self._by_chain([ladder.blocks.states[0] for ladder in self._ladders]).astype(np.int64, order="C"))

    def reseed(self, rng: np.random.Generator) -> None:
        for ladder in self._ladders:
            ladder.blocks.counter[0] = rng.integers(2**62)

    def _chunks(self, stage: str, steps: int, sweeps_per_step: int = 1) -> Iterator[range]:
        most = max(SPIN_PERIOD, int(CHUNK / (self.work * sweeps_per_step)))
        for first in range(0, steps, most):
            report(stage, first / steps)
            yield range(first, min(first + most, steps))

    def _advance(self, sweeps: int, tally_of: Callable[[int], Tally]) -> None:
        def advance_some(first: int, stop: int) -> None:
            for block in range(first, stop):
                advance(self.system, self._ladders[block], tally_of(block), sweeps)

        run_over_range(advance_some, len(self._ladders), self.work * sweeps)

    def run(self, sweeps: int, beta: float = 1.0) -> None:
        """Without tallies. `beta` is for annealing, with no ladder."""
        self._betas[0] = beta
        for chunk in self._chunks("Burning in", sweeps):
            self._advance(len(chunk), lambda _: Tally())

    def burn_in(self, sweeps: int) -> None:
        """Tempering also moves its rungs, until exchanges fail equally often all along the ladder."""
        rounds = [sweeps // 16, sweeps // 16, sweeps // 8, sweeps // 4] if len(self._betas) > 1 else []
        for length in filter(None, rounds):
            for ladder in self._ladders:
                ladder.rejections[:] = 0.0
            self.run(length)
            self._space_rungs(length * WIDTH * len(self._ladders))
        self.run(sweeps - sum(rounds))
        self.forget()

    def forget(self) -> None:
        """Count all sweeps so far as burn-in."""
        self.sweeps, self._tallies = 0, []
        for ladder in self._ladders:
            ladder.stones[:], ladder.arrivals[:] = -np.inf, 0

    def _space_rungs(self, trials: int) -> None:
        barrier = np.append(0, np.cumsum(sum(ladder.rejections for ladder in self._ladders) / trials + 1e-3))
        shift = self._betas[-2] / 2
        spaced = np.interp(np.linspace(0, barrier[-1], len(barrier)), barrier, np.log(self._betas + shift))
        self._betas[1:-1] = np.exp(spaced[1:-1]) - shift

    def measure(self, sweeps: int, factors: bool = True) -> None:
        """Add so many sweeps to the tallies."""
        states, entries = len(self.problem.fields.values), len(self.problem.factors.log_tables.values) * factors
        self._tallies = self._tallies or [
            Tally(aligned(states, WIDTH), np.zeros((entries, self._columns))) for _ in self._ladders
        ]
        for chunk in self._chunks("Sampling", sweeps):
            self._advance(len(chunk), self._tallies.__getitem__)
            self.sweeps += len(chunk)

    def draw(self, count: int, thin: int) -> Ints:
        """Joint states, `thin` sweeps apart, from each chain in turn."""
        each, size = -(-count // self.count), self.problem.size
        draws = np.empty((len(self._ladders), WIDTH, each, size), np.int64)
        for chunk in self._chunks("Sampling", each, thin):
            part = np.empty((len(self._ladders), WIDTH, len(chunk), size), np.int64)
            self._advance(len(chunk) * thin, partial(_recording, part, thin))
            draws[:, :, chunk.start : chunk.stop] = part
        return draws.reshape(len(draws) * WIDTH * each, size)[:count]

    @property
    def marginals(self) -> Floats:
        """A row for each chain."""
        return as_marginals(self.problem.fields, self._by_chain([tally.marginals for tally in self._tallies]))

    @property
    def averages(self) -> Averages:
        counts = self._by_chain([tally.factor_marginals for tally in self._tallies])
        return Averages(self.marginals, as_marginals(self.problem.factors.log_tables, counts))

    @property
    def are_feasible(self) -> bool:
        return all(self.problem.log_weight(state) > -np.inf for state in self.states)

    @property
    def agree(self) -> bool:
        """Whether the chains' means lie close beside the spread of single draws, on the whole and at the worst."""
        marginals = self.marginals
        means, between = marginals.mean(axis=0), marginals.var(axis=0)
        total = means * (1 - means) + 1 / self.sweeps
        mixed = between.sum() <= _MOST_MEAN_SPREAD * total.sum() and (between <= _MOST_SPREAD * total).all()
        arrivals = self._by_chain([ladder.arrivals for ladder in self._ladders])
        return bool(mixed and (len(self._betas) == 1 or arrivals.min() >= _LEAST_ARRIVALS)) and self.are_feasible

    @property
    def log_z(self) -> tuple[float, float] | None:
        """With its standard error. From the ratios between neighbouring rungs, down to where Z counts the states."""
        if len(self._betas) == 1:
            return None
        stones = self._by_chain([ladder.stones for ladder in self._ladders]) - math.log(self.sweeps)
        ratios = scipy.special.logsumexp(stones, axis=0) - math.log(self.count)
        error = np.exp(stones - ratios).sum(axis=1).std(ddof=1) / math.sqrt(self.count)
        return float(ratios.sum() + np.log(self.problem.cardinalities).sum()), float(error)


def _recording(draws: Ints, thin: int, block: int) -> Tally:
    return Tally(draws=draws[block], thin=thin)
