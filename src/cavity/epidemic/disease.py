"""How a disease spreads, ends and shows in tests."""

from dataclasses import dataclass, field, fields, replace
from typing import NamedTuple

import numpy as np
from scipy import special

from cavity.errors import InputError
from cavity.formats.files import PathLike, about
from cavity.formats.settings import read_settings
from cavity.model.checks import as_finite, require_number
from cavity.model.tracing import Tracing
from cavity.numerics.arrays import Floats

_CURVE_DAYS = np.arange(121)
# A spreadsheet or a cumulative sum may leave this much.
_ROUNDING = 1e-9


def _gamma_density(mean: float, sd: float, scale: float = 1.0) -> Floats:
    shape, rate = (mean / sd) ** 2, mean / sd**2
    days = _CURVE_DAYS[1:]
    return np.append(0, scale * rate * np.exp((shape - 1) * np.log(rate * days) - rate * days - special.gammaln(shape)))


def _gamma_survival(mean: float, sd: float) -> Floats:
    return special.gammaincc((mean / sd) ** 2, _CURVE_DAYS * mean / sd**2)


def _gamma_share(mean: float, sd: float, scale: float) -> Floats:
    return scale * (1 - _gamma_survival(mean, sd))


class Rates(NamedTuple):
    """A disease on the time steps of some records. The curves reach past the last step, even for an old infection."""

    infectivity: Floats
    survival: Floats
    seed: float
    outside: float
    detection: Floats


@dataclass(frozen=True, eq=False)
class Disease:
    """The defaults are the thesis's, with a little outside infection and test error so that no record is impossible.

    The curves are indexed by the days since the infecting contact. The first two are 0 past their end.
    """

    infectivity: Floats = field(default_factory=lambda: _gamma_density(6, 2.5, 0.25), repr=False)
    """The chance that a contact of weight 1 transmits. Day 0 is not used."""
    survival: Floats = field(default_factory=lambda: _gamma_survival(18, 5.6), repr=False)
    """The chance of being still infected. It starts at 1 and never rises."""
    seed_probability: float | None = None
    """Of being infected on the day before the records begin. None is 1 / people."""
    outside_probability: float = 1e-4
    """Of being infected on any one day by someone who is not in the records."""
    false_negative: float = 0.01
    false_positive: float = 0.001
    detection: Floats = field(default_factory=lambda: np.zeros(1), repr=False)
    """The chance that symptoms have led to a positive test by then, which stays at its last value.

    With it, having no positive test counts against an infection.
    """

    def __post_init__(self) -> None:
        for name in ("infectivity", "survival", "detection"):
            curve = as_finite(getattr(self, name), f"The {name}").copy()
            if curve.ndim != 1 or not len(curve) or curve.min() < 0:
                raise InputError(f"The {name} must be a list of numbers, one for each day from 0, and none negative.")
            object.__setattr__(self, name, curve)
        if abs(self.survival[0] - 1) > _ROUNDING or (np.diff(self.survival) > _ROUNDING).any():
            raise InputError("The survival must start at 1, on day 0, and never rise.")
        if self.detection.max() >= 1 or (np.diff(self.detection) < -_ROUNDING).any():
            raise InputError("The detection must stay below 1, and never fall.")
        for name in ("outside_probability", "false_negative", "false_positive"):
            require_number(getattr(self, name), name, 0, 1)
        require_number(self.seed_probability or 0, "seed_probability", 0, 1)

    @classmethod
    def read(cls, path: PathLike) -> Disease:
        """From TOML. A curve is a list, or a Gamma distribution's {mean, sd} and, except for survival, its scale."""
        with about(path):
            settings = read_settings(path, [each.name for each in fields(cls)])
            for name, curve, keys in (
                ("infectivity", _gamma_density, {"mean", "sd", "scale"}),
                ("survival", _gamma_survival, {"mean", "sd"}),
                ("detection", _gamma_share, {"mean", "sd", "scale"}),
            ):
                if isinstance(shape := settings.get(name), dict):
                    if shape.keys() != keys:
                        raise InputError(f"The {name} must be a list, or have the keys {', '.join(sorted(keys))}.")
                    for key, value in shape.items():
                        require_number(value, f"The {name}'s {key}", 1e-9, 40)
                    settings[name] = curve(**shape)
            return cls(**settings)

    def scaled(self, factor: float) -> Disease:
        """With this many times the infectivity."""
        return replace(self, infectivity=factor * self.infectivity)

    @property
    def likelihoods(self) -> Floats:
        """Of each of `RESULTS`, for someone who is S, I or R."""
        positive = np.array([self.false_positive, 1 - self.false_negative, self.false_positive])
        return np.vstack([np.eye(3), positive, 1 - positive])

    def rates(self, people: int, days: int, step: float = 1.0) -> Rates:
        moments = step * np.arange(days + 3 + len(self.survival))
        infectivity, survival = (
            np.interp(moments, np.arange(len(curve) + 1), np.append(curve, 0))
            for curve in (self.infectivity, self.survival)
        )
        infectivity[0] = 0.0
        seed = 1 / max(people, 2) if self.seed_probability is None else self.seed_probability
        outside = 1 - (1 - self.outside_probability) ** step
        detection = np.interp(moments, np.arange(len(self.detection)), self.detection)
        return Rates(infectivity, np.minimum.accumulate(survival), float(seed), float(outside), detection)

    def rates_for(self, records: Tracing) -> Rates:
        rates = self.rates(len(records.people), records.days, records.step)
        self.require_probabilities(rates, records)
        return rates

    @staticmethod
    def require_probabilities(rates: Rates, records: Tracing) -> None:
        if (chance := rates.infectivity.max() * records.weights.max(initial=0)) > 1 + _ROUNDING:
            raise InputError(
                f"{records.describe(int(records.weights.argmax()))} has the weight {records.weights.max():g}, so "
                f"it would transmit with probability {chance:.3g}. Scale the weights down, or give durations."
            )
