"""The one region graph."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cavity.inference.problem import Problem
from cavity.inference.reduction.hosts import first_equal
from cavity.inference.regions.schedule import Schedule, plan_sweep
from cavity.numerics.arrays import Floats, Ints, Offsets, Ragged, add_axis, equal_rows, group_by, row, starts_of
from cavity.numerics.elementary import log
from cavity.numerics.jit import kernel
from cavity.numerics.memory import require_memory


class Regions(NamedTuple):
    scopes: Ragged
    """Ascending."""
    log_tables: Ragged
    counting: Floats


class Projections(NamedTuple):
    """For each link, the inner region's entry that agrees with each entry of the outer. Like links share a list."""

    starts: Ints
    entries: Offsets


@dataclass(frozen=True, eq=False)
class RegionGraph:
    """Outer regions, linked to the inner regions on which they must agree.

    It stands for the free energy -sum_R (<log table_R> + c_R H(b_R)). The first inner regions are the single
    variables, and the first links of an outer region go to its own variables, in order.
    """

    cardinalities: Ints
    outer: Regions
    inner: Regions
    links: Ragged
    """The inner regions of each outer one. A link's number is its position here."""

    @property
    def size(self) -> int:
        return len(self.cardinalities)

    @property
    def meets_in_variables(self) -> bool:
        return self.inner.scopes.rows == self.size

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
        # A link's shape is its outer region's state counts, negated for the variables that the inner one lacks.
        members = self.outer.scopes.take(self.links.owners())
        shapes = members.holding(self.cardinalities[members.values])
        _negate_absent(members, self.inner.scopes.take(self.links.values), shapes.values)
        firsts = first_equal(shapes)
        is_first = firsts == np.arange(len(firsts))
        starts = starts_of(self.links.spread(self.outer.log_tables.lengths) * is_first)
        require_memory(4.0 * starts[-1], "Message passing on factors this wide", "Split the widest factors.")
        entries = np.zeros(starts[-1], np.uint32)
        _list_entries(shapes, np.flatnonzero(is_first), starts, entries)
        return Projections(starts[firsts], entries)

    def log_z(self, outer_beliefs: Floats, inner_beliefs: Floats) -> float:
        """Minus the free energy."""
        return _worth(self.outer, outer_beliefs) + _worth(self.inner, inner_beliefs)


def bethe_regions(problem: Problem) -> RegionGraph:
    """The factors, and the variables with the counting number 1 - degree."""
    scopes, log_tables = problem.factors
    degrees = np.bincount(scopes.values, minlength=problem.size)
    return RegionGraph(
        cardinalities=problem.cardinalities,
        outer=Regions(scopes, log_tables, np.ones(scopes.rows)),
        inner=Regions(equal_rows(np.arange(problem.size)), problem.fields, 1.0 - degrees),
        links=scopes,
    )


def _worth(regions: Regions, beliefs: Floats) -> float:
    tables = regions.log_tables
    return mean_log_weight(beliefs, tables.values) + _entropy(beliefs, tables.spread(regions.counting))


@kernel
def mean_log_weight(probabilities: Floats, log_weights: Floats) -> float:
    total = 0.0
    for k in range(len(probabilities)):
        total += probabilities[k] * (log_weights[k] if probabilities[k] > 0 else 0.0)
    return total


@kernel
def _entropy(probabilities: Floats, counting: Floats) -> float:
    total = 0.0
    for k in range(len(probabilities)):
        total -= counting[k] * probabilities[k] * log(max(probabilities[k], 1e-300))
    return total


@kernel
def _negate_absent(members: Ragged, kept: Ragged, shapes: Ints) -> None:
    for link in range(len(members.starts) - 1):
        found = kept.starts[link]
        for position in range(members.starts[link], members.starts[link + 1]):
            if found < kept.starts[link + 1] and kept.values[found] == members.values[position]:
                found += 1
            else:
                shapes[position] = -shapes[position]


@kernel
def _list_entries(shapes: Ragged, links: Ints, starts: Ints, entries: Offsets) -> None:
    for link in links:
        size = stride = 1
        for states in row(shapes, link)[::-1]:
            size = add_axis(entries[starts[link] :], size, abs(states), stride if states > 0 else 0)
            stride *= max(states, 1)
