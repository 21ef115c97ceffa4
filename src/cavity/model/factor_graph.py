"""The model: p(x) is proportional to the product of its factors and its evidence."""

import copy
import math
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cavity.errors import Infeasible
from cavity.model import factors as flat
from cavity.model.checks import require_number
from cavity.model.evidence import Evidence as Evidence
from cavity.model.evidence import observe
from cavity.model.factors import Factors, SharedFactors
from cavity.model.noisy import NoisyMax
from cavity.model.variables import Variables
from cavity.numerics.arrays import Floats, Ints, Ragged, equal_rows, read_only

# A noisy-MAX with no more entries than this is an ordinary table.
_SMALL_TABLE = 256
# Copying this many takes no time.
_FEW_ENTRIES = 2**17


class Factor(NamedTuple):
    scope: tuple[Hashable, ...]
    weights: Floats


class FactorGraph:
    """A product of non-negative tables over discrete variables. Immutable.

    `cardinalities` is a list of state counts, or maps each label to a state count or to its states' names.
    `factors` holds (scope, weights) pairs, with one axis of weights for each variable of the scope. Factors that
    are given the same NumPy array share it, and `noisy_or` and `noisy_max` may stand for the weights.

    >>> FactorGraph({"rain": 2, "grass": ["dry", "wet"]}, [(["rain", "grass"], [[9, 1], [1, 4]])])
    FactorGraph(2 variables, 1 factors)
    """

    def __init__(self, cardinalities: Any, factors: Iterable[tuple[Any, Any]] | Factors | SharedFactors = ()) -> None:
        self.variables = Variables.of(cardinalities)
        self.log_evidence: Floats | None = None
        """One log weight for each state of each variable."""
        self._decomposed: FactorGraph | None = None
        if not isinstance(factors, Factors | SharedFactors):
            pairs = flat.indexed_pairs(self.variables, factors)
            if any(isinstance(table, NoisyMax) and math.prod(table.shape) > _SMALL_TABLE for _, table in pairs):
                self._pairs, self._decomposed = pairs, _with_partial_maxima(self.variables, pairs)
                return
            self.shared = flat.checked(self.variables, _in_full(pairs))
        else:
            self.shared = flat.checked(self.variables, factors)  # type: ignore[arg-type]

    @classmethod
    def from_batches(cls, cardinalities: Any, batches: Iterable[tuple[Any, Any]]) -> FactorGraph:
        """Build a large model at once from batches of like factors.

        A batch is an (m, k) array of variable indices and an (m, q1, ..., qk) array of log weights, or one
        (q1, ..., qk) table that all its factors share.

        >>> steps = np.column_stack([np.arange(999), np.arange(1, 1000)])
        >>> FactorGraph.from_batches([3] * 1000, [(steps, np.eye(3))])
        FactorGraph(1,000 variables, 999 factors)
        """
        variables = Variables.of(cardinalities)
        return cls(variables, flat.join_shared(*(flat.from_batch(variables, *batch) for batch in batches)))

    @cached_property
    def shared(self) -> SharedFactors:
        """The factors in flat form. Treat the arrays as read-only. A wide noisy-MAX gets its table only now."""
        for scope, _ in self._pairs:
            flat.table_starts(self.variables, equal_rows(np.array([scope], np.int64)))
        return _in_full(self._pairs)

    @cached_property
    def tables(self) -> Factors:
        """The same with a table for each factor."""
        return self.shared.copied(self.variables.cardinalities)

    @property
    def is_compact(self) -> bool:
        """Whether `tables` would be far larger than what the model holds."""
        if self._decomposed:
            return True
        entries = flat.table_sizes(self.variables.cardinalities, self.shared.scopes).sum()
        return bool(entries > max(_FEW_ENTRIES, 2 * len(self.shared.log_values)))

    @property
    def decomposed(self) -> FactorGraph:
        """With each wide noisy-MAX as a chain of new variables, which come last. This model, if it has none."""
        if self._decomposed is None:
            return self
        model, added = self._decomposed, self._decomposed.variables.state_starts[-1] - self.variables.state_starts[-1]
        return model if self.log_evidence is None else model.with_log_evidence(np.pad(self.log_evidence, (0, added)))

    def __repr__(self) -> str:
        observed = "" if self.log_evidence is None else ", with evidence"
        count = len(self._pairs if self._decomposed else self.factors)
        return f"FactorGraph({len(self.variables):,} variables, {count:,} factors{observed})"

    @property
    def cardinalities(self) -> Ints:
        return read_only(self.variables.cardinalities)

    @property
    def factors(self) -> Sequence[Factor]:
        """The (scope, weights) pairs, made on demand."""
        return _FactorList(self, self.shared)

    def given(self, evidence: Evidence) -> FactorGraph:
        """This model with more evidence. log Z then includes the evidence's weight."""
        starts = self.variables.state_starts
        log_evidence = np.zeros(starts[-1]) if self.log_evidence is None else self.log_evidence.copy()
        observed = observe(self.variables, evidence, log_evidence)
        for index in observed:
            if log_evidence[starts[index] : starts[index + 1]].max() == -np.inf:
                raise Infeasible(f"The evidence on variable {self.variables[index]!r} rules out all of its states.")
        return self.with_log_evidence(log_evidence) if observed else self

    def with_log_evidence(self, log_evidence: Floats | None) -> FactorGraph:
        """In place of this model's evidence, and unchecked."""
        observed = copy.copy(self)
        observed.log_evidence = log_evidence
        return observed

    def at_beta(self, beta: float) -> FactorGraph:
        """This model with every weight raised to the power beta. Zeros and evidence stay as they are."""
        require_number(beta, "beta")
        if beta == 1:
            return self
        scaled = self.shared.log_values.copy()
        with np.errstate(over="ignore"):
            np.multiply(scaled, beta, out=scaled, where=scaled > -np.inf)
        return FactorGraph(self.variables, self.shared._replace(log_values=scaled)).with_log_evidence(self.log_evidence)


def _in_full(pairs: list[tuple[list[int], Any]]) -> SharedFactors:
    return flat.from_pairs([(scope, table.table() if isinstance(table, NoisyMax) else table) for scope, table in pairs])


def _with_partial_maxima(variables: Variables, pairs: list[tuple[list[int], Any]]) -> FactorGraph:
    states: dict[Hashable, Any] = {label: variables.states(k) for k, label in enumerate(variables)}
    narrow = []
    for factor, (scope, table) in enumerate(pairs):
        if not isinstance(table, NoisyMax):
            narrow.append((scope, table))
            continue
        flat.require_distinct(variables, equal_rows(np.array([scope])))
        *parents, child = scope
        maxima = [*range(len(states), len(states) + len(parents) - 1), child]
        states |= {("noisy-MAX", factor, k): table.shape[-1] for k in range(1, len(parents))}
        for k, step in enumerate(table.steps()):
            narrow.append(([*maxima[:k][-1:], parents[k], maxima[k]], step))
    return FactorGraph(states, flat.from_pairs(narrow))


class PerFactor[Item](Sequence[Item]):
    """A flat array laid out like a model's tables, seen as one item for each factor."""

    def __init__(self, model: FactorGraph, tables: Factors | SharedFactors) -> None:
        self._model, self._tables = model, tables if isinstance(tables, SharedFactors) else tables.shared

    @property
    def flat(self) -> Ragged:
        return self._tables.copied(self._model.variables.cardinalities).log_tables

    def __len__(self) -> int:
        return self._tables.scopes.rows

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[factor] for factor in chosen]
        scopes, starts, values = self._tables
        shape = self._model.cardinalities[scopes.row(chosen)]
        return self._item(scopes.row(chosen), values[starts[chosen] :][: shape.prod()].reshape(shape))

    def __repr__(self) -> str:
        return repr(self[:]) if len(self) <= 10 else f"<{len(self):,} tables>"

    def _item(self, scope: Ints, table: Floats) -> Any:
        return table


class _FactorList(PerFactor[Factor]):
    def _item(self, scope: Ints, table: Floats) -> Factor:
        return Factor(tuple(self._model.variables[index] for index in scope), np.exp(table))
