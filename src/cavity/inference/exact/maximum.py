"""The exact mode: the junction tree's upward pass with maxima for sums, and then one choice for each bucket."""

import numpy as np

from cavity.inference.exact.method import pass_up
from cavity.inference.exact.tree import JunctionTree
from cavity.inference.problem import Problem
from cavity.numerics.arrays import Floats, Ints, row
from cavity.numerics.jit import kernel


def exact_mode(problem: Problem, tree: JunctionTree) -> Ints:
    _, pool = pass_up(tree, problem.fields.values, problem.factors.log_tables.values, maximise=True)
    state = np.empty(problem.size, np.int64)
    _choose_states(tree, pool, state)
    # The first tables are the fields, so their scopes say where each variable went.
    return state[tree.scopes.values[: problem.size]]


@kernel
def _choose_states(tree: JunctionTree, pool: Floats, state: Ints) -> None:
    for bucket in range(len(state) - 1, -1, -1):
        best, top = 0, -np.inf
        for x in range(tree.cardinalities[bucket]):
            state[bucket], total = x, 0.0
            for table in row(tree.inputs, bucket):
                entry = 0
                for variable in row(tree.scopes, table):
                    entry = entry * tree.cardinalities[variable] + state[variable]
                total += pool[tree.table_starts[table] + entry]
            if total > top:
                best, top = x, total
        state[bucket] = best
