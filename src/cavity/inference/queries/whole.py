"""A model simplified and ordered once, for all its marginals under any evidence."""

from functools import cached_property
from typing import Any

import numpy as np

from cavity.errors import Infeasible
from cavity.inference.buckets.numbers import Potentials, fixed_by
from cavity.inference.buckets.rows import Circuit, build_circuit, run_rows
from cavity.inference.exact.elimination import Elimination
from cavity.inference.exact.method import Exact
from cavity.inference.problem import mean_log_weight
from cavity.inference.reduction import reduced
from cavity.inference.reduction.constraints import CONTRADICTION
from cavity.model.factor_graph import FactorGraph
from cavity.numerics.arrays import Floats, Ints, Ragged

# How many runs a plan is expected to serve, which is how hard it looks for an order.
_RUNS = 100
_MOST_CIRCUIT_ENTRIES = 2.0**29


class WholeModel:
    """Evidence is log weights on all the model's states, on top of the model's own."""

    def __init__(self, model: FactorGraph, exact: Exact, earlier: WholeModel | None = None, once: bool = False) -> None:
        starts, self._exact = model.variables.state_starts, exact
        self._size = starts[-1]
        self._reduction = reduction = None if model.is_compact else reduced(model)
        if reduction is None:
            fields = Ragged(starts, np.zeros(starts[-1]) if model.log_evidence is None else model.log_evidence)
            self._potentials = Potentials(fields, model.shared, fixed_by(fields))
            self._free: Ints | slice = slice(None)
            self._certain, self._log_constant = np.empty(0, np.int64), 0.0
        else:
            self._potentials, self._log_constant = reduction.problem.potentials, reduction.log_constant
            self._free, self._certain = reduction.restrict(np.arange(starts[-1])), reduction.certain_states
        is_alike = earlier and all(map(np.array_equal, self._shape, earlier._shape, strict=True))
        self.elimination: Elimination = (
            earlier.elimination
            if earlier and is_alike
            else exact.plan(self._potentials.structure, 1 if once else _RUNS)
        )

    @property
    def _shape(self) -> tuple[Floats, ...]:
        return self._potentials.fields.starts, *self._potentials.factors.scopes, self._potentials.fixed < 0

    def _given(self, evidence: Floats) -> tuple[Potentials, float]:
        if not evidence.any():
            return self._potentials, self._log_constant
        fields = self._potentials.fields.holding(self._potentials.fields.values + evidence[self._free])
        if (constant := self._log_constant + evidence[self._certain].sum()) == -np.inf:
            raise Infeasible(CONTRADICTION)
        return Potentials(fields, self._potentials.factors, fixed_by(fields)), constant

    def solve(self, evidence: Floats) -> tuple[float, Floats]:
        """log Z and the marginals."""
        potentials, constant = self._given(evidence)
        log_z, marginals, _ = self._exact.calibrate(self.elimination, potentials)
        if self._reduction is not None:
            marginals, of_free = np.zeros(self._size), marginals
            marginals[self._free], marginals[self._certain] = of_free, 1.0
        return float(log_z + constant), marginals

    def draw(self, count: int, rng: np.random.Generator) -> Ints:
        if (states := self.elimination.draw(self._potentials, count, rng)) is None:
            raise Infeasible(CONTRADICTION)
        return states if self._reduction is None else self._reduction.states(states)

    def energy(self, evidence: Floats) -> float:
        potentials, constant = self._given(evidence)
        _, marginals, counts = self._exact.calibrate(self.elimination, potentials, counts=True)
        of_fields = mean_log_weight(marginals, potentials.fields.values)
        return float(0.0 - constant - of_fields - mean_log_weight(counts, potentials.factors.log_values))

    @cached_property
    def circuit(self) -> Circuit | None:
        elimination, potentials = self.elimination, self._potentials
        if elimination.obstacle or len(elimination.sliced) or elimination.entries > _MOST_CIRCUIT_ENTRIES:
            return None
        return build_circuit(
            potentials.structure.tree(elimination.order), potentials, np.arange(self._size)[self._free]
        )

    def solve_rows(self, rows: Floats, spare: list[Any]) -> Floats:
        """Turn likelihoods into marginals, on the circuit. Returns each row's log Z, or NaN where it needs `solve`."""
        assert self.circuit
        fields, _, fixed = self._potentials
        certain = np.append(self._certain, np.arange(self._size)[self._free][(fields.starts[:-1] + fixed)[fixed >= 0]])
        with np.errstate(divide="ignore"):
            log_z = self._log_constant + np.log(rows[:, certain]).sum(axis=1)
        run_rows(self.circuit, rows, log_z, spare)
        is_unknown = np.ones(rows.shape[1], np.bool_)
        is_unknown[self.circuit.states[:-1]] = False
        rows[:, is_unknown], rows[:, certain] = 0.0, 1.0
        return log_z
