"""Search for a cheap elimination order, for as long as the search is small beside the elimination."""

from collections.abc import Iterator
from itertools import count

import numpy as np

from cavity.inference.buckets.greedy import (
    GIVEN_ORDER,
    LEAST_FILL,
    LEAST_WEIGHTED_FILL,
    SMALLEST_TABLE,
    Order,
    Rule,
    eliminate,
)
from cavity.inference.buckets.rotations import STEPS_PER_MOVE, rotate
from cavity.inference.buckets.tree import Structure
from cavity.model.factors import table_sizes
from cavity.numerics.arrays import Floats, Ints, Ragged, row, rows_on
from cavity.numerics.jit import kernel
from cavity.numerics.progress import report

# A step of the search takes about as long as a table entry, so this is the share of time that it gets.
_SEARCH_SHARE = 0.15
_STEPS_TO_START_A_TRIAL = 20_000
# Runs that may never come justify no more searching than this many entries would.
_MOST_FOR_REPEATS = 2.0**30
_GREEDY_STEPS = 20_000_000
# No search wins much more than this over the first few orders.
_WITHIN_REACH = 2.0**16
# Nor much more than this once a round of annealing has failed to halve the cost, and less after each longer round.
_OUT_OF_REACH = 16
_FIRST_TRIALS = 3
# Fewer rotations of each product than the first gain nothing, and more than the last little.
_ROTATIONS, _LONGER = (500, 50_000), 1.5
_WORTH_ORDERING = 2.0**50


def find_order(structure: Structure, most_entries: float, runs: float = 1.0, reach: float = _WITHIN_REACH) -> Order:
    """The best order found for so many runs. One that starts `reach` times above `most_entries` is given up."""
    report("Choosing an elimination order")
    hopeless, best, steps = min(most_entries * reach, _WORTH_ORDERING), None, 0
    for trial, rule in enumerate(_rules(structure), 1):
        attempt = eliminate(*structure, rule, best.entries if best else hopeless)
        steps += attempt.work + _STEPS_TO_START_A_TRIAL
        if best is None or attempt.entries < best.entries:
            best = attempt._replace(entries=min(attempt.entries, hopeless))
        if trial == 1 and best.entries < hopeless and best.entries <= _entries_of_tables(structure):
            return best
        is_hopeless = best.entries >= hopeless
        if steps > _allowance(min(best.entries, max(most_entries, _GREEDY_STEPS)), runs) or (
            trial > 1 and steps > _GREEDY_STEPS / (5 if is_hopeless else 1)
        ):
            break
        if is_hopeless and trial >= _FIRST_TRIALS:
            break
    assert best is not None
    if best.entries >= hopeless:
        return Order(structure.free[np.argsort(_sweep_positions(structure))], max(hopeless, most_entries * 2), steps)
    return improve(structure, best._replace(work=steps), most_entries, runs)


def improve(structure: Structure, best: Order, most_entries: float, runs: float = 1.0) -> Order:
    """Anneal the order for ever longer, while the search keeps within its share of the time."""
    steps, products = best.work, np.count_nonzero(structure.scopes.lengths > 1)
    for seed in count():
        moves = products * min(_ROTATIONS[0] * _LONGER ** min(seed, 20), _ROTATIONS[1])
        more = STEPS_PER_MOVE * moves + _STEPS_TO_START_A_TRIAL
        if products < 3 or steps + more > _allowance(min(best.entries, most_entries), runs):
            break
        order, steps = rotate(structure.tree(best.variables), moves, seed), steps + int(more)
        entries, before = float(structure.tree(order).entries[:-1].sum()), best.entries
        best = Order(order, entries, steps) if entries < before else best
        if best.entries > max(_OUT_OF_REACH / _LONGER ** min(seed, 20), 1) * most_entries and entries > before / 2:
            break
    return best._replace(work=steps)


def _entries_of_tables(structure: Structure) -> float:
    """Every order has to read these, so one that costs no more cannot be bettered by much."""
    states = np.ones_like(structure.cardinalities)
    states[structure.free] = structure.cardinalities[structure.free]
    return float(table_sizes(states, structure.scopes).sum() + states.sum())


def _allowance(entries: float, runs: float) -> float:
    return _SEARCH_SHARE * min(runs * entries, max(entries, _MOST_FOR_REPEATS))


def any_order(structure: Structure, work: float) -> Ints:
    """For mini-buckets that will take this much work: a good order however wide, or else a sweep across the model."""
    return find_order(structure, work, reach=_WORTH_ORDERING).variables


def _rules(structure: Structure) -> Iterator[Rule]:
    size = len(structure.free)
    rng = np.random.default_rng(0)
    yield Rule(SMALLEST_TABLE, np.ones(size), np.zeros(size))
    # Greedy orders close in from all sides. On lattices and strips a single sweep across is far narrower.
    yield Rule(GIVEN_ORDER, np.ones(size), _sweep_positions(structure))
    for trial in count():
        score = LEAST_WEIGHTED_FILL if trial % 2 else LEAST_FILL
        yield Rule(score, np.exp(rng.normal(0, 0.1 * (trial % 5), size)), rng.random(size))


def _sweep_positions(structure: Structure) -> Floats:
    """Reverse breadth-first order, starting from the far end of a first search."""
    size, scopes, order = len(structure.cardinalities), structure.scopes, structure.free
    factors_on, is_fixed = rows_on(scopes, size), np.ones(size, np.int64)
    is_fixed[order] = 0
    for _ in range(2):
        roots, order = order[::-1].copy(), np.empty_like(order)
        _breadth_first(scopes, factors_on, roots, is_fixed.copy(), order)
    positions = np.empty(size)
    positions[order] = -np.arange(len(order))
    return positions[structure.free]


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
