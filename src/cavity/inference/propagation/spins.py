"""BP specialised to pairs of two-state variables. Messages and beliefs are odds, so a sweep needs no exp or log."""

from typing import NamedTuple

import numpy as np

from cavity.inference.propagation.messages import Messages
from cavity.inference.regions.graph import RegionGraph
from cavity.numerics.arrays import Floats, Ints, Offsets
from cavity.numerics.jit import inlined, kernel

# With log tables this close to 0, no product below can overflow, and odds beyond the cap change no message.
_LOG_TABLE_LIMIT = 10.0
_LOG_FIELD_LIMIT = 50.0
_SAFE_DEGREE = 8
_ODDS_CAP = 1e100


class _Odds(NamedTuple):
    """Links 2a and 2a + 1 go from pair a to its two spins."""

    arrival_starts: Offsets
    arrivals: Offsets
    spins: Offsets
    tables: Floats
    fields: Floats
    messages: Floats
    beliefs: Floats


class SpinMessages(Messages):
    @staticmethod
    def suits(graph: RegionGraph) -> bool:
        tables, fields = graph.outer.log_tables.values, graph.inner.log_tables.values
        return (
            graph.is_spin_pairs
            and -_LOG_TABLE_LIMIT <= tables.min(initial=0) <= tables.max(initial=0) <= _LOG_TABLE_LIMIT
            and -_LOG_FIELD_LIMIT <= fields.min(initial=0) <= fields.max(initial=0) <= _LOG_FIELD_LIMIT
        )

    def __init__(self, graph: RegionGraph) -> None:
        super().__init__(graph, np.ones(graph.size, np.int64))
        links = len(graph.links.values)
        self._all_odds = np.ones(links + graph.size)
        self._odds = _Odds(
            *graph.narrow_links,
            tables=np.empty(2 * links),
            fields=np.empty(graph.size),
            messages=self._all_odds[:links],
            beliefs=self._all_odds[links:],
        )
        self.set_tables(graph.outer.log_tables.values, graph.inner.log_tables.values)

    def set_tables(self, outer: Floats, inner: Floats) -> None:
        np.exp(outer, out=self._odds.tables)
        np.exp(inner[1::2] - inner[::2], out=self._odds.fields)

    def state(self) -> Floats:
        return np.log(self._all_odds)

    def load(self, state: Floats) -> None:
        np.exp(state, out=self._all_odds)

    def seed(self, log_beliefs: Floats) -> None:
        self._odds.messages[:] = 1.0
        np.exp(log_beliefs[1::2] - log_beliefs[::2], out=self._odds.beliefs)

    def inner_beliefs(self) -> Floats:
        beliefs = np.empty(2 * self.graph.size)
        np.divide(1.0, 1.0 + self._odds.beliefs, out=beliefs[::2])
        np.multiply(self._odds.beliefs, beliefs[::2], out=beliefs[1::2])
        return beliefs

    def outer_beliefs(self) -> Floats:
        beliefs = np.empty_like(self._odds.tables)
        _pair_beliefs(self._odds, beliefs)
        return beliefs

    def _update(self, regions: Ints) -> float:
        return _update_spins(self._odds, regions)


@inlined
def _capped_product(odds: _Odds, spin: int) -> float:
    """The belief of a hub, where the product of the messages can leave the range of floats and come back."""
    belief, overflows = odds.fields[spin], 0
    for arrival in range(odds.arrival_starts[spin], odds.arrival_starts[spin + 1]):
        belief *= odds.messages[odds.arrivals[arrival]]
        if not 1 / _ODDS_CAP < belief < _ODDS_CAP:
            overflows += 1 if belief > 1 else -1
            belief *= 1 / _ODDS_CAP if belief > 1 else _ODDS_CAP
    for _ in range(min(abs(overflows), 2)):
        belief = min(belief * _ODDS_CAP, _ODDS_CAP) if overflows > 0 else max(belief / _ODDS_CAP, 1 / _ODDS_CAP)
    return belief


@kernel
def _update_spins(odds: _Odds, spins: Ints) -> float:
    """Beliefs are compared as odds. So even under a strong field they show whether messages still move."""
    one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
    change = health = 0.0
    for index in range(len(spins)):
        spin = np.uint64(spins[index])
        first, stop, belief = odds.arrival_starts[spin], odds.arrival_starts[spin + one], odds.fields[spin]
        for arrival in range(first, stop):
            link = np.uint64(odds.arrivals[arrival])
            side, table = link & one, (link >> one) << two
            down, up = odds.messages[link ^ one], odds.beliefs[odds.spins[link ^ one]]
            message = (odds.tables[table + two - side] * down + odds.tables[table + three] * up) / (
                odds.tables[table] * down + odds.tables[table + one + side] * up
            )
            odds.messages[link] = message
            belief *= message
        if stop - first > _SAFE_DEGREE:
            belief = _capped_product(odds, spins[index])
        health += belief
        move, scale = abs(belief - odds.beliefs[spin]), 2 * (belief + odds.beliefs[spin])
        if move > change * scale:
            change = move / scale
        odds.beliefs[spin] = belief
    return change if np.isfinite(health) else np.nan


@kernel
def _pair_beliefs(odds: _Odds, beliefs: Floats) -> None:
    for pair in range(len(beliefs) // 4):
        first = odds.beliefs[odds.spins[2 * pair]] / odds.messages[2 * pair]
        second = odds.beliefs[odds.spins[2 * pair + 1]] / odds.messages[2 * pair + 1]
        table = odds.tables[4 * pair :]
        weights = (table[0], table[1] * second, table[2] * first, table[3] * first * second)
        scale = 1.0 / (weights[0] + weights[1] + weights[2] + weights[3])
        for k in range(4):
            beliefs[4 * pair + k] = weights[k] * scale
