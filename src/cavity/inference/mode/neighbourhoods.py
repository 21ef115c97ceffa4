"""Exact re-optimisation: free as many variables as can be eliminated cheaply, with the others fixed."""

from collections.abc import Iterator

import numpy as np

from cavity.inference.buckets.greedy import SMALLEST_TABLE, Rule, eliminate
from cavity.inference.buckets.numbers import Potentials
from cavity.inference.exact.elimination import Elimination
from cavity.inference.mode.incumbent import Incumbent
from cavity.numerics.arrays import Flags, Ints, Ragged, row, rows_on
from cavity.numerics.jit import kernel
from cavity.numerics.progress import quietly, report

# The share of free variables shrinks after a set that is too wide, and grows slowly otherwise.
_FIRST_SHARE, _SHRINKING, _GROWTH = 0.6, 0.8, 1.06
_ENTRIES_PER_VARIABLE, _ENTRIES_PER_FACTOR = 300, 20
_LEAST_ENTRIES, _MOST_ENTRIES = 1e5, 2.0**26


def entries_for(potentials: Potentials) -> float:
    """A limit at which eliminating takes about as long as finding the order and building the tree."""
    entries = _ENTRIES_PER_VARIABLE * len(potentials.fixed) + _ENTRIES_PER_FACTOR * len(potentials.factors.starts)
    return min(_LEAST_ENTRIES + entries, _MOST_ENTRIES)


def restricted(potentials: Potentials, state: Ints, is_free: Flags) -> Potentials:
    return potentials._replace(fixed=np.where(is_free, potentials.fixed, state))


def narrow_order(potentials: Potentials, most_entries: float) -> Elimination | None:
    structure = potentials.structure
    size = len(structure.free)
    order = eliminate(*structure, Rule(SMALLEST_TABLE, np.ones(size), np.zeros(size)), most_entries)
    return Elimination(order.variables, order.variables[:0], order.entries) if order.entries <= most_entries else None


class Neighbourhoods:
    """Scattered sets and connected ones in turn, each of a size that adapts to what was affordable."""

    def __init__(self, potentials: Potentials, rng: np.random.Generator) -> None:
        self._scopes, self._size, self._rng = potentials.factors.scopes, len(potentials.fixed), rng
        self._factors_on, self._shares, self._kind = rows_on(self._scopes, self._size), [_FIRST_SHARE] * 2, 0

    def __iter__(self) -> Iterator[Flags]:
        while True:
            self._kind = 1 - self._kind
            count, order = 1 + int(self._shares[self._kind] * self._size), self._rng.permutation(self._size)
            is_free = np.zeros(self._size, np.bool_)
            if self._kind:
                _spread(self._scopes, self._factors_on, order, is_free, np.empty(min(count, self._size), np.int64))
            else:
                is_free[order[:count]] = True
            yield is_free

    def adapt(self, was_affordable: bool) -> None:
        self._shares[self._kind] = min(self._shares[self._kind] * (_GROWTH if was_affordable else _SHRINKING), 1.0)


@kernel
def _spread(scopes: Ragged, factors_on: Ragged, roots: Ints, is_free: Flags, queue: Ints) -> None:
    """Breadth first, until the queue is full."""
    done = found = 0
    for root in roots:
        if not is_free[root] and found < len(queue):
            is_free[root], queue[found], found = True, root, found + 1
        while done < found < len(queue):
            for factor in row(factors_on, queue[done]):
                for variable in row(scopes, factor):
                    if not is_free[variable] and found < len(queue):
                        is_free[variable], queue[found], found = True, variable, found + 1
            done += 1


def _best_within(soft: Potentials, state: Ints, is_free: Flags, most_entries: float) -> Ints | None:
    """None if that is too wide."""
    part = restricted(soft, state, is_free)
    with quietly():
        return elimination.mode(part) if (elimination := narrow_order(part, most_entries)) else None


def fuse(best: Incumbent, soft: Potentials, state: Ints, source: str) -> None:
    """Two good states differ in patches, and the better of each can be taken."""
    differs, former = state != best.found.state, best.found.state
    best.offer(state, source)
    if differs.any() and (fused := _best_within(soft, former, differs, entries_for(soft))) is not None:
        best.offer(fused, source)


def improve(best: Incumbent, soft: Potentials, sets: Neighbourhoods, patience: int, most_rounds: int) -> None:
    """Until so many sets in a row bring no gain."""
    state, idle = best.found.state, 0
    for number, is_free in zip(range(most_rounds), sets, strict=False):
        report("Re-optimising narrow parts", number / most_rounds)
        found = _best_within(soft, state, is_free, entries_for(soft))
        sets.adapt(found is not None)
        if found is not None:
            state, idle = found, 0 if best.offer(found, "re-optimisation") else idle + 1
        if idle >= patience or best.is_proved:
            break
