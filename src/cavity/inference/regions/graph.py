"""The one region graph."""

import copy
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cavity.inference.problem import Problem, mean_log_weight
from cavity.inference.reduction.transfer import Embedding
from cavity.inference.regions.projections import Projections, project, project_on_variables, sum_over_scopes
from cavity.inference.regions.schedule import Schedule, plan_sweep
from cavity.inference.regions.sets import containers
from cavity.model.factors import table_sizes
from cavity.numerics.arrays import Floats, Ints, Offsets, Ragged, equal_rows, group_by, ranges, starts_of
from cavity.numerics.elementary import log
from cavity.numerics.jit import kernel
from cavity.numerics.memory import require_memory

# Tables, beliefs, messages and their history.
_BYTES_PER_ENTRY = 120.0
_ADVICE = "Use smaller regions."


class Regions(NamedTuple):
    scopes: Ragged
    """Ascending."""
    log_tables: Ragged
    counting: Floats


@dataclass(frozen=True, eq=False)
class RegionGraph:
    """Outer regions, linked to the inner regions on which they must agree.

    It stands for the free energy -sum_R (<log table_R> + c_R H(b_R)). The first inner regions are the variables.
    """

    cardinalities: Ints
    outer: Regions
    inner: Regions
    links: Ragged
    """The inner regions of each outer one. A link's number is its position here."""
    factors: Embedding | None = None
    """Where the problem's factors lie in the outer regions, unless they are the outer regions."""
    copies: int = 1
    """How many like and separate models lie one after another in a Bethe graph, to be solved together."""

    @property
    def size(self) -> int:
        return len(self.cardinalities)

    @property
    def meets_in_variables(self) -> bool:
        """Whether the links of each outer region are its own variables."""
        return self.links is self.outer.scopes

    @cached_property
    def is_pairwise_bethe(self) -> bool:
        """Whether this is the Bethe graph of a model whose factors have two variables."""
        pairs = self.meets_in_variables and (self.links.lengths == 2).all() and (self.outer.counting == 1).all()
        return bool(pairs and np.array_equal(self.inner.counting, 1 - self.arrivals.lengths))

    @property
    def is_spin_pairs(self) -> bool:
        return self.is_pairwise_bethe and bool((self.cardinalities == 2).all())

    @cached_property
    def narrow_links(self) -> tuple[Offsets, Offsets, Offsets]:
        """The starts and values of `arrivals`, and each link's inner region, for the kernels on pairs."""
        starts, arrivals = self.arrivals
        return starts.astype(np.uint32), arrivals.astype(np.uint32), self.links.values.astype(np.uint32)

    @cached_property
    def arrivals(self) -> Ragged:
        """The links into each inner region."""
        return group_by(self.links.values, self.inner.scopes.rows)

    @cached_property
    def schedule(self) -> Schedule:
        return plan_sweep(self.links, self.arrivals, len(self.outer.log_tables.values))

    @cached_property
    def projections(self) -> Projections:
        outer, inner = self.outer.scopes.take(self.links.owners()), self.inner.scopes.take(self.links.values)
        return project(self.cardinalities, outer, inner)

    @cached_property
    def variable_projections(self) -> Projections:
        """From each outer region to each of its variables."""
        return (
            self.projections if self.meets_in_variables else project_on_variables(self.cardinalities, self.outer.scopes)
        )

    def log_z(self, outer_beliefs: Floats, inner_beliefs: Floats) -> Floats:
        """Minus the free energy, of each copy."""
        return _worth(self.outer, outer_beliefs, self.copies) + _worth(self.inner, inner_beliefs, self.copies)

    def inner_sums(self, per_state: Floats) -> Floats:
        """For each entry of each inner region, the sum of a number for each of its variables' states."""
        return sum_over_scopes(self.cardinalities, self.inner.scopes, per_state)

    def with_tables(self, outer: Floats, inner: Floats) -> RegionGraph:
        """Other log tables, sharing all that has been worked out about the shape."""
        changed = copy.copy(self)
        for name, regions, values in (("outer", self.outer, outer), ("inner", self.inner, inner)):
            object.__setattr__(changed, name, regions._replace(log_tables=regions.log_tables.holding(values)))
        return changed

    def marginals(self, inner_beliefs: Floats) -> Floats:
        return inner_beliefs[: self.inner.log_tables.starts[self.size]]

    def factor_marginals(self, outer_beliefs: Floats) -> Floats:
        return outer_beliefs if self.factors is None else self.factors.project(outer_beliefs)


def bethe_regions(problem: Problem, weights: Floats | None = None) -> RegionGraph:
    """The factors, counted once or by their `weights`, and each variable with 1 - the sum over its factors."""
    scopes, log_tables = problem.factors
    degrees = np.bincount(scopes.values, None if weights is None else scopes.spread(weights), problem.size)
    return RegionGraph(
        cardinalities=problem.cardinalities,
        outer=Regions(scopes, log_tables, np.ones(scopes.rows) if weights is None else weights),
        inner=Regions(equal_rows(np.arange(problem.size)), problem.fields, 1.0 - degrees),
        links=scopes,
    )


def assemble(problem: Problem, outer: Ragged, inner: Ragged, counting: Floats, arrivals: Ragged) -> RegionGraph:
    """Fill regions with the problem's tables. `arrivals` lists the outer regions that link to each inner one."""
    counts, (scopes, log_tables) = problem.cardinalities, problem.factors
    outer_sizes, inner_sizes = table_sizes(counts, outer), table_sizes(counts, inner)
    require_memory(_BYTES_PER_ENTRY * (outer_sizes.sum() + inner_sizes.sum()), "This choice of regions", _ADVICE)
    outer_starts, inner_starts = starts_of(outer_sizes.astype(np.int64)), starts_of(inner_sizes.astype(np.int64))
    hosts = containers(scopes, outer, problem.size)
    variables, states = np.arange(problem.size), ranges(np.zeros_like(counts), counts)
    factors = Embedding(
        scopes, log_tables.starts, counts, states, variables, hosts.reduce(np.minimum), outer, outer_starts, variables
    )
    fields = np.pad(problem.fields.values, (0, inner_starts[-1] - len(problem.fields.values)))
    links = group_by(arrivals.values, outer.rows)
    links = links.holding(arrivals.owners()[links.values])
    return RegionGraph(
        cardinalities=counts,
        outer=Regions(outer, Ragged(outer_starts, factors.gather(log_tables.values)), np.ones(outer.rows)),
        inner=Regions(inner, Ragged(inner_starts, fields), counting),
        links=outer if inner.rows == problem.size and np.array_equal(links.values, outer.values) else links,
        factors=factors,
    )


def _worth(regions: Regions, beliefs: Floats, copies: int) -> Floats:
    tables, worth = regions.log_tables, np.empty(copies)
    _sum_worth(beliefs, tables.values, tables.spread(regions.counting), worth)
    return worth


@kernel
def _sum_worth(beliefs: Floats, log_weights: Floats, counting: Floats, worth: Floats) -> None:
    size = len(beliefs) // len(worth)
    for k in range(len(worth)):
        own = beliefs[k * size : (k + 1) * size]
        worth[k] = mean_log_weight(own, log_weights[k * size :]) + _entropy(own, counting[k * size :])


@kernel
def _entropy(probabilities: Floats, counting: Floats) -> float:
    total = 0.0
    for k in range(len(probabilities)):
        total -= counting[k] * probabilities[k] * log(max(probabilities[k], 1e-300))
    return total
