"""The model: p(x) is proportional to the product of its factors and its evidence."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cavity.errors import Infeasible, InputError
from cavity.model import factors as flat
from cavity.model.checks import as_floats, require_number
from cavity.model.factors import Factors
from cavity.model.variables import Variables
from cavity.numerics.arrays import Floats, Ints, Ragged, equal_rows, read_only

Evidence = Mapping[Any, Any]
"""Maps a label to a state (hard evidence) or to one weight for each state (soft evidence)."""


class Factor(NamedTuple):
    scope: tuple[Hashable, ...]
    weights: Floats


class FactorGraph:
    """A product of non-negative tables over discrete variables. Immutable.

    `cardinalities` is a list of state counts, or maps each label to a state count or to its states' names.
    `factors` holds (scope, weights) pairs, with one axis of weights for each variable of the scope.

    >>> FactorGraph({"rain": 2, "grass": ["dry", "wet"]}, [(["rain", "grass"], [[9, 1], [1, 4]])])
    FactorGraph(2 variables, 1 factors)
    """

    def __init__(self, cardinalities: Any, factors: Iterable[tuple[Any, Any]] | Factors = ()) -> None:
        self.variables = Variables.of(cardinalities)
        self.tables: Factors = flat.from_pairs(self.variables, factors)
        """The factors in flat form. Treat the arrays as read-only."""
        self.log_evidence: Floats | None = None
        """One log weight for each state of each variable."""
        flat.check(self.variables, self.tables)

    @classmethod
    def from_batches(cls, cardinalities: Any, batches: Iterable[tuple[Any, Any]]) -> FactorGraph:
        """Build a large model at once from batches of like factors.

        A batch is an (m, k) array of variable indices and an (m, q1, ..., qk) array of log weights.
        """
        variables = Variables.of(cardinalities)
        return cls(variables, flat.join(*(flat.from_batch(variables, *batch) for batch in batches)))

    def __repr__(self) -> str:
        observed = "" if self.log_evidence is None else ", with evidence"
        return f"FactorGraph({len(self.variables):,} variables, {len(self.factors):,} factors{observed})"

    @property
    def cardinalities(self) -> Ints:
        return read_only(self.variables.cardinalities)

    @property
    def factors(self) -> Sequence[Factor]:
        """The (scope, weights) pairs, made on demand."""
        return _FactorList(self, self.tables.log_tables)

    def given(self, evidence: Evidence) -> FactorGraph:
        """This model with more evidence. log Z then includes the evidence's weight."""
        if not isinstance(evidence, Mapping):
            raise InputError("Evidence must map labels to states. To read an evidence file, use cavity.read.")
        starts = self.variables.state_starts
        log_evidence = np.zeros(starts[-1]) if self.log_evidence is None else self.log_evidence.copy()
        for label, observation in evidence.items():
            index = self.variables.index(label)
            log_weights = log_evidence[starts[index] : starts[index + 1]]
            log_weights += self._log_weights(index, observation)
            if log_weights.max() == -np.inf:
                raise Infeasible(f"The evidence on variable {label!r} rules out all of its states.")
        observed = copy.copy(self)
        observed.log_evidence = log_evidence if evidence else self.log_evidence
        return observed

    def _log_weights(self, index: int, observation: Any) -> Floats:
        states = self.variables.states(index)
        is_named = isinstance(observation, tuple) and observation in states
        if is_named or isinstance(observation, str) or not np.iterable(observation):
            return np.where(np.arange(len(states)) == self.variables.state_index(index, observation), 0.0, -np.inf)
        subject = f"The soft evidence on variable {self.variables[index]!r}"
        weights = as_floats(observation, subject)
        if weights.shape != (len(states),):
            raise InputError(f"{subject} needs {len(states)} weights, one for each state.")
        return flat.logarithms(equal_rows(weights[None]), lambda _: subject).values

    def at_beta(self, beta: float) -> FactorGraph:
        """This model with every weight raised to the power beta. Zeros and evidence stay as they are."""
        require_number(beta, "beta")
        scopes, log_tables = self.tables
        scaled = log_tables.values.copy()
        with np.errstate(over="ignore"):
            np.multiply(scaled, beta, out=scaled, where=scaled > -np.inf)
        tempered = FactorGraph(self.variables, Factors(scopes, log_tables.holding(scaled)))
        tempered.log_evidence = self.log_evidence
        return tempered


class PerFactor[Item](Sequence[Item]):
    """A flat array laid out like a model's tables, seen as one item for each factor."""

    def __init__(self, model: FactorGraph, tables: Ragged) -> None:
        self._model, self.flat = model, tables

    def __len__(self) -> int:
        return self.flat.rows

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[factor] for factor in chosen]
        scope = self._model.tables.scopes.row(chosen)
        return self._item(scope, self.flat.row(chosen).reshape(self._model.cardinalities[scope]))

    def __repr__(self) -> str:
        return repr(self[:]) if len(self) <= 10 else f"<{len(self):,} tables>"

    def _item(self, scope: Ints, table: Floats) -> Any:
        return table


class _FactorList(PerFactor[Factor]):
    def _item(self, scope: Ints, table: Floats) -> Factor:
        return Factor(tuple(self._model.variables[index] for index in scope), np.exp(table))
