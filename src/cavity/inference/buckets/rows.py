"""The two passes for many rows of evidence, eight at a time in the lanes of a vector.

Evidence only multiplies, so an entry of a bucket that has probability zero without it has so in every row. The others
are listed once, with the product of their factors. The passes then multiply plain weights, and tell which rows may have
underflowed; those are for the general kernel.
"""

from typing import Any, NamedTuple

import numpy as np

from cavity.inference.buckets.chunks import Scratch, find_bases, index_inputs, scratch_for, shape_of
from cavity.inference.buckets.numbers import Numbers, Potentials, load, numbers_for, table_of
from cavity.inference.buckets.passes import pass_up
from cavity.inference.buckets.tree import BucketTree, message_of
from cavity.numerics import lanes
from cavity.numerics.arrays import Flags, Floats, Ints, Offsets, Ragged, ranges, starts_of
from cavity.numerics.elementary import log
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.memory import fits_in_memory
from cavity.numerics.threads import THREADS, run_over_range

_SAFE = 1e-280
_TINY = 1e-300


class Circuit(NamedTuple):
    """A slot is a possible entry of a field or a message.

    Tables alternate as in the tree, from field 0 and message 0.
    """

    slots: Ints
    """Where each table's slots begin."""
    states: Ints
    """For each slot of a field in turn, its column in the rows, or -1 for the last bucket's."""
    inputs: Ragged
    """The fields and messages that each bucket multiplies."""
    terms: Offsets
    """For each slot of a message, how many terms it sums."""
    first_terms: Ints
    first_operands: Ints
    coefficients: Floats
    """For each term, the product of the factors, scaled so that its bucket's largest is 1."""
    operands: Offsets
    """For each term, its slot in each input."""
    least_coefficients: Floats
    log_scale: float


class _Listing(NamedTuple):
    is_possible: Flags
    """Like `terms`, it follows the pool, but with each message's first variable fastest, as its reader takes them."""
    terms: Offsets
    counts: Ints
    """Of each bucket's terms."""
    log_coefficients: Floats
    operands: Offsets


def build_circuit(tree: BucketTree, potentials: Potentials, columns: Ints) -> Circuit | None:
    """`columns` has the column in the rows of each state. None if no state has weight, or memory is short."""
    numbers, scratch = numbers_for(tree, potentials.factors), scratch_for(tree)
    constant = load(tree, numbers, potentials)
    if constant + pass_up(tree, numbers) == -np.inf:
        return None
    inputs = tree.inputs.holding(tree.inputs.values - tree.factors).where(tree.inputs.values >= tree.factors)
    size, counts = len(numbers.pool), np.zeros(len(tree.variables), np.int64)
    listing = _Listing(
        np.arange(size) == size - 1, np.zeros(size, np.uint32), counts, np.empty(0), np.empty(0, np.uint32)
    )
    room = np.empty((2, tree.cardinalities.max()))
    _list_terms(tree, numbers, scratch, listing, room)
    slots = starts_of(listing.is_possible)
    if not fits_in_memory(counts @ (16.0 + 8 * inputs.lengths) + 16.0 * lanes.WIDTH * slots[-1] * THREADS):
        return None
    logs, operands = np.empty(counts.sum()), np.empty(counts @ inputs.lengths, np.uint32)
    _list_terms(tree, numbers, scratch, listing._replace(log_coefficients=logs, operands=operands), room)

    # The terms were listed from the last bucket down.
    by_bucket = Ragged(starts_of(counts[::-1]), logs)
    tops = by_bucket.reduce(np.maximum)
    np.exp(np.maximum(logs - by_bucket.spread(tops), np.log(_TINY), out=logs), out=logs)
    fields = ranges(numbers.starts[tree.factors :: 2], tree.cardinalities).values
    states = np.append(columns[ranges(potentials.fields.starts[tree.order], tree.cardinalities[:-1]).values], -1)
    return Circuit(
        slots=slots[np.append(numbers.starts[tree.factors :], size)],
        states=states[listing.is_possible[fields]],
        inputs=inputs,
        terms=listing.terms[listing.is_possible],
        first_terms=by_bucket.starts[-2::-1].copy(),
        first_operands=starts_of((counts * inputs.lengths)[::-1])[-2::-1].copy(),
        coefficients=logs,
        operands=slots.astype(np.uint32)[operands],
        least_coefficients=by_bucket.reduce(np.minimum)[::-1].copy(),
        log_scale=float(constant + tops.sum()),
    )


@kernel
def _list_terms(tree: BucketTree, numbers: Numbers, scratch: Scratch, listing: _Listing, room: Floats) -> None:
    """From the top down, the nonzero terms of each possible entry. With no room for them, it only counts."""
    term, operand, totals, givens = 0, 0, room[0], room[1]
    for bucket in range(len(tree.variables) - 1, -1, -1):
        shape, start = shape_of(tree, bucket), numbers.starts[message_of(tree, bucket)]
        axes, first_term = len(shape.separator) + 1, term
        index_inputs(tree, shape, scratch)
        size, bases = shape.chunks * shape.chunk, scratch.bases
        leading = tree.cardinalities[shape.separator[0]] if len(shape.separator) else 1
        for position in range(start, start + size):
            if not listing.is_possible[position]:
                continue
            rest, state = divmod(position - start, leading)
            number, place = divmod(state * (size // leading) + rest, shape.chunk)
            find_bases(tree, shape, number, scratch)
            for x in range(shape.states):
                totals[x] = givens[x] = 0.0
            for k in range(len(shape.inputs)):
                bases[k] += scratch.offsets[k * shape.chunk + place]
                values, stride = table_of(tree, numbers, shape.inputs[k])[bases[k] :], scratch.strides[k * axes]
                sums = givens if k == 0 or shape.inputs[k] < tree.factors else totals
                for x in range(shape.states):
                    sums[x] += values[x * stride]
            width, before = 0, term
            for k in range(len(shape.inputs)):
                bases[width] = numbers.starts[shape.inputs[k]] + bases[k] * shape.states
                width += shape.inputs[k] >= tree.factors
            for x in range(shape.states):
                if totals[x] + givens[x] > -np.inf:
                    for k in range(width):
                        listing.is_possible[bases[k] + x] = True
                    if len(listing.operands):
                        listing.log_coefficients[term] = givens[x]
                        for k in range(width):
                            listing.operands[operand + k] = bases[k] + x
                    term, operand = term + 1, operand + width
            listing.terms[position] = term - before
        listing.counts[bucket] = term - first_term


class _Lanes(NamedTuple):
    """Each has a column for each row at hand."""

    values: Floats
    marginals: Floats
    least: Floats
    """Each table's least value that is not 0. Its largest is at most 1."""
    tops: Floats
    """What each bucket's message was divided by."""


def run_rows(circuit: Circuit, rows: Floats, log_z: Floats, spare: list[Any]) -> None:
    """Turn each row's likelihoods, from 0 to 1, into marginals, and add to its log Z: NaN if it may have underflowed.

    Columns that the circuit does not know are left as they are. `spare` keeps the working memory for the next call.
    """

    def run(first: int, stop: int) -> None:
        sizes = circuit.slots[-1], circuit.slots[-1], len(circuit.slots), len(circuit.slots)
        try:
            room = spare.pop()
        except IndexError:
            room = _Lanes(*(lanes.aligned(size, lanes.WIDTH) for size in sizes))
        some = slice(first * lanes.WIDTH, stop * lanes.WIDTH)
        _run_rows(circuit, rows[some], log_z[some], room)
        spare.append(room)

    run_over_range(run, -(-len(rows) // lanes.WIDTH), float(len(rows)) * len(circuit.coefficients) / 2)


@kernel
def _run_rows(circuit: Circuit, rows: Floats, log_z: Floats, room: _Lanes) -> None:
    buckets = len(circuit.first_terms)
    for first in range(0, len(rows), lanes.WIDTH):
        count = min(lanes.WIDTH, len(rows) - first)
        _exchange(circuit, rows, first, count, room.values, True)
        safety = lanes.filled(1.0)
        for bucket in range(buckets):
            safety = min(safety, _send_up(circuit, bucket, room))
        lanes.store(room.tops, buckets, 0, safety)
        lanes.store(room.marginals, circuit.slots[-1] - 1, 0, 1.0)
        for bucket in range(buckets - 1, -1, -1):
            _send_down(circuit, bucket, room)
        _exchange(circuit, rows, first, count, room.marginals, False)
        for lane in range(count):
            total = circuit.log_scale
            for bucket in range(buckets):
                total += log(room.tops[bucket, lane])
            log_z[first + lane] += total if room.tops[buckets, lane] > _SAFE else np.nan


@inlined
def _exchange(circuit: Circuit, rows: Floats, first: int, count: int, table: Floats, from_rows: bool) -> None:
    state = 0
    for bucket in range(len(circuit.first_terms)):
        for slot in range(circuit.slots[2 * bucket], circuit.slots[2 * bucket + 1]):
            column = circuit.states[state]
            state += 1
            if from_rows:
                lanes.store(table, slot, 0, 1.0)
            for lane in range(count if column >= 0 else 0):
                if from_rows:
                    table[slot, lane] = rows[first + lane, column]
                else:
                    rows[first + lane, column] = table[slot, lane]


@inlined
def _term(circuit: Circuit, term: int, operand: int, width: int, values: Floats) -> lanes.Lanes:
    product = circuit.coefficients[np.uint64(term)] * lanes.load(values, circuit.operands[np.uint64(operand)], 0)
    for k in range(1, width):
        product *= lanes.load(values, circuit.operands[np.uint64(operand + k)], 0)
    return product


@inlined
def _rescale(circuit: Circuit, table: int, scale: lanes.Lanes, room: _Lanes) -> None:
    least = lanes.filled(1.0)
    for slot in range(circuit.slots[table], circuit.slots[table + 1]):
        value = lanes.load(room.values, slot, 0) * scale
        lanes.store(room.values, slot, 0, value)
        # This is 1 for a value of 0, and the value itself for any that is safe.
        least = min(least, max(value, 1.0 - value * (1e5 / _TINY)))
    lanes.store(room.least, table, 0, least)


@inlined
def _sum_terms(circuit: Circuit, bucket: int, width: int, room: _Lanes) -> lanes.Lanes:
    term, operand, top = circuit.first_terms[bucket], circuit.first_operands[bucket], lanes.filled(0.0)
    for slot in range(circuit.slots[2 * bucket + 1], circuit.slots[2 * bucket + 2]):
        total = lanes.filled(0.0)
        for _ in range(circuit.terms[slot]):
            total += _term(circuit, term, operand, width, room.values)
            term, operand = term + 1, operand + width
        lanes.store(room.values, slot, 0, total)
        top = max(top, total)
    return top


@inlined
def _spread_terms(circuit: Circuit, bucket: int, width: int, room: _Lanes) -> None:
    term, operand, top = circuit.first_terms[bucket], circuit.first_operands[bucket], lanes.load(room.tops, bucket, 0)
    for slot in range(circuit.slots[2 * bucket + 1], circuit.slots[2 * bucket + 2]):
        ratio = lanes.load(room.marginals, slot, 0) / max(lanes.load(room.values, slot, 0) * top, _TINY)
        for _ in range(circuit.terms[slot]):
            joint = ratio * _term(circuit, term, operand, width, room.values)
            for k in range(width):
                target = circuit.operands[np.uint64(operand + k)]
                lanes.store(room.marginals, target, 0, lanes.load(room.marginals, target, 0) + joint)
            term, operand = term + 1, operand + width


@inlined
def _send_up(circuit: Circuit, bucket: int, room: _Lanes) -> lanes.Lanes:
    """Returns a bound below every term that is not 0."""
    _rescale(circuit, 2 * bucket, lanes.filled(1.0), room)
    first, stop = circuit.inputs.starts[bucket], circuit.inputs.starts[bucket + 1]
    bound = lanes.filled(circuit.least_coefficients[bucket])
    for k in range(first, stop):
        bound *= lanes.load(room.least, circuit.inputs.values[k], 0)
    # With the usual widths as constants, the loops over operands unroll.
    width = stop - first
    if width == 2:
        top = _sum_terms(circuit, bucket, 2, room)
    elif width == 3:
        top = _sum_terms(circuit, bucket, 3, room)
    elif width == 4:
        top = _sum_terms(circuit, bucket, 4, room)
    else:
        top = _sum_terms(circuit, bucket, width, room)
    lanes.store(room.tops, bucket, 0, top)
    _rescale(circuit, 2 * bucket + 1, 1.0 / max(top, _TINY), room)
    return bound


@inlined
def _send_down(circuit: Circuit, bucket: int, room: _Lanes) -> None:
    first, stop = circuit.inputs.starts[bucket], circuit.inputs.starts[bucket + 1]
    for table in circuit.inputs.values[first:stop]:
        for slot in range(circuit.slots[table], circuit.slots[table + 1]):
            lanes.store(room.marginals, slot, 0, 0.0)
    width = stop - first
    if width == 2:
        _spread_terms(circuit, bucket, 2, room)
    elif width == 3:
        _spread_terms(circuit, bucket, 3, room)
    elif width == 4:
        _spread_terms(circuit, bucket, 4, room)
    else:
        _spread_terms(circuit, bucket, width, room)
    # So that a certain state gets exactly 1.
    total = lanes.filled(0.0)
    for slot in range(circuit.slots[2 * bucket], circuit.slots[2 * bucket + 1]):
        total += lanes.load(room.marginals, slot, 0)
    for slot in range(circuit.slots[2 * bucket], circuit.slots[2 * bucket + 1]):
        lanes.store(room.marginals, slot, 0, lanes.load(room.marginals, slot, 0) / total)
