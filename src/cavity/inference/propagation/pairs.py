"""BP specialised to pairs of variables that all have the same few states. It works on plain weights."""

from typing import NamedTuple

import numpy as np

from cavity.inference.propagation.messages import Messages
from cavity.inference.regions.graph import RegionGraph
from cavity.numerics.arrays import Floats, Ints, Offsets
from cavity.numerics.jit import in_registers, inlined, inlined_in_order, kernel

_MOST_STATES = 24
# No belief may be small enough to underflow, even in a product of two.
_LOG_RANGE_LIMIT = 300.0


class _Weights(NamedTuple):
    """Links 2a and 2a + 1 go from pair a to its two variables."""

    states: tuple[bool, ...]
    """Only its length counts. That is part of its type, so the kernels compile with their loops unrolled."""
    arrival_starts: Offsets
    arrivals: Offsets
    variables: Offsets
    tables: Floats
    fields: Floats
    messages: Floats
    beliefs: Floats


class PairMessages(Messages):
    @staticmethod
    def suits(graph: RegionGraph) -> bool:
        counts = graph.cardinalities
        if not (graph.is_pairwise_bethe and graph.size and counts.min() == counts.max() <= _MOST_STATES):
            return False
        tables, fields = graph.outer.log_tables.values, graph.inner.log_tables.values
        spans = [logs.max(initial=0) - logs.min(initial=0) for logs in (tables, fields)]
        return bool(spans[0] * max(graph.arrivals.lengths.max(), 1) + spans[1] < _LOG_RANGE_LIMIT)

    def __init__(self, graph: RegionGraph) -> None:
        super().__init__(graph, graph.cardinalities)
        self._states = int(graph.cardinalities[0])
        self._all_weights = np.empty(self._belief_starts[-1])
        messages, beliefs = np.split(self._all_weights, self._belief_starts[:1])
        tables, fields = graph.outer.log_tables.values, graph.inner.log_tables.values
        self._weights = _Weights(
            (True,) * self._states, *graph.narrow_links, np.exp(tables), np.exp(fields), messages, beliefs
        )

    def set_tables(self, outer: Floats, inner: Floats) -> None:
        np.exp(outer, out=self._weights.tables)
        np.exp(inner, out=self._weights.fields)

    def state(self) -> Floats:
        return np.log(self._all_weights)

    def load(self, state: Floats) -> None:
        np.exp(state, out=self._all_weights)

    def seed(self, log_beliefs: Floats) -> None:
        self._weights.messages[:] = 1.0
        np.exp(log_beliefs, out=self._weights.beliefs)
        self._weights.beliefs[:] = self.inner_beliefs()

    def inner_beliefs(self) -> Floats:
        beliefs = self._weights.beliefs.reshape(-1, self._states)
        return (beliefs / (beliefs @ np.ones((self._states, 1)))).ravel()

    def outer_beliefs(self) -> Floats:
        beliefs = np.empty_like(self._weights.tables)
        _pair_beliefs(self._weights, beliefs)
        return beliefs

    def _update(self, regions: Ints) -> float:
        return _update_variables(self._weights, regions)


@inlined
def _cavity(weights: _Weights, link: int, cavity: Floats) -> None:
    q = len(weights.states)
    belief, message = weights.beliefs[weights.variables[link] * q :], weights.messages[link * q :]
    for x in range(q):
        cavity[x] = belief[x] / message[x]


@inlined_in_order
def _multiply(q: int, table: Floats, row_step: int, step: int, vector: Floats, product: Floats) -> float:
    """Returns the sum of the product."""
    for x in range(q):
        product[x] = table[x * row_step] * vector[0]
    for y in range(1, q):
        for x in range(q):
            product[x] += table[x * row_step + y * step] * vector[y]
    total = 0.0
    for x in range(q):
        total += product[x]
    return total


@kernel
def _update_variables(weights: _Weights, variables: Ints) -> float:
    q, change, health = len(weights.states), 0.0, 0.0
    cavity, sums, belief = in_registers(weights.states), in_registers(weights.states), in_registers(weights.states)
    for variable in variables:
        field, stored = weights.fields[variable * q :], weights.beliefs[variable * q :]
        for x in range(q):
            belief[x] = field[x]
        for link in weights.arrivals[weights.arrival_starts[variable] : weights.arrival_starts[variable + 1]]:
            _cavity(weights, link ^ 1, cavity)
            table, message = weights.tables[(link >> 1) * q * q :], weights.messages[link * q :]
            scale = q / (
                _multiply(q, table, 1, q, cavity, sums) if link & 1 else _multiply(q, table, q, 1, cavity, sums)
            )
            for x in range(q):
                message[x] = sums[x] * scale
                belief[x] *= sums[x] * scale
        total = 0.0
        for x in range(q):
            total += belief[x]
        scale = 1.0 / total
        health += scale + total
        # As for spins, the change is relative.
        for x in range(q):
            move, size = abs(belief[x] * scale - stored[x]), 2 * (belief[x] * scale + stored[x])
            if move > change * size:
                change = move / size
            stored[x] = belief[x] * scale
    return change if np.isfinite(health) else np.nan


@kernel
def _pair_beliefs(weights: _Weights, beliefs: Floats) -> None:
    q, first, second = len(weights.states), in_registers(weights.states), in_registers(weights.states)
    for pair in range(len(weights.variables) // 2):
        _cavity(weights, 2 * pair, first)
        _cavity(weights, 2 * pair + 1, second)
        table, belief, total = weights.tables[pair * q * q :], beliefs[pair * q * q :], 0.0
        for x in range(q):
            for y in range(q):
                belief[x * q + y] = table[x * q + y] * first[x] * second[y]
        for k in range(q * q):
            total += belief[k]
        scale = 1.0 / total
        for k in range(q * q):
            belief[k] *= scale
