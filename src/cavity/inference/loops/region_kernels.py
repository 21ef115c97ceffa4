"""The two maps between a region's table and its block of the Gaussian, for any shape and for pairs of spins.

A block is a packed lower triangle over the features of the region's variables.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.regions.projections import Projections
from cavity.numerics.arrays import Floats, Ints, Ragged, row
from cavity.numerics.jit import inlined, kernel


class Layout(NamedTuple):
    cardinalities: Ints
    feature_starts: Ints
    scopes: Ragged
    table_starts: Ints
    block_starts: Ints


class Tilt(NamedTuple):
    log_tables: Floats
    features: Floats
    loops: Floats
    """Each region's share of L."""
    tilted: Floats
    """Receives log table - v' L v / 2."""


class Moments(NamedTuple):
    beliefs: Floats
    etas: Floats
    correlations: Floats
    """Receives the correlations of u under each belief, times eta between different variables."""


@inlined
def _packed(i: int, j: int) -> int:
    high = max(i, j)
    return high * (high + 1) // 2 + min(i, j)


@kernel
def tilt_pairs(layout: Layout, tilt: Tilt, first: int, stop: int) -> None:
    for pair in range(first, stop):
        v, w = (
            tilt.features[2 * layout.scopes.values[2 * pair] :],
            tilt.features[2 * layout.scopes.values[2 * pair + 1] :],
        )
        loops, table, tilted = tilt.loops[3 * pair :], tilt.log_tables[4 * pair :], tilt.tilted[4 * pair :]
        for x in range(2):
            for y in range(2):
                form = loops[0] * v[x] * v[x] + 2 * loops[1] * v[x] * w[y] + loops[2] * w[y] * w[y]
                tilted[2 * x + y] = table[2 * x + y] - form / 2


@kernel
def correlate_pairs(moments: Moments, first: int, stop: int) -> None:
    for pair in range(first, stop):
        b, block = moments.beliefs[4 * pair :], moments.correlations[3 * pair :]
        spread = np.sqrt((b[0] + b[1]) * (b[2] + b[3]) * (b[0] + b[2]) * (b[1] + b[3]))
        block[0] = block[2] = 1.0
        block[1] = moments.etas[pair] * (b[0] * b[3] - b[1] * b[2]) / spread if spread > 1e-150 else 0.0


@kernel
def tilt_tables(layout: Layout, projections: Projections, tilt: Tilt, first: int, stop: int, scratch: Floats) -> None:
    """`scratch` has three rows, each as long as the square of the largest state count."""
    block, half, form = scratch[0], scratch[1], scratch[2]
    for region in range(first, stop):
        scope, start = row(layout.scopes, region), layout.table_starts[region]
        tilted, loops = tilt.tilted[start : layout.table_starts[region + 1]], tilt.loops[layout.block_starts[region] :]
        for k in range(len(tilted)):
            tilted[k] = tilt.log_tables[start + k]
        row_a = 0
        for a in range(len(scope)):
            qa, va = layout.cardinalities[scope[a]], tilt.features[layout.feature_starts[scope[a]] :]
            xs = projections.entries[projections.starts[layout.scopes.starts[region] + a] :]
            row_b = 0
            for b in range(a + 1):
                qb, vb = layout.cardinalities[scope[b]], tilt.features[layout.feature_starts[scope[b]] :]
                ys = projections.entries[projections.starts[layout.scopes.starts[region] + b] :]
                for i in range(qa - 1):
                    for j in range(qb - 1):
                        block[i * (qb - 1) + j] = loops[_packed(row_a + i, row_b + j)] * (0.5 if a == b else 1.0)
                _multiply_transposed(vb, block, (qb, qb - 1, qa - 1), half)
                _multiply_transposed(va, half, (qa, qa - 1, qb), form)
                for k in range(len(tilted)):
                    tilted[k] -= form[np.uint64(xs[k] * qb + ys[k])]
                row_b += qb - 1
            row_a += qa - 1


@inlined
def _multiply_transposed(left: Floats, right: Floats, shape: tuple[int, int, int], product: Floats) -> None:
    m, inner, n = shape
    for i in range(m):
        for j in range(n):
            u, v, total = left[i * inner :], right[j * inner :], 0.0
            for k in range(inner):
                total += u[k] * v[k]
            product[i * n + j] = total


@inlined
def _reflect(table: Floats, roots: Floats, lines: int, line_step: int, step: int) -> None:
    """Apply H = I - w w' / w_0, with w = roots + e_0, along one axis of a table. Entry 0 is left stale."""
    for line in range(lines):
        vector = table[line * line_step :]
        overlap = vector[0]
        for x in range(len(roots)):
            overlap += roots[x] * vector[x * step]
        overlap /= roots[0] + 1
        for x in range(1, len(roots)):
            vector[x * step] -= roots[x] * overlap


@kernel
def correlate_tables(
    layout: Layout, projections: Projections, moments: Moments, first: int, stop: int, scratch: Floats
) -> None:
    """u comes from the region's own marginals, so that C is a correlation matrix even before they agree."""
    joint = scratch[0]
    for region in range(first, stop):
        scope = row(layout.scopes, region)
        belief = moments.beliefs[layout.table_starts[region] : layout.table_starts[region + 1]]
        block = moments.correlations[layout.block_starts[region] :]
        row_a = 0
        for a in range(len(scope)):
            qa = layout.cardinalities[scope[a]]
            xs = projections.entries[projections.starts[layout.scopes.starts[region] + a] :]
            row_b = 0
            for b in range(a):
                qb = layout.cardinalities[scope[b]]
                ys = projections.entries[projections.starts[layout.scopes.starts[region] + b] :]
                for k in range(qa * qb):
                    joint[k] = 0.0
                for k in range(len(belief)):
                    joint[np.uint64(xs[k] * qb + ys[k])] += belief[k]
                _standardise(joint, scratch[1][:qa], scratch[2][:qb])
                for i in range(qa - 1):
                    for j in range(qb - 1):
                        block[_packed(row_a + i, row_b + j)] = moments.etas[region] * joint[(i + 1) * qb + j + 1]
                row_b += qb - 1
            for i in range(qa - 1):
                for j in range(i + 1):
                    block[_packed(row_a + i, row_a + j)] = 1.0 if i == j else 0.0
            row_a += qa - 1


@inlined
def _standardise(joint: Floats, roots_a: Floats, roots_b: Floats) -> None:
    """Turn p(x, y) into H_a (p(x, y) / sqrt(p(x) p(y))) H_b', whose rows and columns from 1 are <u_a u_b'>."""
    qa, qb = len(roots_a), len(roots_b)
    for y in range(qb):
        roots_b[y] = 0.0
    for x in range(qa):
        line, total = joint[x * qb :], 0.0
        for y in range(qb):
            total += line[y]
            roots_b[y] += line[y]
        roots_a[x] = np.sqrt(total)
    for y in range(qb):
        roots_b[y] = np.sqrt(roots_b[y])
    for x in range(qa):
        line = joint[x * qb :]
        for y in range(qb):
            line[y] /= max(roots_a[x] * roots_b[y], 1e-300)
    _reflect(joint, roots_b, qa, qb, 1)
    _reflect(joint, roots_a, qb, 1, qb)
