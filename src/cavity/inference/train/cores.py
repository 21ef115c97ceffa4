"""The algebra of trains: absorb a layer and cut the bonds back, and contract a layer between two trains.

A train is a function of the frontier, F(x_1, ..., x_n) = A_1[:, x_1, :] ... A_n[:, x_n, :]. Matrices are row-major
slices of flat arrays, so LAPACK sees their transposes: where it pivots columns, it chooses among our rows.
"""

import math
from typing import NamedTuple

import numpy as np

from cavity.inference.train.layers import Sites
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.gaussian.dense import PLAIN, TRANSPOSED, fortran, multiply
from cavity.numerics.jit import inlined, kernel

_dgeqp3 = fortran("lapack", "dgeqp3")
_dgeqrf = fortran("lapack", "dgeqrf")
_dorgqr = fortran("lapack", "dorgqr")
# Pivots far below rounding error are kept. They may hold a phase that the rest of the model favours, and if they are
# only noise, that makes the two sweeps disagree where they would otherwise agree on the wrong phase.
_NEGLIGIBLE = 1e-150


class Cores(NamedTuple):
    """Core k has the shape (bonds[k], states, bonds[k + 1]) and begins at values[starts[k]]."""

    bonds: Ints
    starts: Ints
    values: Floats


class Room(NamedTuple):
    """One thread's scratch."""

    side: Floats
    """All that lies on one side of a site, as (old bond, carried, anything)."""
    product: Floats
    spare: Floats
    other: Floats
    saved: Floats
    """The sides that a first pass along the layer leaves for the second."""
    widths: Ints
    pivots: Ints
    """Of int32."""
    reflectors: Floats
    lapack: Floats


@kernel
def rows_for(bond: int) -> int:
    """How many directions the first pass of `absorb` keeps: some to spare, since it cannot see what lies ahead."""
    return bond + bond // 2 + 4


@kernel
def absorb(sites: Sites, span: tuple[int, int], old: Cores, new: Cores, bond: int, room: Room) -> tuple[float, bool]:
    """new = W old / norm, with no bond above `bond`. Returns the log of the norm, and whether anything was cut.

    The whole product, whose bonds are wider by what W carries, is never formed. A pass to the right finds at each
    site a small matrix E with E'E close to the Gram matrix of the product's left part. The pass back has the right
    part M in the new basis, and takes the leading right singular vectors of E M as the new core.
    """
    was_cut, saved = _save_left_parts(sites, span, old, rows_for(bond), room)
    side, old_core, core, free = room.side, len(old.starts), len(new.starts), len(new.values)
    side[0], width, log_norm, new.bonds[core] = 1.0, 1, 0.0, 1
    for site in range(span[1] - 1, span[0] - 1, -1):
        old_core -= sites.before[site]
        height = old.bonds[old_core] * sites.carried[site]
        width = _step_left(sites, site, old, old_core, width, room)
        if sites.after[site]:
            core -= 1
            rows = room.widths[core]
            saved -= height * rows
            multiply((rows, height, width), 1.0, room.saved[saved:], TRANSPOSED, side, PLAIN, 0.0, room.spare)
            rank = _leading_rows(rows, width, bond, room)
            kept, was_cut = min(rank, bond), was_cut or rank > bond
            free -= kept * width
            new.bonds[core], new.starts[core] = kept, free
            _copy(room.product, new.values[free:], kept * width)
            multiply((height, width, kept), 1.0, side, PLAIN, room.product, TRANSPOSED, 0.0, room.spare)
            _copy(room.spare, side, height * kept)
            width = kept
        log_norm += normalise(side, height * width)
    return log_norm, was_cut


@inlined
def _save_left_parts(sites: Sites, span: tuple[int, int], old: Cores, most: int, room: Room) -> tuple[bool, int]:
    """Returns whether it dropped anything, and how many numbers it saved."""
    side, old_core, core, saved, rows, was_cut = room.side, 0, 0, 0, 1, False
    side[0] = 1.0
    for site in range(*span):
        bond, states, left, right = (
            old.bonds[old_core],
            sites.states[site],
            sites.carried[site],
            sites.carried[site + 1],
        )
        if sites.after[site]:
            _copy(side, room.saved[saved:], bond * left * rows)
            room.widths[core], core, saved = rows, core + 1, saved + bond * left * rows
        if sites.before[site]:
            values, next_bond = old.values[old.starts[old_core] :], old.bonds[old_core + 1]
            multiply((states * next_bond, bond, left * rows), 1.0, values, TRANSPOSED, side, PLAIN, 0.0, room.product)
            bond, old_core = next_bond, old_core + 1
        else:
            _copy(side, room.product, bond * left * rows)
        width = rows * states if sites.after[site] else rows
        source = (left * rows, sites.before[site] * bond * left * rows, rows, 0)
        target = (right * width, sites.after[site] * rows, 0, width)
        _apply(sites, site, (bond, rows), room.product, source, side[: bond * right * width], target)
        if sites.after[site]:
            _copy(side, room.spare, bond * right * width)
            rank = _pivot(room.spare, bond * right, width, room)
            rows, was_cut = min(rank, most), was_cut or rank > most
            _unpivot(room.spare, (bond * right, width, rows), room.pivots, side)
        normalise(side, bond * right * rows)
    return was_cut, saved


@kernel
def _step_left(sites: Sites, site: int, old: Cores, core: int, width: int, room: Room) -> int:
    """Take the old core and W into the side on their right. Returns its width, which gains the site's state."""
    bond, left = old.bonds[core], sites.carried[site]
    source = _times_core(sites, site, old, core, width, room.side, room.product)
    wider = width * sites.states[site] if sites.after[site] else width
    target = (left * wider, sites.after[site] * width, wider, 0)
    _apply(sites, site, (bond, width), room.product, source, room.side[: bond * left * wider], target)
    return wider


@inlined
def _times_core(
    sites: Sites, site: int, train: Cores, core: int, width: int, side: Floats, product: Floats
) -> tuple[int, int, int, int]:
    """product[a, x, r, b] = sum_a' A[a, x, a'] side[a', r, b], if the site has a core. Returns its strides."""
    bond, states, block = train.bonds[core], sites.states[site], sites.carried[site + 1] * width
    if not sites.before[site]:
        _copy(side, product, bond * block)
        return block, 0, 0, width
    values = train.values[train.starts[core] :]
    multiply((bond * states, train.bonds[core + 1], block), 1.0, values, PLAIN, side, PLAIN, 0.0, product)
    return states * block, block, 0, width


@kernel
def contract(sites: Sites, span: tuple[int, int], past: Cores, future: Cores, room: Room, found: Floats) -> float:
    """log |past' W future|. Each entry's share of that sum, which is its probability, goes into `found`."""
    side, core, other_core, saved, width, log_sum = room.side, len(past.starts), len(future.starts), 0, 1, 0.0
    side[0] = 1.0
    for site in range(span[1] - 1, span[0] - 1, -1):
        size = past.bonds[core] * sites.carried[site + 1] * width
        _copy(side, room.saved[saved:], size)
        saved, core, other_core = saved + size, core - sites.before[site], other_core - sites.after[site]
        height, wider = past.bonds[core] * sites.carried[site], _step_left(sites, site, past, core, width, room)
        if sites.after[site]:
            values, width = future.values[future.starts[other_core] :], future.bonds[other_core]
            multiply((height, wider, width), 1.0, side, PLAIN, values, TRANSPOSED, 0.0, room.spare)
            _copy(room.spare, side, height * width)
        log_sum += normalise(side, height * width)

    # The same steps transposed give the left sides.
    side[0] = 1.0
    for site in range(*span):
        bond, next_bond = past.bonds[core], past.bonds[core + sites.before[site]]
        height, wider = bond * sites.carried[site], width
        if sites.after[site]:
            values, next_width = future.values[future.starts[other_core] :], future.bonds[other_core + 1]
            wider = sites.states[site] * next_width
            multiply((height, width, wider), 1.0, side, PLAIN, values, PLAIN, 0.0, room.spare)
            width, other_core = next_width, other_core + 1
        else:
            _copy(side, room.spare, height * width)
        block = sites.carried[site + 1] * width
        saved -= next_bond * block
        right = _times_core(sites, site, past, core, width, room.saved[saved:], room.product)
        left = (sites.carried[site] * wider, sites.after[site] * width, wider, 0)
        _share_out(sites, site, (bond, width), room.spare, left, room.product, right, found)
        _apply(sites, site, (bond, width), room.spare, left, room.product[: bond * right[0]], right)
        if sites.before[site]:
            values, shape = past.values[past.starts[core] :], (next_bond, bond * sites.states[site], block)
            multiply(shape, 1.0, values, TRANSPOSED, room.product, PLAIN, 0.0, side)
            core += 1
        else:
            _copy(room.product, side, bond * block)
        normalise(side, next_bond * block)
    return log_sum


Strides = tuple[int, int, int, int]
"""Of a tensor's bond, state, left carry and right carry. Its last axis is contiguous."""


@inlined
def _offset(sites: Sites, entry: int, strides: Strides) -> int:
    return sites.own[entry] * strides[1] + sites.left[entry] * strides[2] + sites.right[entry] * strides[3]


@kernel
def _apply(
    sites: Sites, site: int, shape: tuple[int, int], source: Floats, reads: Strides, target: Floats, writes: Strides
) -> None:
    """target = W source, summed over the indices of W that the target lacks."""
    for k in range(len(target)):
        target[k] = 0.0
    for entry in range(sites.starts[site], sites.starts[site + 1]):
        weight, read, write = sites.weights[entry], _offset(sites, entry, reads), _offset(sites, entry, writes)
        for line in range(shape[0] if weight else 0):
            terms, sums = source[read + line * reads[0] :], target[write + line * writes[0] :]
            for k in range(shape[1]):
                sums[k] += weight * terms[k]


@inlined
def _share_out(
    sites: Sites,
    site: int,
    shape: tuple[int, int],
    left: Floats,
    lefts: Strides,
    right: Floats,
    rights: Strides,
    found: Floats,
) -> None:
    total = 0.0
    for entry in range(sites.starts[site], sites.starts[site + 1]):
        overlap, first, second = 0.0, _offset(sites, entry, lefts), _offset(sites, entry, rights)
        for line in range(shape[0]):
            ours, theirs = left[first + line * lefts[0] :], right[second + line * rights[0] :]
            for k in range(shape[1]):
                overlap += ours[k] * theirs[k]
        found[entry] = sites.weights[entry] * overlap
        total += found[entry]
    for entry in range(sites.starts[site], sites.starts[site + 1]):
        found[entry] = found[entry] / total if total else 0.0


@inlined
def _leading_rows(rows: int, width: int, most: int, room: Room) -> int:
    """Put in `product` up to `most` orthonormal rows that span the matrix in `spare` best. Returns its rank.

    Pivoted QR and one step of subspace iteration come close to the SVD, at a fifth of its cost.
    """
    _copy(room.spare, room.product, rows * width)
    rank = _pivot(room.product, rows, width, room)
    kept, lapack = min(rank, most), room.lapack
    if rank > most:
        _unpivot(room.product, (rows, width, kept), room.pivots, room.other)
        multiply((kept, rows, width), 1.0, room.other, TRANSPOSED, room.spare, PLAIN, 0.0, room.product)
        _dgeqrf((width, kept, room.product, width, room.reflectors, lapack, len(lapack), 0))
    _dorgqr((width, kept, kept, room.product, width, room.reflectors, lapack, len(lapack), 0))
    return rank


@kernel
def _pivot(matrix: Floats, rows: int, width: int, room: Room) -> int:
    """matrix = P L Q in place, with L lower triangular and Q's rows orthonormal. Returns the rank, or 1 if it is 0."""
    for k in range(rows):
        room.pivots[k] = 0
    _dgeqp3((width, rows, matrix, width, room.pivots, room.reflectors, room.lapack, len(room.lapack), 0))
    rank = 1
    while rank < min(rows, width) and abs(matrix[rank * width + rank]) > _NEGLIGIBLE * abs(matrix[0]):
        rank += 1
    return rank


@kernel
def _unpivot(factored: Floats, shape: tuple[int, int, int], pivots: Ints, target: Floats) -> None:
    """The first columns of P L, for the shape (rows, width, columns)."""
    rows, width, columns = shape
    for k in range(rows):
        source, line = factored[k * width :], target[(pivots[k] - 1) * columns :]
        for column in range(columns):
            line[column] = source[column] if column <= k else 0.0


@kernel
def _copy(source: Floats, target: Floats, size: int) -> None:
    for k in range(size):
        target[k] = source[k]


@kernel
def normalise(values: Floats, size: int) -> float:
    """Scale the first values so that their sizes sum to 1, unless all vanish. Returns the log of the divisor."""
    total = 0.0
    for k in range(size):
        total += abs(values[k])
    scale = 1.0 / total if total > 1e-300 else 0.0
    for k in range(size):
        values[k] *= scale
    return math.log(total) if scale else -np.inf
