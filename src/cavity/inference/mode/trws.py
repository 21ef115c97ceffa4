"""Sequential tree-reweighted message passing (Kolmogorov, 2006): the dual bound of a pairwise model, and a state."""

from typing import NamedTuple

import numpy as np

from cavity.inference.buckets.numbers import Potentials
from cavity.inference.mode.flow import Arcs
from cavity.inference.mode.incumbent import Incumbent, extremes
from cavity.model.checks import MAX_TABLE_ENTRIES
from cavity.numerics.arrays import Floats, Ints, Ragged, ranges, starts_of
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.lanes import WIDTH, aligned, filled, load, padded, store
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import report

_ROUNDS_BETWEEN_STATES = 4
# It stops when those rounds close less than this share of the gap.
_LEAST_PROGRESS = 0.01
# Of the largest entries, which the messages add and take away again.
_ROUNDING = 2e-15
_BELIEF, _SHARE, _CHOICE = range(3)


class _Messages(NamedTuple):
    """Each array has one line, for loading by lanes. Lanes past a variable's last state hold numbers that go unused."""

    values: Floats
    """One for each edge, towards the end that is visited next."""
    starts: Ints
    """Of each arc's message."""
    tables: Floats
    """Each different table, and its transpose."""
    table_starts: Ints
    """Of each arc's, which has a row for each state of the variable that it leaves."""
    scratch: Floats


class DualAscent:
    def __init__(self, soft: Potentials, arcs: Arcs) -> None:
        states, (scopes, starts, values) = soft.fields.lengths, soft.factors
        rows, columns = states[scopes.values[::2]], states[scopes.values[1::2]]
        room = starts_of(-(-np.maximum(rows, columns) // WIDTH) * WIDTH)
        _, firsts, kinds = np.unique(starts * (MAX_TABLE_ENTRIES + 1) + rows, return_index=True, return_inverse=True)
        rows, columns = rows[firsts], columns[firsts]
        require_memory(8.0 * room[-1] + 56.0 * float(rows @ columns), "The dual bound", "Use a smaller model.")
        entries = ranges(np.zeros_like(rows), rows * columns)
        column, line = np.divmod(entries.values, entries.spread(rows))
        places, size = entries.spread(starts[firsts]), len(entries.values)
        tables = aligned(1, 2 * size + WIDTH)
        tables[0, :size] = values[places + entries.values]
        tables[0, size : 2 * size] = values[places + line * entries.spread(columns) + column]
        message_starts, table_starts = np.empty((2, len(arcs.heads)), np.int64)
        for end in range(2):
            message_starts[arcs.of_ends[end::2]] = room[:-1]
            table_starts[arcs.of_ends[end::2]] = entries.starts[kinds] + end * size
        scratch = aligned(3, padded(states.max()))
        self._messages = _Messages(aligned(1, room[-1]), message_starts, tables, table_starts, scratch)
        self._fields, self._arcs = soft.fields, arcs
        self._slack = _ROUNDING * float(abs(extremes(soft)).max(axis=0).sum())

    def run(self, best: Incumbent, most_rounds: int) -> None:
        """A round goes forwards and then backwards. A later call goes on from here."""
        state, former = np.empty(self._fields.rows, np.int64), np.inf
        for done in range(1, most_rounds + 1):
            report("Tightening the dual bound", done / most_rounds)
            decodes = done % _ROUNDS_BETWEEN_STATES == 0 or done == most_rounds
            _sweep(self._fields, self._arcs, self._messages, True, state[:0])
            bound = _sweep(self._fields, self._arcs, self._messages, False, state if decodes else state[:0])
            best.limit(bound + self._slack, "TRW-S")
            if decodes:
                is_better = best.offer(state, "TRW-S")
                if best.is_proved or (not is_better and former - bound <= _LEAST_PROGRESS * best.gap):
                    break
                former = bound


@inlined
def _largest(table: Floats, line: int, first: int, count: int) -> float:
    """Two at a time, so as not to wait for each comparison."""
    top = other = table[line, np.uint64(first + count - 1)]
    for x in range(first, first + count - 1, 2):
        top, other = max(top, table[line, np.uint64(x)]), max(other, table[line, np.uint64(x + 1)])
    return max(top, other)


@kernel
def _sweep(fields: Ragged, arcs: Arcs, messages: _Messages, is_forward: bool, state: Ints) -> float:
    """m_ij(y) = max_x (b_i(x) / n_i - m_ji(x) + T(x, y)), where b_i is the field plus all messages to i.

    n_i is the greater of its numbers of earlier and of later neighbours. Returns the bound, which is all that is
    taken out of the beliefs and messages to make their maxima 0. `state` is filled unless it is empty.
    """
    size, bound, scratch, values = len(fields.starts) - 1, 0.0, messages.scratch, messages.values
    for step in range(size):
        node = step if is_forward else size - 1 - step
        first, states = fields.starts[node], fields.starts[node + 1] - fields.starts[node]
        own, later = range(np.int64(arcs.starts[node]), np.int64(arcs.starts[node + 1])), 0
        for x in range((states + WIDTH - 1) & -WIDTH):
            scratch[_BELIEF, x] = fields.values[np.uint64(first + min(x, states - 1))]
        if len(state):
            _choose(fields, arcs, messages, is_forward, state, node)
        for x in range(0, states, WIDTH):
            belief = load(scratch, _BELIEF, x)
            for arc in own:
                belief += load(values, 0, messages.starts[arc] + x)
            store(scratch, _BELIEF, x, belief)
        for arc in own:
            later += arcs.heads[arc] > node
        top, share = _largest(scratch, _BELIEF, 0, states), 1.0 / max(later, len(own) - later, 1)
        bound += top
        for arc in own:
            other, start = arcs.heads[arc], messages.starts[arc]
            if (other > node) != is_forward:
                continue
            for x in range(0, states, WIDTH):
                store(scratch, _SHARE, x, (load(scratch, _BELIEF, x) - top) * share - load(values, 0, start + x))
            bound += _send(messages, arc, states, fields.starts[other + 1] - fields.starts[other])
    return bound


@inlined
def _send(messages: _Messages, arc: int, states: int, columns: int) -> float:
    """Returns the maximum that was taken out of the message."""
    start, shares, tables = messages.starts[arc], messages.scratch[_SHARE], messages.tables
    for y in range(0, columns, WIDTH):
        entry = messages.table_starts[arc] + y
        even = odd = load(tables, 0, entry + (states - 1) * columns) + shares[states - 1]
        for x in range(0, states - 1, 2):
            even = max(even, load(tables, 0, entry + x * columns) + shares[np.uint64(x)])
            odd = max(odd, load(tables, 0, entry + (x + 1) * columns) + shares[np.uint64(x + 1)])
        store(messages.values, 0, start + y, max(even, odd))
    top = _largest(messages.values, 0, start, columns)
    for y in range(0, columns, WIDTH):
        store(messages.values, 0, start + y, load(messages.values, 0, start + y) - top)
    return top


@inlined
def _choose(fields: Ragged, arcs: Arcs, messages: _Messages, is_forward: bool, state: Ints, node: int) -> None:
    """The best state, given those chosen so far and the messages from the rest. The belief holds only the field."""
    states, scratch = fields.starts[node + 1] - fields.starts[node], messages.scratch
    for x in range(0, states, WIDTH):
        total = filled(0.0)
        for arc in range(np.int64(arcs.starts[node]), np.int64(arcs.starts[node + 1])):
            other = arcs.heads[arc]
            if (other > node) == is_forward:
                total += load(messages.values, 0, messages.starts[arc] + x)
            else:
                total += load(messages.tables, 0, messages.table_starts[arcs.sisters[arc]] + state[other] * states + x)
        store(scratch, _CHOICE, x, total + load(scratch, _BELIEF, x))
    choice = 0
    for x in range(1, states):
        choice = x if scratch[_CHOICE, x] > scratch[_CHOICE, choice] else choice
    state[node] = choice
