"""The two passes over the junction tree.

Going up, a bucket sends log sum_x exp(sum of its inputs). Going down, it knows the marginal of its separator,
multiplies that by p(x | separator), and sums the result onto each input, whose table becomes its marginal. Logs
go up and probabilities come down, so nothing can overflow.

A bucket's product is formed one chunk at a time: all states x of its variable, by all states of the separator's
last few variables. A chunk stays in cache. It grows from its fastest axis by repeating itself, and an input joins
as soon as its own axes are there, so that many small inputs cost little more than one.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.exact.tree import JunctionTree
from cavity.numerics.arrays import Floats, Ints, Offsets, add_axis, row
from cavity.numerics.elementary import exp, largest, log
from cavity.numerics.jit import inlined, kernel, returning_view

_CHUNK = 1024
_SHORTEST_RUN = 16
_FINITE_FLOOR = -1e300


class Scratch(NamedTuple):
    """All but the last four have an entry or a row for each input of the bucket at hand."""

    strides: Ints
    """Of the bucket's variable, and then of each variable of the separator."""
    offsets: Offsets
    """The input's entry for each place in a chunk."""
    periods: Ints
    """The offsets repeat after this many places."""
    runs: Ints
    """The offsets stay put, or count up, for this many places at a time."""
    bases: Ints
    """Where the current chunk begins in the input."""
    marginal_starts: Ints
    marginals: Floats
    """The inputs' marginals while they are being summed."""
    product: Floats
    tops: Floats
    totals: Floats


class _Shape(NamedTuple):
    bucket: int
    inputs: Ints
    separator: Ints
    outer_axes: int
    chunk: int


def scratch_for(tree: JunctionTree, first: int, stop: int) -> Scratch:
    """Room for any of these buckets."""
    states, inputs = tree.cardinalities[first:stop], tree.inputs.between(first, stop)
    messages = slice(tree.first_message + first, tree.first_message + stop + 1)
    chunks = np.minimum(np.diff(tree.table_starts[messages]), max(_CHUNK, tree.cardinalities.max()))
    input_sizes = inputs.holding(tree.table_starts[inputs.values + 1] - tree.table_starts[inputs.values])
    periods, runs, bases, marginal_starts = np.empty((4, inputs.lengths.max()), np.int64)
    return Scratch(
        strides=np.empty((inputs.lengths * (1 + np.diff(tree.scopes.starts[messages]))).max(), np.int64),
        offsets=np.empty((inputs.lengths * chunks).max(), np.uint32),
        periods=periods,
        runs=runs,
        bases=bases,
        marginal_starts=marginal_starts,
        marginals=np.zeros(input_sizes.reduce(np.add).max()),
        product=np.empty((states * chunks).max()),
        tops=np.empty(chunks.max()),
        totals=np.empty(chunks.max()),
    )


@returning_view
def _table(tree: JunctionTree, pool: Floats, table: int) -> Floats:
    return pool[tree.table_starts[table] : tree.table_starts[table + 1]]


@returning_view
def _shape(tree: JunctionTree, bucket: int) -> _Shape:
    separator = row(tree.scopes, tree.first_message + bucket)
    chunk, outer_axes = 1, len(separator)
    while outer_axes and (chunk == 1 or chunk * tree.cardinalities[separator[outer_axes - 1]] <= _CHUNK):
        outer_axes -= 1
        chunk *= tree.cardinalities[separator[outer_axes]]
    return _Shape(bucket, row(tree.inputs, bucket), separator, outer_axes, chunk)


@kernel
def _lay_out(tree: JunctionTree, shape: _Shape, scratch: Scratch) -> None:
    """Work out where each input's entries lie."""
    start, axes = 0, len(shape.separator) + 1
    for index in range(len(shape.inputs)):
        table, strides = shape.inputs[index], scratch.strides[index * axes :]
        scratch.marginal_starts[index] = start
        start += tree.table_starts[table + 1] - tree.table_starts[table]
        for axis in range(axes):
            wanted, stride = shape.separator[axis - 1] if axis else shape.bucket, 0
            for variable in row(tree.scopes, table):
                stride = 1 if variable == wanted else stride * tree.cardinalities[variable]
            strides[axis] = stride
        offsets = scratch.offsets[index * shape.chunk :]
        offsets[0] = 0
        size = period = run = 1
        for axis in range(axes - 1, shape.outer_axes, -1):
            continues_run = run == size and strides[axis] == size * min(strides[axes - 1], 1)
            size = add_axis(offsets, size, tree.cardinalities[shape.separator[axis - 1]], strides[axis])
            run, period = size if continues_run else run, size if strides[axis] else period
        scratch.periods[index], scratch.runs[index] = period, min(run, period)


@inlined
def _add_input(scratch: Scratch, shape: _Shape, index: int, table: Floats, chunk: Floats, to_chunk: bool) -> None:
    """Add an input's entries to their places in the chunk, or the reverse."""
    offsets, period, run = scratch.offsets[index * shape.chunk :], scratch.periods[index], scratch.runs[index]
    if run < _SHORTEST_RUN:
        for k in range(period):
            if to_chunk:
                chunk[k] += table[offsets[k]]
            else:
                table[offsets[k]] += chunk[k]
        return
    for start in range(0, period, run):
        places, entries = chunk[start:], table[offsets[start] :]
        if offsets[1]:
            target, source = (places, entries) if to_chunk else (entries, places)
            for k in range(run):
                target[k] += source[k]
        elif to_chunk:
            value = entries[0]
            for k in range(run):
                places[k] += value
        else:
            total = 0.0
            for k in range(run):
                total += places[k]
            entries[0] += total


@kernel
def _weigh_chunk(tree: JunctionTree, pool: Floats, shape: _Shape, number: int, scratch: Scratch) -> None:
    """product[x] = exp(sum of inputs - tops), where tops is the maximum over x; totals is the sum over x."""
    axes, chunk, tops, totals = len(shape.separator) + 1, shape.chunk, scratch.tops, scratch.totals
    for index in range(len(shape.inputs)):
        scratch.bases[index] = 0
    for axis in range(shape.outer_axes, 0, -1):
        number, state = divmod(number, tree.cardinalities[shape.separator[axis - 1]])
        for index in range(len(shape.inputs)):
            scratch.bases[index] += state * scratch.strides[index * axes + axis]

    for k in range(chunk):
        tops[k], totals[k] = _FINITE_FLOOR, 0.0
    for x in range(tree.cardinalities[shape.bucket]):
        product, size = scratch.product[x * chunk :], 1
        product[0] = 0.0
        for axis in range(axes, shape.outer_axes, -1):
            if axis < axes:
                for copy in range(1, tree.cardinalities[shape.separator[axis - 1]]):
                    repeat = product[copy * size :]
                    for k in range(size):
                        repeat[k] = product[k]
                size *= tree.cardinalities[shape.separator[axis - 1]]
            for index in range(len(shape.inputs)):
                if scratch.periods[index] == size:
                    start = tree.table_starts[shape.inputs[index]] + scratch.bases[index]
                    _add_input(scratch, shape, index, pool[start + x * scratch.strides[index * axes] :], product, True)
        for k in range(chunk):
            tops[k] = product[k] if product[k] > tops[k] else tops[k]
    for x in range(tree.cardinalities[shape.bucket]):
        product = scratch.product[x * chunk :]
        for k in range(chunk):
            product[k] = exp(product[k] - tops[k])
            totals[k] += product[k]


@inlined
def _spread_chunk(tree: JunctionTree, shape: _Shape, x: int, joint: Floats, scratch: Scratch) -> None:
    """Sum one state's row of the chunk onto the inputs' marginals, folding it up as it was grown."""
    axes, size = len(shape.separator) + 1, shape.chunk
    for axis in range(shape.outer_axes, axes):
        if axis > shape.outer_axes:
            size //= tree.cardinalities[shape.separator[axis - 1]]
            for copy in range(1, tree.cardinalities[shape.separator[axis - 1]]):
                repeat = joint[copy * size :]
                for k in range(size):
                    joint[k] += repeat[k]
        for index in range(len(shape.inputs)):
            if scratch.periods[index] == size:
                start = scratch.marginal_starts[index] + scratch.bases[index] + x * scratch.strides[index * axes]
                _add_input(scratch, shape, index, scratch.marginals[start:], joint, False)


class Share(NamedTuple):
    """Part `part` of `parts` of the chunks of each bucket from `first` to `stop`."""

    first: int
    stop: int
    part: int
    parts: int


@inlined
def _chunks(share: Share, count: int) -> range:
    return range(count * share.part // share.parts, count * (share.part + 1) // share.parts)


@kernel
def send_up(tree: JunctionTree, pool: Floats, share: Share, scratch: Scratch, maximise: bool) -> float:
    """Compute the buckets' messages, by sums or by maxima. Returns the log weight taken out of them."""
    taken_out, most = 0.0, 1.0 if maximise else np.inf
    for bucket in range(share.first, share.stop):
        message, shape = _table(tree, pool, tree.first_message + bucket), _shape(tree, bucket)
        _lay_out(tree, shape, scratch)
        for number in _chunks(share, len(message) // shape.chunk):
            _weigh_chunk(tree, pool, shape, number, scratch)
            piece = message[number * shape.chunk :]
            for k in range(shape.chunk):
                piece[k] = scratch.tops[k] + log(min(scratch.totals[k], most))
            if shape.outer_axes == 0:
                # Along a long chain the logs would grow until they lost digits.
                top = largest(message)
                taken_out += top
                for k in range(shape.chunk):
                    message[k] -= max(top, _FINITE_FLOOR)
    return taken_out


@kernel
def send_down(tree: JunctionTree, pool: Floats, share: Share, scratch: Scratch) -> None:
    """Sum the buckets' joint marginals onto their inputs. If this is the only part, store the sums too."""
    for bucket in range(share.stop - 1, share.first - 1, -1):
        known, shape = _table(tree, pool, tree.first_message + bucket), _shape(tree, bucket)
        if len(shape.separator) == 0:
            known[0] = 1.0
        _lay_out(tree, shape, scratch)
        for number in _chunks(share, len(known) // shape.chunk):
            _weigh_chunk(tree, pool, shape, number, scratch)
            piece, scales = known[number * shape.chunk :], scratch.totals
            for k in range(shape.chunk):
                scales[k] = piece[k] / max(scales[k], 1.0)
            for x in range(tree.cardinalities[bucket]):
                joint = scratch.product[x * shape.chunk :]
                for k in range(shape.chunk):
                    joint[k] *= scales[k]
                _spread_chunk(tree, shape, x, joint, scratch)
        if share.parts == 1:
            store_marginals(tree, pool, bucket, scratch.marginals, share.part)


@kernel
def store_marginals(tree: JunctionTree, pool: Floats, bucket: int, marginals: Floats, part: int) -> None:
    """Move summed marginals into the inputs' tables: part 0 in place of them, and later parts on top."""
    for table in row(tree.inputs, bucket):
        stored = _table(tree, pool, table)
        for k in range(len(stored)):
            stored[k] = marginals[k] + (stored[k] if part else 0.0)
            marginals[k] = 0.0
        marginals = marginals[len(stored) :]
