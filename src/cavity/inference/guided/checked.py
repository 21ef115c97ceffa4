"""A batch of particles that cannot die: a SAT solver checks each state before it is taken.

Calls are dear, so none is spent on a copy. Every possible state of every particle is kept, and the surplus is thinned
without bias or duplicates (Fearnhead and Clifford, 2003).
"""

import numpy as np

from cavity.inference.buckets.numbers import Numbers
from cavity.inference.buckets.tree import BucketTree
from cavity.inference.guided.particles import systematic
from cavity.inference.problem import Problem
from cavity.inference.reduction.satisfiability import as_formula
from cavity.numerics.arrays import Floats, Ints

WORK_PER_STATE = 1.5e4
"""Of one particle, for each state of the model. About half of them take a call."""
# A call that is undecided after so many conflicts lets the particle live, which is safe.
_MOST_CONFLICTS = 2000


def draw_checked(
    problem: Problem, tree: BucketTree, numbers: Numbers, count: int, rng: np.random.Generator
) -> tuple[float, Ints, Floats]:
    """As `draw_batch`, with at most `count` particles."""
    from pysat.solvers import Solver

    literals, clauses = as_formula(problem)
    states, log_weights = np.zeros((len(tree.cardinalities), 1), np.int32), np.zeros(1)
    # Each particle's choices, without those that were forced, and a solution that extends it.
    choices: list[list[int]] = [[]]
    solutions: list[list[int] | None] = [None]
    with Solver("glucose4", clauses) as solver:
        for variable in reversed(range(len(tree.cardinalities))):
            grown = log_weights + _gains(tree, numbers, variable, states)
            own = (
                problem.fields.holding(literals).row(tree.order[variable]).tolist()
                if variable < len(tree.order)
                else []
            )
            found = {}
            for x, p in np.argwhere(grown > -np.inf).tolist() if own else ():
                known = solutions[p]
                if not (known and abs(own[x]) <= len(known) and known[abs(own[x]) - 1] == own[x]):
                    solver.conf_budget(_MOST_CONFLICTS)
                    if (outcome := solver.solve_limited([*choices[p], own[x]])) is False:
                        grown[x, p] = -np.inf
                    known = solver.get_model() if outcome else None
                found[x, p] = known
            if grown.max() == -np.inf:
                return -np.inf, states, np.zeros(states.shape[1])
            kept, log_weights = _thinned(grown.ravel(), count, rng)
            (xs, parents), is_forced = np.unravel_index(kept, grown.shape), (grown == -np.inf).any(axis=0)
            states = states.take(parents, axis=1)
            states[variable] = xs
            if own:
                pairs = list(zip(xs.tolist(), parents.tolist(), strict=True))
                choices = [choices[p] if len(own) == 2 and is_forced[p] else [*choices[p], own[x]] for x, p in pairs]
                solutions = [found[pair] for pair in pairs]
    log_z = np.logaddexp.reduce(log_weights)
    return float(log_z), states, np.exp(log_weights - log_z)


def _gains(tree: BucketTree, numbers: Numbers, variable: int, states: Ints) -> Floats:
    """For each state and particle, the log of what the variable's buckets hold, less the messages that they sent."""
    choices, total = (
        np.arange(tree.cardinalities[variable])[:, None],
        np.zeros((tree.cardinalities[variable], states.shape[1])),
    )

    def look_up(table: int) -> Floats:
        scope = zip(tree.scopes.row(table), tree.scopes.holding(tree.strides).row(table), strict=True)
        entries = sum(stride * (choices if other == variable else states[other]) for other, stride in scope)
        return (numbers.log_tables if table < tree.factors else numbers.pool)[numbers.starts[table] + entries]

    for bucket in range(tree.first_buckets[variable], tree.first_buckets[variable + 1]):
        total += sum(map(look_up, tree.inputs.row(bucket)))
        total -= look_up(tree.factors + 2 * bucket + 1) if variable < len(tree.order) else 0
    return total


def _thinned(log_weights: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Heavy particles stay as they are.

    Each light one survives in proportion to its weight, and then has the threshold's.
    """
    alive = np.flatnonzero(log_weights > -np.inf)
    if len(alive) <= count:
        return alive, log_weights[alive]
    order = alive[np.argsort(-log_weights[alive], kind="stable")]
    thresholds = np.logaddexp.accumulate(log_weights[order][::-1])[::-1][:count] - np.log(np.arange(count, 0, -1))
    heavy = int((log_weights[order[:count]] <= thresholds).argmax())
    light = np.sort(order[heavy:])
    survivors = light[systematic(np.exp(log_weights[light] - thresholds[heavy]), count - heavy, rng)]
    return np.append(order[:heavy], survivors), np.append(
        log_weights[order[:heavy]], np.full(count - heavy, thresholds[heavy])
    )
