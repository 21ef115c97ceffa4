"""The numerical kernels: block Cholesky in L D L' form, selected inversion and solves.

Factoring turns a supernode's panel [A11; A21] into [D; M], with D = A11^-1 and M = A21 D, and takes M A21' from
its ancestors. Inverting goes back down and turns it into [S11; S21], with S21 = -S22 M and S11 = D - M' S21. S22
lies in the ancestors' panels exactly where the update went.
"""

from typing import NamedTuple

import numpy as np

from cavity.numerics.arrays import Floats, Ints, row
from cavity.numerics.gaussian.dense import PLAIN, TRANSPOSED, invert, mirror, multiply
from cavity.numerics.gaussian.symbolic import Supernodes
from cavity.numerics.jit import inlined, kernel


class Panels(NamedTuple):
    starts: Ints
    values: Floats


class Scratch(NamedTuple):
    below: Floats
    update: Floats


@inlined
def _shape(supernodes: Supernodes, node: int) -> tuple[int, int]:
    width = supernodes.first_columns[node + 1] - supernodes.first_columns[node]
    return width, supernodes.below.starts[node + 1] - supernodes.below.starts[node]


@inlined
def _exchange(supernodes: Supernodes, update: int, panels: Panels, block: Floats, gather: bool) -> None:
    """Subtract `block` from the place of this update in its target, or read that place into `block`."""
    target, columns = supernodes.targets[update], supernodes.target_widths[update]
    width = supernodes.first_columns[target + 1] - supernodes.first_columns[target]
    landings = supernodes.landings[supernodes.landing_starts[update] : supernodes.landing_starts[update + 1]]
    panel = panels.values[panels.starts[target] :]
    for i in range(len(landings)):
        there, here = np.uint64(landings[i] * width), np.uint64(i * columns)
        for j in range(np.uint64(columns)):
            if gather:
                block[here + j] = panel[there + landings[j]]
            else:
                panel[there + landings[j]] -= block[here + j]


@kernel
def factor_nodes(supernodes: Supernodes, nodes: Ints, panels: Panels, scratch: Scratch, pivots: Floats) -> float:
    """Factor `nodes` in order. Returns their share of the log determinant: NaN unless it is positive definite."""
    log_determinant = 0.0
    for node in nodes:
        width, height = _shape(supernodes, node)
        diagonal = panels.values[panels.starts[node] :]
        multipliers = diagonal[width * width :]
        log_determinant += invert(diagonal, width, pivots[supernodes.first_columns[node] :])
        if np.isnan(log_determinant):
            break
        if height == 0:
            continue
        for k in range(height * width):
            scratch.below[k] = multipliers[k]
        multiply((height, width, width), 1.0, scratch.below, PLAIN, diagonal, PLAIN, 0.0, multipliers)
        done = 0
        for update in range(supernodes.update_starts[node], supernodes.update_starts[node + 1]):
            columns = supernodes.target_widths[update]
            left, right = multipliers[done * width :], scratch.below[done * width :]
            multiply((height - done, width, columns), 1.0, left, PLAIN, right, TRANSPOSED, 0.0, scratch.update)
            _exchange(supernodes, update, panels, scratch.update, False)
            done += columns
    return log_determinant


@kernel
def invert_nodes(supernodes: Supernodes, nodes: Ints, panels: Panels, scratch: Scratch) -> None:
    """Invert `nodes` from last to first. Their ancestors must be inverted already."""
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        width, height = _shape(supernodes, node)
        if height == 0:
            continue
        diagonal = panels.values[panels.starts[node] :]
        inverse = diagonal[width * width :]
        for k in range(height * width):
            scratch.below[k] = inverse[k]
            inverse[k] = 0.0
        done = 0
        for update in range(supernodes.update_starts[node], supernodes.update_starts[node + 1]):
            columns = supernodes.target_widths[update]
            _exchange(supernodes, update, panels, scratch.update, True)
            multipliers, result = scratch.below[done * width :], inverse[done * width :]
            multiply((height - done, columns, width), -1.0, scratch.update, PLAIN, multipliers, PLAIN, 1.0, result)
            done += columns
            if done < height:
                # The part of S22 above the diagonal is the transpose of what was just gathered.
                above, multipliers = scratch.update[columns * columns :], scratch.below[done * width :]
                multiply((columns, height - done, width), -1.0, above, TRANSPOSED, multipliers, PLAIN, 1.0, result)
        multiply((width, height, width), -1.0, scratch.below, TRANSPOSED, inverse, PLAIN, 1.0, diagonal)
        mirror(diagonal, width)


@kernel
def solve_in_place(supernodes: Supernodes, panels: Panels, vector: Floats, scratch: Floats) -> None:
    count = len(supernodes.first_columns) - 1
    for node in range(count):
        width, height = _shape(supernodes, node)
        own, panel = vector[supernodes.first_columns[node] :], panels.values[panels.starts[node] :]
        multiply((width + height, width, 1), 1.0, panel, PLAIN, own, PLAIN, 0.0, scratch)
        for k in range(width):
            own[k] = scratch[k]
        for k, below in enumerate(row(supernodes.below, node)):
            vector[below] -= scratch[width + k]
    for node in range(count - 1, -1, -1):
        width, height = _shape(supernodes, node)
        for k, below in enumerate(row(supernodes.below, node)):
            scratch[k] = vector[below]
        if height:
            own = vector[supernodes.first_columns[node] :]
            multipliers = panels.values[panels.starts[node] + width * width :]
            multiply((width, height, 1), -1.0, multipliers, TRANSPOSED, scratch, PLAIN, 1.0, own)
