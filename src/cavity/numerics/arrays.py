"""Flat arrays, and rows of unequal length stored in them."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cavity.numerics.jit import allocating, inlined, kernel, returning_view

# NumPy's annotations lose the element type in most arithmetic, so these names state it without enforcing it.
Floats = NDArray[Any]
"""Of float64."""
Ints = NDArray[Any]
"""Of int64."""
Flags = NDArray[np.bool_]
Offsets = NDArray[np.uint32]
"""Unsigned indices, which a kernel can follow without testing for a negative one."""


class Ragged(NamedTuple):
    """Row r is `values[starts[r]:starts[r + 1]]`."""

    starts: Ints
    values: NDArray[Any]

    @property
    def rows(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Ints:
        return self.starts[1:] - self.starts[:-1]

    def row(self, index: int) -> NDArray[Any]:
        return self.values[self.starts[index] : self.starts[index + 1]]

    def owner(self, position: int) -> int:
        """The row of one value."""
        return int(np.searchsorted(self.starts, position, side="right")) - 1

    def owners(self) -> Ints:
        """The row of each value."""
        return self.spread(np.arange(self.rows))

    def holding(self, values: NDArray[Any]) -> Ragged:
        """Other values in rows of the same lengths."""
        return Ragged(self.starts, values)

    def between(self, first: int, stop: int) -> Ragged:
        starts = self.starts[first : stop + 1]
        return Ragged(starts - starts[0], self.values[starts[0] : starts[-1]])

    def take(self, rows: Ints) -> Ragged:
        first = self.starts[rows]
        spans = ranges(first, self.starts[rows + 1] - first)
        return spans.holding(self.values[spans.values])

    def where(self, keep: Flags) -> Ragged:
        """The same rows with only the flagged values."""
        return Ragged(starts_of(keep)[self.starts], self.values[keep])

    def reduce(self, operation: np.ufunc) -> NDArray[Any]:
        """One value for each row. No row may be empty."""
        return operation.reduceat(self.values, self.starts[:-1])

    def argmax(self) -> Ints:
        """Where in each row its first largest value lies."""
        tops = np.flatnonzero(self.values == self.spread(self.reduce(np.maximum)))
        return tops[np.searchsorted(tops, self.starts[:-1])] - self.starts[:-1]

    def spread(self, per_row: NDArray[Any]) -> NDArray[Any]:
        """Each row's number, once for each of its values."""
        return np.repeat(per_row, self.lengths)


@returning_view
def row(ragged: Ragged, index: int) -> Any:
    """`Ragged.row` for kernels."""
    return ragged.values[ragged.starts[index] : ragged.starts[index + 1]]


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    """A view for users. Kernels get the original, since Numba compiles anew for read-only arrays."""
    view = array.view()
    view.flags.writeable = False
    return view


def starts_of(lengths: NDArray[Any]) -> Ints:
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def ranges(first: Ints, lengths: Ints) -> Ragged:
    """Row r counts up from first[r], lengths[r] times."""
    starts = starts_of(lengths)
    return Ragged(starts, np.arange(starts[-1]) + np.repeat(first - starts[:-1], lengths))


def equal_rows(table: NDArray[Any]) -> Ragged:
    """One row for each index of the first axis."""
    width = int(np.prod(table.shape[1:]))
    return Ragged(np.arange(len(table) + 1) * width, np.ascontiguousarray(table).reshape(-1))


def stack(*parts: Ragged) -> Ragged:
    shifts = starts_of(np.array([len(part.values) for part in parts]))
    starts = [part.starts[:-1] + shift for part, shift in zip(parts, shifts, strict=False)]
    return Ragged(np.concatenate([*starts, shifts[-1:]]), np.concatenate([part.values for part in parts]))


def first_occurrences(keys: Ints) -> Flags:
    first = np.zeros(len(keys), np.bool_)
    first[np.unique(keys, return_index=True)[1]] = True
    return first


def group_by(keys: Ints, groups: int) -> Ragged:
    """Row k lists, in order, the positions where `keys` is k."""
    starts = starts_of(np.bincount(keys, minlength=groups))
    positions = np.empty(len(keys), np.int64)
    _deal(keys, starts.copy(), positions)
    return Ragged(starts, positions)


def rows_on(rows: Ragged, values: int) -> Ragged:
    """For each of range(values), the rows that hold it."""
    mentions = group_by(rows.values, values)
    return mentions.holding(rows.owners()[mentions.values])


@kernel
def _deal(keys: Ints, cursors: Ints, positions: Ints) -> None:
    for position in range(len(keys)):
        positions[cursors[keys[position]]] = position
        cursors[keys[position]] += 1


@inlined
def add_axis(offsets: Offsets, size: int, states: int, stride: int) -> int:
    """Put a slower axis before the `size` table offsets listed so far; return the new size."""
    for state in range(1, states):
        copy = offsets[state * size : (state + 1) * size]
        for k in range(size):
            copy[k] = offsets[k] + state * stride
    return size * states


@allocating
def integers(size: int, value: int) -> Ints:
    """`np.full` for kernels, compiled once."""
    values = np.empty(size, np.int64)
    for k in range(size):
        values[k] = value
    return values


@allocating
def floats(size: int, value: float) -> Floats:
    values = np.empty(size)
    for k in range(size):
        values[k] = value
    return values


@inlined
def sort_few(values: Ints) -> None:
    for k in range(1, len(values)):
        while k and values[k - 1] > values[k]:
            values[k - 1], values[k] = values[k], values[k - 1]
            k -= 1
