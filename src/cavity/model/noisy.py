"""Noisy-MAX and noisy-OR: conditional tables that take room in proportion to their parents."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.model.checks import ROUNDING_OF_TABLES, as_finite
from cavity.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class NoisyMax:
    """The child takes the highest of the states that the leak and each parent cause independently."""

    causes: tuple[Floats, ...]
    """For each parent, P(the state that it causes | its own state)."""
    leak: Floats

    @property
    def shape(self) -> tuple[int, ...]:
        return (*(len(cause) for cause in self.causes), len(self.leak))

    def steps(self) -> list[Floats]:
        """P(highest so far | highest before, parent) for each parent in turn. The first starts from the leak."""
        states = np.arange(len(self.leak))
        highest = np.maximum.outer(states, states)[..., None] == states
        first, *others = (np.einsum("pc,bch->bph", cause, highest) for cause in self.causes)
        return [np.tensordot(self.leak, first, 1), *others]

    def table(self) -> Floats:
        table, *others = self.steps()
        for step in others:
            table = np.tensordot(table, step, 1)
        return table


def noisy_max(causes: Any, leak: Any = None) -> NoisyMax:
    """The weights of a factor on (parents..., child), whose child takes the highest state that any parent causes.

    Args:
        causes: For each parent a table with a row for each of its states: the distribution of the state that it causes.
        leak: The distribution of the child's state with no cause. None is always its first state.

    >>> noisy_max([[[1, 0, 0], [0.2, 0.5, 0.3]]]).table()[1].tolist()
    [0.2, 0.5, 0.3]
    """
    tables = [as_finite(cause, "Each cause") for cause in causes] if np.iterable(causes) else []
    if not tables or any(table.ndim != 2 or not table.size for table in tables):
        raise InputError("A noisy-MAX needs a table for each parent, with a row for each of the parent's states.")
    states = tables[0].shape[1]
    leak = np.eye(1, states)[0] if leak is None else as_finite(leak, "The leak")
    for table in (*tables, leak[None]):
        if table.shape[1:] != (states,) or table.min() < 0 or abs(table.sum(axis=1) - 1).max() > ROUNDING_OF_TABLES:
            raise InputError(f"The leak and each row of each cause must be {states} probabilities that sum to 1.")
    return NoisyMax(tuple(table.copy() for table in tables), leak.copy())


def noisy_or(strengths: Any, leak: float = 0.0) -> NoisyMax:
    """The weights of a factor on binary (parents..., child). In each, the second state means present.

    Args:
        strengths: For each parent, the probability that it brings about the child when present.
        leak: The probability of the child when no parent is present.

    >>> noisy_or([0.5, 0.8]).table()[..., 1].round(2).tolist()
    [[0.0, 0.8], [0.5, 0.9]]
    """
    strengths, leaks = as_finite(strengths, "The strengths"), as_finite(leak, "The leak")
    if strengths.ndim != 1 or leaks.ndim or abs(np.append(strengths, leaks) - 0.5).max() > 0.5:
        raise InputError("A noisy-OR needs one strength for each parent and one leak, all from 0 to 1.")
    return noisy_max([[[1, 0], [1 - strength, strength]] for strength in strengths], [1 - leaks, leaks])
