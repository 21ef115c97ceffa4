"""A fitted network of binary variables."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cavity.errors import InputError
from cavity.formats.observations import places_of
from cavity.learning.networks.features import Parameters
from cavity.learning.networks.fit import Intervals, NetworkFit
from cavity.model.checks import as_finite
from cavity.model.couplings import couplings_of
from cavity.model.factor_graph import FactorGraph
from cavity.model.pairwise import ising
from cavity.model.tabular import Columns
from cavity.numerics.arrays import Floats


class Recovery(NamedTuple):
    """Against the true parameters, with beta absorbed in both (5.73). A ratio is None if the truth is all zero."""

    coupling_error: float | None
    field_error: float | None
    auc: float | None
    """The chance that a true edge has a larger |J| than a missing one."""


@dataclass(frozen=True, eq=False)
class IsingFit(NetworkFit):
    """p(s) ~ exp(sum_{i<j} J_ij s_i s_j + sum_i h_i s_i) for s = -1 or +1, whatever the data's coding."""

    _weight = "value"

    @cached_property
    def model(self) -> FactorGraph:
        return ising(couplings_of(self.J.copy())._replace(labels=self.variables), self.h)

    @property
    def parameters(self) -> Parameters:
        return Parameters(self.J, self.h)

    def columns(self, intervals: Intervals | None = None) -> Columns:
        """An edge list. The fields come first, as rows with i = j, so that a reader meets the variables in order."""
        i, j = (np.append(np.arange(len(self.h)), ends) for ends in self._listed_pairs(intervals))
        ends = intervals and intervals.J + intervals.h[:, None] * np.eye(len(self.h))
        return self._rows(i, j, self.J + np.diag(self.h), ends)

    def to_networkx(self) -> Any:
        """Nodes have their `field`. Edges have their `weight`, and if they were tested their `error` and `p_value`."""
        graph = super().to_networkx()
        graph.add_nodes_from((name, {"field": h}) for name, h in zip(self.variables, self.h.tolist(), strict=True))
        return graph

    def zero_one(self) -> tuple[Floats, Floats]:
        """The couplings and thresholds of the same model for x = 0 or 1."""
        return 4 * self.J, 2 * (self.h - self.J.sum(axis=1))

    def against(self, J: Any, h: Any) -> Recovery:
        """The thesis's measures of how well known parameters were recovered."""
        # This takes half a second to import.
        from scipy.stats import rankdata

        given, names = couplings_of(J), list(self.variables)
        truth, fields = given.to_sparse().toarray(), as_finite(h.reindex(names) if hasattr(h, "loc") else h, "h")
        if given.labels is not None and set(given.labels) == set(names):
            truth = truth[np.ix_(*[places_of(names, given.labels)] * 2)]
        if truth.shape != self.J.shape or fields.shape not in ((), self.h.shape):
            raise InputError(f"The true J and h must be for {len(self.h):,} spins.")
        pairs = np.triu_indices(len(self.h), 1)
        is_edge, ranks = truth[pairs] != 0, rankdata(abs(self.J[pairs]))
        edges, others = is_edge.sum(), (~is_edge).sum()
        return Recovery(
            _rms((self.J - truth)[pairs]) / _rms(truth[pairs]) if edges else None,
            _rms(self.h - fields) / _rms(fields) if fields.any() else None,
            float((ranks[is_edge].mean() - (edges + 1) / 2) / others) if edges and others else None,
        )


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
