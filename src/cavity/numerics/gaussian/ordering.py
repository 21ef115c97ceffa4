"""Fill-reducing orders, and the elimination tree that says what each would cost."""

from typing import NamedTuple

import numpy as np
import scipy

from cavity.numerics.arrays import Ints, Ragged, group_by
from cavity.numerics.jit import kernel

# Minimum degree is the quicker order and as good on small or flat graphs, but it is quadratic in a hub's degree.
_MOST_FOR_MINIMUM_DEGREE = 30_000
_MOST_NEIGHBOURS_FOR_MINIMUM_DEGREE = 200
# Nested dissection takes as long as about this many flops a row. Below that it has nothing to win back.
_DISSECTION_FLOPS_PER_ROW = 20_000
_DENSE_ABOVE = 0.2


class EliminationTree(NamedTuple):
    """Rows are numbered by `position`. Column j of the factor has `heights[j]` entries below its diagonal."""

    position: Ints
    parents: Ints
    heights: Ints

    @property
    def flops(self) -> float:
        """Of a factorisation and a selected inversion."""
        return 3 * float(np.square(self.heights, dtype=np.float64).sum())


def choose_order(size: int, rows: Ints, columns: Ints, most_entries: float) -> EliminationTree | None:
    """The cheapest order found for a symmetric pattern, or None if each factor has more than `most_entries`."""
    natural = np.arange(size)
    trees = []
    if size * size / 2 <= most_entries:
        trees.append(EliminationTree(natural, natural + 1, natural[::-1].copy()))
    if len(rows) < _DENSE_ABOVE * size * size / 2:
        links = rows != columns
        ends = np.concatenate([rows[links], columns[links]])
        graph = group_by(ends, size)
        graph = graph.holding(np.concatenate([columns[links], rows[links]])[graph.values])
        if size <= _MOST_FOR_MINIMUM_DEGREE and graph.lengths.max() <= _MOST_NEIGHBOURS_FOR_MINIMUM_DEGREE:
            trees += _trees(graph, _minimum_degree(graph), most_entries)
        if all(tree.flops > _DISSECTION_FLOPS_PER_ROW * size for tree in trees):
            trees += _trees(graph, _nested_dissection(graph), most_entries)
    return min(trees, key=lambda tree: tree.flops, default=None)


def _minimum_degree(graph: Ragged) -> Ints:
    # SciPy offers the order only with a factorisation; one that drops every entry costs next to nothing.
    size = graph.rows
    with_diagonal = np.insert(graph.values, graph.starts[:-1], np.arange(size))
    starts = graph.starts + np.arange(size + 1)
    values = np.zeros(len(with_diagonal))
    values[starts[:-1]] = 1.0
    matrix = scipy.sparse.csc_array((values, with_diagonal.astype(np.intc), starts.astype(np.intc)), (size, size))
    incomplete = scipy.sparse.linalg.spilu(
        matrix, 1.0, 1, permc_spec="MMD_AT_PLUS_A", panel_size=1, relax=1, options={"SymmetricMode": True}
    )
    return np.asarray(incomplete.perm_c, np.int64)


def _nested_dissection(graph: Ragged) -> Ints:
    if not len(graph.values):
        return np.arange(graph.rows)
    import pymetis

    options = pymetis.Options(niter=1, ufactor=400)
    _, position = pymetis.nested_dissection(pymetis.CSRAdjacency(graph.starts, graph.values), options=options)
    return np.asarray(position, np.int64)


def _trees(graph: Ragged, position: Ints, most_entries: float) -> list[EliminationTree]:
    size = graph.rows
    tree = EliminationTree(position, np.full(size, size), np.zeros(size, np.int64))
    order = np.empty(size, np.int64)
    order[position] = np.arange(size)
    return [tree] if _grow_tree(graph, order, tree, np.empty(size, np.int64), most_entries) else []


@kernel
def _grow_tree(graph: Ragged, order: Ints, tree: EliminationTree, visited: Ints, most_entries: float) -> bool:
    """Row i of the factor is the union of the paths up the tree from row i's own entries."""
    entries = 0
    for i in range(len(order)):
        visited[i] = i
        for link in range(graph.starts[order[i]], graph.starts[order[i] + 1]):
            j = tree.position[graph.values[link]]
            while j < i and visited[j] != i:
                visited[j] = i
                tree.heights[j] += 1
                entries += 1
                tree.parents[j] = min(tree.parents[j], i)
                j = tree.parents[j]
        if entries > most_entries:
            return False
    return True
