"""Sweep across a drawing of the graph, and deal the factors into layers.

The frontier is the variables that have met some of their factors but not all. They stand in a line, in the order
`across` the sweep. A factor is applied at one of its variables, its host, and the states of the others are carried
along the line to there. A layer takes as many of the next factors as it can without carrying too much anywhere.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy

from cavity.inference.problem import Problem
from cavity.inference.train.drawing import adjacency, drawings
from cavity.numerics.arrays import Floats, Ints, Ragged, row
from cavity.numerics.jit import inlined, kernel

_ANGLES = 8
# Joint states carried past one place. More makes fewer layers, but costlier ones that are cut less well.
_MOST_CARRIED = 32
# A layer chooses among the factors of so many rows of variables.
_ROWS_IN_VIEW = 1.0
_LEAST_IN_VIEW = 8
# A sweep's length counts each frontier's variables, and each variable again for every place that it is carried past.
# That is a few for each variable of a flat graph, and far more for a solid or a random graph.
_MOST_LENGTH = 16
# A graph this small is worth a try whatever its shape.
_ALWAYS_AFFORDABLE = 5000
# A search of a flat graph has a queue of a few times the root of its size.
_MOST_QUEUE = 12


class Schedule(NamedTuple):
    across: Ints
    """Each variable's rank across the sweep."""
    layers: Ints
    hosts: Ints
    """For each factor."""


class _Line(NamedTuple):
    """The frontier and the variables of the factors in view, in their order across."""

    variables: Ints
    places: Ints
    """Of each variable in the line, or -1."""
    waiting: Ints
    """How many of each variable's factors are yet to be dealt."""
    reach: Ints
    """The first and last place to which this layer carries the variable at each place."""
    loads: Floats
    """The log of the joint states that it carries from each place to the next."""
    in_view: Ints


def may_be_flat(problem: Problem) -> bool:
    """A quick test that dense and random graphs fail."""
    scopes, size = problem.factors.scopes, problem.size
    if len(scopes.values) > 2 * max(_MOST_LENGTH * size, _ALWAYS_AFFORDABLE):
        return False
    if size < _ALWAYS_AFFORDABLE or not scopes.rows:
        return True
    order, parents = scipy.sparse.csgraph.breadth_first_order(adjacency(scopes, size), scopes.values[0])
    turns = np.empty(size, np.int64)
    turns[order] = np.arange(len(order))
    return bool((turns[order[1:]] - turns[parents[order[1:]]]).max() <= _MOST_QUEUE * math.sqrt(size))


def schedule(problem: Problem) -> Schedule | None:
    """Of several drawings and directions, the one with the shortest sweep. None if the graph is far from flat."""
    scopes, size = problem.factors.scopes, problem.size
    if not scopes.rows:
        return Schedule(np.arange(size), scopes.values, scopes.values)
    graph = adjacency(scopes, size)
    components = scipy.sparse.csgraph.connected_components(graph, directed=False)[1].astype(np.int64)
    log_states, degrees = np.log(problem.cardinalities), np.bincount(scopes.values, minlength=size)
    best, least = None, max(_MOST_LENGTH * size, _ALWAYS_AFFORDABLE)
    for points in drawings(graph, components):
        earlier = least
        for angle in np.arange(_ANGLES) * math.pi / _ANGLES:
            along = _ranks(points @ [math.sin(angle), math.cos(angle)], components)
            across = _ranks(points @ [math.cos(angle), -math.sin(angle)], components)
            order = np.argsort(scopes.holding(along[scopes.values]).reduce(np.add) / scopes.lengths, kind="stable")
            dealt = Schedule(across, np.empty(scopes.rows, np.int64), np.empty(scopes.rows, np.int64))
            line = _Line(
                np.empty(size, np.int64),
                np.full(size, -1),
                degrees.copy(),
                np.empty((size, 2), np.int64),
                np.empty(size),
                np.empty(scopes.rows, np.int64),
            )
            if (length := _deal(scopes, order, log_states, degrees, least, line, dealt)) < least:
                best, least = dealt, length
        if least == earlier:
            break
    return best


def _ranks(coordinates: Floats, components: Ints) -> Ints:
    ranks = np.empty(len(components), np.int64)
    ranks[np.lexsort((coordinates, components))] = np.arange(len(components))
    return ranks


@kernel
def _deal(
    scopes: Ragged, order: Ints, log_states: Floats, degrees: Ints, most: int, line: _Line, dealt: Schedule
) -> int:
    """Fill in `dealt`. Returns the sweep's length, and gives up once that reaches `most`."""
    seen = in_view = length = frontier = layer = total = 0
    while (in_view or seen < len(order)) and total < most:
        wanted = max(_LEAST_IN_VIEW, _ROWS_IN_VIEW * frontier * len(order) / len(degrees))
        while in_view < wanted and seen < len(order):
            line.in_view[in_view] = order[seen]
            for variable in row(scopes, order[seen]):
                if line.places[variable] < 0:
                    _insert(line, length, variable, dealt.across)
                    length += 1
            in_view, seen = in_view + 1, seen + 1
        for place in range(length):
            line.places[line.variables[place]] = line.reach[place, 0] = line.reach[place, 1] = place
            line.loads[place] = 0.0

        left_over = 0
        for factor in line.in_view[:in_view]:
            host = _host(row(scopes, factor), log_states, line)
            if host < 0:
                line.in_view[left_over] = factor
                left_over += 1
            else:
                _carry(row(scopes, factor), line.places[host], log_states, line)
                dealt.layers[factor], dealt.hosts[factor] = layer, host

        kept = frontier = 0
        for place in range(length):
            variable, total = line.variables[place], total + line.reach[place, 1] - line.reach[place, 0]
            line.variables[kept] = variable
            kept += line.waiting[variable] > 0
            frontier += 0 < line.waiting[variable] < degrees[variable]
        in_view, length, layer, total = left_over, kept, layer + 1, total + frontier
    return total


@inlined
def _insert(line: _Line, place: int, variable: int, across: Ints) -> None:
    while place and across[line.variables[place - 1]] > across[variable]:
        line.variables[place] = line.variables[place - 1]
        place -= 1
    line.variables[place], line.places[variable] = variable, place


@inlined
def _host(scope: Ints, log_states: Floats, line: _Line) -> int:
    """The variable at which the factor adds least to the loads, or -1 if it does not fit."""
    first, last = len(line.places), 0
    for variable in scope:
        first, last = min(first, line.places[variable]), max(last, line.places[variable])
    best, least = -1, np.inf
    for host in scope:
        cost, target = 0.0, line.places[host]
        for gap in range(first, last):
            load = line.loads[gap]
            for variable in scope:
                start, stop = line.reach[line.places[variable], 0], line.reach[line.places[variable], 1]
                if stop <= gap < target or target <= gap < start:
                    load += log_states[variable]
            # A factor that is too wide by itself may go where nothing else is carried.
            if load > line.loads[gap] > 0 and load > math.log(_MOST_CARRIED + 0.5):
                cost = np.inf
                break
            cost += math.exp(load)
        if cost < least:
            best, least = host, cost
    return best


@inlined
def _carry(scope: Ints, target: int, log_states: Floats, line: _Line) -> None:
    for variable in scope:
        reach = line.reach[line.places[variable]]
        for gap in range(min(target, reach[0]), max(target, reach[1])):
            if not reach[0] <= gap < reach[1]:
                line.loads[gap] += log_states[variable]
        reach[0], reach[1] = min(target, reach[0]), max(target, reach[1])
        line.waiting[variable] -= 1
