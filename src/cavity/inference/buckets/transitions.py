"""A step along a chain: a bucket whose only input on two variables is a factor, held as plain weights.

That takes one exponential for each state rather than for each entry. Where it could underflow, the general kernel runs.
"""

from cavity.inference.buckets.chunks import WORTH_THREADS, Scratch, Shape
from cavity.inference.buckets.numbers import Numbers, table_of
from cavity.inference.buckets.tree import BucketTree, message_of, stride_of
from cavity.numerics.arrays import Floats, row
from cavity.numerics.elementary import exp, largest, log
from cavity.numerics.jit import inlined, kernel

MAX_LOG_WEIGHT = 100.0
"""Of a factor that is held as plain weights. What underflows is then below 1e-264."""
_LEAST_SUM = 1e-240


@inlined
def _multiply(matrix: Floats, row_stride: int, column_stride: int, vector: Floats, out: Floats) -> None:
    """out = matrix @ vector. One of the strides is 1."""
    if column_stride == 1:
        for i in range(len(out)):
            line, total = matrix[i * row_stride :], 0.0
            for j in range(len(vector)):
                total += line[j] * vector[j]
            out[i] = total
        return
    for i in range(len(out)):
        out[i] = 0.0
    for j in range(len(vector)):
        column, scale = matrix[j * column_stride :], vector[j]
        for i in range(len(out)):
            out[i] += column[i] * scale


@kernel
def take_step(tree: BucketTree, numbers: Numbers, shape: Shape, scratch: Scratch, is_up: bool) -> bool:
    """Send the bucket's message up, or its marginal down. False, with nothing done, if this is no such bucket."""
    if len(shape.separator) != 1 or numbers.weights[shape.bucket] != 1 or shape.states * shape.chunk >= WORTH_THREADS:
        return False
    variable, factor, own = tree.variables[shape.bucket], -1, scratch.product[: shape.states]
    for x in range(len(own)):
        own[x] = 0.0
    for table in shape.inputs:
        if len(row(tree.scopes, table)) == 1:
            values, stride = table_of(tree, numbers, table), stride_of(tree, table, variable)
            for x in range(len(own)):
                own[x] += values[x * stride]
        elif factor < 0 and table < tree.factors:
            factor = table
        else:
            return False
    here, there = stride_of(tree, factor, variable), stride_of(tree, factor, shape.separator[0])
    matrix, sums, top = numbers.tables[numbers.starts[factor] :], scratch.totals[: shape.chunk], largest(own)
    if min(here, there) != 1:
        return False
    for x in range(len(own)):
        own[x] = exp(own[x] - top)
    _multiply(matrix, there, here, own, sums)
    for total in sums:
        if not total > _LEAST_SUM:
            return False

    message, back = table_of(tree, numbers, message_of(tree, shape.bucket)), scratch.product[len(own) : 2 * len(own)]
    if is_up:
        for k in range(len(sums)):
            message[k] = top + log(sums[k])
        return True
    for k in range(len(sums)):
        sums[k] = message[k] / sums[k]
    _multiply(matrix, here, there, sums, back)
    for table in shape.inputs:
        if table >= tree.factors:
            values = table_of(tree, numbers, table)
            for x in range(len(own)):
                values[x] = own[x] * back[x]
    return True
