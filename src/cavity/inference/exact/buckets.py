"""The two passes over the junction tree.

Going up, a bucket sends log sum_x exp(sum of its inputs). Going down, it knows the marginal of its separator,
multiplies that by p(x | separator), and sums the result onto each input, whose table becomes its marginal. Logs
go up and probabilities come down, so nothing can overflow.

A bucket's product is formed one chunk at a time: all states x of its variable, by all states of the separator's
last few variables. A chunk stays in cache, and every loop over it is long and flat.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.exact.tree import JunctionTree
from cavity.numerics.arrays import Floats, Ints, Offsets, add_axis, row
from cavity.numerics.elementary import exp, largest, log
from cavity.numerics.jit import inlined, kernel

_CHUNK = 1024
# How an input's entries lie along a chunk.
_CONSTANT, _CONTIGUOUS, _SCATTERED = range(3)
_FINITE_FLOOR = -1e300


class Scratch(NamedTuple):
    strides: Ints
    """For each input, the stride of the bucket's variable and then of each variable of the separator."""
    layouts: Ints
    offsets: Offsets
    bases: Ints
    product: Floats
    tops: Floats
    totals: Floats
    marginals: Floats
    """The inputs' marginals, one after another, while they are being summed."""


def scratch_for(tree: JunctionTree, first: int, stop: int) -> Scratch:
    """Room for any of these buckets."""
    states, inputs = tree.cardinalities[first:stop], tree.inputs.between(first, stop)
    messages = slice(tree.first_message + first, tree.first_message + stop + 1)
    widest = max(_CHUNK, int(tree.cardinalities.max()))
    chunks = np.minimum(np.diff(tree.table_starts[messages]), widest)
    input_sizes = inputs.holding(tree.table_starts[inputs.values + 1] - tree.table_starts[inputs.values])
    return Scratch(
        strides=np.empty((inputs.lengths * (1 + np.diff(tree.scopes.starts[messages]))).max(), np.int64),
        layouts=np.empty(inputs.lengths.max(), np.int64),
        offsets=np.empty((inputs.lengths * chunks).max(), np.uint32),
        bases=np.empty(inputs.lengths.max(), np.int64),
        product=np.empty((states * chunks).max()),
        tops=np.empty(chunks.max()),
        totals=np.empty(chunks.max()),
        marginals=np.zeros(input_sizes.reduce(np.add).max()),
    )


@kernel
def _lay_out(tree: JunctionTree, bucket: int, scratch: Scratch) -> tuple[int, int]:
    """Work out where each input's entries lie. Returns the chunk's length, and the number of axes outside it."""
    separator, inputs = row(tree.scopes, tree.first_message + bucket), row(tree.inputs, bucket)
    chunk, outer = 1, len(separator)
    while outer and (chunk == 1 or chunk * tree.cardinalities[separator[outer - 1]] <= _CHUNK):
        outer -= 1
        chunk *= tree.cardinalities[separator[outer]]
    for index in range(len(inputs)):
        strides = scratch.strides[index * (len(separator) + 1) :]
        for axis in range(len(separator) + 1):
            wanted, stride = separator[axis - 1] if axis else bucket, 0
            for variable in row(tree.scopes, inputs[index]):
                stride = 1 if variable == wanted else stride * tree.cardinalities[variable]
            strides[axis] = stride
        offsets = scratch.offsets[index * chunk :]
        offsets[0], size, constant, contiguous = 0, 1, True, True
        for axis in range(len(separator), outer, -1):
            constant, contiguous = constant and strides[axis] == 0, contiguous and strides[axis] == size
            size = add_axis(offsets, size, tree.cardinalities[separator[axis - 1]], strides[axis])
        scratch.layouts[index] = _CONSTANT if constant else _CONTIGUOUS if contiguous else _SCATTERED
    return chunk, outer


@kernel
def _weigh_chunk(tree: JunctionTree, pool: Floats, bucket: int, where: tuple[int, int, int], scratch: Scratch) -> None:
    """product[x] = exp(sum of inputs - tops), where tops is the maximum over x; totals is the sum over x."""
    chunk, outer, number = where
    separator, inputs = row(tree.scopes, tree.first_message + bucket), row(tree.inputs, bucket)
    axes = len(separator) + 1
    for index in range(len(inputs)):
        scratch.bases[index] = 0
    for axis in range(outer, 0, -1):
        number, state = divmod(number, tree.cardinalities[separator[axis - 1]])
        for index in range(len(inputs)):
            scratch.bases[index] += state * scratch.strides[index * axes + axis]

    tops, totals = scratch.tops, scratch.totals
    for k in range(chunk):
        tops[k], totals[k] = _FINITE_FLOOR, 0.0
    for x in range(tree.cardinalities[bucket]):
        product, constant = scratch.product[x * chunk :], 0.0
        for k in range(chunk):
            product[k] = 0.0
        for index in range(len(inputs)):
            table = pool[tree.table_starts[inputs[index]] + scratch.bases[index] + x * scratch.strides[index * axes] :]
            if scratch.layouts[index] == _CONSTANT:
                constant += table[0]
            elif scratch.layouts[index] == _CONTIGUOUS:
                for k in range(chunk):
                    product[k] += table[k]
            else:
                offsets = scratch.offsets[index * chunk :]
                for k in range(chunk):
                    product[k] += table[offsets[k]]
        for k in range(chunk):
            product[k] += constant
            tops[k] = product[k] if product[k] > tops[k] else tops[k]
    for x in range(tree.cardinalities[bucket]):
        product = scratch.product[x * chunk :]
        for k in range(chunk):
            product[k] = exp(product[k] - tops[k])
            totals[k] += product[k]


@inlined
def _share(size: int, chunk: int, part: tuple[int, int]) -> range:
    return range(size // chunk * part[0] // part[1], size // chunk * (part[0] + 1) // part[1])


@kernel
def send_up(tree: JunctionTree, pool: Floats, buckets: tuple[int, int], part: tuple[int, int], scratch: Scratch) -> float:
    """Compute part (k, n), the k-th of n, of these buckets' messages. Returns the log weight taken out of them."""
    taken_out = 0.0
    for bucket in range(buckets[0], buckets[1]):
        message = pool[tree.table_starts[tree.first_message + bucket] : tree.table_starts[tree.first_message + bucket + 1]]
        chunk, outer = _lay_out(tree, bucket, scratch)
        for number in _share(len(message), chunk, part):
            _weigh_chunk(tree, pool, bucket, (chunk, outer, number), scratch)
            piece = message[number * chunk :]
            for k in range(chunk):
                piece[k] = scratch.tops[k] + log(scratch.totals[k])
            if outer == 0:
                # Along a long chain the logs would grow until they lost digits.
                top = max(largest(message), _FINITE_FLOOR)
                taken_out += top if top > _FINITE_FLOOR else -np.inf
                for k in range(chunk):
                    message[k] -= top
    return taken_out


@kernel
def send_down(tree: JunctionTree, pool: Floats, buckets: tuple[int, int], part: tuple[int, int], scratch: Scratch) -> None:
    """Sum part (k, n) of these buckets' joint marginals onto their inputs. After the only part, store them too."""
    for bucket in range(buckets[1] - 1, buckets[0] - 1, -1):
        known = pool[tree.table_starts[tree.first_message + bucket] : tree.table_starts[tree.first_message + bucket + 1]]
        inputs, axes = row(tree.inputs, bucket), len(row(tree.scopes, tree.first_message + bucket)) + 1
        if axes == 1:
            known[0] = 1.0
        chunk, outer = _lay_out(tree, bucket, scratch)
        for number in _share(len(known), chunk, part):
            _weigh_chunk(tree, pool, bucket, (chunk, outer, number), scratch)
            piece, scales = known[number * chunk :], scratch.totals
            for k in range(chunk):
                scales[k] = piece[k] / max(scales[k], 1.0)
            for x in range(tree.cardinalities[bucket]):
                joint, total, start = scratch.product[x * chunk :], 0.0, 0
                for k in range(chunk):
                    joint[k] *= scales[k]
                    total += joint[k]
                for index in range(len(inputs)):
                    marginal = scratch.marginals[start + scratch.bases[index] + x * scratch.strides[index * axes] :]
                    start += tree.table_starts[inputs[index] + 1] - tree.table_starts[inputs[index]]
                    if scratch.layouts[index] == _CONSTANT:
                        marginal[0] += total
                    elif scratch.layouts[index] == _CONTIGUOUS:
                        for k in range(chunk):
                            marginal[k] += joint[k]
                    else:
                        offsets = scratch.offsets[index * chunk :]
                        for k in range(chunk):
                            marginal[offsets[k]] += joint[k]
        if part[1] == 1:
            store_marginals(tree, pool, bucket, scratch.marginals, False)


@kernel
def store_marginals(tree: JunctionTree, pool: Floats, bucket: int, marginals: Floats, keep: bool) -> None:
    """Move summed marginals into the inputs' tables, in place of them or, if `keep`, on top of them."""
    for table in row(tree.inputs, bucket):
        stored = pool[tree.table_starts[table] : tree.table_starts[table + 1]]
        for k in range(len(stored)):
            stored[k] = marginals[k] + (stored[k] if keep else 0.0)
            marginals[k] = 0.0
        marginals = marginals[len(stored) :]
