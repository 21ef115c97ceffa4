"""How wrong is an answer? A weaker method's distance from it gives a guess, and a sampler can overrule that."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy

from cavity.inference.problem import Solution
from cavity.inference.sampling.chains import Chains
from cavity.inference.sampling.method import standard_errors, summarise
from cavity.numerics.arrays import Floats

_FALSE_ALARMS = 1e-3
_LEAST_EXCESS = 2.5
# Chains that do not mix give each state that they are stuck in an arbitrary weight.
_UNMIXED = 2.0


class Errors(NamedTuple):
    """Mean absolute errors."""

    marginals: float
    factors: float


def errors_of(solution: Solution) -> Errors:
    assert solution.error_estimate is not None
    assert solution.factor_error_estimate is not None
    return Errors(solution.error_estimate, solution.factor_error_estimate)


def with_errors(solution: Solution, errors: Errors) -> Solution:
    return replace(solution, error_estimate=errors.marginals, factor_error_estimate=errors.factors)


def badness(solution: Solution) -> float:
    """At zero field all marginals are right whatever the method, so the factors count too."""
    return sum(errors_of(solution)) / 2


def distance(first: Solution, second: Solution) -> Errors:
    return Errors(*(float(np.abs(a - b).mean()) for a, b in zip(_tables(first), _tables(second), strict=True)))


def _tables(solution: Solution) -> tuple[Floats, Floats]:
    return solution.marginals, solution.factor_marginals


class _Yardstick:
    """The sampler's estimate of one kind of table, with its noise."""

    def __init__(self, per_chain: Floats, draws: int) -> None:
        self.means, freedom = per_chain.mean(axis=0), len(per_chain) - 1
        # What no chain has visited has no spread to show for it.
        errors = np.hypot(standard_errors(per_chain), 1 / draws)
        self._variance, self._noise = float(np.mean(errors**2)), float(np.sqrt(2 / np.pi) * errors.mean())
        # Errors that move together, as in a ferromagnet, count as few independent ones. So few chains
        # give that number only roughly, and a third of it is the safe side.
        gram = (per_chain - self.means) @ (per_chain - self.means).T
        spread = (np.sum(gram**2) - gram.trace() ** 2 / freedom) * freedom**2 / ((freedom - 1) * (freedom + 2))
        independent = np.clip(gram.trace() ** 2 / max(3 * spread, 1e-300), 1, len(self.means))
        self._threshold = max(_LEAST_EXCESS, scipy.special.fdtri(independent, freedom * independent, 1 - _FALSE_ALARMS))

    def differs_from(self, other: _Yardstick) -> bool:
        return bool(np.mean((self.means - other.means) ** 2) > self._threshold * (self._variance + other._variance))

    def revise(self, tables: Floats, guess: float, mixed: bool) -> float:
        gap = np.abs(tables - self.means)
        squared, mean = float(np.mean(gap**2)), float(gap.mean())
        beyond_noise = np.sqrt(max(mean**2 - self._noise**2, mean**2 / 4))
        if squared > self._threshold * self._variance:
            return beyond_noise if mixed else max(guess, beyond_noise)
        return min(guess, beyond_noise) if mixed else max(guess, beyond_noise / 2)


class Referee:
    def __init__(self, chains: Chains) -> None:
        self.chains, self.own = chains, summarise(chains)
        self._yardsticks = [_Yardstick(each, chains.count * chains.sweeps) for each in chains.averages]
        if not self.own.converged:
            errors = Errors(*(_UNMIXED * error for error in errors_of(self.own)))
            self.own = replace(with_errors(self.own, errors), details=f"{chains.move}, chains not mixed")

    def refutes(self, other: Referee) -> bool:
        return any(map(_Yardstick.differs_from, self._yardsticks, other._yardsticks, strict=True))

    def revise(self, solution: Solution) -> Solution:
        mixed = self.own.converged
        checks = zip(self._yardsticks, _tables(solution), errors_of(solution), strict=True)
        return with_errors(solution, Errors(*(stick.revise(ours, guess, mixed) for stick, ours, guess in checks)))
