"""What inference returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, Protocol

import numpy as np

from cavity.errors import InputError
from cavity.model.factor_graph import FactorGraph, PerFactor
from cavity.model.tabular import Columns, Tabular
from cavity.model.variables import SPIN_STATES, Variables
from cavity.model.views import EdgeValues, Marginals
from cavity.numerics.arrays import Floats, Ints


class Solved(Protocol):
    """What a method keeps of its work, for later questions and warm starts."""

    def factor_marginals(self, by_response: bool = False) -> Floats: ...

    def covariance(self, first: int, second: int) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Result(Tabular):
    _summary = "method", "details", "converged", "error_estimate", "log_z", "energy", "entropy"

    model: FactorGraph
    method: str
    """The method that gave this answer; never "auto"."""
    details: str
    """Its regions, clamping or sampling move, where they are not its defaults."""
    converged: bool
    iterations: int
    log_z: float | None
    """The natural log of the sum of all weights, evidence included."""
    energy: float
    """The mean of minus the log weight. For an Ising model that is beta times the mean energy."""
    eta: float | None
    """The strength of the loop correction that converged, or None for other methods."""
    error_estimate: float | None
    """The mean absolute error of the marginals: 0 if they are exact, and None where it is unknown."""
    factor_error_estimate: float | None
    """The same for the marginals of the factors on several variables."""
    marginals: Marginals = field(repr=False)
    standard_errors: Marginals | None = field(repr=False)
    """Of the marginals, where they come from sampling."""
    solved: Solved = field(repr=False)

    @property
    def variables(self) -> Variables:
        return self.model.variables

    @cached_property
    def factor_marginals(self) -> PerFactor[Floats]:
        """For each factor of the model, a distribution with the shape of its table."""
        return PerFactor(self.model, self.model.tables.log_tables.holding(self.solved.factor_marginals()))

    @property
    def entropy(self) -> float | None:
        """In nats: log Z + energy."""
        return None if self.log_z is None else self.log_z + self.energy

    @cached_property
    def magnetizations(self) -> Floats | None:
        """<s_i> in the variables' order, with state 0 as -1 and state 1 as +1. None unless all are binary."""
        flat = self.marginals.flat.values
        return flat[1::2] - flat[::2] if self.variables.are_binary else None

    @cached_property
    def correlations(self) -> EdgeValues | None:
        """<s_i s_j> - <s_i><s_j> for each factor on two variables. None unless all are binary."""
        if not self.variables.are_binary:
            return None
        scopes = self.model.tables.scopes
        pairs = np.flatnonzero(scopes.lengths == 2)
        tables = self.model.tables.log_tables.holding(self.solved.factor_marginals(by_response=True))
        down_down, down_up, up_down, up_up = tables.take(pairs).values.reshape(-1, 4).T
        edges = scopes.take(pairs).values.reshape(-1, 2)
        return EdgeValues(self.variables, edges, 4 * (down_down * up_up - down_up * up_down))

    def covariance(self, a: Hashable, b: Hashable) -> Floats:
        """p(x_a, x_b) - p(x_a) p(x_b) for any two variables, as a table. Calls that share `a` share their work."""
        return self.solved.covariance(self.variables.index(a), self.variables.index(b))

    def correlation(self, a: Hashable, b: Hashable) -> float:
        """<s_a s_b> - <s_a><s_b> for any two binary variables."""
        covariance = self.covariance(a, b)
        if covariance.shape != (2, 2):
            raise InputError(f"Variables {a!r} and {b!r} are not both binary. Use result.covariance.")
        return float(SPIN_STATES @ covariance @ SPIN_STATES)

    def columns(self) -> Columns:
        """A row for each state of each variable."""
        variables, flat = self.variables, self.marginals.flat
        columns = {"variable": flat.spread(variables.label_array()), "state": variables.state_array()}
        errors = {} if self.standard_errors is None else {"standard_error": self.standard_errors.flat.values}
        return columns | {"probability": flat.values} | errors

    def to_networkx(self) -> Any:
        """Variables that share a factor are linked. Nodes have `marginal`, by state name.

        If all are binary, nodes also have `magnetization`, and the edges of two-variable factors `correlation`.
        """
        import networkx

        graph, labels, scopes = networkx.Graph(), self.variables, self.model.tables.scopes
        for index, marginal in enumerate(self.marginals.tolist()):
            graph.add_node(labels[index], marginal=dict(zip(labels.states(index), marginal, strict=True)))
        members = scopes.holding(labels.label_array()[scopes.values])
        for factor in np.flatnonzero(scopes.lengths > 1).tolist():
            graph.add_edges_from(combinations(members.row(factor).tolist(), 2))
        if self.magnetizations is not None and self.correlations is not None:
            networkx.set_node_attributes(
                graph, dict(zip(labels, self.magnetizations.tolist(), strict=True)), "magnetization"
            )
            edges = (column.tolist() for column in self.correlations.columns().values())
            graph.add_weighted_edges_from(zip(*edges, strict=True), "correlation")
        return graph


@dataclass(frozen=True, eq=False)
class Mode(Tabular):
    _summary = "method", "log_weight"

    model: FactorGraph
    method: str
    """"exact", or "search" if a better state may exist."""
    state: Ints
    """One state index for each variable."""
    log_weight: float
    """Evidence included. Less log Z, it is the state's log probability."""

    @property
    def assignment(self) -> dict[Hashable, Hashable]:
        """Each variable's label and the name of its state."""
        return dict(zip(*(column.tolist() for column in self.columns().values()), strict=True))

    def columns(self) -> Columns:
        variables = self.model.variables
        names = variables.state_array()[variables.state_starts[:-1] + self.state]
        return {"variable": variables.label_array(), "state": names}
