"""Greedy elimination on the interaction graph, which finds an order and its cliques without touching a table."""

from typing import NamedTuple

import numpy as np

from cavity.numerics.arrays import Floats, Ints, Ragged, row
from cavity.numerics.jit import inlined, kernel

GIVEN_ORDER, LEAST_FILL, LEAST_WEIGHTED_FILL, SMALLEST_TABLE = range(4)
# No table on more variables than this is affordable, so their fill need not be counted.
_WIDEST = 48
_TOO_WIDE = 1e300
_OUT_OF_ROOM = -1.0
# Positions in `_Graph.tallies`.
_ARCS, _WORK = range(2)


class Rule(NamedTuple):
    """Eliminate the variable with the least score x scale + shift."""

    score: int
    scales: Floats
    shifts: Floats


class Elimination(NamedTuple):
    cliques: Ragged
    """In order, each led by the variable that it eliminates."""
    entries: float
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


def eliminate(cardinalities: Ints, scopes: Ragged, rule: Rule, most_entries: float) -> Elimination:
    """Follow `rule`, stopping early once the tables hold more than `most_entries`."""
    size = len(cardinalities)
    most_edges = 4 * int(np.sum(scopes.lengths * (scopes.lengths - 1) // 2)) + _WIDEST**2
    while True:
        graph = _Graph(
            heads=np.full(size, -1),
            next_arcs=np.empty(2 * most_edges, np.int64),
            ends=np.empty(2 * most_edges, np.int64),
            edges=np.zeros(2 << most_edges.bit_length(), np.int64),
            degrees=np.zeros(size, np.int64),
            weights=np.ones(size) if rule.score == LEAST_FILL else np.log2(cardinalities),
            scratch=np.empty(size, np.int64),
            tallies=np.zeros(2, np.int64),
        )
        queue = _Queue(np.empty(size), np.full(size + 1, np.inf), np.append(np.full(size, size), np.arange(size)))
        cliques = Ragged(np.zeros(size + 1, np.int64), np.empty(size + most_edges, np.int64))
        _connect(graph, scopes)
        entries = _eliminate(graph, queue, rule, cardinalities, cliques, most_entries)
        if entries != _OUT_OF_ROOM:
            return Elimination(cliques.between(0, size), entries, int(graph.tallies[_WORK]))
        most_edges *= 4


@kernel
def _connect(graph: _Graph, scopes: Ragged) -> None:
    for factor in range(len(scopes.starts) - 1):
        scope = row(scopes, factor)
        for i in range(len(scope)):
            for j in range(i):
                if not _linked(graph, scope[i], scope[j]):
                    _link(graph, scope[i], scope[j])


@kernel
def _eliminate(
    graph: _Graph, queue: _Queue, rule: Rule, cardinalities: Ints, cliques: Ragged, most_entries: float
) -> float:
    size, scratch = len(cardinalities), graph.scratch
    for variable in range(size):
        _rescore(queue, rule, variable, _score(graph, rule.score, variable))

    entries = 0.0
    for step in range(size):
        variable = queue.winners[1]
        _rescore(queue, rule, variable, np.inf)
        clique = cliques.values[cliques.starts[step] :]
        clique[0] = variable
        width = 1 + _list_neighbours(graph, variable, clique[1:])
        cliques.starts[step + 1] = cliques.starts[step] + width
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
