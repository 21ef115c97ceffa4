"""The cluster variation method's region graph: outer regions, all their intersections, and Moebius numbers."""

import numpy as np
import scipy

from cavity.errors import TooLarge
from cavity.inference.problem import Problem
from cavity.inference.regions import sets
from cavity.inference.regions.graph import RegionGraph, assemble
from cavity.numerics.arrays import Flags, Floats, Ints, Ragged, equal_rows, first_occurrences, stack
from cavity.numerics.jit import kernel

_MOST_INNER_PER_OUTER = 40
_LEAST_ROOM = 5000


def kikuchi_regions(problem: Problem, chosen: Ragged) -> RegionGraph:
    """The outer regions are the largest among the `chosen` sets and the factors."""
    size = problem.size
    outer = sets.maximal(stack(chosen, problem.factors.scopes), size)
    inner = stack(equal_rows(np.arange(size)), _intersections(outer, size))
    outers_of, inners_of = sets.containers(inner, outer, size), sets.containers(inner, inner, size)
    inners_of = inners_of.where(inners_of.values != inners_of.owners())
    counting = 1.0 - outers_of.lengths
    _subtract_larger(inners_of, np.argsort(-inner.lengths, kind="stable"), counting)
    # Redundant links make the iteration far more stable, but a region that counts for nothing needs none of them.
    arrivals = outers_of.where(outers_of.spread(counting != 0) | _needed_links(outers_of, inners_of, outer.rows))
    kept = np.flatnonzero((inner.lengths == 1) | (counting != 0) | (arrivals.lengths > 1))
    return assemble(problem, outer, inner.take(kept), counting[kept], arrivals.take(kept))


def _intersections(outer: Ragged, size: int) -> Ragged:
    """Every set of two or more variables that is the intersection of several outer regions."""
    known = newest = outer
    while newest.rows:
        rows, columns, shared = sets.overlaps(newest, outer, size)
        proper = (shared > 1) & (shared < newest.lengths[rows])
        found = sets.intersections(newest.take(rows[proper]), outer.take(columns[proper]), size)
        before, known = known.rows, sets.distinct(stack(known, found))
        newest = known.between(before, known.rows)
        if known.rows > _LEAST_ROOM + _MOST_INNER_PER_OUTER * outer.rows:
            raise TooLarge(sets.TOO_TANGLED)
    return known.between(outer.rows, known.rows)


@kernel
def _subtract_larger(inners_of: Ragged, largest_first: Ints, counting: Floats) -> None:
    """c_r = 1 - the sum of c over the regions that contain r."""
    for region in largest_first:
        for position in range(inners_of.starts[region], inners_of.starts[region + 1]):
            counting[region] -= counting[inners_of.values[position]]


def _needed_links(outers_of: Ragged, inners_of: Ragged, outers: int) -> Flags:
    """Outer regions that share a larger inner region agree on a smaller one already, so one link serves them all."""
    keys = outers_of.owners() * outers + outers_of.values
    order = np.argsort(keys)
    # Links are the nodes. For r inside s, join r's links from the outer regions of s to the first of them.
    groups = outers_of.take(inners_of.values)
    members = order[np.searchsorted(keys, groups.spread(inners_of.owners()) * outers + groups.values, sorter=order)]
    firsts = groups.spread(members[groups.starts[:-1]])
    joined = scipy.sparse.coo_array((np.ones(len(members), np.bool_), (members, firsts)), (len(keys), len(keys)))
    return first_occurrences(scipy.sparse.csgraph.connected_components(joined, directed=False)[1])
