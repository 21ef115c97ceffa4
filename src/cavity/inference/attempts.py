"""Methods that trade work for accuracy, and say beforehand what the next attempt costs."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cavity.inference.problem import Method, Problem, Run, Solution


class Attempt(NamedTuple):
    name: str
    """The method and its setting, such as "train, bond 16"."""
    work: float
    """Counted from the problem and from earlier attempts, never timed. A unit is about a nanosecond of one core."""
    solve: Callable[[], Solution]
    """The solution carries the method's own estimates of its three errors, and includes what earlier attempts found."""


class Refinable(Method):
    @abstractmethod
    def attempts(self, problem: Problem, run: Run) -> Iterator[Attempt]:
        """Ever costlier and more accurate; none if the method does not apply, and none that the memory cannot hold.

        The caller solves each attempt before it asks for the next, and stops when it likes.
        """
