"""Sets of variables as the rows of a sparse matrix, where overlaps and unions are products."""

from typing import Any

import numpy as np
import scipy

from cavity.errors import TooLarge
from cavity.inference.reduction.hosts import find_hosts, first_equal
from cavity.numerics.arrays import Ints, Ragged, equal_rows, rows_on, stack

# Pairs of sets that meet in a variable. A lattice has about a hundred for each of its sites.
_MOST_MEETINGS = 2e8
HUB_DEGREE = 100
"""A search must not pass through a variable with more neighbours than this once for each of them."""
TOO_TANGLED = "These regions overlap in too many ways. Use regions='clusters', or the method approx."


def as_matrix(sets: Ragged, size: int) -> Any:
    return scipy.sparse.csr_array((np.ones(len(sets.values), np.int32), sets.values, sets.starts), (sets.rows, size))


def as_sets(matrix: Any) -> Ragged:
    matrix = scipy.sparse.csr_array(matrix)
    matrix.sort_indices()
    return Ragged(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64))


def overlaps(first: Ragged, second: Ragged, size: int) -> tuple[Ints, Ints, Ints]:
    """The pairs of rows that meet, in order of the first, and how many variables each pair shares.

    A set of several variables that meets another only in its own busiest hub is not listed with it.
    """
    mentions = first.holding(np.bincount(second.values, minlength=size)[first.values])
    with_hub = np.flatnonzero((mentions.reduce(np.maximum) > HUB_DEGREE) & (first.lengths > 1))
    hub_places = first.starts[with_hub] + mentions.take(with_hub).argmax()
    hubs, is_kept = np.full(first.rows, -1), np.ones(len(first.values), np.bool_)
    hubs[with_hub], is_kept[hub_places] = first.values[hub_places], False
    if mentions.values[is_kept].sum() > _MOST_MEETINGS:
        raise TooLarge(TOO_TANGLED)
    shared = (as_matrix(first.where(is_kept), size) @ (seconds := as_matrix(second, size)).T).tocoo()
    if len(unsure := np.flatnonzero(hubs[shared.row] >= 0)):
        shared.data[unsure] += seconds[shared.col[unsure], hubs[shared.row[unsure]]]
    return shared.row.astype(np.int64), shared.col.astype(np.int64), shared.data


def containers(small: Ragged, large: Ragged, size: int) -> Ragged:
    """For each small set, the large ones that contain it."""
    rows, columns, shared = overlaps(small, large, size)
    inside = shared == small.lengths[rows]
    return Ragged(np.searchsorted(rows[inside], np.arange(small.rows + 1)), columns[inside])


def unions(groups: Ragged, sets: Ragged, size: int) -> Ragged:
    """For each group of row numbers, the union of those sets."""
    return as_sets(as_matrix(groups, sets.rows) @ as_matrix(sets, size))


def neighbourhoods(scopes: Ragged, size: int) -> tuple[Ragged, Ragged]:
    """The variables that share a scope with each one, with and without itself."""
    scopes = stack(equal_rows(np.arange(size)), scopes)
    blankets = unions(rows_on(scopes, size), scopes, size)
    return blankets, blankets.where(blankets.values != blankets.owners())


def intersections(first: Ragged, second: Ragged, size: int) -> Ragged:
    """Row by row."""
    return as_sets(as_matrix(first, size).multiply(as_matrix(second, size)))


def distinct(sets: Ragged) -> Ragged:
    return sets.take(np.flatnonzero(first_equal(sets) == np.arange(sets.rows)))


def maximal(sets: Ragged, size: int) -> Ragged:
    """Those of two or more variables that lie in no other."""
    sets = sets.take(np.flatnonzero(sets.lengths > 1))
    return sets.take(np.flatnonzero(find_hosts(sets, size) == np.arange(sets.rows)))
