"""Symbolic analysis, done once for a pattern: group columns into supernodes and plan where every update lands.

A supernode is a run of w columns that share the r rows below them. Its panel is a dense (w + r) x w matrix.
"""

from typing import NamedTuple

import numpy as np

from cavity.numerics.arrays import Floats, Ints, Offsets, Ragged, group_by, row, starts_of
from cavity.numerics.gaussian.ordering import EliminationTree
from cavity.numerics.jit import inlined, kernel

# What a supernode's calls, and the moving of one number, cost in flops. They decide how many zeros are worth storing.
_CALL_COST = 20_000.0
_MOVE_COST = 30.0


class Supernodes(NamedTuple):
    """Numbered so that each subtree is a run that ends at its root."""

    first_columns: Ints
    below: Ragged
    """The rows under each supernode, ascending."""
    update_starts: Ints
    """Supernode s updates the ancestors `targets[update_starts[s]:update_starts[s + 1]]`."""
    targets: Ints
    target_widths: Ints
    """How many of the rows below s are columns of the target."""
    landing_starts: Ints
    landings: Offsets
    """For each update, where those rows and all later ones lie in the target's panel."""


class Analysis(NamedTuple):
    position: Ints
    supernodes: Supernodes
    parents: Ints
    costs: Floats
    panel_starts: Ints
    entry_slots: Ints
    """Where each entry of the pattern lies among the panels."""


@inlined
def _cost(width: int, height: int) -> float:
    w, r = float(width), float(height)
    return _CALL_COST + _MOVE_COST * (r * r + 4 * w * (w + r)) + (w + r) ** 3 - r**3


def analyse(tree: EliminationTree, rows: Ints, columns: Ints) -> Analysis:
    size = len(tree.position)
    widths, last_column, costs = np.ones(size, np.int64), np.arange(size), np.empty(size)
    _amalgamate(tree, widths, last_column, costs)
    roots = np.flatnonzero(last_column == np.arange(size))
    count = len(roots)
    number = np.full(size + 1, count)
    number[roots] = np.arange(count)
    parent_roots = np.append(last_column, size)[tree.parents[roots]]
    number[roots] = _postorder(number[parent_roots])
    in_order = np.argsort(number[roots])
    roots, parents = roots[in_order], number[parent_roots[in_order]]

    members = group_by(number[last_column], count)
    renumbered = np.empty(size, np.int64)
    renumbered[members.values] = np.arange(size)
    position = renumbered[tree.position]
    lower, upper = np.maximum(position[rows], position[columns]), np.minimum(position[rows], position[columns])

    owners = members.owners()
    by_row = group_by(lower, size)
    below_starts = starts_of(tree.heights[roots])
    below = Ragged(below_starts, np.empty(below_starts[-1], np.int64))
    _fill_rows(by_row.holding(owners[upper[by_row.values]]), owners, parents, below, below_starts.copy())

    supernodes = _plan_updates(members.starts, below, owners)
    panel_starts = starts_of(members.lengths * (members.lengths + below.lengths))
    entry_slots = np.empty(len(rows), np.int64)
    _locate_entries(supernodes, owners[upper], lower, upper, entry_slots)
    entry_slots += panel_starts[owners[upper]]
    return Analysis(position, supernodes, parents, costs[roots], panel_starts, entry_slots)


@kernel
def _amalgamate(tree: EliminationTree, widths: Ints, last_column: Ints, costs: Floats) -> None:
    """Merge each supernode into its parent when one larger panel is cheaper than the two."""
    size = len(widths)
    for j in range(size):
        costs[j] = _cost(widths[j], tree.heights[j])
        parent = tree.parents[j]
        if parent < size:
            height = tree.heights[parent]
            if _cost(widths[j] + widths[parent], height) <= costs[j] + _cost(widths[parent], height):
                widths[parent] += widths[j]
                last_column[j] = parent
    for j in range(size - 1, -1, -1):
        last_column[j] = last_column[last_column[j]]


def _postorder(parents: Ints) -> Ints:
    sizes = np.ones(len(parents) + 1)
    add_to_parents(parents, sizes)
    ranks = np.empty(len(parents), np.int64)
    _rank_subtrees(parents, sizes.astype(np.int64), np.zeros(len(sizes), np.int64), ranks)
    return ranks


@kernel
def add_to_parents(parents: Ints, totals: Floats) -> None:
    """Turn each node's value into its subtree's. Children precede parents, and `totals` has a slot above the roots."""
    for node in range(len(parents)):
        totals[parents[node]] += totals[node]


@kernel
def _rank_subtrees(parents: Ints, sizes: Ints, next_free: Ints, ranks: Ints) -> None:
    for node in range(len(parents) - 1, -1, -1):
        next_free[node] = next_free[parents[node]]
        next_free[parents[node]] += sizes[node]
        ranks[node] = next_free[node] + sizes[node] - 1


@kernel
def _fill_rows(entries: Ragged, owners: Ints, parents: Ints, below: Ragged, cursors: Ints) -> None:
    for i in range(len(owners)):
        for node in row(entries, i):
            while node != owners[i] and (cursors[node] == below.starts[node] or below.values[cursors[node] - 1] != i):
                below.values[cursors[node]] = i
                cursors[node] += 1
                node = parents[node]


def _plan_updates(first_columns: Ints, below: Ragged, owners: Ints) -> Supernodes:
    sources, targets = below.owners(), owners[below.values]
    opens_update = np.ones(len(targets), np.bool_)
    opens_update[1:] = (targets[1:] != targets[:-1]) | (sources[1:] != sources[:-1])
    first_rows = np.flatnonzero(opens_update)
    landing_starts = starts_of(below.starts[sources[first_rows] + 1] - first_rows)
    supernodes = Supernodes(
        first_columns=first_columns,
        below=below,
        update_starts=starts_of(opens_update)[below.starts],
        targets=targets[first_rows],
        target_widths=np.diff(first_rows, append=len(targets)),
        landing_starts=landing_starts,
        landings=np.empty(landing_starts[-1], np.uint32),
    )
    _locate_updates(supernodes, first_rows)
    return supernodes


@inlined
def _panel_row(supernodes: Supernodes, node: int, matrix_row: int) -> int:
    first, stop = supernodes.first_columns[node], supernodes.first_columns[node + 1]
    if matrix_row < stop:
        return int(matrix_row - first)
    below = row(supernodes.below, node)
    low, length = 0, len(below)
    while length > 1:
        half = length // 2
        low += half if below[low + half] <= matrix_row else 0
        length -= half
    return int(stop - first + low)


@kernel
def _locate_updates(supernodes: Supernodes, first_rows: Ints) -> None:
    for update in range(len(first_rows)):
        start = supernodes.landing_starts[update]
        for k in range(supernodes.landing_starts[update + 1] - start):
            matrix_row = supernodes.below.values[first_rows[update] + k]
            supernodes.landings[start + k] = _panel_row(supernodes, supernodes.targets[update], matrix_row)


@kernel
def _locate_entries(supernodes: Supernodes, nodes: Ints, rows: Ints, columns: Ints, slots: Ints) -> None:
    for entry in range(len(nodes)):
        first, stop = supernodes.first_columns[nodes[entry]], supernodes.first_columns[nodes[entry] + 1]
        slots[entry] = _panel_row(supernodes, nodes[entry], rows[entry]) * (stop - first) + columns[entry] - first
