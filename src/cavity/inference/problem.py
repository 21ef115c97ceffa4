"""What a method is given and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Protocol

import numpy as np

from cavity.inference.buckets.numbers import Potentials
from cavity.inference.buckets.tree import Structure
from cavity.model.factors import Factors
from cavity.model.result import Step
from cavity.numerics.arrays import Floats, Ints, Ragged, row
from cavity.numerics.jit import kernel

_NEGLIGIBLE = 40.0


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

    @cached_property
    def weight_range(self) -> float:
        """A bound on minus the log probability of any state that has positive weight."""
        return total_range(self.fields) + total_range(self.factors.log_tables)

    def soften(self, tables: Ragged) -> Ragged:
        """With each zero replaced by a weight so small that a state which has it is negligible beside any other."""
        floors = np.nan_to_num(tables.reduce(np.maximum), neginf=0.0) - self.weight_range - _NEGLIGIBLE
        return tables.holding(np.maximum(tables.values, tables.spread(floors)))

    def softened(self) -> Problem:
        tables = self.factors.log_tables
        if tables.values.min(initial=0) > -np.inf:
            return self
        return Problem(self.fields, self.factors._replace(log_tables=self.soften(tables)))

    def log_weight(self, state: Ints) -> float:
        return _log_weight(self.fields, self.factors, state)

    def energy(self, solution: Solution) -> float:
        of_factors = mean_log_weight(solution.factor_marginals, self.factors.log_tables.values)
        return 0.0 - of_factors - mean_log_weight(solution.marginals, self.fields.values)

    @property
    def structure(self) -> Structure:
        return Structure(self.cardinalities, self.factors.scopes, np.arange(self.size))

    @property
    def potentials(self) -> Potentials:
        return Potentials(self.fields, self.factors.shared, np.full(self.size, -1))

    def has_shape_of(self, other: Problem) -> bool:
        pairs = zip(
            (self.fields.starts, *self.factors.scopes), (other.fields.starts, *other.factors.scopes), strict=True
        )
        return all(np.array_equal(ours, theirs) for ours, theirs in pairs)


@kernel
def total_range(log_tables: Ragged) -> float:
    """The sum over the tables of the spread of their finite entries, and of the logs of their sizes."""
    total = 0.0
    for index in range(len(log_tables.starts) - 1):
        least, most = np.inf, -np.inf
        for value in row(log_tables, index):
            least, most = min(least, value if value > -np.inf else least), max(most, value)
        total += max(most - least, 0.0) + np.log(len(row(log_tables, index)))
    return total


@kernel
def _log_weight(fields: Ragged, factors: Factors, state: Ints) -> float:
    total = 0.0
    for variable in range(len(state)):
        total += fields.values[fields.starts[variable] + state[variable]]
    for factor in range(len(factors.scopes.starts) - 1):
        entry = 0
        for variable in row(factors.scopes, factor):
            entry = entry * len(row(fields, variable)) + state[variable]
        total += row(factors.log_tables, factor)[entry]
    return total


@kernel
def mean_log_weight(probabilities: Floats, log_weights: Floats) -> float:
    total = 0.0
    for k in range(len(probabilities)):
        total += probabilities[k] * (log_weights[k] if probabilities[k] > 0 else 0.0)
    return total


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
    factor_error_estimate: float | None = None
    standard_errors: Floats | None = None
    responses: Floats | None = None
    """Factor marginals by linear response, for methods whose correlations come from that. They may be negative."""
    log_z_error: float | None = None
    """A standard error, or an estimate of the same size where log Z is not random."""
    draw: Callable[[int, np.random.Generator], Ints] | None = None
    """Gives so many joint states, as (n, variables), from the distribution that this solution stands for."""
    log_z_bounds: tuple[float, float] | None = None
    """Certain ones, from a method that has any."""
    withheld: str = ""
    """Why there is no log Z, though the method gave one."""
    joint: Callable[[Ints], Floats] | None = None
    """The distribution of these variables, from a method that has a way of its own."""
    source: Method | None = None
    """The method to run again with some variables fixed, where `auto` or `approx` chose one."""
    trace: tuple[Step, ...] = ()
    log_z_of_copies: Floats | None = None
    details: str = ""
    trouble: str = ""
    """Why it did not converge, if not for the size of its last step."""
    restart: object = None
    """Whatever lets the same kind of method resume on a problem of the same shape."""


@dataclass(frozen=True)
class Run:
    """The settings that all methods share."""

    tol: float = 1e-8
    max_iterations: int = 2000
    start_marginals: Floats | None = None
    restart: object = None
    locate: Callable[[Any], int] = int
    """A label's number in the problem, or -1 if its state is fixed."""
    seed: int = 0


class Method(ABC):
    """A method with its options."""

    name: ClassVar[str]
    finds_contradictions: ClassVar[bool] = False
    """Whether it notices by itself that a model has no state of positive weight."""

    def wants_pruning(self, problem: Problem) -> bool:
        """Whether a SAT solver should first remove the states that no solution has."""
        return False

    @abstractmethod
    def solve(self, problem: Problem, run: Run) -> Solution: ...
