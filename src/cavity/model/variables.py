"""The variables of a model: their labels, state counts and state names."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from numbers import Integral
from typing import Any

import numpy as np

from cavity.errors import InputError, TooLarge, UnknownVariable
from cavity.model.checks import MAX_TABLE_ENTRIES, as_integers, require_few_variables
from cavity.model.tabular import label_array
from cavity.numerics.arrays import Ints, ranges, starts_of
from cavity.numerics.memory import require_memory

SPIN_STATES = (-1, 1)


class Variables(Sequence[Hashable]):
    """A sequence of labels. Without labels, a variable's label is its index."""

    def __init__(
        self,
        cardinalities: Any,
        labels: Sequence[Hashable] | None = None,
        state_names: Sequence[Sequence[Hashable]] | None = None,
    ) -> None:
        self.cardinalities: Ints = as_integers(cardinalities, "The state counts").copy()
        if self.cardinalities.ndim != 1:
            raise InputError("The state counts must be a list with one number for each variable.")
        self._labels = range(len(self)) if labels is None else labels
        self._state_names = state_names
        require_few_variables(len(self))
        if len(self._labels) != len(self):
            raise InputError(f"There are {len(self._labels)} labels for {len(self)} variables.")
        if not isinstance(self._labels, range) and len(self._indices) != len(self):
            repeated = next(label for k, label in enumerate(self) if self._indices[label] != k)
            raise InputError(f"Two variables have the label {repeated!r}.")
        if self.cardinalities.min(initial=1) < 1:
            raise InputError(f"Variable {self[int(self.cardinalities.argmin())]!r} needs at least one state.")
        if self.cardinalities.max(initial=1) > MAX_TABLE_ENTRIES:
            widest = self[int(self.cardinalities.argmax())]
            raise TooLarge(f"Variable {widest!r} has more than the limit of {MAX_TABLE_ENTRIES:,} states.")
        self.state_starts = starts_of(self.cardinalities)
        require_memory(80.0 * self.state_starts[-1], "This number of states", "Use a smaller model.")

    @classmethod
    def of(cls, description: Any) -> Variables:
        """From a list of state counts, or a mapping from each label to its state count or its states' names."""
        if isinstance(description, Variables):
            return description
        if not isinstance(description, Mapping):
            return cls(description)
        names = [_state_names(label, states) for label, states in description.items()]
        return cls([len(states) for states in names], list(description), names)

    @classmethod
    def spins(cls, count: int, labels: Sequence[Hashable] | None = None) -> Variables:
        return cls(np.full(count, 2), labels, [SPIN_STATES] * count)

    def __len__(self) -> int:
        return len(self.cardinalities)

    def __getitem__(self, index: Any) -> Any:
        return self._labels[index]

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._labels)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    def __repr__(self) -> str:
        return f"Variables({self._labels!r})" if len(self) <= 20 else f"<{len(self):,} variables>"

    @cached_property
    def _indices(self) -> dict[Hashable, int]:
        return {label: index for index, label in enumerate(self._labels)}

    @property
    def are_binary(self) -> bool:
        return bool((self.cardinalities == 2).all())

    def _find(self, label: Any) -> int:
        try:
            if isinstance(self._labels, range) and isinstance(label, int | np.integer):
                return self._labels.index(int(label))
            return self._indices[label]
        except KeyError, TypeError, ValueError:
            return -1

    def __contains__(self, label: Any) -> bool:
        return self._find(label) >= 0

    def index(self, label: Any, *_: int) -> int:
        if (index := self._find(label)) < 0:
            examples = ", ".join(map(repr, self._labels[:3]))
            raise UnknownVariable(f"The model has no variable {label!r}. Its {len(self):,} labels begin {examples}.")
        return index

    def states(self, index: int) -> Sequence[Hashable]:
        return range(self.cardinalities[index]) if self._state_names is None else self._state_names[index]

    def label_array(self) -> Any:
        return label_array(self._labels)

    def state_array(self) -> Any:
        """The name of each state of each variable."""
        if self._state_names is None:
            return ranges(np.zeros(len(self), np.int64), self.cardinalities).values
        return label_array(chain.from_iterable(self._state_names))

    def state_index(self, index: int, state: Hashable) -> int:
        """Find a state by its name, by the spelling of its name, or by its index where no name looks like one."""
        names = self.states(index)
        if state in names:
            return names.index(state)
        if not isinstance(names, range) or isinstance(state, str):
            spellings, wanted = list(map(_spelling, names)), _spelling(state)
            if spellings.count(wanted) == 1:
                return spellings.index(wanted)
            indices: Sequence[Hashable] = range(len(names))
            misleads = any(each in indices and each != k for k, each in enumerate(spellings))
            if state in indices and not (misleads or isinstance(state, bool)):
                return indices.index(state)
        listed = f"0 to {len(names) - 1}" if isinstance(names, range) else ", ".join(map(repr, names))
        raise InputError(f"Variable {self[index]!r} has no state {state!r}. Its states are {listed}.")


def _spelling(state: Hashable) -> Hashable:
    """What stays of a name when a spreadsheet or a frame has read it: a truth value or a number, or its letters."""
    text = str(state).strip().casefold()
    with suppress(ValueError):
        return float(text)
    return {"yes": "true", "no": "false"}.get(text, text)


def _state_names(label: Hashable, states: Any) -> Sequence[Hashable]:
    if isinstance(states, Integral):
        return range(int(states))
    if not np.iterable(states) or len(set(states)) != len(tuple(states)):
        raise InputError(f"Variable {label!r} needs a number of states or a list of distinct state names.")
    return tuple(states.tolist() if isinstance(states, np.ndarray) else states)
