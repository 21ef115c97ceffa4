"""What inference returns."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple, Protocol

import numpy as np

from cavity.errors import InputError, TooLarge
from cavity.model.checks import MAX_TABLE_ENTRIES
from cavity.model.factor_graph import FactorGraph, PerFactor
from cavity.model.factors import Factors
from cavity.model.tabular import Columns, Tabular
from cavity.model.variables import SPIN_STATES, Variables
from cavity.model.views import AnnotatedArray, EdgeValues, Marginals
from cavity.numerics.arrays import Floats, Ints, read_only

# Of a converged iteration, relative to log Z.
_ROUNDING = 1e-7


class LogZ(NamedTuple):
    value: float | None
    error: float | None
    bounds: tuple[float, float]
    withheld: str = ""
    """Why there is no value, though the method gave one."""


class Step(NamedTuple):
    """Something that the default tried or decided."""

    method: str
    work: float
    """Counted in units of about a nanosecond."""
    error: float | None
    """The method's own estimate."""
    outcome: str


class Solved(Protocol):
    """What a method keeps of its work, for later questions and warm starts."""

    def log_z(self) -> LogZ: ...

    def energy(self) -> float | None: ...

    def factor_marginals(self, by_response: bool = False) -> Floats: ...

    def covariance(self, first: int, second: int) -> Floats: ...

    def joint(self, variables: list[int]) -> Floats: ...


@dataclass(frozen=True, eq=False)
class Result(Tabular):
    _summary = "method", "details", "converged", "error_estimate", "log_z", "energy", "entropy"

    model: FactorGraph
    method: str
    """The method that gave this answer; never "auto"."""
    marginals: Marginals = field(repr=False)
    solved: Solved = field(repr=False)
    details: str = ""
    """Its regions, clamping or sampling move, where they are not its defaults."""
    converged: bool = True
    iterations: int = 0
    eta: float | None = None
    """The strength of the loop correction that converged, or None for other methods."""
    error_estimate: float | None = 0.0
    """The mean absolute error of the marginals: 0 if they are exact, and None where it is unknown."""
    factor_error_estimate: float | None = 0.0
    """The same for the marginals of the factors on several variables."""
    standard_errors: Marginals | None = field(default=None, repr=False)
    """Of the marginals, where they come from sampling."""
    trace: tuple[Step, ...] = field(default=(), repr=False)
    """What `auto` or `approx` tried, and why it chose this answer."""

    @property
    def variables(self) -> Variables:
        """Those of the model, or the targets if any were named."""
        return self.marginals.keys()

    @cached_property
    def _log_z(self) -> LogZ:
        return self.solved.log_z()

    @property
    def log_z(self) -> float | None:
        """The natural log of the sum of all weights, evidence included. None if the method has none, or `withheld`."""
        return self._log_z.value

    @property
    def log_z_error(self) -> float | None:
        """A standard error, or an estimate of that size: 0 if log Z is exact, and None where it is unknown."""
        return self._log_z.error

    @property
    def log_z_bounds(self) -> tuple[float, float]:
        """Low and high, which hold for certain. The method mini-bucket gives tighter ones."""
        return self._log_z.bounds

    @cached_property
    def energy(self) -> float | None:
        """The mean of minus the log weight. For an Ising model that is beta times the mean energy."""
        return self.solved.energy()

    @property
    def entropy(self) -> float | None:
        """In nats: log Z + energy. None if that is negative by more than its error."""
        if self.log_z is None or self.energy is None:
            return None
        slack = 3 * (self.log_z_error or 0) + _ROUNDING * (1 + abs(self.log_z))
        return max(self.log_z + self.energy, 0.0) if self.log_z + self.energy >= -slack else None

    @property
    def withheld(self) -> str:
        """Why log Z or the entropy is None, though the method gave one. Empty if nothing is withheld."""
        is_negative = self.log_z is not None and self.energy is not None and self.entropy is None
        return (
            "The entropy came out negative, so log Z or the energy is wrong." if is_negative else self._log_z.withheld
        )

    @cached_property
    def factor_marginals(self) -> PerFactor[Floats]:
        """For each factor of the model, a distribution with the shape of its table."""
        scopes, tables = self.model.tables
        return PerFactor(self.model, Factors(scopes, tables.holding(read_only(self.solved.factor_marginals()))))

    @cached_property
    def magnetizations(self) -> Floats | None:
        """<s_i> in the variables' order, with state 0 as -1 and state 1 as +1. None unless all are binary."""
        flat = self.marginals.flat.values
        return read_only(flat[1::2] - flat[::2]) if self.variables.are_binary else None

    @cached_property
    def correlations(self) -> EdgeValues | None:
        """<s_i s_j> - <s_i><s_j> for each factor on two variables. None unless all are binary."""
        if not self.model.variables.are_binary:
            return None
        scopes = self.model.tables.scopes
        pairs = np.flatnonzero(scopes.lengths == 2)
        tables = self.model.tables.log_tables.holding(self.solved.factor_marginals(by_response=True))
        down_down, down_up, up_down, up_up = tables.take(pairs).values.reshape(-1, 4).T
        edges = scopes.take(pairs).values.reshape(-1, 2)
        return EdgeValues(self.model.variables, edges, 4 * (down_down * up_up - down_up * up_down))

    def probability(self, label: Hashable, state: Hashable) -> float:
        """Of one state, found as evidence finds it: by its name, whatever its type, or else by its index."""
        return float(self.marginals[label][self.variables.state_index(self.variables.index(label), state)])

    def joint(self, *labels: Hashable) -> Floats:
        """The distribution of any few variables, with an axis for each, in that order.

        >>> from cavity import infer, ising
        >>> infer(ising([[0, 0.5], [0.5, 0]])).joint(0, 1).round(2).tolist()
        [[0.37, 0.13], [0.13, 0.37]]
        """
        variables = list(map(self.model.variables.index, labels))
        if not variables or len(set(variables)) < len(variables):
            raise InputError("A joint distribution needs one or more variables, each named once: joint('a', 'b').")
        if (size := self.model.cardinalities[variables].prod(dtype=np.float64)) > MAX_TABLE_ENTRIES:
            raise TooLarge(f"These variables have {size:.3g} joint states and the limit is {MAX_TABLE_ENTRIES:,}.")
        return self.solved.joint(variables)

    def covariance(self, a: Hashable, b: Hashable) -> Floats:
        """p(x_a, x_b) - p(x_a) p(x_b) for any two variables, as a table. Calls that share `a` share their work."""
        return self.solved.covariance(self.model.variables.index(a), self.model.variables.index(b))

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
        members = scopes.holding(self.model.variables.label_array()[scopes.values])
        for factor in np.flatnonzero(scopes.lengths > 1).tolist():
            graph.add_edges_from(combinations(members.row(factor).tolist(), 2))
        if self.magnetizations is not None and self.correlations is not None:
            networkx.set_node_attributes(
                graph, dict(zip(labels, self.magnetizations.tolist(), strict=True)), "magnetization"
            )
            edges = (column.tolist() for column in self.correlations.columns().values())
            graph.add_weighted_edges_from(zip(*edges, strict=True), "correlation")
        graph.remove_nodes_from(graph.nodes - set(labels))
        return graph


class Samples(AnnotatedArray):
    """State indices, with a row for each sample."""

    method = ""
    """"exact", or how they were drawn otherwise."""

    def __new__(cls, states: Ints, method: str) -> Samples:
        samples = np.ascontiguousarray(states).view(cls)
        samples.method = method
        return samples

    @property
    def exact(self) -> bool:
        """Whether they are independent draws from the model itself."""
        return self.method == "exact"

    def __reduce__(self) -> tuple[Any, ...]:
        return Samples, (np.asarray(self), self.method)
