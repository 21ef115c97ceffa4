"""What a method is given and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Protocol

import numpy as np

from cavity.model.factors import Factors
from cavity.numerics.arrays import Floats, Ints, Ragged


@dataclass(frozen=True, eq=False)
class Problem:
    """A model in the form that every method relies on.

    Each variable has at least two states, and no single factor rules out any of them. Each factor has at least
    two variables, in ascending order, and no scope lies inside another.
    """

    fields: Ragged
    """Finite log weights, one row for each variable."""
    factors: Factors

    @property
    def size(self) -> int:
        return self.fields.rows

    @cached_property
    def cardinalities(self) -> Ints:
        return self.fields.lengths

    def has_shape_of(self, other: "Problem") -> bool:
        pairs = zip(
            (self.fields.starts, *self.factors.scopes), (other.fields.starts, *other.factors.scopes), strict=True
        )
        return all(np.array_equal(ours, theirs) for ours, theirs in pairs)


class Covariances(Protocol):
    def __call__(self, variable: int) -> Floats:
        """p(x_i, x_j) - p(x_i) p(x_j), with a row for each state of `variable` and a column for every state."""


@dataclass(frozen=True, eq=False)
class Solution:
    method: str
    marginals: Floats
    """Laid out like the problem's fields."""
    factor_marginals: Floats
    """Laid out like the problem's tables."""
    log_z: float | None
    covariances: Covariances
    converged: bool = True
    iterations: int = 0
    change: float = 0.0
    """The last step's."""
    eta: float | None = None
    error_estimate: float | None = None
    restart: object = None
    """Whatever lets the same kind of method resume on a problem of the same shape."""


@dataclass(frozen=True)
class Run:
    """The settings that all methods share."""

    tol: float
    max_iterations: int
    start_marginals: Floats | None = None
    restart: object = None


class Method(ABC):
    """A method with its options."""

    name: ClassVar[str]
    finds_contradictions: ClassVar[bool] = False
    """Whether it notices by itself that a model has no state of positive weight."""

    @abstractmethod
    def solve(self, problem: Problem, run: Run) -> Solution: ...
