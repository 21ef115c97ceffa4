"""The triangles and chordless squares among the variables."""

import numpy as np

from cavity.errors import TooLarge
from cavity.inference.problem import Problem
from cavity.inference.reduction.hosts import sort_rows
from cavity.inference.regions.sets import HUB_DEGREE, TOO_TANGLED, containers, neighbourhoods
from cavity.numerics.arrays import Flags, Ints, Ragged, equal_rows, row, rows_on
from cavity.numerics.jit import kernel

# A lattice in d dimensions has (d - 1) / 2 loops for each edge.
_MOST_LOOPS_PER_EDGE = 8
_LEAST_ROOM = 5000
_MOST_STEPS = 2e9


def edges_of(problem: Problem) -> Ragged:
    scopes = problem.factors.scopes
    return scopes.take(np.flatnonzero(scopes.lengths == 2))


def short_loops(problem: Problem, through_all_factors: bool = False) -> Ragged:
    """Each loop's variables, ascending."""
    scopes = problem.factors.scopes if through_all_factors else edges_of(problem)
    hubs_first = np.argsort(np.bincount(scopes.values, minlength=problem.size) <= HUB_DEGREE, kind="stable")
    _, neighbours = neighbourhoods(scopes.holding(np.argsort(hubs_first)[scopes.values]), problem.size)
    loops = np.empty((_LEAST_ROOM + _MOST_LOOPS_PER_EDGE * len(neighbours.values) // 2, 4), np.int64)
    count = _list_loops(neighbours, np.full((2, problem.size), -1), loops, int(_MOST_STEPS))
    if count < 0:
        raise TooLarge(TOO_TANGLED)
    found = equal_rows(hubs_first[loops[:count]]).where(loops[:count].ravel() >= 0)
    sort_rows(found)
    return found


def chessboard(problem: Problem, loops: Ragged) -> Ragged:
    """Loops that share no edge, taken greedily. On a square lattice those are the cells of one colour."""
    edges = edges_of(problem)
    edges_on = rows_on(containers(edges, loops, problem.size), loops.rows)
    chosen = np.zeros(loops.rows, np.bool_)
    _choose_apart(edges_on, np.zeros(edges.rows, np.bool_), chosen)
    return loops.take(np.flatnonzero(chosen))


@kernel
def _choose_apart(edges_on: Ragged, taken: Flags, chosen: Flags) -> None:
    for loop in range(len(chosen)):
        chosen[loop] = True
        for edge in row(edges_on, loop):
            chosen[loop] &= not taken[edge]
        for edge in row(edges_on, loop):
            taken[edge] |= chosen[loop]


@kernel
def _list_loops(neighbours: Ragged, next_to: Ints, loops: Ints, steps_left: int) -> int:
    """Walk a - b - c - d from each loop's lowest variable a. A triangle has d = -1. Returns -1 if out of room."""
    count = 0
    for a in range(len(neighbours.starts) - 1):
        for b in row(neighbours, a):
            next_to[0, b] = a
        for b in row(neighbours, a):
            if b < a:
                continue
            for c in row(neighbours, b):
                next_to[1, c] = b
            for c in row(neighbours, b):
                steps_left -= len(row(neighbours, c)) if c > a else 1
                if count + len(row(neighbours, c)) > len(loops) or steps_left < 0:
                    return -1
                if c > b and next_to[0, c] == a:
                    loops[count, 0], loops[count, 1], loops[count, 2], loops[count, 3] = a, b, c, -1
                    count += 1
                elif c > a and next_to[0, c] != a:
                    for d in row(neighbours, c):
                        if d > b and next_to[0, d] == a and next_to[1, d] != b:
                            loops[count, 0], loops[count, 1], loops[count, 2], loops[count, 3] = a, b, c, d
                            count += 1
    return count
