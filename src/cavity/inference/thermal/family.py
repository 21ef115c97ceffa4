"""One model at every beta, and its thermodynamics from a few moments."""

import copy

import numpy as np
import scipy

from cavity.inference.problem import Problem
from cavity.inference.reduction import reduced, require_satisfiable
from cavity.inference.sampling.tally import Census
from cavity.model.factor_graph import FactorGraph
from cavity.numerics.arrays import Floats, ranges


class Family:
    """A state's log weight at beta is that of its evidence, plus beta times that of its factors.

    `problem` has the factors on the free variables and `priors` their evidence. Zeros are zeros at every beta.
    """

    def __init__(self, model: FactorGraph) -> None:
        variables, hard = model.variables, copy.copy(model)
        evidence = np.zeros(variables.state_starts[-1]) if model.log_evidence is None else model.log_evidence
        hard.log_evidence = None if model.log_evidence is None else np.where(evidence > -np.inf, 0.0, evidence)
        reduction = reduced(hard)
        self.problem, self.priors, self._size = reduction.problem, reduction.restrict(evidence), len(variables)
        require_satisfiable(self.problem)

        # What is left of any one state, when its free variables are taken away, is the fixed ones.
        state, firsts = reduction.states(np.zeros(self.problem.size, np.int64)), self.problem.fields.starts[:-1]
        names = reduction.restrict(ranges(np.zeros(len(variables), np.int64), variables.cardinalities).values)
        states = variables.cardinalities.max(initial=2)
        fixed = np.bincount(state, minlength=states) - np.bincount(names[firsts], minlength=states)
        self.census = Census(names.astype(np.float64), fixed.astype(np.float64))
        self._fixed_prior = evidence[variables.state_starts[:-1] + state].sum() - self.priors[firsts].sum()
        self._fixed_log_weight = reduction.log_constant

    def scaled(self, beta: float) -> Problem:
        """For beta above 0, without the priors."""
        fields, (_, tables) = self.problem.fields, self.problem.factors
        factors = self.problem.factors._replace(log_tables=tables.holding(beta * tables.values))
        return Problem(fields.holding(beta * fields.values), factors)

    def thermodynamics(self, beta: float, log_z: Floats, moments: Floats) -> Floats:
        """QUANTITIES along the last axis, from the problem's log Z and its MOMENTS.

        Of those, the first is the mean log weight at beta = 1 and the second its variance.
        """
        log_weight, variance, prior, order, order_2, order_4 = moments.T
        size = self._size
        quantities = (
            log_z + beta * self._fixed_log_weight + self._fixed_prior,
            0.0 - (log_weight + self._fixed_log_weight) / size,
            np.maximum(log_z - beta * log_weight - prior, 0) / size,
            beta**2 * np.maximum(variance, 0) / size,
            order,
            beta * size * np.maximum(order_2 - order**2, 0),
            # Where m does not vary the cumulant is 2/3, and we keep that for m = 0.
            1 - np.divide(order_4, order_2**2, out=np.ones_like(order_2), where=order_2 > 1e-100) / 3,
        )
        return np.stack(quantities, axis=-1)

    def enumerate(self, betas: Floats) -> Floats:
        """(betas, QUANTITIES), exactly."""
        problem, shape = self.problem, self.problem.cardinalities

        def summed(flat: Floats) -> Floats:
            total = np.zeros(1)
            for variable in range(problem.size):
                total = np.add.outer(total, problem.fields.holding(flat).row(variable)).ravel()
            return total

        log_weights = summed(problem.fields.values).reshape(shape)
        for factor in range(problem.factors.scopes.rows):
            is_member = np.isin(np.arange(problem.size), problem.factors.scopes.row(factor))
            log_weights += problem.factors.log_tables.row(factor).reshape(np.where(is_member, shape, 1))
        names, fixed = self.census
        squares = sum((count + summed(names == state)) ** 2 for state, count in enumerate(fixed))
        orders = np.maximum(len(fixed) * squares / self._size**2 - 1, 0) / (len(fixed) - 1)
        table = np.array([log_weights.ravel(), summed(self.priors), np.sqrt(orders), orders, orders**2])
        table, rows = table[:, table[0] > -np.inf], []
        for beta in betas:
            logs = beta * table[0] + table[1]
            chances = scipy.special.softmax(logs)
            means = np.einsum("ks,s->k", table, chances)
            moments = np.insert(means, 1, (chances * (table[0] - means[0]) ** 2).sum())
            rows.append(self.thermodynamics(beta, scipy.special.logsumexp(logs, keepdims=True), moments[None])[0])
        return np.array(rows)
