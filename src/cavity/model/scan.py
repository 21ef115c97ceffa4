"""What a scan over temperatures returns."""

from dataclasses import dataclass

from cavity.errors import InputError
from cavity.model.tabular import Columns, Tabular
from cavity.numerics.arrays import Floats

QUANTITIES = ("log_z", "energy", "entropy", "specific_heat", "magnetization", "susceptibility", "binder")


@dataclass(frozen=True, eq=False)
class Scan(Tabular):
    """A row for each beta. `scan["energy"]` is a column, and `scan["energy_error"]` its standard errors."""

    _summary = "method", "converged"

    method: str
    """"enumeration" or "annealing"."""
    converged: bool
    betas: Floats
    values: Floats
    errors: Floats
    """Both are (betas, QUANTITIES)."""

    def columns(self) -> Columns:
        columns = {"beta": self.betas}
        for name, values, errors in zip(QUANTITIES, self.values.T, self.errors.T, strict=True):
            columns |= {name: values, f"{name}_error": errors}
        return columns

    def __getitem__(self, name: str) -> Floats:
        if name not in (columns := self.columns()):
            raise InputError(f"A scan has no column {name!r}. Choose from {', '.join(columns)}.")
        return columns[name]

    def __len__(self) -> int:
        return len(self.betas)
