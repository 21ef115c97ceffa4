"""Run chains for longer, and with stronger moves, until they mix."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cavity.errors import InputError, NotConverged
from cavity.inference.problem import Problem
from cavity.inference.reduction.constraints import has_zeros
from cavity.inference.sampling.chains import MOVES, Chains, moves_for, sweep_work
from cavity.inference.sampling.starts import Witness, witness_work, witnesses
from cavity.inference.sampling.system import System, lay_out
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.lanes import WIDTH, padded

# The most that a move which nobody asked for may take.
_MOST_UNASKED_WORK = 3e10
# Chains that have run for less than this differ whether or not they mix.
_LEAST_TO_CHECK = 200


class Round(NamedTuple):
    move: str
    sweeps: int
    work: float
    run: Callable[[], None]


def require_move(move: str) -> None:
    if move not in ("auto", *MOVES):
        raise InputError(f"The move must be auto or one of {', '.join(MOVES)}, not {move!r}.")


def escalating(problem: Problem, system: System, move: str, sweeps: int) -> list[str]:
    """The moves to try, as far as so many sweeps of them are affordable."""
    if move != "auto":
        return [move]
    first, *stronger = moves_for(system)
    moves = [first, *(each for each in stronger if sweeps * sweep_work(system, each) <= _MOST_UNASKED_WORK)]
    # Constraints can hide states from every chain alike, and then the chains agree on a wrong answer.
    return moves[-1:] if has_zeros(problem.factors) else moves


def standard_errors(per_chain: Floats) -> Floats:
    return per_chain.std(axis=0, ddof=1) / math.sqrt(len(per_chain))


class Escalation:
    """`chains` are those of the last round, and `trouble` says why they have not mixed, if they have not."""

    chains: Chains

    def __init__(self, problem: Problem, move: str, count: int, seed: int | np.random.Generator, sweeps: int) -> None:
        """`sweeps` is the least that each chain will need, by which "auto" knows which moves it can afford."""
        self._problem, self._system, self._count = problem, lay_out(problem), count
        self._rng, self.trouble = np.random.default_rng(seed), ""
        self.moves = escalating(problem, self._system, move, count * sweeps)

    def work(self, move: str) -> float:
        return padded(self._count) * sweep_work(self._system, move)

    def rounds(self, lengths: Iterable[tuple[int, int]], factors: bool = True) -> Iterator[Round]:
        """One for each (burn-in, sweeps). Chains that have mixed go on; others give way to the next move, if any."""
        moves, move = iter(self.moves), ""
        for burn_in, sweeps in lengths:
            earlier, move = move, next(moves, move) if not move or self.trouble else move
            burns = move != earlier or bool(self.trouble)
            work = (burns * burn_in + sweeps) * self.work(move)
            work += witness_work(self._problem) if move != earlier and move == "tempering" else 0
            yield Round(move, sweeps, work, partial(self._run, move, move != earlier, burn_in, sweeps, factors))

    def _run(self, move: str, is_new: bool, burn_in: int, sweeps: int, factors: bool) -> None:
        if is_new:
            self.chains = Chains(self._problem, self._system, move, self._count, self._rng)
        if is_new or self.trouble:
            self.chains.burn_in(burn_in)
        self.chains.measure(sweeps, factors)
        self.trouble = self._find_trouble(self.chains)

    @cached_property
    def _witnesses(self) -> list[Witness]:
        return witnesses(self._problem, self._rng)

    def _find_trouble(self, chains: Chains) -> str:
        if not chains.are_feasible:
            return "its chains found no state of positive weight"
        if chains.sweeps and not chains.agree:
            return "its chains disagree, so the model has states that they cannot move between"
        if chains.sweeps and (log_z := chains.log_z):
            marginals = chains.marginals
            errors = standard_errors(marginals) + 1 / chains.sweeps
            if any(each.refutes(self._problem, marginals.mean(axis=0), errors, *log_z) for each in self._witnesses):
                return "its chains all miss a phase that mean field finds"
        return ""


def draw_from_chains(
    problem: Problem, n: int, seed: int | np.random.Generator, burn_in: int, thin: int, move: str
) -> tuple[Ints, bool]:
    """(n, variables) states from eight chains in turn, and whether they mixed, as far as the burn-in can show.

    Raises NotConverged if they find no state of positive weight.
    """
    escalation = Escalation(problem, move, WIDTH, seed, burn_in + n * thin // WIDTH)
    checked = burn_in // 2 if burn_in >= _LEAST_TO_CHECK else 0
    for each in escalation.rounds([(burn_in - checked, checked)] * len(escalation.moves), factors=False):
        each.run()
        if not escalation.trouble:
            break
    if not escalation.chains.are_feasible:
        raise NotConverged("The sampler found no state of positive weight. There may be none; try a longer burn_in.")
    return escalation.chains.draw(n, thin), not escalation.trouble
