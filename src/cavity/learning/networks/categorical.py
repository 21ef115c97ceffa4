"""A fitted network of variables with any number of categories."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from cavity.formats.observations import places_of
from cavity.learning.networks.features import Parameters
from cavity.learning.networks.fit import NetworkFit
from cavity.model.factor_graph import FactorGraph
from cavity.model.variables import Variables
from cavity.numerics.arrays import Floats, read_only


class EdgeTable(NamedTuple):
    rows: tuple[Hashable, ...]
    columns: tuple[Hashable, ...]
    """The categories of the first variable and of the second."""
    log_weights: Floats
    """Each row and column sums to 0."""
    errors: Floats


@dataclass(frozen=True, eq=False)
class CategoricalFit(NetworkFit):
    """p(x) ~ exp(sum over the edges of table(i, j).log_weights[x_i, x_j] + sum_i field(i)[x_i]).

    `J` and `h` sum up each table by its root mean square, with the sign of its trend if the categories are ordered.
    """

    _weight = "strength"

    blocks: Parameters = field(repr=False)

    @property
    def parameters(self) -> Parameters:
        return Parameters(*map(read_only, self.blocks))

    @property
    def categories(self) -> dict[Hashable, tuple[Hashable, ...]]:
        assert self.data is not None
        return dict(zip(self.variables, self.data.coding, strict=True))

    @cached_property
    def model(self) -> FactorGraph:
        """With the categories as states."""
        return self.task.features.model(self.blocks, np.argwhere(np.triu(self.J)), Variables.of(self.categories))

    def table(self, first: Hashable, second: Hashable) -> EdgeTable:
        """The log weight of each two categories of these variables, with its standard error."""
        assert self.data is not None
        assert self.support is not None
        assert self.support.cells is not None
        features, (i, j) = self.task.features, places_of((first, second), self.variables)
        block = self.blocks.J[features.span(i), features.span(j)]
        cells = tuple(slice(features.starts[k] + k, features.starts[k + 1] + k + 1) for k in (i, j))
        log_weights = features.contrasts(i) @ block @ features.contrasts(j).T
        return EdgeTable(self.data.coding[i], self.data.coding[j], log_weights, self.support.cells[cells].copy())

    def field(self, variable: Hashable) -> dict[Hashable, float]:
        """The log weight of each of its categories. They sum to 0."""
        assert self.data is not None
        features, (i,) = self.task.features, places_of((variable,), self.variables)
        log_weights = features.contrasts(i) @ self.blocks.h[features.span(i)]
        return dict(zip(self.data.coding[i], log_weights.tolist(), strict=True))
