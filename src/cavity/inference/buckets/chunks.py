"""A bucket's product, formed one chunk at a time so that it stays in cache.

A chunk is all states x of the bucket's variable, by all states of the separator's last few variables. It grows from its
fastest axis by repeating itself, and an input joins as soon as its own axes are there, so that many small inputs cost
little more than one.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.buckets.numbers import Numbers, table_of
from cavity.inference.buckets.tree import BucketTree, message_of, stride_of
from cavity.numerics.arrays import Floats, Ints, Offsets, add_axis, floats, integers, row
from cavity.numerics.elementary import exp
from cavity.numerics.jit import allocating, inlined, kernel, returning_view

_CHUNK = 1024
_SHORTEST_RUN = 16
WORTH_THREADS = 2**19
"""Entries of one bucket."""
FINITE = 1e300
"""Stands for infinity where a difference of two must be 0."""


class Scratch(NamedTuple):
    """All but the last three have an entry or a row for each input of the bucket at hand."""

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
    sum_starts: Ints
    """Where the input's marginal is being summed, or -1 if nobody wants it."""
    product: Floats
    tops: Floats
    totals: Floats


class Shape(NamedTuple):
    bucket: int
    states: int
    inputs: Ints
    separator: Ints
    outer_axes: int
    chunk: int
    chunks: int


@returning_view
def shape_of(tree: BucketTree, bucket: int) -> Shape:
    separator = row(tree.scopes, message_of(tree, bucket))
    chunk, outer_axes = 1, len(separator)
    while outer_axes and (chunk == 1 or chunk * tree.cardinalities[separator[outer_axes - 1]] <= _CHUNK):
        outer_axes -= 1
        chunk *= tree.cardinalities[separator[outer_axes]]
    states, chunks = tree.cardinalities[tree.variables[bucket]], tree.extents[message_of(tree, bucket)] // chunk
    return Shape(bucket, states, row(tree.inputs, bucket), separator, outer_axes, chunk, chunks)


@allocating
def scratch_for(tree: BucketTree) -> Scratch:
    inputs = strides = offsets = product = chunk = 0
    for bucket in range(len(tree.variables)):
        shape = shape_of(tree, bucket)
        inputs, strides = max(inputs, len(shape.inputs)), max(strides, len(shape.inputs) * (1 + len(shape.separator)))
        offsets, product = max(offsets, len(shape.inputs) * shape.chunk), max(product, shape.states * shape.chunk)
        chunk = max(chunk, shape.chunk)
    return Scratch(
        strides=integers(strides, 0),
        offsets=np.empty(offsets, np.uint32),
        periods=integers(inputs, 0),
        runs=integers(inputs, 0),
        bases=integers(inputs, 0),
        sum_starts=integers(inputs, 0),
        product=np.empty(product),
        tops=floats(chunk, 0.0),
        totals=floats(chunk, 0.0),
    )


@kernel
def index_inputs(tree: BucketTree, shape: Shape, scratch: Scratch) -> None:
    """Work out where each input's entries lie."""
    axes = len(shape.separator) + 1
    for index in range(len(shape.inputs)):
        strides = scratch.strides[index * axes :]
        for axis in range(axes):
            variable = shape.separator[axis - 1] if axis else tree.variables[shape.bucket]
            strides[axis] = stride_of(tree, shape.inputs[index], variable)
        offsets = scratch.offsets[index * shape.chunk :]
        offsets[0] = 0
        size = period = run = 1
        for axis in range(axes - 1, shape.outer_axes, -1):
            continues_run = run == size and strides[axis] == size * min(strides[axes - 1], 1)
            size = add_axis(offsets, size, tree.cardinalities[shape.separator[axis - 1]], strides[axis])
            run, period = size if continues_run else run, size if strides[axis] else period
        scratch.periods[index], scratch.runs[index] = period, min(run, period)


@inlined
def find_bases(tree: BucketTree, shape: Shape, number: int, scratch: Scratch) -> None:
    """Of the chunk with this number."""
    for index in range(len(shape.inputs)):
        scratch.bases[index] = 0
    for axis in range(shape.outer_axes, 0, -1):
        number, state = divmod(number, tree.cardinalities[shape.separator[axis - 1]])
        for index in range(len(shape.inputs)):
            scratch.bases[index] += state * scratch.strides[index * (len(shape.separator) + 1) + axis]


@inlined
def _add_input(scratch: Scratch, shape: Shape, index: int, table: Floats, chunk: Floats, to_chunk: bool) -> None:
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
def weigh_chunk(tree: BucketTree, numbers: Numbers, shape: Shape, number: int, scratch: Scratch) -> None:
    """product[x] = exp(sum of inputs / weight - tops), where tops is the maximum over x; totals is the sum over x."""
    axes, chunk, tops, totals = len(shape.separator) + 1, shape.chunk, scratch.tops, scratch.totals
    weight = numbers.weights[shape.bucket]
    find_bases(tree, shape, number, scratch)
    for k in range(chunk):
        tops[k], totals[k] = -FINITE, 0.0
    for x in range(shape.states):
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
                    start = scratch.bases[index] + x * scratch.strides[index * axes]
                    table = table_of(tree, numbers, shape.inputs[index])[start:]
                    _add_input(scratch, shape, index, table, product, True)
        if weight != 0 and weight != 1:
            scale = 1 / weight
            for k in range(chunk):
                product[k] = product[k] * scale if product[k] * scale < FINITE else FINITE
        for k in range(chunk):
            tops[k] = product[k] if product[k] > tops[k] else tops[k]
    for x in range(shape.states):
        product = scratch.product[x * chunk :]
        for k in range(chunk):
            product[k] = exp(product[k] - tops[k])
            totals[k] += product[k]


@inlined
def sum_onto_inputs(tree: BucketTree, shape: Shape, x: int, scratch: Scratch, sums: Floats) -> None:
    """Add one state's row of the product to the inputs' marginals, folding it up as it was grown."""
    axes, size, joint = len(shape.separator) + 1, shape.chunk, scratch.product[x * shape.chunk :]
    for axis in range(shape.outer_axes, axes):
        if axis > shape.outer_axes:
            size //= tree.cardinalities[shape.separator[axis - 1]]
            for copy in range(1, tree.cardinalities[shape.separator[axis - 1]]):
                repeat = joint[copy * size :]
                for k in range(size):
                    joint[k] += repeat[k]
        for index in range(len(shape.inputs)):
            if scratch.periods[index] == size and scratch.sum_starts[index] >= 0:
                start = scratch.sum_starts[index] + scratch.bases[index] + x * scratch.strides[index * axes]
                _add_input(scratch, shape, index, sums[start:], joint, False)
