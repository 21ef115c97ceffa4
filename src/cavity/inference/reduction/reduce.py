"""Apply the evidence, prune impossible states, drop fixed variables and merge factors that share a scope."""

import numpy as np

from cavity.errors import Infeasible
from cavity.inference.problem import Problem, Solution
from cavity.inference.reduction.constraints import NO_SOLUTION, prune
from cavity.inference.reduction.hosts import find_hosts, sort_rows
from cavity.inference.reduction.transfer import Embedding
from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import Factors, table_sizes
from cavity.numerics.arrays import Floats, Ints, Ragged, equal_rows, stack, starts_of


class Reduction:
    """A model as `problem` times exp(`log_constant`).

    The hosts of its factors are one table for the constant, one for each free variable, and the problem's factors.
    """

    def __init__(self, model: FactorGraph, log_evidence: Floats | None) -> None:
        starts = model.variables.state_starts
        evidence = np.zeros(starts[-1]) if log_evidence is None else log_evidence
        self.allowed = Ragged(starts, evidence > -np.inf)
        conflict = prune(model.tables, self.allowed)
        # Factors that merge can rule out more together than each did alone.
        while conflict is None:
            self._merge(model, evidence)
            still_allowed = self.problem.fields.holding(np.ones(len(self.problem.fields.values), np.bool_))
            if (merged := prune(self.problem.factors, still_allowed)) is not None:
                conflict = int((self._embedding.hosts == 1 + self.problem.size + merged).argmax())
            elif still_allowed.values.all():
                return
            else:
                self.allowed.values[self._free_states] = still_allowed.values
        labels = ", ".join(repr(model.variables[variable]) for variable in model.tables.scopes.row(conflict))
        raise Infeasible(
            f"{NO_SOLUTION} Check factor {conflict}, on the variables ({labels}), and the evidence near it."
        )

    def _merge(self, model: FactorGraph, evidence: Floats) -> None:
        allowed = self.allowed
        kept = allowed.holding(np.arange(len(evidence)) - allowed.spread(allowed.starts[:-1])).where(allowed.values)
        is_free = kept.lengths > 1
        originals = self.originals = np.flatnonzero(is_free)
        renumbered = np.where(is_free, np.cumsum(is_free) - 1, -1)
        free = len(originals)

        scopes, log_tables = model.tables
        hosts, merged_scopes = _assign_hosts(scopes.holding(renumbered[scopes.values]), free)
        host_scopes = stack(equal_rows(np.empty((1, 0), np.int64)), equal_rows(np.arange(free)), merged_scopes)
        host_starts = starts_of(table_sizes(kept.lengths[originals], host_scopes).astype(np.int64))
        self._embedding = Embedding(
            scopes, log_tables.starts, allowed.lengths, kept, renumbered, hosts, host_scopes, host_starts, originals
        )
        hosted = Ragged(host_starts, self._embedding.gather(log_tables.values))

        self._free_states = allowed.values & allowed.spread(is_free)
        fields = hosted.between(1, 1 + free)
        fields.values[:] += evidence[self._free_states]
        self.log_constant = float(hosted.values[0] + evidence[allowed.values & ~self._free_states].sum())
        self.problem = Problem(fields, Factors(merged_scopes, hosted.between(1 + free, hosted.rows)))

    @property
    def certain_states(self) -> Ints:
        """Those of the fixed variables, among all the model's states."""
        return np.flatnonzero(self.allowed.values & ~self._free_states)

    def marginals(self, solution: Solution) -> Floats:
        marginals = self.allowed.values.astype(np.float64)
        marginals[self._free_states] = solution.marginals
        return marginals

    def factor_marginals(self, solution: Solution) -> Floats:
        return self._embedding.project(np.concatenate([[1.0], solution.marginals, solution.factor_marginals]))

    def covariances(self, solution: Solution, variable: int) -> Floats:
        """As `Solution.covariances`, over the model's states."""
        (number, kept), table = (
            self.locate(variable),
            np.zeros((len(self.allowed.row(variable)), len(self._free_states))),
        )
        if number >= 0:
            table[np.ix_(kept, self._free_states)] = solution.covariances(number)
        return table

    def states(self, states: Ints) -> Ints:
        """Joint states of the problem, along the last axis, as those of the model."""
        kept = self._embedding.kept_states
        whole = np.tile(kept.values[kept.starts[:-1]], (*states.shape[:-1], 1))
        whole[..., self.originals] = kept.values[kept.starts[self.originals] + states]
        return whole

    def restrict(self, per_state: Floats) -> Floats:
        """The part of an array over the model's states that belongs to the problem."""
        return per_state[self._free_states]

    def locate(self, variable: int) -> tuple[int, Ints]:
        """A variable's number in the problem, -1 if it is fixed, and the states that it keeps."""
        return int(self._embedding.renumbered[variable]), self._embedding.kept_states.row(variable)


def _assign_hosts(scopes: Ragged, free: int) -> tuple[Ints, Ragged]:
    """Each factor's host, and the scopes of the hosts with several variables. Fixed variables are -1 in `scopes`."""
    scopes = scopes.where(scopes.values >= 0)
    sort_rows(scopes)
    lengths = scopes.lengths
    single, several = np.flatnonzero(lengths == 1), np.flatnonzero(lengths > 1)
    hosts = np.zeros(scopes.rows, np.int64)
    hosts[single] = 1 + scopes.values[scopes.starts[single]]
    joint = scopes.take(several)
    largest = find_hosts(joint, free)
    is_host = largest == np.arange(joint.rows)
    hosts[several] = free + np.cumsum(is_host)[largest]
    return hosts, joint if is_host.all() else joint.take(np.flatnonzero(is_host))
