"""Many rows of evidence, and the answers to them."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.model.evidence import findings_of, interpret
from cavity.model.result import Result
from cavity.model.tabular import Columns, Tabular
from cavity.model.variables import Variables
from cavity.model.views import by_state
from cavity.numerics.arrays import Flags, Floats, Ints, Ragged, group_by, ranges, read_only

# A soft finding this unlikely is kept apart from an impossible one.
_LEAST_LIKELIHOOD = 1e-300


@dataclass(frozen=True, eq=False)
class Cases:
    variables: Variables
    observed: Ragged
    """The variables whose state each row gives."""
    states: Ints
    """Laid out like `observed`."""
    soft: dict[int, list[tuple[int, Floats]]]
    """For the rows that have any, variables and log weights on their states."""

    @classmethod
    def of(cls, variables: Variables, count: int, findings: Ints, soft: dict[int, list[tuple[int, Floats]]]) -> Cases:
        """Each line of `findings` is a row, a variable and its state."""
        rows, observed, states = findings.reshape(-1, 3).T
        places = group_by(np.ascontiguousarray(rows), count)
        return cls(variables, places.holding(observed[places.values]), states[places.values], soft)

    @classmethod
    def from_mappings(cls, variables: Variables, rows: Iterable[Any]) -> Cases:
        known: dict[Any, tuple[int, Any]] = {}
        findings: list[int] = []
        soft: dict[int, list[tuple[int, Floats]]] = {}
        number = -1
        for number, row in enumerate(rows):
            try:
                for label, seen in findings_of(row):
                    key = (label, type(seen), seen) if isinstance(seen, str | int) else None
                    if key is None or key not in known:
                        known[key] = (index := variables.index(label)), interpret(variables, index, seen)
                    index, finding = known[key]
                    if isinstance(finding, int):
                        findings += number, index, finding
                    elif finding is not None:
                        soft.setdefault(number, []).append((index, finding))
            except InputError as error:
                raise InputError(f"Row {number}: {error}") from None
        return cls.of(variables, number + 1, np.array(findings, np.int64), soft)

    def __len__(self) -> int:
        return self.observed.rows

    def evidence(self, row: int) -> dict[Hashable, Any]:
        """As `infer` takes it."""
        variables, states = self.variables, self.observed.holding(self.states).row(row).tolist()
        hard = {
            variables[k]: variables.states(k)[x] for k, x in zip(self.observed.row(row).tolist(), states, strict=True)
        }
        return hard | {variables[k]: np.exp(logs) for k, logs in self.soft.get(row, ())}

    @property
    def involved(self) -> Ints:
        """The variables that any row says something of."""
        soft = np.array([variable for row in self.soft.values() for variable, _ in row], np.int64)
        return np.union1d(self.observed.values, soft)

    def fill_likelihoods(self, first: int, rows: Floats) -> Floats:
        """For the rows from `first` on, with a column for each state. Returns the log of what each was divided by."""
        starts, observed = self.variables.state_starts, self.observed.between(first, first + len(rows))
        owners, states = (
            observed.owners(),
            ranges(starts[observed.values], self.variables.cardinalities[observed.values]),
        )
        rows[:], log_scales = 1.0, np.zeros(len(rows))
        rows[states.spread(owners), states.values] = 0.0
        rows[owners, starts[observed.values] + self.states[self.observed.starts[first] :][: len(owners)]] = 1.0
        for row in range(len(rows)) if self.soft else ():
            for variable, logs in self.soft.get(first + row, ()):
                log_scales[row] += (top := logs.max() if logs.max() > -np.inf else 0.0)
                likelihoods = np.maximum(np.exp(logs - top), _LEAST_LIKELIHOOD) * (logs > -np.inf)
                rows[row, starts[variable] : starts[variable + 1]] = likelihoods
        return log_scales


class RowMarginals(Mapping[Hashable, Floats]):
    """For each label, an array with a line for each row of evidence and a column for each state."""

    def __init__(self, variables: Variables, flat: Floats) -> None:
        self.variables, self._flat = variables, flat

    @property
    def flat(self) -> Floats:
        """The columns of all variables side by side."""
        return read_only(self._flat)

    def __getitem__(self, label: Hashable) -> Floats:
        index, starts = self.variables.index(label), self.variables.state_starts
        return by_state(self.variables, index, self.flat[:, starts[index] : starts[index + 1]])

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.variables)

    def __len__(self) -> int:
        return len(self.variables)

    def __repr__(self) -> str:
        return f"<marginals of {len(self):,} variables in {len(self._flat):,} rows>"


@dataclass(frozen=True, eq=False)
class Results(Tabular):
    """The answers to many rows of evidence. `results[k]` works out the whole `Result` of one."""

    marginals: RowMarginals
    """All zeros in an impossible row."""
    log_z: Floats
    """For a Bayesian network, the log probability of the row.

    -inf if it is impossible, and masked if it is withheld.
    """
    error_estimate: Floats
    """0 where the answer is exact, and masked where it is unknown."""
    approximate: dict[int, Result] = field(repr=False)
    """The rows that were too wide to be exact."""
    infer_row: Callable[[int], Result] = field(repr=False)

    @property
    def variables(self) -> Variables:
        return self.marginals.variables

    @property
    def impossible(self) -> Flags:
        """Whether each row has probability zero."""
        return np.ma.filled(self.log_z == -np.inf, False)

    def __len__(self) -> int:
        return len(self.log_z)

    def __getitem__(self, row: int) -> Result:
        row = range(len(self))[row]
        return self.approximate.get(row) or self.infer_row(row)

    def columns(self) -> Columns:
        """A line for each row, with a column `label=state` for each state. An impossible row has empty cells."""
        variables = self.variables
        labels = np.repeat(variables.label_array(), variables.cardinalities)
        names = [f"{label}={state}" for label, state in zip(labels, variables.state_array(), strict=True)]
        if len(set(names)) < len(names):
            raise InputError("Two states would get the same heading. Use results.marginals, or rename them.")
        cells = np.where(self.impossible, np.nan, self.marginals.flat.T)
        figures = {"log_z": self.log_z, "error_estimate": self.error_estimate}
        summary = {name: np.ma.filled(values, np.nan) for name, values in figures.items()}
        return (
            {"row": np.arange(len(self)), "impossible": self.impossible}
            | summary
            | dict(zip(names, cells, strict=True))
        )
