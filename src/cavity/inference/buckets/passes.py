"""The two passes over a bucket tree.

Going up, a bucket of weight w sends w log sum_x exp(sum of its inputs / w). Going down, it knows the marginal of its
separator, multiplies that by p(x | separator), and sums the result onto each input, whose table becomes its marginal.
Logs go up and probabilities come down, so nothing can overflow.

A large bucket is summed in parts, one for each state of its separator's first few variables. The parts do not depend on
the number of threads, so neither does the rounding.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cavity.inference.buckets.chunks import (
    FINITE,
    WORTH_THREADS,
    Scratch,
    Shape,
    index_inputs,
    scratch_for,
    shape_of,
    sum_onto_inputs,
    weigh_chunk,
)
from cavity.inference.buckets.numbers import Numbers, table_of
from cavity.inference.buckets.transitions import take_step
from cavity.inference.buckets.tree import BucketTree, message_of, stride_of
from cavity.numerics.arrays import Floats
from cavity.numerics.elementary import largest, log
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.progress import report
from cavity.numerics.threads import run_together, threads_for

_ENOUGH_PARTS = 8
# An input that lacks a variable of the parts is summed once for each part. Such copies may be this share of the bucket.
_COPIED_SHARE = 0.25
# Between batches we report progress and Python sees Ctrl-C.
_BATCH_ENTRIES = 2**24


class Share(NamedTuple):
    """What one of several threads does of each bucket from `first` to `stop`."""

    first: int
    stop: int
    thread: int
    threads: int


def pass_up(tree: BucketTree, numbers: Numbers) -> float:
    """Compute every message. Returns log Z, the largest log weight or a bound, as the weights have it."""
    total = 0.0
    for done, tasks in _batches(tree):
        report("Eliminating", done)
        total += sum(run_together(lambda task: send_up(tree, numbers, *task), tasks))
    return total


def pass_down(tree: BucketTree, numbers: Numbers, lowest: int = 0) -> Floats:
    """Turn the fields and messages into marginals. Returns H(x | separator) of each bucket whose weight is not 1.

    Buckets below `lowest` are left out.
    """
    sums, entropies = np.zeros(room_for_sums(tree)), np.zeros(len(tree.variables))
    for done, tasks in reversed(list(_batches(tree, lowest))):
        report("Finding the marginals", 1 - done)
        run_together(lambda task: send_down(tree, numbers, *task, sums, entropies), tasks)
        if len(tasks) > 1:
            _store_marginals(tree, numbers, tasks[0][0].first, tasks[0][1], sums, entropies)
    return entropies


def bytes_needed(tree: BucketTree) -> float:
    return 8.0 * (tree.extents[tree.factors :].sum(dtype=np.float64) + room_for_sums(tree))


def _batches(tree: BucketTree, lowest: int = 0) -> Iterator[tuple[float, list[tuple[Share, Scratch]]]]:
    """Runs of buckets, each with the share of the work before it. One that is worth several threads stands alone."""
    entries = tree.entries
    done, scratches = np.append(0, entries.cumsum()), [scratch_for(tree) for _ in range(threads_for(entries.max()))]
    is_alone = (entries >= WORTH_THREADS) & (len(scratches) > 1)
    cuts = np.append(is_alone, True) | np.append(True, is_alone | (np.diff(done // _BATCH_ENTRIES) > 0))
    cuts[:lowest], cuts[lowest] = False, True
    for first, stop in pairwise(np.flatnonzero(cuts).tolist()):
        threads = len(scratches) if is_alone[first] else 1
        yield done[first] / done[-1], [(Share(first, stop, k, threads), scratches[k]) for k in range(threads)]


@inlined
def _portion(share: Share, count: int) -> range:
    return range(count * share.thread // share.threads, count * (share.thread + 1) // share.threads)


@kernel
def send_up(tree: BucketTree, numbers: Numbers, share: Share, scratch: Scratch) -> float:
    """Compute the buckets' messages. Returns the log weight taken out of them."""
    taken_out = 0.0
    for bucket in range(share.first, share.stop):
        message, shape = table_of(tree, numbers, message_of(tree, bucket)), shape_of(tree, bucket)
        weight = numbers.weights[bucket]
        scale, most = (weight, np.inf) if weight else (1.0, 1.0)
        if not (len(numbers.tables) and take_step(tree, numbers, shape, scratch, True)):
            index_inputs(tree, shape, scratch)
            for number in _portion(share, shape.chunks):
                weigh_chunk(tree, numbers, shape, number, scratch)
                piece = message[number * shape.chunk :]
                for k in range(shape.chunk):
                    value = scale * (scratch.tops[k] + log(min(scratch.totals[k], most)))
                    piece[k] = value if scratch.tops[k] < FINITE else -np.inf
        if len(_portion(share, shape.chunks)) == shape.chunks == 1:
            # Along a long chain the logs would grow until they lost digits.
            top = largest(message)
            taken_out += top
            for k in range(shape.chunk):
                message[k] -= max(top, -FINITE)
    return taken_out


@inlined
def _copies(tree: BucketTree, table: int, shape: Shape, axes: int, parts: int) -> int:
    """Parts write to separate entries of an input that has all of their variables."""
    copies = 1
    for variable in shape.separator[:axes]:
        copies = copies if stride_of(tree, table, variable) else parts
    return copies


@kernel
def _parts_of(tree: BucketTree, shape: Shape) -> tuple[int, int]:
    """How many of the separator's variables make the parts, and how many parts there are."""
    axes, parts, entries = 0, 1, shape.chunks * shape.chunk * shape.states
    while entries >= WORTH_THREADS and axes < shape.outer_axes and parts < _ENOUGH_PARTS:
        more, copied = parts * tree.cardinalities[shape.separator[axes]], 0.0
        for table in shape.inputs:
            copied += (_copies(tree, table, shape, axes + 1, more) - 1.0) * tree.extents[table]
        if copied > _COPIED_SHARE * entries:
            break
        axes, parts = axes + 1, more
    return axes, parts


@kernel
def room_for_sums(tree: BucketTree) -> int:
    most = 0
    for bucket in range(len(tree.variables)):
        shape = shape_of(tree, bucket)
        axes, parts = _parts_of(tree, shape)
        room = parts
        for table in shape.inputs:
            room += _copies(tree, table, shape, axes, parts) * tree.extents[table]
        most = max(most, room)
    return most


@kernel
def _place_sums(tree: BucketTree, numbers: Numbers, shape: Shape, part: int, scratch: Scratch) -> None:
    """The sums begin with each part's entropy, and go on with the copies of each input in turn."""
    axes, parts = _parts_of(tree, shape)
    start = parts
    for index in range(len(shape.inputs)):
        table = shape.inputs[index]
        copies, is_wanted = _copies(tree, table, shape, axes, parts), table >= tree.factors or len(numbers.counts) > 0
        scratch.sum_starts[index] = start + part % copies * tree.extents[table] if is_wanted else -1
        start += copies * tree.extents[table]


@kernel
def send_down(
    tree: BucketTree, numbers: Numbers, share: Share, scratch: Scratch, sums: Floats, entropies: Floats
) -> None:
    """Sum the buckets' joint marginals onto their inputs. A thread that works alone stores the sums too."""
    for bucket in range(share.stop - 1, share.first - 1, -1):
        known, shape = table_of(tree, numbers, message_of(tree, bucket)), shape_of(tree, bucket)
        if len(shape.separator) == 0:
            known[0] = 1.0
        if len(numbers.tables) and take_step(tree, numbers, shape, scratch, False):
            continue
        index_inputs(tree, shape, scratch)
        parts = _parts_of(tree, shape)[1]
        for part in _portion(share, parts):
            _place_sums(tree, numbers, shape, part, scratch)
            for number in range(shape.chunks // parts * part, shape.chunks // parts * (part + 1)):
                weigh_chunk(tree, numbers, shape, number, scratch)
                piece, scales = known[number * shape.chunk :], scratch.totals
                for k in range(shape.chunk):
                    scales[k] = 1 / max(scales[k], 1.0)
                for x in range(shape.states):
                    joint, entropy = scratch.product[x * shape.chunk :], 0.0
                    if numbers.weights[bucket] != 1:
                        for k in range(shape.chunk):
                            entropy -= piece[k] * joint[k] * scales[k] * log(joint[k] * scales[k] + 1 / FINITE)
                    sums[part] += entropy
                    for k in range(shape.chunk):
                        joint[k] *= scales[k] * piece[k]
                    sum_onto_inputs(tree, shape, x, scratch, sums)
        if share.threads == 1:
            _store_marginals(tree, numbers, bucket, scratch, sums, entropies)


@kernel
def _store_marginals(
    tree: BucketTree, numbers: Numbers, bucket: int, scratch: Scratch, sums: Floats, entropies: Floats
) -> None:
    """Move the sums into the messages and fields in place of their logs, and onto the counts. That clears them."""
    shape = shape_of(tree, bucket)
    axes, parts = _parts_of(tree, shape)
    _place_sums(tree, numbers, shape, 0, scratch)
    for part in range(parts):
        entropies[bucket] += sums[part]
        sums[part] = 0.0
    for index in range(len(shape.inputs)):
        table = shape.inputs[index]
        stored = (numbers.counts if table < tree.factors else numbers.pool)[numbers.starts[table] :]
        for copy in range(_copies(tree, table, shape, axes, parts) if scratch.sum_starts[index] >= 0 else 0):
            summed, adds = sums[scratch.sum_starts[index] + copy * tree.extents[table] :], copy or table < tree.factors
            for k in range(tree.extents[table]):
                stored[k] = summed[k] + (stored[k] if adds else 0.0)
                summed[k] = 0.0
