"""Symmetric matrices known on overlapping square blocks, and the weighted sum of the blocks' inverses."""

import math

import numpy as np

from cavity.numerics.arrays import Floats, Ints, Ragged, row, starts_of
from cavity.numerics.elementary import log
from cavity.numerics.gaussian.dense import SINGULAR, invert
from cavity.numerics.gaussian.sparse import NotPositiveDefinite
from cavity.numerics.jit import kernel
from cavity.numerics.threads import run_over_range


class BlockPattern:
    """The union of the blocks `members[b] x members[b]`, each with ascending members and a weight.

    A matrix takes one of two forms. On the pattern it has a value for each of (rows, columns), the lower
    triangle. Packed, it has each block's own lower triangle, row by row; `matrix[slots.values]` packs it.
    """

    def __init__(self, size: int, members: Ragged, weights: Floats) -> None:
        self.size = size
        self._sizes, self._weights = members.lengths, weights
        self._largest = int(self._sizes.max(initial=0))
        self._work = float(np.sum(10 + self._sizes**3))
        starts = starts_of(self._sizes * (self._sizes + 1) // 2)
        keys = np.empty(starts[-1], np.int64)
        _list_entries(members, size, keys)
        distinct, slots = np.unique(keys, return_inverse=True)
        self.rows, self.columns = np.divmod(distinct, max(size, 1))
        self.slots = Ragged(starts, slots)

    def identity(self) -> Floats:
        return (self.rows == self.columns).astype(np.float64)

    def add_up(self, packed: Floats) -> Floats:
        """Sum the packed blocks, or the first few of them, onto the pattern."""
        totals = np.bincount(self.slots.values[: len(packed)], packed, len(self.rows))
        return totals.astype(np.float64, copy=False)

    def sum_of_inverses(self, packed: Floats) -> tuple[Floats, Floats]:
        """B[X] = sum_b weight_b (X_bb)^-1 on the pattern, and each weight_b log det X_bb. Overwrites `packed`."""
        blocks, logs = self.slots.holding(packed), np.empty(self.slots.rows)

        def invert_some(first: int, stop: int) -> None:
            scratch = np.empty(self._largest * (self._largest + 1))
            _invert_blocks(blocks, self._sizes, self._weights, (first, stop), scratch, logs)

        run_over_range(invert_some, blocks.rows, self._work)
        if not math.isfinite(logs.sum()):
            raise NotPositiveDefinite
        return self.add_up(packed), logs


@kernel
def _list_entries(members: Ragged, size: int, keys: Ints) -> None:
    entry = 0
    for block in range(len(members.starts) - 1):
        indices = row(members, block)
        for i in range(len(indices)):
            for j in range(i + 1):
                keys[entry] = indices[i] * size + indices[j]
                entry += 1


@kernel
def _invert_blocks(
    blocks: Ragged, sizes: Ints, weights: Floats, span: tuple[int, int], scratch: Floats, logs: Floats
) -> None:
    for block in range(*span):
        packed, size, weight = row(blocks, block), sizes[block], weights[block]
        if size == 1:
            log_determinant = log(packed[0]) if packed[0] > SINGULAR else np.nan
            packed[0] = weight / packed[0]
        elif size == 2:
            a, b, c = packed[0], packed[1], packed[2]
            determinant = a * c - b * b
            log_determinant = log(determinant) if a > SINGULAR and determinant > SINGULAR * a else np.nan
            scale = weight / determinant
            packed[0], packed[1], packed[2] = c * scale, -b * scale, a * scale
        else:
            for i in range(size):
                for j in range(i + 1):
                    scratch[i * size + j] = packed[i * (i + 1) // 2 + j]
            log_determinant = invert(scratch, size, scratch[size * size :])
            for i in range(size):
                for j in range(i + 1):
                    packed[i * (i + 1) // 2 + j] = weight * scratch[i * size + j]
        logs[block] = weight * log_determinant
