"""A joint state, and how far from the best it can be."""

from collections.abc import Hashable
from dataclasses import dataclass

from cavity.model.factor_graph import FactorGraph
from cavity.model.tabular import Columns, Tabular
from cavity.model.variables import Variables
from cavity.numerics.arrays import Ints, read_only


@dataclass(frozen=True, eq=False)
class Mode(Tabular):
    _summary = "method", "details", "log_weight", "upper_bound", "optimal"

    model: FactorGraph
    method: str
    """"exact" if the state is `optimal`, or "search" if a better one may exist."""
    details: str
    """What found the state, and what gave the bound."""
    variables: Variables
    """The model's, or those of a marginal mode in the order asked for."""
    state: Ints
    """One state index for each of `variables`."""
    log_weight: float
    """Evidence included, and any other variables summed out. Less log Z, it is the state's log probability."""
    upper_bound: float
    """No state has a greater log weight. In a list of best states, no state of this rank."""
    optimal: bool
    """Whether that is proved to be this state's, to eleven digits of the terms that make it up."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "state", read_only(self.state))

    @property
    def gap(self) -> float:
        """The most nats that a better state could gain."""
        return self.upper_bound - self.log_weight

    @property
    def assignment(self) -> dict[Hashable, Hashable]:
        """Each variable's label and the name of its state."""
        return dict(zip(*(column.tolist() for column in self.columns().values()), strict=True))

    def columns(self) -> Columns:
        names = self.variables.state_array()[self.variables.state_starts[:-1] + self.state]
        return {"variable": self.variables.label_array(), "state": names}
