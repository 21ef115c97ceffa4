"""The first two orders of the expansion around independent variables: `mf` and `tap`.

For a product q, write a log table as its best fit by a sum over its variables, plus a residual r. Then

    log Z = H(q) + sum_a <log table_a> + 1/2 sum_a <r_a^2>

where mean field leaves out the last term. For spins that term is Onsager's, J^2 (1 - m_i^2)(1 - m_j^2) / 2.
"""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np
import scipy

from cavity.errors import InputError, NotConverged
from cavity.inference.loops.response import LinearResponse
from cavity.inference.problem import Method, Problem, Run, Solution, mean_log_weight
from cavity.inference.reduction.constraints import find_state, has_zeros
from cavity.inference.regions.graph import bethe_regions
from cavity.inference.regions.projections import Projections
from cavity.numerics.arrays import Flags, Floats, Ints, Ragged, row
from cavity.numerics.elementary import log, softmax
from cavity.numerics.fixed_point import FixedPoint, Iteration, find_fixed_point, try_in_turn
from cavity.numerics.jit import inlined, kernel


class _Product(NamedTuple):
    second_order: bool
    fields: Ragged
    scopes: Ragged
    log_tables: Ragged
    arrivals: Ragged
    factor_of_link: Ints
    projections: Projections
    weights: Floats
    """Scratch, as are the next three."""
    residuals: Floats
    sums: Floats
    logits: Floats


@dataclass(frozen=True)
class MF(Method):
    """Naive mean field. Its log Z is a lower bound, converged or not."""

    name = "mf"
    second_order: ClassVar[bool] = False

    def solve(self, problem: Problem, run: Run) -> Solution:
        graph, (scopes, log_tables) = bethe_regions(problem), problem.factors
        scratch = np.empty((4, max(log_tables.lengths.max(initial=0), problem.cardinalities.max(initial=0))))
        links = graph.arrivals, scopes.owners(), graph.projections
        product = _Product(self.second_order, problem.fields, scopes, log_tables, *links, *scratch)

        def sweep(state: Floats) -> tuple[Floats, float]:
            marginals = state.copy()
            # A large model has a few slow spots, so only those are visited until they too settle.
            is_partial = not is_stale.all()
            if (change := _sweep(product, marginals, is_stale, run.tol / 10)) <= run.tol and is_partial:
                is_stale[:] = True
                change = max(change, _sweep(product, marginals, is_stale, run.tol / 10))
            return marginals, change

        def attempt(damping: float, left: int) -> FixedPoint:
            outcome = find_fixed_point(sweep, marginals, Iteration(self.name, run.tol, left, 200, damping=damping))
            marginals[:] = outcome.state
            return outcome

        marginals, is_stale = self._start(problem, run).copy(), np.ones(problem.size, np.bool_)
        outcome = try_in_turn(attempt, (0.0, 0.5, 0.9), run.max_iterations)
        beliefs = np.empty_like(log_tables.values)
        log_z = (
            _factor_terms(product, marginals, beliefs)
            + scipy.special.entr(marginals).sum()
            + marginals @ problem.fields.values
        )
        covariances = LinearResponse(graph, marginals, beliefs)
        return Solution(
            self.name, marginals, beliefs, log_z, covariances, outcome.converged, outcome.iterations, outcome.change
        )

    def _start(self, problem: Problem, run: Run) -> Floats:
        fields = problem.fields
        if not has_zeros(problem.factors):
            return fields.spread(1 / fields.lengths) if run.start_marginals is None else run.start_marginals
        if self.second_order:
            raise InputError("TAP expands in the log weights, so it cannot take a weight of zero. Use bp or auto.")
        # A product that gives a forbidden state any probability is worth -infinity, and no update could leave it.
        state, found = find_state(problem, fields.values)
        if not found:
            raise NotConverged("Mean field found no state of positive weight to start from. Use the method auto.")
        return np.bincount(fields.starts[:-1] + state, minlength=len(fields.values)).astype(np.float64)


@dataclass(frozen=True)
class TAP(MF):
    """Mean field with the Onsager term. Factors that share two variables are treated as if they shared one."""

    name = "tap"
    second_order = True


@inlined
def _weigh(product: _Product, marginals: Floats, factor: int, omitted: int) -> None:
    """The product of the marginals of a factor's variables, but for one link's."""
    size = len(row(product.log_tables, factor))
    for k in range(size):
        product.weights[k] = 1.0
    for link in range(product.scopes.starts[factor], product.scopes.starts[factor + 1]):
        if link != omitted:
            marginal = marginals[product.fields.starts[product.scopes.values[link]] :]
            states = product.projections.entries[product.projections.starts[link] :]
            for k in range(size):
                product.weights[k] *= marginal[states[k]]


@inlined
def _add_means(product: _Product, link: int, values: Floats, sums: Floats) -> None:
    """After `_weigh`, add the mean of `values` given each state of the link's variable."""
    states = product.projections.entries[product.projections.starts[link] :]
    for k in range(len(values)):
        sums[states[k]] += product.weights[k] * values[k] if product.weights[k] > 0 else 0.0


@kernel
def _residual(product: _Product, marginals: Floats, factor: int) -> None:
    table = row(product.log_tables, factor)
    residuals = product.residuals[: len(table)]
    for k in range(len(table)):
        residuals[k] = table[k]
    for link in range(product.scopes.starts[factor], product.scopes.starts[factor + 1]):
        for x in range(len(row(product.fields, product.scopes.values[link]))):
            product.sums[x] = 0.0
        _weigh(product, marginals, factor, link)
        _add_means(product, link, residuals, product.sums)
        states = product.projections.entries[product.projections.starts[link] :]
        for k in range(len(table)):
            residuals[k] -= product.sums[states[k]]


@kernel
def _sweep(product: _Product, marginals: Floats, is_stale: Flags, negligible: float) -> float:
    change = 0.0
    for variable in range(len(product.fields.starts) - 1):
        if not is_stale[variable]:
            continue
        field, logits = row(product.fields, variable), product.logits
        for x in range(len(field)):
            logits[x] = field[x]
        for link in row(product.arrivals, variable):
            factor = product.factor_of_link[link]
            table = row(product.log_tables, factor)
            if product.second_order:
                _residual(product, marginals, factor)
                for k in range(len(table)):
                    product.residuals[k] = table[k] + product.residuals[k] ** 2 / 2
                table = product.residuals[: len(table)]
            _weigh(product, marginals, factor, link)
            _add_means(product, link, table, logits)
        softmax(logits[: len(field)], product.sums[: len(field)])
        marginal, moved = marginals[product.fields.starts[variable] :], 0.0
        for x in range(len(field)):
            moved, marginal[x] = max(moved, abs(product.sums[x] - marginal[x])), product.sums[x]
        change, is_stale[variable] = max(change, moved), moved > negligible
        if moved > negligible:
            for link in row(product.arrivals, variable):
                for neighbour in row(product.scopes, product.factor_of_link[link]):
                    is_stale[neighbour] = True
    return change


@kernel
def _factor_terms(product: _Product, marginals: Floats, beliefs: Floats) -> float:
    """The factors' part of log Z. Their beliefs are q, times exp(r) at second order."""
    total = 0.0
    for factor in range(len(product.scopes.starts) - 1):
        table = row(product.log_tables, factor)
        belief = beliefs[product.log_tables.starts[factor] : product.log_tables.starts[factor + 1]]
        if product.second_order:
            _residual(product, marginals, factor)
        _weigh(product, marginals, factor, -1)
        total += mean_log_weight(product.weights[: len(table)], table)
        for k in range(len(table)):
            belief[k] = product.weights[k]
        if product.second_order:
            for k in range(len(table)):
                total += belief[k] * product.residuals[k] ** 2 / 2
                belief[k] = log(belief[k]) + product.residuals[k]
            softmax(belief, belief)
    return total
