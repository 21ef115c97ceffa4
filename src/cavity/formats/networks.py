"""What the formats of Bayesian networks share: named variables, each with one conditional table."""

import graphlib
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from cavity.errors import InputError, TooLarge
from cavity.model.checks import MAX_TABLE_ENTRIES
from cavity.model.factor_graph import FactorGraph
from cavity.numerics.arrays import Floats

# Tables are often typed with two or three decimals.
ROUNDING = 0.02


class Conditional(NamedTuple):
    line: int
    parents: Sequence[str]
    child: str
    table: Floats
    """A row for each state of the parents, of which the last runs fastest."""


class Network:
    """Collects declarations, each with its line."""

    def __init__(self) -> None:
        self.states: dict[str, list[str]] = {}
        self._lines: dict[str, int] = {}
        self._conditionals: dict[str, Conditional] = {}

    def declare(self, line: int, name: str, states: list[str]) -> None:
        if not name or name in self.states:
            raise InputError(f"Line {line}: The variable {name!r} needs a name of its own.")
        if not states or not all(states) or len(set(states)) < len(states):
            raise InputError(f"Line {line}: The variable {name!r} needs states with distinct names.")
        self.states[name], self._lines[name] = states, line

    def shape(self, line: int, parents: Sequence[str], child: str) -> tuple[int, int]:
        """The rows and columns that a table must have."""
        for place, name in enumerate(scope := [*parents, child]):
            if name not in self.states or name in scope[:place]:
                raise InputError(f"Line {line}: The variable {name!r} is not declared, or is named twice here.")
        rows, columns = math.prod(len(self.states[name]) for name in parents), len(self.states[child])
        if rows * columns > MAX_TABLE_ENTRIES:
            raise TooLarge(f"Line {line}: The table of {child!r} passes the limit of {MAX_TABLE_ENTRIES:,} entries.")
        return rows, columns

    def define(self, conditional: Conditional, lines: Mapping[int, int] | None = None) -> None:
        """`lines` has those of the rows that have their own."""
        line, _, child, table = conditional
        if self._conditionals.setdefault(child, conditional) is not conditional:
            raise InputError(f"Line {line}: This is a second table for {child!r}. Keep one.")
        totals = np.clip(table, -1, 1e6).sum(axis=1)
        if (faulty := ~(abs(totals - 1) <= ROUNDING) | (table < 0).any(axis=1)).any():
            row = int(faulty.argmax())
            raise InputError(
                f"Line {(lines or {}).get(row, line)}: The probabilities of {child!r} must not be negative and must "
                f"add up to 1, but one row adds up to {totals[row]:g}. Check the numbers and their order."
            )

    def model(self) -> FactorGraph:
        """Factor k is the table of variable k, which comes last in its scope."""
        if not self.states:
            raise InputError("The file declares no variable.")
        for name in (name for name in self.states if name not in self._conditionals):
            raise InputError(f"Line {self._lines[name]}: {name!r} has no table. The file may be truncated.")
        conditionals = [self._conditionals[name] for name in self.states]
        try:
            graphlib.TopologicalSorter({each.child: each.parents for each in conditionals}).prepare()
        except graphlib.CycleError as error:
            name = error.args[1][0]
            raise InputError(f"Line {self._conditionals[name].line}: {name!r} is its own ancestor.") from None
        return FactorGraph(self.states, [([*each.parents, each.child], each.table.ravel()) for each in conditionals])


def probabilities(line: int, text: str, count: int) -> list[float]:
    """Exactly `count` numbers, with commas or spaces between them."""
    words = text.replace(",", " ").split()
    try:
        numbers = list(map(float, words))
    except ValueError as error:
        raise InputError(f"Line {line}: {str(error).partition(': ')[2][:30]} is not a number.") from None
    if len(numbers) != count:
        raise InputError(f"Line {line}: There must be {count:,} probabilities here, not {len(numbers):,}.")
    if 0 in numbers and ("e-" in text or "E-" in text):
        for word, number in zip(words, numbers, strict=True):
            if not number and float(word.lower().partition("e")[0]):
                raise InputError(f"Line {line}: {word!r} is too small to hold. Write 0, or at least 1e-300.")
    return numbers
