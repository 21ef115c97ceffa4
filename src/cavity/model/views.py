"""Flat results, looked up by label."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import cached_property, partial
from typing import Any

import numpy as np

from cavity.errors import InputError, UnknownVariable
from cavity.model.couplings import Couplings
from cavity.model.tabular import Columns, Tabular
from cavity.model.variables import SPIN_STATES, Variables
from cavity.numerics.arrays import Floats, Ints, Ragged, first_occurrences, read_only


class AnnotatedArray(np.ndarray):
    """An array that knows something more. Whatever is computed from it is a plain one."""

    def __getitem__(self, key: Any) -> Any:
        return np.asarray(self)[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return np.asarray(array)[()]

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class ByState(AnnotatedArray):
    """Probabilities whose last axis also takes a state's name, if that is text."""

    _find: Callable[[Hashable], int] | None = None

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__((..., self._find(key)) if isinstance(key, str) and self._find else key)[()]


def by_state(variables: Variables, index: int, probabilities: Floats) -> Floats:
    if isinstance(variables.states(index), range) or variables.states(index) is SPIN_STATES:
        return probabilities
    named = probabilities.view(ByState)
    named._find = partial(variables.state_index, index)
    return named


class Marginals:
    """One distribution for each variable. Like a pandas Series, it is indexed by label and iterates over values."""

    def __init__(self, variables: Variables, flat: Floats) -> None:
        self._variables, self._flat = variables, flat

    @property
    def flat(self) -> Ragged:
        return Ragged(self._variables.state_starts, read_only(self._flat))

    def __getitem__(self, label: Hashable) -> Floats:
        return by_state(self._variables, index := self._variables.index(label), self.flat.row(index))

    def __len__(self) -> int:
        return len(self._variables)

    def __iter__(self) -> Iterator[Floats]:
        return map(self.flat.row, range(len(self)))

    def __contains__(self, label: Hashable) -> bool:
        return label in self._variables

    def __repr__(self) -> str:
        return repr(dict(self.items())) if len(self) <= 20 else f"<marginals of {len(self):,} variables>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        """Shape (variables, states). States that a variable lacks have probability 0."""
        counts = self._variables.cardinalities
        table = np.zeros((len(self), counts.max(initial=0)), dtype)
        table[np.arange(table.shape[1]) < counts[:, None]] = self.flat.values
        return table

    def keys(self) -> Variables:
        return self._variables

    def values(self) -> list[Floats]:
        return list(self)

    def items(self) -> Iterator[tuple[Hashable, Floats]]:
        return zip(self._variables, self, strict=True)

    def tolist(self) -> list[list[float]]:
        values, starts = self.flat.values.tolist(), self.flat.starts.tolist()
        return [values[starts[k] : starts[k + 1]] for k in range(len(self))]


class EdgeValues(Mapping[tuple[Hashable, Hashable], float], Tabular):
    """A number for each edge, keyed by its two labels in either order."""

    def __init__(self, variables: Variables, edges: Ints, values: Floats) -> None:
        edges = np.sort(edges, axis=1)
        distinct = first_occurrences(edges @ [len(variables), 1])
        self._variables = variables
        self.edges: Ints = read_only(edges[distinct])
        """Variable indices, of shape (edges, 2)."""
        self.array: Floats = read_only(values[distinct])

    @cached_property
    def _positions(self) -> dict[tuple[int, int], int]:
        return {(i, j): k for k, (i, j) in enumerate(self.edges.tolist())}

    def __getitem__(self, pair: tuple[Hashable, Hashable]) -> float:
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise InputError(f"An edge is a pair of labels, not {pair!r}.")
        i, j = sorted(map(self._variables.index, pair))
        if (i, j) not in self._positions:
            raise UnknownVariable(f"{pair!r} is not an edge. result.correlation(a, b) takes any two spins.")
        return float(self.array[self._positions[i, j]])

    def __len__(self) -> int:
        return len(self.array)

    def __iter__(self) -> Iterator[tuple[Hashable, Hashable]]:
        return ((self._variables[i], self._variables[j]) for i, j in self.edges.tolist())

    def __repr__(self) -> str:
        return repr(dict(self)) if len(self) <= 20 else f"<values on {len(self):,} edges>"

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        """The values. NumPy would otherwise take the keys."""
        return np.array(self.array, dtype, copy=copy)

    def columns(self) -> Columns:
        i, j = self._variables.label_array()[self.edges.T]
        return {"i": i, "j": j, "value": self.array}

    def to_sparse(self) -> Any:
        """A symmetric scipy.sparse matrix, indexed by position."""
        return Couplings(len(self._variables), self.edges, self.array).to_sparse()

    def toarray(self) -> Floats:
        return np.asarray(self.to_sparse().toarray())
