"""Make the cavity tables agree.

Q_i is variable i's cavity table times its factors. For each factor a of i, Q_i / psi_a and Q_j / psi_a describe the
same model without a, so they must agree on a's other variables. Q_i gets the correction that brings it to the
geometric mean of the others.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from cavity.inference.problem import Problem, Run
from cavity.inference.regions.projections import Projections, project
from cavity.model.factors import table_sizes
from cavity.numerics.arrays import Floats, Ints, Ragged, equal_rows, group_by, ranges, row, starts_of
from cavity.numerics.elementary import exp, largest, log
from cavity.numerics.fixed_point import FixedPoint, Iteration, find_fixed_point, try_in_turn
from cavity.numerics.jit import inlined, kernel, returning_view


class _Blankets(NamedTuple):
    """A link joins a factor to one of its variables."""

    scopes: Ragged
    log_tables: Ragged
    arrivals: Ragged
    factor_of_link: Ints
    onto_factor: Projections
    """From the link's variable's blanket."""
    onto_others: Projections
    """From the link's factor to its other variables."""
    cardinalities: Ints
    log_q: Ragged
    scratch: Floats


class Consistency:
    def __init__(self, problem: Problem, blankets: Ragged, neighbours: Ragged, cavity_tables: Ragged) -> None:
        counts, (scopes, log_tables), variables = problem.cardinalities, problem.factors, np.arange(problem.size)
        factors = scopes.take(scopes.owners())
        log_q = Ragged(starts := starts_of(table_sizes(counts, blankets).astype(np.int64)), np.zeros(starts[-1]))
        self._fields, self._onto_own = problem.fields, project(counts, blankets, equal_rows(variables))
        self._blankets = _Blankets(
            scopes=scopes,
            log_tables=log_tables,
            arrivals=group_by(scopes.values, problem.size),
            factor_of_link=scopes.owners(),
            onto_factor=project(counts, blankets.take(scopes.values), factors),
            onto_others=project(counts, factors, factors.where(factors.values != factors.spread(scopes.values))),
            cardinalities=counts,
            log_q=log_q,
            scratch=np.empty((4, log_tables.lengths.max(initial=0))),
        )
        for tables, projections in (
            (cavity_tables, project(counts, blankets, neighbours)),
            (problem.fields, self._onto_own),
        ):
            log_q.values[:] += tables.values[self._positions(projections, tables.starts)]
        _multiply_factors(self._blankets)
        self._probabilities = np.zeros_like(log_q.values)

    def _positions(self, projections: Projections, starts: Ints) -> Ints:
        """For each entry of each Q_i, the entry that agrees with it in the tables that begin at `starts`."""
        log_q = self._blankets.log_q
        return projections.entries[ranges(projections.starts, log_q.lengths).values] + log_q.spread(starts[:-1])

    def solve(self, run: Run) -> FixedPoint:
        def attempt(strength: float, left: int) -> FixedPoint:
            plan = Iteration("Matching the cavities", run.tol, left, patience=100)
            return find_fixed_point(partial(self._step, strength), self._probabilities, plan)

        return try_in_turn(attempt, (1.0, 0.5), run.max_iterations)

    def _step(self, strength: float, probabilities: Floats) -> tuple[Floats, float]:
        return probabilities, _sweep(self._blankets, strength, probabilities)

    def marginals(self) -> Floats:
        positions = self._positions(self._onto_own, self._fields.starts)
        return np.bincount(positions, self._probabilities, len(self._fields.values)).astype(np.float64)

    def factor_marginals(self) -> Floats:
        """The mean over the factor's variables."""
        marginals = np.zeros_like(self._blankets.log_tables.values)
        _average_factors(self._blankets, self._probabilities, marginals)
        return marginals


@inlined
def _log_sums(logs: Floats, targets: Ints, sums: Floats, scratch: Floats) -> None:
    """sums[t] = log of the sum of exp(logs[k]) over the k whose target is t."""
    for t in range(len(sums)):
        sums[t], scratch[t] = -np.inf, 0.0
    for k in range(len(logs)):
        sums[targets[k]] = max(sums[targets[k]], logs[k])
    for k in range(len(logs)):
        scratch[targets[k]] += exp(logs[k] - sums[targets[k]])
    for t in range(len(sums)):
        sums[t] += log(scratch[t])


@returning_view
def _listed(projections: Projections, link: int) -> Ints:
    return projections.entries[projections.starts[link] :]


@kernel
def _multiply_factors(blankets: _Blankets) -> None:
    for link in range(len(blankets.factor_of_link)):
        log_q, entries = row(blankets.log_q, blankets.scopes.values[link]), _listed(blankets.onto_factor, link)
        table = row(blankets.log_tables, blankets.factor_of_link[link])
        for k in range(len(log_q)):
            log_q[k] += table[entries[k]]


@kernel
def _sweep(blankets: _Blankets, strength: float, probabilities: Floats) -> float:
    change, scopes = 0.0, blankets.scopes
    for variable in range(len(blankets.cardinalities)):
        log_q = row(blankets.log_q, variable)
        for link in row(blankets.arrivals, variable):
            factor, others = blankets.factor_of_link[link], _listed(blankets.onto_others, link)
            table, spare = row(blankets.log_tables, factor), blankets.scratch[0]
            without, size = blankets.scratch[1, : len(table)], len(table) // blankets.cardinalities[variable]
            seen, correction = blankets.scratch[2, :size], blankets.scratch[3, :size]
            for t in range(size):
                correction[t] = 0.0
            for source in range(scopes.starts[factor], scopes.starts[factor + 1]):
                _log_sums(
                    row(blankets.log_q, scopes.values[source]), _listed(blankets.onto_factor, source), without, spare
                )
                for k in range(len(table)):
                    without[k] -= table[k]
                _log_sums(without, others, seen, spare)
                power = -1.0 if source == link else 1.0 / (len(row(scopes, factor)) - 1)
                for t in range(size):
                    correction[t] += strength * power * seen[t]
            entries = _listed(blankets.onto_factor, link)
            for k in range(len(log_q)):
                log_q[k] += correction[others[entries[k]]]
        stored, top = probabilities[blankets.log_q.starts[variable] :], largest(log_q)
        total = 0.0
        for k in range(len(log_q)):
            total += exp(log_q[k] - top)
        moved, log_total = 0.0, top + log(total)
        for k in range(len(log_q)):
            log_q[k] -= log_total
            moved += abs(exp(log_q[k]) - stored[k])
            stored[k] = exp(log_q[k])
        change = max(change, moved / 2)
    return change


@kernel
def _average_factors(blankets: _Blankets, probabilities: Floats, marginals: Floats) -> None:
    for link in range(len(blankets.factor_of_link)):
        variable, factor = blankets.scopes.values[link], blankets.factor_of_link[link]
        marginal, entries = marginals[blankets.log_tables.starts[factor] :], _listed(blankets.onto_factor, link)
        own, share = probabilities[blankets.log_q.starts[variable] :], 1.0 / len(row(blankets.scopes, factor))
        for k in range(len(row(blankets.log_q, variable))):
            marginal[entries[k]] += share * own[k]
