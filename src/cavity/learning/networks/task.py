"""What a learning method is given and what it returns."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cavity.errors import InputError
from cavity.learning.networks.features import Features
from cavity.model.observations import Moments, Observations
from cavity.numerics.arrays import Flags, Floats

_MOST_NAMED = 6


@dataclass(frozen=True, eq=False)
class Task:
    source: Observations | Moments
    links: Flags
    """Which pairs may be coupled: symmetric, and false on the diagonal."""
    given_features: Features | None = None

    @cached_property
    def moments(self) -> Moments:
        return self.source if isinstance(self.source, Moments) else Moments.of(self.source)

    @cached_property
    def features(self) -> Features:
        if self.given_features:
            return self.given_features
        if isinstance(self.source, Moments):
            return Features.of_spins(self.source.means)
        return Features(self.source.frequencies, self.source.ordered)

    @property
    def rows(self) -> float:
        return np.inf if isinstance(self.source, Moments) else self.source.rows

    @property
    def is_complete(self) -> bool:
        return bool(np.count_nonzero(self.links) == len(self.links) * (len(self.links) - 1))

    def named_pairs(self, flags: Flags) -> str:
        """The flagged links, for a message; empty if there are none."""
        labels: Sequence[Hashable] = self.source.variables
        pairs = np.argwhere(np.triu(flags | flags.T) & self.links)
        listed = ", ".join(f"({labels[i]!r}, {labels[j]!r})" for i, j in pairs[:_MOST_NAMED].tolist())
        return listed + (f" and {len(pairs) - _MOST_NAMED:,} more" if len(pairs) > _MOST_NAMED else "")

    def require_seen(self, moments: Moments, advice: str) -> None:
        """Refuse pairs that lack one of their four joint states, for a method with no penalty."""
        tables = (moments.pair_probabilities(*states) for states in ((1, 1), (1, -1), (-1, -1)))
        if pairs := self.named_pairs(np.logical_or.reduce([table < 1e-14 for table in tables])):
            raise InputError(f"The pairs {pairs} lack a joint state, so their coupling is infinite. {advice}")


class Settings(NamedTuple):
    method: str
    l2: float = 0.0
    l1: float = 0.0
    pseudocount: float = 0.0
    joint: bool = False
    expectations: str = "auto"
    seed: int = 0
    fdr: float | None = None
    """The false discovery rate at which edges are chosen, or None if they are not."""


class Support(NamedTuple):
    """Matrices over the variables, with the fields on the diagonal."""

    errors: Floats
    p_values: Floats
    cells: Floats | None
    """With more than two categories: the errors of the tables of log weights, with a row for each category."""


class Estimate(NamedTuple):
    J: Floats
    h: Floats
    iterations: int = 0
    details: str = ""
    support: Support | None = None
