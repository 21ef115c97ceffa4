"""The simulator's parameters. The file covid.toml beside this one has the defaults and says what each means."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from cavity.errors import InputError
from cavity.formats.files import PathLike, about
from cavity.formats.settings import read_settings
from cavity.model.checks import as_finite, require_number
from cavity.numerics.arrays import Floats

DEFAULTS = Path(__file__).with_name("covid.toml")
LONGEST_DELAY = 200
AGE_CLASSES = np.array([0, 0, 1, 1, 1, 1, 1, 2, 2])

_LENGTHS = {"household_shares": 6, "work_contacts": 3, "random_contacts": 3, "random_contacts_sd": 3}
_CHANCES = ("asymptomatic", "mild", "hospitalised", "critical", "intensive_care", "fatal", "work_rewiring")
_RANGES = {
    "age_shares": (0, 1e12),
    "household_shares": (0, 1e12),
    "work_activity": (0.1, 1),
    "attending_adults": (0, 1),
}


class Delay(NamedTuple):
    mean: float
    sd: float

    def by(self, days: Floats) -> Floats:
        """The distribution function. Without a spread it is uniform over one day, which rounds to keep the mean."""
        if self.sd < 1e-6:
            return (days - self.mean + 0.5).clip(0, 1)
        return special.gammainc((self.mean / self.sd) ** 2, days * self.mean / self.sd**2)

    @property
    def chances(self) -> Floats:
        """Of each whole number of days from 0."""
        return np.diff(self.by(np.arange(1, LONGEST_DELAY) + 0.5), prepend=[0, 0], append=1)


@dataclass(frozen=True, eq=False)
class Parameters:
    """Get them from `Parameters.read`, and change some with `dataclasses.replace`."""

    age_shares: Floats
    household_shares: Floats
    work_contacts: Floats
    work_activity: float
    work_rewiring: float
    attending_adults: float
    random_contacts: Floats
    random_contacts_sd: Floats
    household_weight: float
    infectious_rate: float
    infectious_time: Delay
    asymptomatic_factor: float
    mild_factor: float
    susceptibility: Floats
    asymptomatic: Floats
    mild: Floats
    hospitalised: Floats
    critical: Floats
    intensive_care: Floats
    fatal: Floats
    asymptomatic_time: Delay
    time_to_symptoms: Delay
    time_to_recover: Delay
    time_to_hospital: Delay
    time_to_critical: Delay
    time_in_hospital: Delay
    time_in_intensive_care: Delay
    time_to_death: Delay

    def __post_init__(self) -> None:
        for each in fields(self):
            object.__setattr__(self, each.name, _checked(each.name, each.type, getattr(self, each.name)))
        if (self.asymptomatic + self.mild > 1 + 1e-9).any():
            raise InputError("At some age, asymptomatic and mild add up to more than 1.")
        if not (self.age_shares.any() and self.household_shares.any()):
            raise InputError("The shares of ages, and of households, cannot all be 0.")
        if (self.random_contacts_sd**2 < self.random_contacts - 1e-9).any():
            raise InputError("A negative binomial's variance is at least its mean. Raise random_contacts_sd.")

    @classmethod
    def read(cls, path: PathLike | None = None) -> Parameters:
        """The defaults, with whatever this TOML file sets."""
        names = [each.name for each in fields(cls)]
        with about(path or DEFAULTS):
            return cls(**read_settings(DEFAULTS, names) | (read_settings(path, names) if path else {}))

    @property
    def infectiousness(self) -> Floats:
        """The share of the hazard that falls on each day since the infection (7.14)."""
        return np.diff(self.infectious_time.by(np.arange(LONGEST_DELAY + 1.0)), prepend=0)

    def as_plain(self) -> dict[str, Any]:
        return {each.name: np.asarray(getattr(self, each.name)).tolist() for each in fields(self)}


def _checked(name: str, kind: Any, value: Any) -> Any:
    if kind is Delay:
        if not (isinstance(value, Delay) or (isinstance(value, dict) and value.keys() == {"mean", "sd"})):
            raise InputError(f"{name} must be written as {{mean = 6, sd = 2.5}}.")
        delay = Delay(**value) if isinstance(value, dict) else value
        require_number(delay.mean, f"The mean of {name}", 1, 50)
        require_number(delay.sd, f"The sd of {name}", 0, 20)
        return delay
    least, most = _RANGES.get(name, (0, 1 if name in _CHANCES else 100))
    if kind is float:
        require_number(value, name, least, most)
        return float(value)
    values, length = as_finite(value, name).copy(), _LENGTHS.get(name, len(AGE_CLASSES))
    if values.shape != (length,) or values.min() < least or values.max() > most:
        raise InputError(f"{name} must be a list of {length} numbers from {least:g} to {most:g}.")
    return values
