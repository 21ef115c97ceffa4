"""The method `gibbs`."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cavity.errors import InputError
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.reduction.constraints import has_zeros
from cavity.inference.sampling.chains import MOVES, Chains, moves_for, sweep_work
from cavity.inference.sampling.system import System, lay_out
from cavity.model.checks import require_count
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.budget import seconds_left

# In nanoseconds: what a run gets by default, and the most that a move which nobody asked for may take.
_DEFAULT_WORK = 2e9
_MOST_UNASKED_WORK = 6e10
_DEFAULT_SWEEPS = (400, 20_000)
_MOST_DRAWS = 40_000
_MOST_DRAWN_STATES = 2e7


@dataclass(frozen=True, kw_only=True)
class Gibbs(Method):
    """Averages over Markov chains, with standard errors. It has converged if the chains agree."""

    name = "gibbs"

    sweeps: int | None = None
    """Of each chain, after the burn-in. None is from 400 to 20,000, for a few seconds of work."""
    burn_in: int | None = None
    """None is a quarter of the sweeps."""
    chains: int = 8
    move: str = "auto"
    """"gibbs", "wolff" (spins) or "tempering", which also gives log Z.

    "auto" tries each until the chains agree, and begins with tempering if there are hard constraints.
    """
    seed: int = 0

    def __post_init__(self) -> None:
        require_count(1 if self.sweeps is None else self.sweeps, "sweeps", 1, 1e12)
        require_count(self.burn_in or 0, "burn_in", 0, 1e12)
        require_count(self.chains, "chains", 2, 1024)
        require_count(self.seed, "seed")
        require_move(self.move)

    def solve(self, problem: Problem, run: Run) -> Solution:
        system = lay_out(problem)
        for move in escalating(problem, system, self.move, self.chains * (self.sweeps or _DEFAULT_SWEEPS[0])):
            work = _DEFAULT_WORK * (1 if move == "gibbs" else 4)
            sweeps = self.sweeps or int(np.clip(work / (self.chains * sweep_work(system, move)), *_DEFAULT_SWEEPS))
            chains = Chains(problem, system, move, self.chains, self.seed)
            chains.burn_in(sweeps // 4 if self.burn_in is None else self.burn_in)
            chains.measure(sweeps)
            if chains.agree:
                break
        return summarise(chains)


def require_move(move: str) -> None:
    if move not in ("auto", *MOVES):
        raise InputError(f"The move must be auto or one of {', '.join(MOVES)}, not {move!r}.")


def escalating(problem: Problem, system: System, move: str, sweeps: int) -> list[str]:
    """The moves to try, as far as they are affordable."""
    if move != "auto":
        return [move]
    most = min(_MOST_UNASKED_WORK, 1e9 * seconds_left())
    moves = [each for each in moves_for(system) if each == "gibbs" or sweeps * sweep_work(system, each) <= most]
    # Constraints can hide states from every chain alike, and then the chains agree on a wrong answer.
    return moves[-1:] if has_zeros(problem.factors) else moves


def standard_errors(per_chain: Floats) -> Floats:
    return per_chain.std(axis=0, ddof=1) / math.sqrt(len(per_chain))


def summarise(chains: Chains) -> Solution:
    marginals, factor_marginals = chains.averages
    # The mean size of a normal error is sqrt(2 / pi) times its standard deviation.
    errors = [math.sqrt(2 / math.pi) * standard_errors(each).sum() / max(each.shape[1], 1) for each in chains.averages]
    agree = chains.agree
    return Solution(
        method=Gibbs.name,
        details="" if chains.move == "gibbs" else chains.move,
        marginals=marginals.mean(axis=0),
        factor_marginals=factor_marginals.mean(axis=0),
        log_z=chains.log_z,
        covariances=_FromDraws(chains),
        converged=agree,
        iterations=chains.sweeps,
        trouble="" if agree else "its chains disagree, so the model has states that they cannot move between",
        error_estimate=errors[0],
        factor_error_estimate=errors[1],
        standard_errors=standard_errors(marginals),
    )


@dataclass(frozen=True)
class _FromDraws:
    chains: Chains

    @cached_property
    def _states(self) -> Ints:
        """Numbered as in the flat marginals."""
        problem, available = self.chains.problem, self.chains.count * self.chains.sweeps
        count = max(100, int(min(available, _MOST_DRAWS, _MOST_DRAWN_STATES / problem.size)))
        return self.chains.draw(count, max(1, available // count)) + problem.fields.starts[:-1]

    def __call__(self, variable: int) -> Floats:
        starts, states = self.chains.problem.fields.starts, self._states
        own = range(starts[variable], starts[variable + 1])
        joint = np.array([np.bincount(states[states[:, variable] == x].ravel(), minlength=starts[-1]) for x in own])
        marginals = joint.sum(axis=0) / len(states)
        return joint / len(states) - np.outer(marginals[own], marginals)
