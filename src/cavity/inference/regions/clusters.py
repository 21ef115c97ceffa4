"""A join graph: eliminate the variables in order, splitting any bucket whose table would be too large.

Each part of a bucket is an outer region. The separators between them count -1. If nothing is split, this is a
junction tree.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.exact.order import any_order
from cavity.inference.problem import Problem
from cavity.inference.reduction.hosts import sort_rows
from cavity.inference.regions.graph import RegionGraph, assemble
from cavity.inference.regions.sets import intersections
from cavity.numerics.arrays import Ints, equal_rows, group_by, stack
from cavity.numerics.jit import inlined, kernel


class _Buckets(NamedTuple):
    """Variables are numbered in the order of elimination. Scopes are the factors', and then one for each cluster."""

    cardinalities: Ints
    members: Ints
    """A row for each scope, padded with -1. A cluster's begins with the variable that it eliminates."""
    first_waiting: Ints
    next_waiting: Ints
    homes: Ints
    """The cluster that took in each scope."""


def cluster_regions(problem: Problem, max_entries: float) -> RegionGraph:
    size, scopes = problem.size, problem.factors.scopes
    order = any_order(problem)
    # Each cluster eliminates a variable from at least one factor.
    room = scopes.rows + len(scopes.values)
    members = np.full((room, max(int(np.log2(max_entries)), scopes.lengths.max(initial=0)) + 1), -1, np.int32)
    members[: scopes.rows][np.arange(members.shape[1]) < scopes.lengths[:, None]] = np.argsort(order)[scopes.values]
    buckets = _Buckets(problem.cardinalities[order], members, np.full(size, -1), np.full(room, -1), np.full(room, -1))
    used = slice(scopes.rows, _split_buckets(buckets, scopes.rows, float(max_entries)))

    clusters = equal_rows(order[members[used]]).where(members[used].ravel() >= 0)
    sort_rows(clusters)
    senders = np.flatnonzero(buckets.homes[used] >= 0)
    siblings = np.flatnonzero(np.diff(members[used, 0]) == 0)
    sent = np.column_stack([senders, buckets.homes[used][senders] - scopes.rows])
    separators = stack(
        intersections(clusters.take(sent[:, 0]), clusters.take(sent[:, 1]), size),
        equal_rows(order[members[used, 0][siblings]]),
    )
    # Each variable hangs from the first cluster that eliminates it, and counts for nothing unless it is alone.
    hangs = group_by(order[members[used, 0]], size)
    hangs = hangs.where(np.arange(clusters.rows) == hangs.spread(hangs.starts[:-1]))
    arrivals = stack(hangs, equal_rows(sent), equal_rows(np.column_stack([siblings, siblings + 1])))
    return assemble(problem, clusters, stack(equal_rows(np.arange(size)), separators), 1.0 - arrivals.lengths, arrivals)


@inlined
def _wait(buckets: _Buckets, scope: int, after: int) -> None:
    """Queue a scope at its first variable that comes after `after`."""
    first = len(buckets.first_waiting)
    for variable in buckets.members[scope]:
        first = min(first, variable) if variable > after else first
    if first < len(buckets.first_waiting):
        buckets.next_waiting[scope], buckets.first_waiting[first] = buckets.first_waiting[first], scope


@inlined
def _holds(members: Ints, variable: int) -> bool:
    found = False
    for member in members:
        found |= member == variable
    return found


@inlined
def _entries(buckets: _Buckets, scope: int, first: int, besides: int) -> float:
    """The joint states of a scope's variables from `first` on, leaving out those of the scope `besides`."""
    entries = 1.0
    for variable in buckets.members[scope]:
        if variable >= first and (besides < 0 or not _holds(buckets.members[besides], variable)):
            entries *= buckets.cardinalities[variable]
    return entries


@kernel
def _split_buckets(buckets: _Buckets, count: int, max_entries: float) -> int:
    """Put each waiting scope in the cluster of its bucket that it enlarges least. Returns the number of scopes."""
    for factor in range(count):
        _wait(buckets, factor, -1)
    for variable in range(len(buckets.first_waiting)):
        first, scope = count, buckets.first_waiting[variable]
        while scope >= 0:
            home, least = count, np.inf
            for cluster in range(max(first, count - 64), count):
                growth = _entries(buckets, scope, variable, cluster)
                if growth < least and (growth == 1 or growth * _entries(buckets, cluster, 0, -1) <= max_entries):
                    home, least = cluster, growth
            count = max(count, home + 1)
            members, width = buckets.members[home], 0
            members[0] = variable
            for member in buckets.members[scope]:
                if member > variable and not _holds(members, member):
                    while members[width] >= 0:
                        width += 1
                    members[width] = member
            buckets.homes[scope], scope = home, buckets.next_waiting[scope]
        for cluster in range(first, count):
            _wait(buckets, cluster, variable)
    return count
