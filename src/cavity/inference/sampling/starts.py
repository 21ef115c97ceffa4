"""States far apart, to start chains from and to find what a sampler has missed."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import scipy

from cavity.inference.mean_field.plefka import MF
from cavity.inference.problem import Problem, Run
from cavity.inference.reduction.constraints import find_state
from cavity.numerics.arrays import Floats, Ints, ranges
from cavity.numerics.progress import quietly

_WITNESSES = 4
_WITNESS_STEPS = 20
# An estimate is taken to be wrong beyond so many standard errors, and a log beyond this much more.
_ERRORS_ALLOWED, _SLACK = 5.0, 0.05


def far_apart(problem: Problem, rng: np.random.Generator) -> Iterator[Ints]:
    """The first states of all the variables, then the last, then random ones, as far as the constraints allow."""
    indices = ranges(np.zeros(problem.size, np.int64), problem.cardinalities).values.astype(np.float64)
    yield from (find_state(problem, preferences)[0] for preferences in (-indices, indices))
    while True:
        yield find_state(problem, rng.random(len(indices)))[0]


class Witness(NamedTuple):
    """A mean-field solution q. Its bound falls short of log Z by KL(q, p), and so by at least each KL(q_i, p_i)."""

    marginals: Floats
    log_z_bound: float
    mean_log_weight: float

    def refutes(self, problem: Problem, marginals: Floats, errors: Floats, log_z: float, log_z_error: float) -> bool:
        """Whether it holds more weight than these estimates leave room for, as a phase that was never visited does."""
        generous = marginals + _ERRORS_ALLOWED * errors
        divergences = problem.fields.holding(scipy.special.rel_entr(self.marginals, generous)).reduce(np.add)
        return is_above(self.log_z_bound + divergences.max(initial=0), log_z, log_z_error)


def is_above(bound: float, log_z: float, log_z_error: float) -> bool:
    return bool(bound > log_z + _ERRORS_ALLOWED * log_z_error + _SLACK)


def witness_work(problem: Problem) -> float:
    return 1e6 + _WITNESSES * _WITNESS_STEPS * 10.0 * len(problem.factors.log_tables.values)


def witnesses(problem: Problem, rng: np.random.Generator) -> list[Witness]:
    found, soft = [], problem.softened()
    for state in islice(far_apart(problem, rng), _WITNESSES):
        start = np.zeros(len(problem.fields.values))
        start[problem.fields.starts[:-1] + state] = 1.0
        with quietly():
            solution = MF().solve(soft, Run(1e-3, _WITNESS_STEPS, start))
        assert solution.log_z is not None
        entropy = scipy.special.entr(solution.marginals).sum()
        found.append(Witness(solution.marginals, solution.log_z, solution.log_z - entropy))
    return found
