"""Methods that trade work for accuracy, and say beforehand what the next attempt costs."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar, NamedTuple

from cavity.inference.problem import Method, Problem, Run, Solution

# log Z sums over the whole model, so it may err by this many times the target of one probability.
_LOG_Z_ALLOWANCE = 100


class Attempt(NamedTuple):
    name: str
    """The method and its setting, such as "train, bond 16"."""
    work: float
    """Counted from the problem and from earlier attempts, never timed. A unit is about a nanosecond of one core."""
    solve: Callable[[], Solution]
    """The solution carries the method's own estimates of its three errors, and includes what earlier attempts found."""


class Refinable(Method):
    log_z_allowance: ClassVar[float] = _LOG_Z_ALLOWANCE
    """For `worst_error`, when it is held against this method's own target."""

    @abstractmethod
    def attempts(self, problem: Problem, run: Run) -> Iterator[Attempt]:
        """Ever costlier and more accurate; none if the method does not apply, and none that the memory cannot hold.

        The caller solves each attempt before it asks for the next, and stops when it likes.
        """


def worst_error(solution: Solution, log_z_allowance: float = _LOG_Z_ALLOWANCE) -> float:
    """The largest of a solution's three estimates, on the scale of a probability."""
    log_z_error = (solution.log_z_error or 0.0) / log_z_allowance
    marginal_error = math.inf if solution.error_estimate is None else solution.error_estimate
    return max(marginal_error, solution.factor_error_estimate or 0.0, log_z_error)


def refine(
    attempts: Iterable[Attempt], target: float, work: float, log_z_allowance: float = _LOG_Z_ALLOWANCE
) -> Solution | None:
    """Solve attempts until one has converged within the target, or the next would pass the budget of work.

    The first is made whatever it costs. Returns the last one's solution, or None if there was no attempt.
    """
    solution = None
    for attempt in attempts:
        work -= attempt.work
        if solution is not None and work < 0:
            break
        solution = attempt.solve()
        if solution.converged and worst_error(solution, log_z_allowance) <= target:
            break
    return solution
