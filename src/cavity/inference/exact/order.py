"""Search for a cheap elimination order, for as long as the search is small beside the elimination."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from cavity.inference.exact.elimination import (
    GIVEN_ORDER,
    LEAST_FILL,
    LEAST_WEIGHTED_FILL,
    SMALLEST_TABLE,
    Elimination,
    Rule,
    eliminate,
)
from cavity.inference.problem import Problem
from cavity.numerics.arrays import Floats, Ints, Ragged, row, rows_on
from cavity.numerics.jit import kernel
from cavity.numerics.progress import report

# A step of the search takes about as long as a table entry, so this is the share of time that it gets.
_SEARCH_SHARE = 0.15
_STEPS_TO_START_A_TRIAL = 20_000
_MOST_STEPS = 200_000_000
# Random restarts rarely win more than this over the first few orders.
_WITHIN_REACH = 2.0**10
_FIRST_TRIALS = 3
_WORTH_ORDERING = 2.0**44
_FEW_STEPS = 2_000_000


def find_order(problem: Problem, most_entries: float, most_steps: int = _MOST_STEPS) -> Elimination:
    """The best order found. If its entries pass `most_entries` they are a lower bound, and it is unfinished."""
    report("Choosing an elimination order")
    hopeless = most_entries * _WITHIN_REACH
    best, steps = None, 0
    for trial, rule in enumerate(_rules(problem), 1):
        attempt = eliminate(problem.cardinalities, problem.factors.scopes, rule, best.entries if best else hopeless)
        steps += attempt.work + _STEPS_TO_START_A_TRIAL
        if best is None or attempt.entries < best.entries:
            best = attempt._replace(entries=min(attempt.entries, hopeless))
        if steps > min(_SEARCH_SHARE * best.entries, most_steps):
            break
        if best.entries >= hopeless and (trial >= _FIRST_TRIALS or (trial == 2 and steps > _MOST_STEPS / 50)):
            break
    assert best is not None
    return best


def any_order(problem: Problem) -> Ints:
    """The variables in a good order if one is found quickly, however wide, and else in a sweep across the model."""
    elimination = find_order(problem, _WORTH_ORDERING, _FEW_STEPS)
    if elimination.entries > _WORTH_ORDERING:
        return np.argsort(_sweep_positions(problem))
    return elimination.cliques.values[elimination.cliques.starts[:-1]]


def _rules(problem: Problem) -> Iterator[Rule]:
    size = problem.size
    rng = np.random.default_rng(0)
    yield Rule(SMALLEST_TABLE, np.ones(size), np.zeros(size))
    # Greedy orders close in from all sides. On lattices and strips a single sweep across is far narrower.
    yield Rule(GIVEN_ORDER, np.ones(size), _sweep_positions(problem))
    for trial in count():
        score = LEAST_WEIGHTED_FILL if trial % 2 else LEAST_FILL
        yield Rule(score, np.exp(rng.normal(0, 0.1 * (trial % 5), size)), rng.random(size))


def _sweep_positions(problem: Problem) -> Floats:
    """Reverse breadth-first order, starting from the far end of a first search."""
    scopes = problem.factors.scopes
    factors_on = rows_on(scopes, problem.size)
    order = np.arange(problem.size)
    for _ in range(2):
        roots, order = order[::-1].copy(), np.empty_like(order)
        _breadth_first(scopes, factors_on, roots, np.zeros(problem.size, np.int64), order)
    positions = np.empty(problem.size)
    positions[order] = -np.arange(problem.size)
    return positions


@kernel
def _breadth_first(scopes: Ragged, factors_on: Ragged, roots: Ints, seen: Ints, order: Ints) -> None:
    done = found = 0
    for root in roots:
        if not seen[root]:
            seen[root], order[found] = 1, root
            found += 1
        while done < found:
            for factor in row(factors_on, order[done]):
                for variable in row(scopes, factor):
                    if not seen[variable]:
                        seen[variable], order[found] = 1, variable
                        found += 1
            done += 1
