"""The zeros of a model as a formula, for a SAT solver to find the states that no solution has."""

import numpy as np

from cavity.errors import Infeasible
from cavity.inference.problem import Problem
from cavity.inference.reduction.constraints import CONTRADICTION
from cavity.numerics.arrays import Flags, Ints
from cavity.numerics.progress import report

# Each call of the solver returns a list of all the states, and each clause is a list too.
_MOST_STATES, _MOST_CLAUSES = 20_000, 500_000
# Counted, so that the search repeats. They take a second or two.
_MOST_CONFLICTS, _MOST_CALLS = 30_000, 3000


def suits_a_solver(problem: Problem) -> bool:
    zeros = np.count_nonzero(problem.factors.log_tables.values == -np.inf)
    return bool(0 < zeros <= _MOST_CLAUSES and len(problem.fields.values) <= _MOST_STATES)


def possible_states(problem: Problem) -> Flags:
    """False for each state that a short search proves to be in no solution.

    Raises Infeasible if it proves there is none.
    """
    from pysat.solvers import Solver

    is_possible, is_open = np.ones((2, len(problem.fields.values)), np.bool_)
    if not suits_a_solver(problem):
        return is_possible
    literals, clauses = as_formula(problem)
    with Solver("glucose4", clauses) as solver:
        wanted: list[int] = []
        for _ in range(_MOST_CALLS):
            report("Finding the states that the constraints allow", 1 - is_open.mean())
            solver.conf_budget(max(_MOST_CONFLICTS - solver.accum_stats()["conflicts"], 1))
            if (is_found := solver.solve_limited(literals[wanted].tolist())) is None:
                break
            if is_found:
                is_open &= ~np.isin(literals, solver.get_model())
                # The next solution should show as many new states as it can.
                solver.set_phases(literals[is_open].tolist())
            elif wanted:
                is_possible[wanted] = is_open[wanted] = False
                solver.add_clause((-literals[wanted]).tolist())
            else:
                raise Infeasible(CONTRADICTION)
            if not (wanted := np.flatnonzero(is_open)[:1].tolist()):
                break
    return is_possible


def as_formula(problem: Problem) -> tuple[Ints, list[list[int]]]:
    """A literal for each state, and the clauses. A variable with two states is one Boolean, and any other one for each.

    Several states of a variable may then be true at once. Any one of them gives a solution, as clauses only forbid.
    """
    fields, (scopes, tables) = problem.fields, problem.factors
    literals, is_binary = np.arange(1, len(fields.values) + 1), problem.cardinalities == 2
    literals[fields.starts[:-1][is_binary]] = -literals[fields.starts[:-1][is_binary] + 1]
    clauses = [fields.holding(literals).row(variable).tolist() for variable in np.flatnonzero(~is_binary).tolist()]
    for factor in np.flatnonzero(tables.reduce(np.minimum) == -np.inf).tolist():
        scope = scopes.row(factor)
        forbidden = np.argwhere(tables.row(factor).reshape(problem.cardinalities[scope]) == -np.inf)
        clauses += (-literals[fields.starts[scope] + forbidden]).tolist()
    return literals, clauses
