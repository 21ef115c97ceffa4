"""A join graph: each mini-bucket of an elimination is an outer region, and the separators between them count -1.

If no bucket is split, this is a junction tree.
"""

import numpy as np

from cavity.inference.buckets.order import any_order
from cavity.inference.problem import Problem
from cavity.inference.reduction.hosts import sort_rows
from cavity.inference.regions.graph import RegionGraph, assemble
from cavity.numerics.arrays import Ragged, equal_rows, stack


def cluster_regions(problem: Problem, max_entries: float) -> RegionGraph:
    size, structure = problem.size, problem.structure
    tree = structure.tree(any_order(structure, max_entries * size), float(max_entries))
    # The tree's last bucket has no variable.
    count, order = len(tree.variables) - 1, tree.order
    eliminated, separators = order[tree.variables[:count]], tree.separators.between(0, count)
    separators = separators.holding(order[separators.values])
    sort_rows(separators)
    clusters = Ragged(
        separators.starts + np.arange(count + 1), np.insert(separators.values, separators.starts[:-1], eliminated)
    )
    sort_rows(clusters)

    parents = np.empty(len(tree.extents), np.int64)
    parents[tree.inputs.values] = tree.inputs.owners()
    senders, siblings = np.flatnonzero(separators.lengths), np.flatnonzero(np.diff(eliminated) == 0)
    sent = np.column_stack([senders, parents[tree.factors + 1 + 2 * senders]])
    # Each variable hangs from the first cluster that eliminates it, and counts for nothing unless it is alone.
    hangs = tree.first_buckets[np.argsort(order)]
    inner = stack(equal_rows(np.arange(size)), separators.take(senders), equal_rows(eliminated[siblings]))
    arrivals = stack(equal_rows(hangs), equal_rows(sent), equal_rows(np.column_stack([siblings, siblings + 1])))
    return assemble(problem, clusters, inner, 1.0 - arrivals.lengths, arrivals)
