"""How answers check each other's estimates of their errors."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cavity.inference.problem import Solution

# Noise moves two answers apart by more than this many mean errors in under 1% of cases, even if all variables move as
# one.
_BEYOND_NOISE = 3.5


class Errors(NamedTuple):
    marginals: float
    factors: float
    log_z: float
    """0 where there is no log Z."""

    @classmethod
    def of(cls, solution: Solution) -> Errors:
        return cls(solution.error_estimate or 0.0, solution.factor_error_estimate or 0.0, solution.log_z_error or 0.0)

    def at_least(self, floor: Errors) -> Errors:
        return Errors(*map(max, self, floor, strict=True))


def with_errors(solution: Solution, errors: Errors) -> Solution:
    marginals, factors, log_z = map(float, errors)
    log_z_error = None if solution.log_z is None else log_z
    return replace(solution, error_estimate=marginals, factor_error_estimate=factors, log_z_error=log_z_error)


def distance(first: Solution, second: Solution) -> Errors:
    log_z = 0.0 if first.log_z is None or second.log_z is None else abs(first.log_z - second.log_z)
    factors = np.abs(first.factor_marginals - second.factor_marginals).mean()
    return Errors(float(np.abs(first.marginals - second.marginals).mean()), float(factors), float(log_z))


def checked(answer: Solution, judge: Solution, is_guess: bool) -> Solution:
    """A distance that the judge's error cannot explain is the answer's error. One that it can explain caps a guess."""
    own, noise, apart = (np.array(each) for each in (Errors.of(answer), Errors.of(judge), distance(answer, judge)))
    errors = np.where(apart > _BEYOND_NOISE * noise, np.maximum(own, apart), own)
    if is_guess:
        errors = np.where(noise > 0, np.minimum(errors, np.maximum(apart, noise) + noise), errors)
    if judge.log_z is None:
        # The error of log Z grows with that of the factors.
        errors[2] = own[2] * max(errors[1] / max(own[1], 1e-300), 1)
    return with_errors(answer, Errors(*errors))
