"""What the zeros of a model imply: states that cannot occur, and contradictions."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cavity.errors import Infeasible
from cavity.inference.problem import Problem
from cavity.model.factors import Factors
from cavity.numerics.arrays import Flags, Floats, Ints, Ragged, row, rows_on
from cavity.numerics.jit import inlined, kernel

# About half a second. Satisfiability is hard in general, so the search may end undecided.
_SEARCH_WORK = 50_000_000
_NO_CONFLICT = -1
_FOUND, _REFUTED, _UNDECIDED = range(3)
# Positions in `Network.tallies`.
_REMOVED, _PENDING, _WORK = range(3)

NO_SOLUTION = "The constraints and the evidence contradict each other, so every state has probability zero."
CONTRADICTION = f"{NO_SOLUTION} Check the evidence and the zeros in the tables."


class Network(NamedTuple):
    """The factors that hold a zero, and the states that they still allow."""

    scopes: Ragged
    log_tables: Ragged
    constraints_on: Ragged
    allowed: Ragged
    remaining: Ints
    """How many states each variable has left."""
    supported: Flags
    removed: Ints
    """(variable, state) rows in order of removal, so that a search can undo them."""
    pending: Ints
    is_pending: Flags
    tallies: Ints


def _network(factors: Factors, allowed: Ragged) -> tuple[Ints, Network]:
    chosen = np.flatnonzero(factors.log_tables.reduce(np.minimum) == -np.inf)
    scopes = factors.scopes.take(chosen)
    return chosen, Network(
        scopes=scopes,
        log_tables=factors.log_tables.take(chosen),
        constraints_on=rows_on(scopes, allowed.rows),
        allowed=allowed,
        remaining=allowed.where(allowed.values).lengths,
        supported=np.zeros_like(allowed.values),
        removed=np.empty((len(allowed.values), 2), np.int64),
        pending=np.arange(len(chosen)),
        is_pending=np.ones(len(chosen), np.bool_),
        tallies=np.array([0, len(chosen), 0]),
    )


def has_zeros(factors: Factors) -> bool:
    return bool(factors.log_tables.values.min(initial=0) == -np.inf)


def conflicts(factors: Factors, allowed: Ragged) -> Iterator[int]:
    """Clear the flags of states that some factor cannot support, and yield each factor that supports nothing."""
    if has_zeros(factors):
        chosen, network = _network(factors, allowed)
        while (conflict := _propagate(network)) != _NO_CONFLICT:
            yield int(chosen[conflict])


def prune(factors: Factors, allowed: Ragged) -> int | None:
    """Clear flags as far as the first conflict, and return that."""
    return next(conflicts(factors, allowed), None)


def require_satisfiable(problem: Problem) -> None:
    """Raise Infeasible if a short search proves that no state has weight. Message passing would not notice."""
    if has_zeros(problem.factors):
        find_state(problem, problem.fields.values)


def find_state(problem: Problem, preferences: Floats) -> tuple[Ints, bool]:
    """A joint state that takes preferred states where it can, and whether a short search gave it positive weight."""
    allowed, outcome = problem.fields.holding(np.ones(len(preferences), np.bool_)), _FOUND
    if has_zeros(problem.factors):
        _, network = _network(problem.factors, allowed)
        outcome = _search(network, preferences, network.constraints_on.lengths, np.empty((problem.size, 3), np.int64))
    if outcome == _REFUTED:
        raise Infeasible(CONTRADICTION)
    return allowed.holding(np.where(allowed.values, preferences, -np.inf)).argmax(), outcome == _FOUND


@inlined
def _remove(network: Network, variable: int, state: int) -> None:
    network.allowed.values[state] = False
    network.remaining[variable] -= 1
    network.removed[network.tallies[_REMOVED], 0] = variable
    network.removed[network.tallies[_REMOVED], 1] = state
    network.tallies[_REMOVED] += 1
    for constraint in row(network.constraints_on, variable):
        if not network.is_pending[constraint]:
            network.is_pending[constraint] = True
            network.pending[network.tallies[_PENDING]] = constraint
            network.tallies[_PENDING] += 1


@inlined
def _mark_support(network: Network, constraint: int) -> bool:
    """Flag the states that appear in an allowed entry of positive weight. Returns whether there is such an entry."""
    scope, table, starts = row(network.scopes, constraint), row(network.log_tables, constraint), network.allowed.starts
    unsupported = 0
    for variable in scope:
        unsupported += network.remaining[variable]
        for state in range(starts[variable], starts[variable + 1]):
            network.supported[state] = False
    entry, found = 0, False
    while entry < len(table) and (unsupported or not found):
        network.tallies[_WORK] += len(scope)
        usable, rest, block = True, entry, len(table)
        for variable in scope:
            block //= starts[variable + 1] - starts[variable]
            usable, rest = network.allowed.values[starts[variable] + rest // block], rest % block
            if not usable:
                break
        if usable and table[entry] > -np.inf:
            found, rest = True, entry
            for variable in scope[::-1]:
                rest, state = divmod(rest, starts[variable + 1] - starts[variable])
                unsupported -= not network.supported[starts[variable] + state]
                network.supported[starts[variable] + state] = True
        # After a state that is not allowed, skip all the entries that share it.
        entry += block
    return found


@kernel
def _propagate(network: Network) -> int:
    """Generalised arc consistency. Returns the constraint that fails, if one does."""
    while network.tallies[_PENDING]:
        network.tallies[_PENDING] -= 1
        constraint = network.pending[network.tallies[_PENDING]]
        satisfiable = _mark_support(network, constraint)
        for variable in row(network.scopes, constraint):
            for state in range(network.allowed.starts[variable], network.allowed.starts[variable + 1]):
                if satisfiable and network.allowed.values[state] and not network.supported[state]:
                    _remove(network, variable, state)
        network.is_pending[constraint] = False
        if not satisfiable:
            return int(constraint)
    return _NO_CONFLICT


@kernel
def _search(network: Network, preferences: Floats, blame: Ints, decisions: Ints) -> int:
    """Backtracking search that branches on the variable with the most conflicts for each state it has left."""
    depth = 0
    while network.tallies[_WORK] < _SEARCH_WORK:
        failed = _propagate(network)
        if failed != _NO_CONFLICT:
            if depth == 0:
                return _REFUTED
            for variable in row(network.scopes, failed):
                blame[variable] += 1
            depth -= 1
            while network.tallies[_REMOVED] > decisions[depth, 0]:
                network.tallies[_REMOVED] -= 1
                network.remaining[network.removed[network.tallies[_REMOVED], 0]] += 1
                network.allowed.values[network.removed[network.tallies[_REMOVED], 1]] = True
            _remove(network, decisions[depth, 1], decisions[depth, 2])
            continue
        chosen, urgency = -1, 0.0
        for variable in range(len(blame)):
            if network.remaining[variable] > 1 and blame[variable] > urgency * network.remaining[variable]:
                chosen, urgency = variable, blame[variable] / network.remaining[variable]
        network.tallies[_WORK] += len(blame) // 4
        if chosen < 0:
            return _FOUND
        kept, states = -1, range(network.allowed.starts[chosen], network.allowed.starts[chosen + 1])
        for state in states:
            if network.allowed.values[state] and (kept < 0 or preferences[state] > preferences[kept]):
                kept = state
        decisions[depth, 0], decisions[depth, 1], decisions[depth, 2] = network.tallies[_REMOVED], chosen, kept
        depth += 1
        for state in states:
            if network.allowed.values[state] and state != kept:
                _remove(network, chosen, state)
    return _UNDECIDED
