"""The thesis's families of graphs. Each is a symmetric scipy.sparse matrix of ones, usable as couplings."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.model.checks import require_count, require_few_variables, require_number
from cavity.model.couplings import Couplings
from cavity.numerics.arrays import Ints, first_occurrences
from cavity.numerics.jit import kernel
from cavity.numerics.memory import require_memory

Seed = int | np.random.Generator | None


def lattice(shape: Sequence[int], *, periodic: bool = False, dilution: float = 0.0, seed: Seed = 0) -> Any:
    """The hypercubic lattice with these side lengths. `dilution` is the chance that a bond is missing.

    >>> lattice((4, 4)).nnz // 2, lattice((4, 4, 4), periodic=True).nnz // 2
    (24, 192)
    """
    if not np.iterable(shape):
        raise InputError(f"A lattice's shape lists one length for each dimension, such as ({shape}, {shape}).")
    return _bravais(shape, np.eye(len(shape), dtype=np.int64), periodic, dilution, seed)


def triangular(shape: Sequence[int], *, periodic: bool = False, dilution: float = 0.0, seed: Seed = 0) -> Any:
    """The square lattice with one diagonal in each cell."""
    if np.shape(shape) != (2,):
        raise InputError("A triangular lattice's shape is two lengths.")
    return _bravais(shape, np.array([[1, 0], [0, 1], [1, 1]]), periodic, dilution, seed)


def fully_connected(n: int) -> Any:
    _require_size(n, n)
    return _graph(n, *np.triu_indices(n, 1))


def erdos_renyi(n: int, mean_degree: float, *, seed: Seed = 0) -> Any:
    """Each pair is an edge with probability mean_degree / (n - 1)."""
    _require_size(n, mean_degree)
    require_number(mean_degree, "mean_degree", 0, n - 1)
    rng = np.random.default_rng(seed)
    pairs = n * (n - 1) // 2
    chosen = rng.choice(pairs, rng.binomial(pairs, mean_degree / max(n - 1, 1)), replace=False, shuffle=False)
    # Number the pairs (i, j < i) row by row.
    first_of_row = np.arange(n) * (np.arange(n) - 1) // 2
    rows = np.searchsorted(first_of_row, chosen, side="right") - 1
    return _graph(n, rows, chosen - first_of_row[rows])


def random_regular(n: int, degree: int, *, seed: Seed = 0) -> Any:
    """Every node has `degree` neighbours. Half-edges pair at random; loops and repeats are then traded away."""
    _require_size(n, degree)
    require_count(degree, "degree", 0, n - 1)
    if n * degree % 2:
        raise InputError(f"No graph has {n} nodes of degree {degree}: their product must be even.")
    if 2 * degree > n - 1:
        return fully_connected(n) - random_regular(n, n - 1 - degree, seed=seed)
    rng = np.random.default_rng(seed)
    ends = rng.permutation(np.repeat(np.arange(n), degree)).reshape(-1, 2)
    while len(faults := _faulty_edges(n, ends)):
        ends = _swap_ends(n, ends, faults, rng)
    return _graph(n, *ends.T)


def _swap_ends(n: int, ends: Ints, faults: Ints, rng: np.random.Generator) -> Ints:
    """Trade ends between faulty edges and random others, which keeps every degree, where that makes new edges."""
    ends = rng.permuted(ends, axis=1)
    faults = rng.permutation(faults)[: len(ends) // 2]
    partners = rng.choice(np.delete(np.arange(len(ends)), faults), len(faults), replace=False)
    mended = np.column_stack([ends[faults, 0], ends[partners, 1]])
    displaced = np.column_stack([ends[partners, 0], ends[faults, 1]])
    existing = _keys(n, ends)
    # Sometimes accept any trade, since a small graph may have no single one that helps.
    good = ~(np.isin(_keys(n, mended), existing) | np.isin(_keys(n, displaced), existing))
    good |= rng.random(len(faults)) < 0.05
    ends[faults[good]], ends[partners[good]] = mended[good], displaced[good]
    return ends


def barabasi_albert(n: int, attachments: int, *, seed: Seed = 0) -> Any:
    """From a complete graph on attachments + 1 nodes, each new node links to that many, chosen by degree."""
    _require_size(n, 2 * attachments)
    require_count(attachments, "attachments", 1, n - 1)
    founders = np.column_stack(np.triu_indices(attachments + 1, 1)).ravel()
    ends = np.concatenate([founders, np.repeat(np.arange(attachments + 1, n), 2 * attachments)])
    _attach(ends, len(founders), attachments, np.full(n, -1), np.random.default_rng(seed))
    return _graph(n, ends[::2], ends[1::2])


@kernel
def _attach(ends: Ints, start: int, attachments: int, linked_to: Ints, rng: np.random.Generator) -> None:
    """A node appears in `ends` once for each of its edges, so a uniform draw from it is a draw by degree."""
    for first in range(start, len(ends), 2 * attachments):
        for slot in range(first + 1, first + 2 * attachments, 2):
            target = ends[int(rng.random() * first)]
            while linked_to[target] == ends[first]:
                target = ends[int(rng.random() * first)]
            linked_to[target], ends[slot] = ends[first], target


def _bravais(shape: Sequence[int], bonds: Ints, periodic: bool, dilution: float, seed: Seed) -> Any:
    for side in shape:
        require_count(side, "A side of the lattice", 1)
    require_number(dilution, "dilution", 0, 1)
    n = math.prod(map(int, shape))
    _require_size(n, 2 * len(bonds))
    sites = np.arange(n).reshape(shape)
    pairs = [np.empty((2, 0), np.int64)]
    for bond in bonds:
        neighbours = np.roll(sites, -bond, tuple(range(len(shape))))
        inside = tuple(slice(None if periodic else side - step) for side, step in zip(shape, bond, strict=True))
        pairs.append(np.stack([sites[inside].ravel(), neighbours[inside].ravel()]))
    ends = np.concatenate(pairs, axis=1).T
    # Around a side of 1 or 2, a bond would join a site to itself or come twice.
    if periodic and min(shape) < 3:
        ends = np.delete(ends, _faulty_edges(n, ends), axis=0)
    return _graph(n, *ends[np.random.default_rng(seed).random(len(ends)) >= dilution].T)


def _keys(n: int, ends: Ints) -> Ints:
    return np.asarray(np.minimum(*ends.T) * n + np.maximum(*ends.T))


def _faulty_edges(n: int, ends: Ints) -> Ints:
    """Self-loops, and all but the first of equal edges."""
    return np.flatnonzero(~first_occurrences(_keys(n, ends)) | (ends[:, 0] == ends[:, 1]))


def _require_size(n: int, degree: float) -> None:
    require_count(n, "The number of nodes", 1)
    require_number(degree, "The degree", 0)
    require_few_variables(n)
    require_memory(60.0 * n * degree, "This graph", "Use fewer nodes or edges.")


def _graph(n: int, first: Ints, second: Ints) -> Any:
    return Couplings(n, np.column_stack([first, second]), np.ones(len(first))).to_sparse()
