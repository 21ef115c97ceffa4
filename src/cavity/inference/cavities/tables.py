"""Cavity tables: log Z without a variable and its factors, for each joint state of its neighbours.

Each such model has the shape of the whole one, with other tables. So many are laid side by side as copies in one
region graph and solved together, starting from the whole model's solution.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from cavity.inference.bethe import BP
from cavity.inference.problem import Problem, Run
from cavity.inference.reduction.constraints import conflicts
from cavity.inference.regions.choice import OnRegions
from cavity.inference.regions.graph import RegionGraph, bethe_regions
from cavity.inference.regions.projections import Projections
from cavity.model.factors import Factors
from cavity.numerics.arrays import Flags, Floats, Ints, Ragged, row, rows_on, starts_of
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.progress import quietly, report
from cavity.numerics.threads import run_together, threads_for

# Enough to hide the cost of a call, and few enough to stay in cache.
_ENTRIES_PER_BATCH = 60_000
_FIRST_STEPS = 40
# Around a loop of hard constraints BP creeps towards a frozen state without end. That may move a table this much.
_MOST_DRIFT = 1e-3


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
        self._problem, self._owners = problem, self.log_tables.owners()
        factors_on, projections = rows_on(problem.factors.scopes, problem.size), bethe_regions(problem).projections
        self._cutter = _Cutter(problem.fields, problem.factors, factors_on, projections, neighbours)

    def fill(self, wanted: Flags, method: OnRegions, tol: float) -> Flags:
        """Compute the tables of the `wanted` variables. Returns those whose table did not settle."""
        tables, drifts = self.log_tables, np.zeros(len(self._owners))
        entries, size = np.flatnonzero(wanted[self._owners]), len(self._problem.factors.log_tables.values)
        # A few slow runs would hold up their batches, so they are taken out, damped and given longer.
        passes = (method, _FIRST_STEPS, tol), (BP(damping=0.5), 300, _MOST_DRIFT), (BP(damping=0.95), 3000, 0)
        for solver, steps, enough in passes:
            if not len(entries):
                break
            copies = int(np.clip(_ENTRIES_PER_BATCH // size, 1, len(entries)))
            graph = replace(bethe_regions(_copies(self._problem, copies)), copies=copies)
            with quietly():
                run = Run(tol, steps, restart=solver.solve_on(graph, Run(tol, max(steps, 300))).restart)
            batches, threads = np.resize(entries, (-(-len(entries) // copies), copies)), threads_for(np.inf)
            for first in range(0, len(batches), threads):
                report("Solving the cavities", first / len(batches))
                group = list(batches[first : first + threads])
                for batch, solved in zip(
                    group, run_together(partial(self._solve, solver, graph, run), group), strict=True
                ):
                    tables.values[batch], drifts[batch] = solved
            entries = np.flatnonzero((drifts > enough) & (drifts < np.inf))
        tops = tables.spread(np.nan_to_num(tables.reduce(np.maximum)))
        with np.errstate(invalid="ignore"):
            return ~tables.holding(drifts * np.exp(tables.values - tops) < _MOST_DRIFT).reduce(np.logical_and)

    def _solve(self, method: OnRegions, graph: RegionGraph, run: Run, batch: Ints) -> tuple[Floats, Floats | float]:
        """Each entry's log Z, and how far it is still drifting."""
        variables = self._owners[batch]
        cut, possible = self._cut_graph(graph, variables, batch - self.log_tables.starts[variables])
        with quietly():
            first = last = method.solve_on(cut, run)
            if not first.converged and first.restart:
                last = method.solve_on(cut, Run(run.tol, 1 + run.max_iterations // 4, restart=first.restart))
        assert first.log_z_of_copies is not None
        assert last.log_z_of_copies is not None
        drifts = abs(last.log_z_of_copies - first.log_z_of_copies) if last.restart else np.inf
        return np.where(possible, last.log_z_of_copies, -np.inf), drifts

    def _cut_graph(self, graph: RegionGraph, variables: Ints, joint_states: Ints) -> tuple[RegionGraph, Flags]:
        """The graph of these cavities, and which of them the constraints allow. The others stay whole."""
        whole = graph.outer.log_tables.values.reshape(graph.copies, -1)
        tables, fields = whole.copy(), graph.inner.log_tables.values.reshape(graph.copies, -1).copy()
        _cut(self._cutter, variables, joint_states, tables, fields)
        cut, possible = graph.with_tables(tables.ravel(), fields.ravel()), np.ones(graph.copies, np.bool_)
        allowed = cut.inner.log_tables.holding(np.ones(fields.size, np.bool_))
        broken = np.fromiter(conflicts(Factors(cut.outer.scopes, cut.outer.log_tables), allowed), np.int64)
        possible[broken // self._cutter.factors.scopes.rows] = False
        tables[~possible] = whole[~possible]
        return cut, possible


def _copies(problem: Problem, count: int) -> Problem:
    def repeated(rows: Ragged, shift: int = 0) -> Ragged:
        return Ragged(
            starts_of(np.tile(rows.lengths, count)), (rows.values + shift * np.arange(count)[:, None]).ravel()
        )

    scopes, log_tables = problem.factors
    return Problem(repeated(problem.fields), Factors(repeated(scopes, problem.size), repeated(log_tables)))


@inlined
def _clamp(cutter: _Cutter, variable: int, state: int, tables: Floats, fields: Floats) -> None:
    """Make every table treat all of a variable's states as this one. That adds only a constant to log Z.

    Evidence would fix it too, but a frozen variable spoils the warm start and has no linear response.
    """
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
