"""Ising and Potts models. The factors are one for each variable, in order, and then one for each edge."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.model.checks import as_finite, require_count, require_number
from cavity.model.couplings import Couplings, couplings_of
from cavity.model.factor_graph import FactorGraph
from cavity.model.variables import SPIN_STATES, Variables
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.memory import require_memory


def ising(J: Any, h: Any = None, beta: float = 1.0) -> FactorGraph:
    """p(s) ~ exp(beta (sum_{i<j} J_ij s_i s_j + sum_i h_i s_i)), with the states (-1, +1).

    J is a symmetric array, a scipy.sparse matrix, or a networkx graph whose edges carry `weight`.
    h is one number, one for each spin, or a mapping from labels to numbers. Without h, a graph's nodes may carry
    `field`.

    >>> ising([[0, 0.5], [0.5, 0]], h=[0.1, -0.2])
    FactorGraph(2 variables, 3 factors)
    """
    require_number(beta, "beta")
    couplings = couplings_of(J)
    if h is None and hasattr(J, "adjacency"):
        h = dict(J.nodes(data="field", default=0.0))
    variables = Variables.spins(couplings.size, _labels(couplings, h))
    spin = np.array(SPIN_STATES, np.float64)
    fields = _scaled(beta * _fields(h, variables, ()), spin)
    return _pairwise(variables, fields, couplings.edges, _scaled(beta * couplings.values, np.outer(spin, spin)))


def potts(J: Any, h: Any = None, beta: float = 1.0, *, states: int | None = None) -> FactorGraph:
    """p(x) ~ exp(beta (sum_{i<j} J_ij [x_i = x_j] + sum_i h_i(x_i))), with the states 0 to q - 1.

    J is as for `ising`, or an (n, n, q, q) array for general couplings J_ij(x_i, x_j).
    h has the shape (q,) or (n, q), or maps labels to q numbers. `states` is q, needed if neither shows it.

    >>> potts([[0, 1], [1, 0]], states=3).factors[2].weights.shape
    (3, 3)
    """
    require_number(beta, "beta")
    if getattr(J, "ndim", 2) == 4:
        couplings = _general_couplings(as_finite(J, "J"))
        q, tables = J.shape[-1], beta * couplings.values
        if states not in (None, q):
            raise InputError(f"J has {q} states, but states is {states}.")
    else:
        couplings, q = couplings_of(J), _state_count(h, states)
        require_memory(32.0 * q * q * (1 + len(couplings.values)), "This Potts model", "Use fewer states.")
        tables = _scaled(beta * couplings.values, np.eye(q))
    variables = Variables(np.full(couplings.size, q), _labels(couplings, h))
    return _pairwise(variables, beta * _fields(h, variables, (q,)), couplings.edges, tables)


def _labels(couplings: Couplings, h: Any) -> Sequence[Hashable] | None:
    """Those of J, or else the text in the index of a pandas h."""
    names = list(h.index) if couplings.labels is None and hasattr(h, "iloc") else []
    is_named = len(names) == couplings.size and all(isinstance(name, str) for name in names)
    return names if names and is_named else couplings.labels


def _scaled(strengths: Floats, table: Floats) -> Floats:
    return np.dot(strengths[:, None], table.reshape(1, -1)).reshape(len(strengths), *table.shape)


def _pairwise(variables: Variables, fields: Floats, edges: Ints, tables: Floats) -> FactorGraph:
    return FactorGraph.from_batches(variables, [(np.arange(len(variables))[:, None], fields), (edges, tables)])


def _state_count(h: Any, states: int | None) -> int:
    if states is None:
        example = next(iter(h.values()), None) if isinstance(h, Mapping) else h
        shape = () if example is None else as_finite(example, "h").shape
        if not shape:
            raise InputError("A Potts model needs its number of states: pass states=q.")
        states = shape[-1]
    require_count(states, "states", 1)
    return states


def _general_couplings(J: Floats) -> Couplings:
    if J.shape[0] != J.shape[1] or J.shape[2] != J.shape[3] or not np.allclose(J, J.transpose(1, 0, 3, 2)):
        raise InputError("J must have the shape (n, n, q, q), with J[i, j, a, b] equal to J[j, i, b, a].")
    linked = couplings_of(J.any(axis=(2, 3)))
    return linked._replace(values=J[tuple(linked.edges.T)])


def _fields(h: Any, variables: Variables, shape: tuple[int, ...]) -> Floats:
    """One row of `shape` for each variable."""
    fields = np.zeros((len(variables), *shape))
    rows: Any = slice(None)
    if h is None or (isinstance(h, Mapping) and not h):
        return fields
    if isinstance(h, Mapping):
        rows, h = list(map(variables.index, h)), list(h.values())
    # A pandas index is matched by label too, except a frame's own numbering of its rows.
    elif hasattr(h, "iloc") and (h.ndim == 1 or list(h.index) != list(range(len(h)))):
        if not h.index.is_unique:
            raise InputError(f"h names the variable {h.index[h.index.duplicated()][0]!r} twice.")
        rows = list(map(variables.index, h.index))
    values = as_finite(h, "h")
    if values.shape not in (shape, fields[rows].shape):
        raise InputError(f"h has the shape {values.shape}, but this model needs {fields[rows].shape}.")
    fields[rows] = values
    return fields
