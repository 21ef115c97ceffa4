"""Ising, Potts and image models. The factors are one for each variable, in order, and then one for each edge."""

import math
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.model.checks import as_finite, as_floats, require_count, require_number
from cavity.model.couplings import Couplings, couplings_of
from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import SharedFactors
from cavity.model.variables import SPIN_STATES, Variables
from cavity.numerics.arrays import Floats, Ints, Ragged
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


def image_model(costs: Any, pair_costs: Any) -> FactorGraph:
    """p(x) ~ exp(-sum_i costs_i(x_i) - sum_ij pair_costs(x_i, x_j)) over the pixels and their neighbours on each axis.

    Args:
        costs: An array of shape (rows, columns, q), or with any other number of axes before the q labels.
        pair_costs: One (q, q) table, whose row is the label of the pixel that comes first, or one number to pay
            wherever two neighbours differ. An infinite cost forbids.

    The variables are the pixels in NumPy's order, so `state.reshape(costs.shape[:-1])` is an image.

    Raises:
        InputError: The shapes do not fit, or a cost is NaN or minus infinity.

    >>> image_model(np.zeros((4, 5, 3)), 0.5)
    FactorGraph(20 variables, 51 factors)
    """
    costs, table = as_floats(costs, "costs"), as_floats(pair_costs, "pair_costs")
    if costs.ndim < 2 or not costs.size:
        raise InputError(f"costs needs a shape such as (rows, columns, labels), not {costs.shape}.")
    q, pixels = costs.shape[-1], np.arange(costs[..., 0].size).reshape(costs.shape[:-1])
    if table.shape not in ((), (q, q)):
        raise InputError(
            f"The last axis of costs has {q} labels, so pair_costs must be a number or have the shape {(q, q)}, "
            f"not {table.shape}."
        )
    if not (costs.min() > -np.inf and table.min() > -np.inf):
        raise InputError("A cost must be a number or plus infinity, but there is a NaN or minus infinity.")
    require_memory(24.0 * (q * q + costs.size), "This image model", "Use fewer labels or pixels.")
    table = table if table.ndim else np.where(np.eye(q, dtype=np.bool_), 0.0, table)
    # Each array is made once and in place, since copying them takes as long as a minimum cut.
    size, pairs = pixels.size, sum(pixels.size - pixels.size // length for length in pixels.shape)
    scopes = Ragged(np.arange(-size, size + 2 * pairs + 1, 2), np.empty(size + 2 * pairs, np.int64))
    factors = SharedFactors(scopes, np.full(size + pairs, costs.size), np.empty(costs.size + q * q))
    scopes.starts[:size] = scopes.values[:size] = pixels.ravel()
    np.multiply(pixels.ravel(), q, out=factors.starts[:size])
    np.negative(costs, out=factors.log_values[: costs.size].reshape(costs.shape))
    factors.log_values[costs.size :], used = -table.ravel(), size
    for axis in range(pixels.ndim):
        along = pixels.reshape(math.prod(pixels.shape[:axis]), pixels.shape[axis], -1)
        ends = scopes.values[used : (used := used + 2 * along[:, 1:].size)].reshape(*along[:, 1:].shape, 2)
        ends[..., 0], ends[..., 1] = along[:, :-1], along[:, 1:]
    return FactorGraph(np.full(size, q), factors)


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
