"""Coupling matrices and graphs, reduced to a list of edges."""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from cavity.errors import InputError
from cavity.model.checks import as_finite, collected, require_few_variables
from cavity.numerics.arrays import Floats, Ints

# A matrix that was computed rather than typed is symmetric only to rounding.
_ASYMMETRY = 1e-9


class Couplings(NamedTuple):
    size: int
    edges: Ints
    """Shape (m, 2): each pair once."""
    values: Floats
    labels: Sequence[Hashable] | None = None

    def to_sparse(self) -> Any:
        """The symmetric matrix, as a scipy.sparse CSR array."""
        half = scipy.sparse.csr_array((self.values, tuple(self.edges.T)), shape=(self.size, self.size))
        return half + half.T


def couplings_of(J: Any) -> Couplings:
    """From a symmetric array, a scipy.sparse matrix, a data frame or a networkx graph."""
    if isinstance(J, Couplings):
        return J
    if hasattr(J, "vartype"):
        raise InputError("dimod's energies have the opposite sign. Use cavity.from_dimod, which minds that.")
    labels = None
    if hasattr(J, "adjacency"):
        labels, J = list(J), _graph_matrix(J)
    elif hasattr(J := collected(J), "columns"):
        labels, J = _frame_matrix(J)
    if not scipy.sparse.issparse(J):
        J = as_finite(J, "J")
    if J.ndim != 2 or J.shape[0] != J.shape[1]:
        raise InputError(f"J must be a square matrix, but its shape is {J.shape}.")
    require_few_variables(J.shape[0])
    matrix = scipy.sparse.csr_array(J, copy=True)
    matrix.data = as_finite(matrix.data, "J")
    matrix.sum_duplicates()
    names = range(J.shape[0]) if labels is None else labels
    _require_symmetric(matrix, names)

    rows = np.repeat(np.arange(J.shape[0]), np.diff(matrix.indptr))
    on_diagonal = (rows == matrix.indices) & (matrix.data != 0)
    if on_diagonal.any():
        raise InputError(
            f"J couples variable {names[rows[on_diagonal][0]]!r} to itself. "
            "Set the diagonal to zero, and pass fields as h."
        )
    upper = np.flatnonzero((rows < matrix.indices) & (matrix.data != 0))
    return Couplings(J.shape[0], np.column_stack([rows[upper], matrix.indices[upper]]), matrix.data[upper], labels)


def _frame_matrix(frame: Any) -> tuple[list[Hashable], Any]:
    """Rows are matched to columns by their names, which are a pandas index or else a first column of text."""
    labels, rows = list(frame.columns), list(getattr(frame, "index", ()))
    if frame.shape[1] == len(frame) + 1 and all(isinstance(name, str) for name in frame[labels[0]]):
        rows, frame, labels = list(frame[labels[0]]), frame[labels[1:]], labels[1:]
    matrix, places = as_finite(frame, "J"), {str(name): place for place, name in enumerate(rows)}
    if len(rows) != len(labels) or rows == list(range(len(rows))):
        return labels, matrix
    if len(places) == len(labels) and places.keys() == set(map(str, labels)):
        return labels, matrix[[places[str(label)] for label in labels]]
    if labels == list(range(len(labels))):
        return rows, matrix
    if all(isinstance(name, int) for name in rows) and not any(str(label).isdigit() for label in labels):
        return labels, matrix
    stray = next((name for name in rows if name not in labels), rows[0])
    raise InputError(f"J's rows and columns must have the same names, once each. Look at the row {stray!r}.")


def _require_symmetric(matrix: Any, names: Sequence[Hashable]) -> None:
    difference = matrix - matrix.T
    if difference.nnz and np.abs(difference.data).max() > _ASYMMETRY * np.abs(matrix.data).max():
        i, j = divmod(int(abs(difference).argmax()), len(names))
        raise InputError(
            f"J must be symmetric, but J[{names[i]!r}, {names[j]!r}] is {matrix[i, j]:g} and "
            f"J[{names[j]!r}, {names[i]!r}] is {matrix[j, i]:g}. If it lists each pair once, pass J + J.T."
        )


def _graph_matrix(graph: Any) -> Any:
    import networkx

    attributes = [data for _, _, data in graph.edges(data=True)]
    if any(attributes) and not all("weight" in data for data in attributes):
        raise InputError(
            "Some edges of the graph have attributes and some have no 'weight'. Give every edge its coupling "
            "as 'weight', or leave all edges bare for couplings of 1."
        )
    try:
        return networkx.to_scipy_sparse_array(graph, dtype=float) if len(graph) else np.empty((0, 0))
    except TypeError, ValueError:
        raise InputError("The 'weight' of every edge must be a real number.") from None
