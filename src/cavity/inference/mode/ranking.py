"""The k best states on a bucket tree, by Lawler's partition (Nilsson, 1998).

After the pass up, decoding knows exactly what each other choice at each variable would lose. Every state is an earlier
one with one more such departure, nearer the leaves than its last, and the best choices after that.
"""

from collections.abc import Iterator
from heapq import heappop, heappush
from itertools import islice, repeat
from typing import NamedTuple

import numpy as np

from cavity.inference.buckets.numbers import Numbers, Potentials, load, numbers_for, table_of
from cavity.inference.buckets.passes import pass_up
from cavity.inference.buckets.tree import BucketTree
from cavity.numerics.arrays import Ints, Ragged, row, starts_of
from cavity.numerics.jit import kernel
from cavity.numerics.progress import report


class _Departure(NamedTuple):
    loss: float
    parent: int
    position: int
    """Among all the states of the tree's variables."""


def ranked(potentials: Potentials, order: Ints, count: int) -> Iterator[Ints]:
    """Best first, and fewer if fewer have weight."""
    tree = potentials.structure.tree(order)
    numbers = numbers_for(tree, potentials.factors)
    numbers.weights[:] = 0.0
    if load(tree, numbers, potentials) + pass_up(tree, numbers) == -np.inf:
        return
    starts = starts_of(tree.cardinalities)
    losses, found = Ragged(starts, np.empty(starts[-1])), list[Ints]()
    waiting, others = [_Departure(0.0, -1, int(starts[-2]))], list[Iterator[_Departure]]()
    while waiting and len(found) < count:
        report("Ranking the states", len(found) / count)
        loss, parent, position = heappop(waiting)
        state, variable = found[parent].copy() if found else np.zeros(len(starts) - 1, np.int64), losses.owner(position)
        state[variable] = position - starts[variable]
        _complete(tree, numbers, state, variable, losses)
        own = losses.values[: starts[variable]]
        places = np.argsort(own, kind="stable")[: min(count - len(found) - 1, np.count_nonzero(own < np.inf))].copy()
        others.append(map(_Departure, loss + own[places], repeat(len(found)), places))
        found.append(state)
        whole = potentials.fixed.copy()
        whole[order] = state[:-1]
        yield whole
        # Only the least departure of each state needs to wait.
        for departures in (others[-1], others[parent]) if parent >= 0 else others:
            for departure in islice(departures, 1):
                heappush(waiting, departure)


@kernel
def _complete(tree: BucketTree, numbers: Numbers, state: Ints, stop: int, losses: Ragged) -> None:
    """Choose the best state of each variable below `stop`. Its loss is set to infinity, as it is no departure."""
    for variable in range(stop - 1, -1, -1):
        local, choice = row(losses, variable), 0
        for x in range(len(local)):
            state[variable], local[x] = x, 0.0
            for table in row(tree.inputs, variable):
                entry = 0
                for k in range(tree.scopes.starts[table], tree.scopes.starts[table + 1]):
                    entry += tree.strides[k] * state[tree.scopes.values[k]]
                local[x] += table_of(tree, numbers, table)[entry]
            choice = x if local[x] > local[choice] else choice
        state[variable], top = choice, local[choice]
        for x in range(len(local)):
            local[x] = top - local[x] if x != choice else np.inf
