"""Greedy elimination on the interaction graph, which finds an order and its cost without touching a table."""

from typing import NamedTuple

import numpy as np

from cavity.numerics.arrays import Floats, Ints, Ragged, floats, integers, row
from cavity.numerics.jit import allocating, inlined, kernel

GIVEN_ORDER, LEAST_FILL, LEAST_WEIGHTED_FILL, SMALLEST_TABLE = range(4)
LAST = 1e200
"""A shift that keeps a variable for the end."""
# No table on more variables than this is affordable, so their fill need not be counted.
_WIDEST = 48
_TOO_WIDE = 1e300
_OUT_OF_ROOM = -1.0
# Positions in `_Graph.tallies`.
_ARCS, _WORK = range(2)


class Rule(NamedTuple):
    """Eliminate the variable with the least score x scale + shift. Both arrays follow the list of free variables."""

    score: int
    scales: Floats
    shifts: Floats


class Order(NamedTuple):
    variables: Ints
    entries: float
    """Of all the buckets' products.

    If that passes the limit of the search, it is a lower bound of an unfinished order.
    """
    work: int
    """Of finding the order, counted in steps so that a search is repeatable."""


class _Graph(NamedTuple):
    """Linked lists of neighbours, and a hash set of edges. Eliminated neighbours leave a list when it is read."""

    heads: Ints
    next_arcs: Ints
    ends: Ints
    edges: Ints
    degrees: Ints
    """-1 once eliminated."""
    weights: Floats
    scratch: Ints
    tallies: Ints


class _Queue(NamedTuple):
    """A knockout tournament among the variables: `winners[1]` has the least priority."""

    scores: Floats
    priorities: Floats
    winners: Ints


@inlined
def _slot(graph: _Graph, a: int, b: int) -> int:
    key = min(a, b) * len(graph.heads) + max(a, b)
    slot = ((key * 0x5851F42D4C957F2D) >> 32) & (len(graph.edges) - 1)
    while graph.edges[slot] != key and graph.edges[slot] != 0:
        slot = (slot + 1) & (len(graph.edges) - 1)
    return slot


@inlined
def _linked(graph: _Graph, a: int, b: int) -> bool:
    return bool(graph.edges[_slot(graph, a, b)] != 0)


@inlined
def _link(graph: _Graph, a: int, b: int) -> None:
    graph.edges[_slot(graph, a, b)] = min(a, b) * len(graph.heads) + max(a, b)
    for start, end in ((a, b), (b, a)):
        arc = graph.tallies[_ARCS]
        graph.ends[arc], graph.next_arcs[arc], graph.heads[start] = end, graph.heads[start], arc
        graph.degrees[start] += 1
        graph.tallies[_ARCS] += 1


@inlined
def _list_neighbours(graph: _Graph, variable: int, neighbours: Ints) -> int:
    arc, graph.heads[variable], count = graph.heads[variable], -1, 0
    while arc >= 0:
        following = graph.next_arcs[arc]
        if graph.degrees[graph.ends[arc]] >= 0:
            neighbours[count] = graph.ends[arc]
            graph.next_arcs[arc], graph.heads[variable] = graph.heads[variable], arc
            count += 1
        arc = following
    graph.tallies[_WORK] += count + 4
    return count


@kernel
def _score(graph: _Graph, score: int, variable: int) -> float:
    if score == GIVEN_ORDER:
        return 0.0
    if graph.degrees[variable] > _WIDEST:
        return _TOO_WIDE
    total, scratch = 0.0, graph.scratch
    for i in range(_list_neighbours(graph, variable, scratch)):
        if score == SMALLEST_TABLE:
            total += graph.weights[scratch[i]]
            continue
        graph.tallies[_WORK] += i
        for j in range(i):
            if not _linked(graph, scratch[i], scratch[j]):
                total += graph.weights[scratch[i]] * graph.weights[scratch[j]]
    return total


@kernel
def _rescore(queue: _Queue, rule: Rule, variable: int, score: float) -> None:
    queue.scores[variable] = score
    queue.priorities[variable] = score * rule.scales[variable] + rule.shifts[variable]
    match = (len(queue.scores) + variable) // 2
    while match:
        left, right, former = queue.winners[2 * match], queue.winners[2 * match + 1], queue.winners[match]
        queue.winners[match] = left if queue.priorities[left] <= queue.priorities[right] else right
        if queue.winners[match] == former and former != variable:
            break
        match //= 2


@allocating
def eliminate(cardinalities: Ints, scopes: Ragged, free: Ints, rule: Rule, most_entries: float) -> Order:
    """Order the `free` variables by `rule`, stopping early once the tables hold more than `most_entries`."""
    size, numbers = len(free), integers(len(cardinalities), -1)
    states, weights, order = floats(size, 1.0), floats(size, 1.0), integers(size, 0)
    for k in range(size):
        numbers[free[k]], states[k] = k, cardinalities[free[k]]
        weights[k] = 1.0 if rule.score == LEAST_FILL else np.log2(states[k])
    edges = 64
    for factor in range(len(scopes.starts) - 1):
        edges += (scopes.starts[factor + 1] - scopes.starts[factor]) ** 2
    room, entries, tallies = 1, _OUT_OF_ROOM, integers(2, 0)
    while entries == _OUT_OF_ROOM:
        while room < 2 * edges:
            room *= 2
        edges, tallies[_ARCS] = 4 * edges, 0
        heads, degrees, scratch = integers(size, -1), integers(size, 0), integers(size, 0)
        graph = _Graph(
            heads, integers(room, 0), integers(room, 0), integers(room, 0), degrees, weights, scratch, tallies
        )
        queue = _Queue(floats(size, 0.0), floats(size + 1, np.inf), integers(2 * size, size))
        _connect(graph, scopes, numbers)
        entries = _eliminate(graph, queue, rule, states, order, most_entries)
    for k in range(size):
        order[k] = free[order[k]]
    return Order(order, entries, tallies[_WORK])


@kernel
def _connect(graph: _Graph, scopes: Ragged, numbers: Ints) -> None:
    for factor in range(len(scopes.starts) - 1):
        scope = row(scopes, factor)
        for i in range(len(scope)):
            for j in range(i):
                a, b = numbers[scope[i]], numbers[scope[j]]
                if min(a, b) >= 0 and not _linked(graph, a, b):
                    _link(graph, a, b)


@kernel
def _eliminate(
    graph: _Graph, queue: _Queue, rule: Rule, cardinalities: Floats, order: Ints, most_entries: float
) -> float:
    size, scratch = len(cardinalities), graph.scratch
    for variable in range(size):
        queue.winners[size + variable] = variable
        _rescore(queue, rule, variable, _score(graph, rule.score, variable))

    entries = 0.0
    for step in range(size):
        variable = queue.winners[1]
        _rescore(queue, rule, variable, np.inf)
        # The rest of the order is still unused, and a clique is never longer than it.
        clique = order[step:]
        clique[0] = variable
        width = 1 + _list_neighbours(graph, variable, clique[1:])
        table = 1.0
        for k in range(width):
            table *= cardinalities[clique[k]]
            graph.degrees[clique[k]] -= 1
        graph.degrees[variable] = -1
        entries += table
        if entries > most_entries:
            break
        if graph.tallies[_ARCS] + width * width > len(graph.ends):
            return _OUT_OF_ROOM

        for i in range(1, width):
            graph.tallies[_WORK] += i + 8
            for j in range(1, i):
                a, b = clique[i], clique[j]
                if _linked(graph, a, b):
                    continue
                _link(graph, a, b)
                if rule.score != LEAST_FILL and rule.score != LEAST_WEIGHTED_FILL:
                    continue
                # The new edge is one less to fill for every common neighbour.
                fewer, more = (a, b) if graph.degrees[a] < graph.degrees[b] else (b, a)
                for common in scratch[: _list_neighbours(graph, fewer, scratch)]:
                    if common != more and _linked(graph, common, more) and not _linked(graph, common, variable):
                        _rescore(queue, rule, common, queue.scores[common] - graph.weights[a] * graph.weights[b])
        for member in clique[1:width]:
            _rescore(queue, rule, member, _score(graph, rule.score, member))
    return entries
