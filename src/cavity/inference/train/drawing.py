"""Draw a graph in the plane from its distances alone, so that labels do not matter."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy

from cavity.numerics.arrays import Floats, Ints, Ragged, group_by

_PIVOTS = 12
_REDRAWINGS = 7
# Steps of averaging over neighbours. A few untangle a drawing; many smooth out its folds, but squeeze its rim.
_UNTANGLING, _UNFOLDING = 10, 200
# An edge that is drawn this many times the median length is a shortcut.
_LONG = 1.5


def adjacency(scopes: Ragged, size: int) -> Any:
    """Nonzero where two variables share a factor, and on the diagonal."""
    incidence = scipy.sparse.csr_array((np.ones(len(scopes.values)), scopes.values, scopes.starts), (scopes.rows, size))
    return (incidence.T @ incidence + scipy.sparse.eye_array(size)).tocsr().sign()


def drawings(graph: Any, components: Ints) -> Iterator[Floats]:
    """(variables, 2) coordinates, with each component about the origin.

    Shortcuts, such as the hull of a triangulation, curl the first drawing up. Each later one counts the edges that
    came out long as long, which unrolls it.
    """
    lengths, (first, second) = graph.copy(), graph.tocoo().coords
    unfolding = min(_UNFOLDING, int(np.bincount(components).max()) // 10)
    for _ in range(_REDRAWINGS):
        pulls = lengths.power(-1)
        averaging = scipy.sparse.diags_array(1 / pulls.sum(axis=1)) @ pulls
        points = _pivot_scaling(lengths, components)
        for _ in range(min(_UNTANGLING, unfolding)):
            points = averaging @ points
        yield points
        for _ in range(unfolding):
            points = averaging @ points
        drawn = np.hypot(*(points[first] - points[second]).T)
        lengths.data = np.maximum(1, drawn / (_LONG * np.median(drawn[first != second]) + 1e-9))


def _pivot_scaling(graph: Any, components: Ints) -> Floats:
    """Multidimensional scaling of the distances to a few far-flung pivots (Brandes and Pich 2006)."""
    members = group_by(components, components.max() + 1)
    nearest, squares = np.full(len(components), np.inf), np.empty((_PIVOTS, len(components)))
    for pivot in range(-1, _PIVOTS):
        farthest = members.values[members.starts[:-1] + members.holding(nearest[members.values]).argmax()]
        distances = scipy.sparse.csgraph.dijkstra(graph, indices=farthest, min_only=True)
        # The first search starts anywhere, and serves only to find the rim.
        nearest = np.minimum(nearest, distances) if pivot > 0 else distances
        squares[max(pivot, 0)] = distances**2
    squares -= squares.mean(axis=0)
    for line in squares:
        line -= (np.bincount(components, line) / members.lengths)[components]
    products = np.array([[np.bincount(components, one * other) for one in squares] for other in squares])
    values, vectors = np.linalg.eigh(products.T)
    axes = vectors[:, :, -2:] / (np.abs(values[:, None, -2:]) + 1e-9) ** 0.25
    return np.einsum("pv,vpa->va", squares, axes[components])
