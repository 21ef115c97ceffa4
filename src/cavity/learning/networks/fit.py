"""What every fitted network offers: its edges, its model, and the ways to tell how far to trust them."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy.special import ndtri

from cavity.errors import InputError
from cavity.formats.files import PathLike
from cavity.learning.networks.checking import MomentCheck
from cavity.learning.networks.estimation import STEPPED_UP, check_of, estimate
from cavity.learning.networks.features import Features, Parameters
from cavity.learning.networks.resampling import refits
from cavity.learning.networks.task import Settings, Support, Task
from cavity.model.checks import require_count, require_number
from cavity.model.factor_graph import FactorGraph
from cavity.model.observations import Observations
from cavity.model.tabular import Columns, Tabular, label_array
from cavity.numerics.arrays import Floats, Ints, read_only
from cavity.numerics.memory import require_memory


class Edge(NamedTuple):
    i: Hashable
    j: Hashable
    weight: float
    error: float | None
    p_value: float | None
    """Adjusted for testing every pair. Like the standard error, it is None for a method that does not test edges."""


class Intervals(NamedTuple):
    """Each has a first axis of two: the lower ends and the upper."""

    J: Floats
    h: Floats


@dataclass(frozen=True, eq=False)
class NetworkFit(Tabular):
    _summary = "method", "details"
    _weight: ClassVar[str]
    """The heading of the edges' weights in a table."""

    J: Floats = field(repr=False)
    """The weight of each pair, and 0 where there is no edge."""
    h: Floats = field(repr=False)
    details: str
    iterations: int
    settings: Settings
    """The method and penalties that were used; never "auto" or "predictive"."""
    task: Task = field(repr=False)
    support: Support | None = field(repr=False)
    checked: MomentCheck | None = field(repr=False)
    """The check that the default made."""

    def __post_init__(self) -> None:
        for name in ("J", "h"):
            object.__setattr__(self, name, read_only(getattr(self, name)))

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def variables(self) -> Sequence[Hashable]:
        return self.task.source.variables[:]

    @property
    def data(self) -> Observations | None:
        """Its `coding` lists each column's categories in order, and `missing` counts the missing cells."""
        return self.task.source if isinstance(self.task.source, Observations) else None

    @cached_property
    def errors(self) -> Floats | None:
        """The standard error of each edge's weight, and 0 elsewhere."""
        return self.support and read_only(self.support.errors * (self.J != 0))

    @cached_property
    def p_values(self) -> Floats | None:
        """Each edge's, adjusted by Benjamini and Hochberg's rule for testing every pair, and 1 elsewhere."""
        return self.support and read_only(np.where(self.J != 0, self.support.p_values, 1))

    @property
    @abstractmethod
    def model(self) -> FactorGraph: ...

    @property
    @abstractmethod
    def parameters(self) -> Parameters:
        """For the features of `task`."""

    def edges(self) -> list[Edge]:
        """The strongest first."""
        pairs, labels = np.nonzero(np.triu(self.J)), label_array(self.variables)
        i, j = (end[np.argsort(-abs(self.J[pairs]), kind="stable")] for end in pairs)
        tests = ([None] * len(i) if each is None else each[i, j].tolist() for each in (self.errors, self.p_values))
        return list(map(Edge, labels[i].tolist(), labels[j].tolist(), self.J[i, j].tolist(), *tests, strict=True))

    def columns(self, intervals: Intervals | None = None) -> Columns:
        """An edge list."""
        i, j = self._listed_pairs(intervals)
        return self._rows(i, j, self.J, intervals.J if intervals else None)

    def to_networkx(self) -> Any:
        """Edges have their `weight`, and if they were tested their `error` and `p_value`."""
        import networkx

        graph = networkx.empty_graph(list(self.variables))
        for i, j, *values in self.edges():
            graph.add_edge(
                i, j, **{k: each for k, each in zip(Edge._fields[2:], values, strict=True) if each is not None}
            )
        return graph

    def intervals(self, level: float = 0.95) -> Intervals:
        """From the standard errors. They take the edges as given, so a pair that is no edge gets 0 to 0."""
        require_number(level, "level", 0.01, 0.999)
        if self.support is None or self.errors is None:
            raise InputError(f"The method {self.method} gives no standard errors. Use bootstrap(), or the default.")
        reach = ndtri((1 + level) / 2) * np.array([-1, 1])[:, None]
        return Intervals(self.J + reach[:, None] * self.errors, self.h + reach * self.support.errors.diagonal())

    def bootstrap(
        self,
        resamples: int = 200,
        level: float = 0.95,
        seed: int = 0,
        *,
        executor: Executor | None = None,
        store: PathLike | None = None,
    ) -> Intervals:
        """Percentile intervals from refits with the same settings, in which each row counts a random number of times.

        Each refit chooses its edges and draws its missing cells anew. They run here, or on an `executor`. That and
        `store` are as for `cavity.sweep`.
        """
        require_count(seed, "seed")
        require_count(resamples, "resamples", 20, 10**6)
        require_number(level, "level", 0.01, 0.999)
        if self.data is None:
            raise InputError("A bootstrap needs the samples themselves, not their moments.")
        own = centre = self.parameters
        require_memory(24.0 * resamples * own.J.size, "This bootstrap", "Use fewer resamples.")
        # Maximum likelihood is too slow to repeat. Pseudolikelihood's spread is no smaller, and is moved onto it.
        if STEPPED_UP in self.details:
            centre = Parameters(*estimate(self.task, self.settings)[:2])
        weights = [
            weights_of(self.task.features, Parameters(J + (own.J - centre.J) * (J != 0), h + own.h - centre.h))
            for J, h in refits(self.task, self.settings, centre, resamples, seed, executor, store)
        ]
        ends = [(1 - level) / 2, (1 + level) / 2]
        # Weibull's quantiles cover as much as they claim even for few resamples.
        return Intervals(
            *(np.quantile(values, ends, axis=0, method="weibull") for values in zip(*weights, strict=True))
        )

    def check(self, seed: int = 0) -> MomentCheck:
        """The model's means and covariances beside the data's: exact up to 2^22 states, and else sampled."""
        require_count(seed, "seed")
        return check_of(self.task, self.parameters, seed)

    def _listed_pairs(self, intervals: Intervals | None) -> tuple[Ints, ...]:
        return np.nonzero(np.triu((self.J != 0) | (intervals.J.any(axis=0) if intervals else False), 1))

    def _rows(self, i: Ints, j: Ints, weights: Floats, ends: Floats | None) -> Columns:
        labels = label_array(self.variables)
        columns = {"i": labels[i], "j": labels[j], self._weight: weights[i, j]}
        if self.support:
            columns |= {"error": self.support.errors[i, j], "p_value": self.support.p_values[i, j]}
        return columns if ends is None else columns | {"lower": ends[0][i, j], "upper": ends[1][i, j]}


def weights_of(features: Features, parameters: Parameters) -> tuple[Floats, Floats]:
    """One number for each pair and each variable: the root mean square of its log weights, which for spins is J or h.

    It has the sign of the trend where the categories are ordered, and is positive otherwise.
    """
    J, h = parameters
    if features.are_spins:
        return J, h
    trends, firsts = features.trends * features.ordered[features.owners], features.starts[:-1]
    pairs = np.where(features.gathered(J * np.outer(trends, trends)) < 0, -1, 1) * np.sqrt(features.gathered(J**2))
    singles = np.where(np.add.reduceat(h * trends, firsts) < 0, -1, 1) * np.sqrt(np.add.reduceat(h**2, firsts))
    return (pairs + pairs.T) / 2, singles
