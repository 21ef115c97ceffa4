"""The order in which a sweep visits the inner regions.

It works in from the leaves, through the regions that lie on loops, and back out. So one sweep solves a tree of
any depth.
"""

from typing import NamedTuple

import numpy as np

from cavity.numerics.arrays import Flags, Ints, Ragged, row
from cavity.numerics.jit import kernel

# The blocks depend on the model alone, so that the thread count cannot change a result.
_ENTRIES_PER_BLOCK = 100_000
_MOST_BLOCKS = 8


class Schedule(NamedTuple):
    stages: list[list[Ints]]
    """Stages run in turn. The blocks of one stage share no outer region, so they can run at once."""
    on_loops: Flags
    """For each outer region, whether it is left when the leaves are gone."""


def plan_sweep(links: Ragged, arrivals: Ragged, entries: int) -> Schedule:
    outer_left, inner_left = links.lengths, arrivals.lengths
    leaves = np.empty(arrivals.rows, np.int64)
    has_leaves = inner_left.min(initial=2) <= 1
    leaves = leaves[: _peel(links, arrivals, links.owners(), outer_left, inner_left, leaves) if has_leaves else 0]
    core = np.flatnonzero(inner_left > 1)
    stages = [[leaves], [core], [leaves[::-1].copy()]]

    blocks = min(_MOST_BLOCKS, entries // _ENTRIES_PER_BLOCK // 2 * 2)
    if blocks and len(core):
        block = np.full(arrivals.rows, blocks)
        block[core] = np.arange(len(core)) * blocks // len(core)
        waits = np.zeros(arrivals.rows, np.bool_)
        _mark_waiting(links, block, waits)
        free = core[~waits[core]]
        stages[1:2] = [np.split(free, np.searchsorted(block[free], np.arange(1, blocks))), [core[waits[core]]]]
    return Schedule([stage for stage in stages if any(map(len, stage))], outer_left > 1)


@kernel
def _mark_waiting(links: Ragged, block: Ints, waits: Flags) -> None:
    """An outer region belongs to the first block that it touches. Its other regions wait for a later stage."""
    for outer in range(len(links.starts) - 1):
        first = _MOST_BLOCKS
        for inner in row(links, outer):
            first = min(first, block[inner])
        for inner in row(links, outer):
            waits[inner] |= block[inner] != first


@kernel
def _peel(
    links: Ragged, arrivals: Ragged, outer_of_link: Ints, outer_left: Ints, inner_left: Ints, leaves: Ints
) -> int:
    """List inner regions in the order that they become leaves, counting down the links that each region has left."""
    found = 0
    for inner in range(len(inner_left)):
        if inner_left[inner] <= 1:
            leaves[found] = inner
            found += 1
    done = 0
    while done < found:
        for link in row(arrivals, leaves[done]):
            outer = outer_of_link[link]
            outer_left[outer] -= 1
            if outer_left[outer] == 1:
                for inner in row(links, outer):
                    inner_left[inner] -= 1
                    if inner_left[inner] == 1:
                        leaves[found] = inner
                        found += 1
        done += 1
    return found
