"""Cavity tables: log Z without a variable and its factors, for each joint state of its neighbours.

Each such model has the shape of the whole one, with other tables. So many are laid side by side as copies in one
region graph and solved together, starting from the whole model's solution.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cavity.inference.problem import Problem, Run, Solution
from cavity.inference.regions.choice import OnRegions
from cavity.inference.regions.graph import bethe_regions
from cavity.inference.regions.projections import Projections
from cavity.model.factors import Factors
from cavity.numerics.arrays import Flags, Floats, Ints, Ragged, row, rows_on, starts_of
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.progress import quietly, report
from cavity.numerics.threads import run_together, threads_for

# Enough to hide the cost of a call, and few enough to stay in cache.
_ENTRIES_PER_BATCH = 80_000


class _Cutter(NamedTuple):
    fields: Ragged
    factors: Factors
    factors_on: Ragged
    projections: Projections
    neighbours: Ragged


class Cavities:
    def __init__(self, problem: Problem, neighbours: Ragged, starts: Ints) -> None:
        """Variable i's table, over `neighbours.row(i)`, begins at `starts[i]`."""
        self.log_tables = Ragged(starts, np.zeros(starts[-1]))
        self.iterations = 0
        entries = len(problem.fields.values) + len(problem.factors.log_tables.values)
        self._graph = replace(bethe_regions(_copies(problem, count := _batch_size(entries, starts[-1]))), copies=count)
        factors_on, projections = rows_on(problem.factors.scopes, problem.size), bethe_regions(problem).projections
        self._cutter = _Cutter(problem.fields, problem.factors, factors_on, projections, neighbours)

    def fill(self, wanted: Flags, method: OnRegions, run: Run) -> Flags:
        """Compute the tables of the `wanted` variables. Returns those for which some run did not converge."""
        graph, owners = self._graph, self.log_tables.owners()
        with quietly():
            warm = replace(run, restart=method.solve_on(graph, run).restart)
        entries = np.flatnonzero(wanted[owners])
        batches = np.resize(entries, (-(-len(entries) // graph.copies), graph.copies))

        def solve(batch: Ints) -> Solution:
            tables, fields = graph.outer.log_tables.values.copy(), graph.inner.log_tables.values.copy()
            states = batch - self.log_tables.starts[owners[batch]]
            _cut(self._cutter, owners[batch], states, tables.reshape(len(batch), -1), fields.reshape(len(batch), -1))
            with quietly():
                return method.solve_on(graph.with_tables(tables, fields), warm)

        failed, threads = np.zeros_like(wanted), threads_for(np.inf)
        for first in range(0, len(batches), threads):
            report("Solving the cavities", first / len(batches))
            group = list(batches[first : first + threads])
            for batch, solution in zip(group, run_together(solve, group), strict=True):
                self.log_tables.values[batch] = solution.log_z_of_copies
                failed[owners[batch]] |= not solution.converged
                self.iterations += solution.iterations
        return failed


def _batch_size(entries: int, runs: int) -> int:
    return int(max(1, min(_ENTRIES_PER_BATCH // max(entries, 1), runs)))


def _copies(problem: Problem, count: int) -> Problem:
    def repeated(rows: Ragged, shift: int = 0) -> Ragged:
        return Ragged(
            starts_of(np.tile(rows.lengths, count)), (rows.values + shift * np.arange(count)[:, None]).ravel()
        )

    scopes, log_tables = problem.factors
    return Problem(repeated(problem.fields), Factors(repeated(scopes, problem.size), repeated(log_tables)))


@inlined
def _clamp(cutter: _Cutter, variable: int, state: int, tables: Floats, fields: Floats) -> None:
    """Make every table treat all of a variable's states as this one. That adds only a constant to log Z."""
    starts, scopes = cutter.fields.starts, cutter.factors.scopes
    field = fields[starts[variable] : starts[variable + 1]]
    for x in range(len(field)):
        field[x] = field[state]
    for factor in row(cutter.factors_on, variable):
        link, stride = scopes.starts[factor + 1] - 1, 1
        while scopes.values[link] != variable:
            link, stride = link - 1, stride * len(row(cutter.fields, scopes.values[link]))
        states = cutter.projections.entries[cutter.projections.starts[link] :]
        table = tables[cutter.factors.log_tables.starts[factor] : cutter.factors.log_tables.starts[factor + 1]]
        for k in range(len(table)):
            table[k] = table[k + (state - np.int64(states[k])) * stride]


@kernel
def _cut(cutter: _Cutter, variables: Ints, joint_states: Ints, tables: Floats, fields: Floats) -> None:
    """Turn each copy, a row of `tables` and of `fields`, into one variable's cavity in one joint state."""
    table_starts = cutter.factors.log_tables.starts
    for copy in range(len(variables)):
        for factor in row(cutter.factors_on, variables[copy]):
            for k in range(table_starts[factor], table_starts[factor + 1]):
                tables[copy, k] = 0.0
        rest = joint_states[copy]
        for neighbour in row(cutter.neighbours, variables[copy])[::-1]:
            rest, state = divmod(rest, len(row(cutter.fields, neighbour)))
            _clamp(cutter, neighbour, state, tables[copy], fields[copy])
