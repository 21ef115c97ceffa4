"""Sequence weights, and the weighted frequencies of residues and of their pairs."""

import math
from typing import Any

import numpy as np
from numba.extending import intrinsic

from cavity.model.alignment import Codes
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.progress import report
from cavity.numerics.threads import run_over_range, run_together, threads_for

_PLANES = 5
_TILE = 512
_PAIRS_BETWEEN_REPORTS = 3e8


def sequence_weights(codes: Codes, identity: float) -> Floats:
    """1 / the number of sequences, itself included, that agree with each in at least this share of the columns."""
    count, length = codes.shape
    # Each bit of the codes gets a plane of words, so that one operation compares 64 columns.
    padded = np.pad(codes, ((0, 0), (0, -length % 64)))
    words = [np.packbits(padded >> plane & 1, axis=1).view(np.uint64).T for plane in range(_PLANES)]
    planes, most = np.ascontiguousarray(np.stack(words, axis=1)), length - math.ceil(identity * length - 1e-9)
    threads, step = threads_for(count * count), max(_TILE, int(_PAIRS_BETWEEN_REPORTS / (count * len(planes))))
    neighbours = np.zeros((threads, count), np.int64)
    for first in range(0, count, step):
        report("Weighting the sequences", (first / count) ** 2)

        def count_some(thread: int, first: int = first) -> None:
            rows = np.arange(first + thread, min(first + step, count), threads)
            _count_neighbours(planes, rows, most, neighbours[thread], np.empty(_TILE, np.int64))

        run_together(count_some, range(threads))
    return 1 / (1 + neighbours.sum(axis=0))


def _count_bits(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


_bits_set = intrinsic(_count_bits)


@inlined
def _add_differences(planes: Ints, row: int, first: int, differences: Ints) -> None:
    a, b, c, d, e = planes[0, first:], planes[1, first:], planes[2, first:], planes[3, first:], planes[4, first:]
    own = planes[0, row], planes[1, row], planes[2, row], planes[3, row], planes[4, row]
    for k in range(len(differences)):
        unequal = (a[k] ^ own[0]) | (b[k] ^ own[1]) | (c[k] ^ own[2]) | (d[k] ^ own[3]) | (e[k] ^ own[4])
        differences[k] += np.int64(_bits_set(unequal))


@kernel
def _count_neighbours(planes: Ints, rows: Ints, most: int, neighbours: Ints, scratch: Ints) -> None:
    """Compare these rows with all earlier ones, a tile of which stays in cache."""
    for first in range(0, rows[-1] if len(rows) else 0, _TILE):
        for row in rows:
            differences, others = scratch[: max(0, min(_TILE, row - first))], neighbours[first:]
            for k in range(len(differences)):
                differences[k] = 0
            for word in range(len(planes)):
                _add_differences(planes[word], row, first, differences)
            found = 0
            for k in range(len(differences)):
                found += differences[k] <= most
                others[k] += differences[k] <= most
            neighbours[row] += found


def site_frequencies(codes: Codes, weights: Floats, states: int) -> Floats:
    return np.array([np.bincount(column, weights, states) for column in codes.T]) / weights.sum()


def pair_frequencies(codes: Codes, weights: Floats, states: int, dtype: Any) -> Floats:
    """f[i, a, j, b], for j <= i. The rest is zero."""
    length, columns = codes.shape[1], np.ascontiguousarray(codes.T)
    frequencies, shares = np.zeros((length, states, length, states), dtype), weights / weights.sum()
    # Long and short rows of the triangle alternate, so that each thread gets as many pairs.
    sites = np.column_stack([np.arange(length), np.arange(length)[::-1]]).ravel()[:length]

    def count_some(first: int, stop: int) -> None:
        _count_pairs(columns, shares, sites[first:stop], frequencies, np.empty((4, states * states)))

    report("Counting pairs")
    run_over_range(count_some, length, codes.size * length)
    return frequencies


@kernel
def _count_pairs(columns: Codes, shares: Floats, sites: Ints, frequencies: Floats, sums: Floats) -> None:
    """Four pairs of columns at a time, since a conserved pair's sum would wait on itself."""
    states = np.uint64(frequencies.shape[1])
    for i in sites:
        for first in range(0, i + 1, 4):
            own, others = (
                columns[i],
                (columns[first], columns[min(first + 1, i)], columns[min(first + 2, i)], columns[min(first + 3, i)]),
            )
            sums[:] = 0.0
            for n in range(len(shares)):
                row, share = own[n] * states, shares[n]
                sums[0, row + others[0][n]] += share
                sums[1, row + others[1][n]] += share
                sums[2, row + others[2][n]] += share
                sums[3, row + others[3][n]] += share
            for k in range(min(4, i + 1 - first)):
                for a in range(states):
                    for b in range(states):
                        frequencies[i, a, first + k, b] = sums[k, a * states + b]
