"""How a disease spreads, ends and shows in tests."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from cavity.errors import InputError
from cavity.formats.files import PathLike, about
from cavity.formats.settings import read_settings
from cavity.model.checks import as_finite, require_number
from cavity.model.tracing import Tracing
from cavity.numerics.arrays import Floats, read_only

_CURVE_DAYS = np.arange(121)
# A spreadsheet or a cumulative sum may leave this much.
_ROUNDING = 1e-9
_MOST_VALUE = 1e30


def _gamma_density(mean: float, sd: float, scale: float = 1.0) -> Floats:
    shape, rate = (mean / sd) ** 2, mean / sd**2
    days = _CURVE_DAYS[1:]
    return np.append(0, scale * rate * np.exp((shape - 1) * np.log(rate * days) - rate * days - special.gammaln(shape)))


def _gamma_survival(mean: float, sd: float) -> Floats:
    return special.gammaincc((mean / sd) ** 2, _CURVE_DAYS * mean / sd**2)


def _gamma_days(mean: float, sd: float) -> Floats:
    """Rounded to whole days."""
    return np.diff(special.gammainc((mean / sd) ** 2, (_CURVE_DAYS + 0.5) * mean / sd**2), prepend=0)


def _gamma_share(mean: float, sd: float, scale: float) -> Floats:
    return scale * (1 - _gamma_survival(mean, sd))


_SHAPES: dict[str, tuple[Callable[..., Floats], set[str]]] = {
    "infectivity": (_gamma_density, {"mean", "sd", "scale"}),
    "survival": (_gamma_survival, {"mean", "sd"}),
    "detection": (_gamma_share, {"mean", "sd", "scale"}),
    "incubation": (_gamma_days, {"mean", "sd"}),
}


def _curve_of(name: str, given: Any) -> Floats:
    if isinstance(given, Mapping) and name in _SHAPES:
        shape, keys = _SHAPES[name]
        if given.keys() != keys:
            raise InputError(f"The {name} must be a list, or have the keys {', '.join(sorted(keys))}.")
        for key, value in given.items():
            require_number(value, f"The {name}'s {key}", 0 if key == "scale" else 1e-3, 40)
        given = shape(**given)
    curve = as_finite(given, f"The {name}").copy()
    if curve.ndim != 1 or not len(curve) or curve.min() < 0 or curve.max() > _MOST_VALUE:
        raise InputError(f"The {name} must be a list of numbers from 0 to {_MOST_VALUE:g}, one for each day from 0.")
    return read_only(curve)


def _by_step(chances: Floats, moments: Floats) -> Floats:
    """The chances of whole days, shared out among the steps that end at these moments."""
    return np.diff(np.interp(moments, np.arange(len(chances)), np.cumsum(chances)), prepend=0).clip(0)


class Rates(NamedTuple):
    """A disease on the time steps of some records. The curves reach past the last step, even for an old infection."""

    infectivity: Floats
    survival: Floats
    seed: float
    outside: float
    detection: Floats
    tested_when_ill: bool
    incubation: Floats
    other_symptoms: float
    seed_age: Floats


@dataclass(frozen=True, eq=False)
class Disease:
    """The defaults are the thesis's, with a little outside infection and test error so that no record is impossible.

    The curves are indexed by the days since the infecting contact. The first two are 0 past their end. A curve
    may also be a Gamma distribution's {"mean": ..., "sd": ...}, with a "scale" for infectivity and detection.

    >>> Disease(infectivity={"mean": 4, "sd": 1, "scale": 0.5}).infectivity.sum().round(3).item()
    0.5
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
    tested_when_ill: bool = False
    """Whether a first positive test dates the infection by `detection`, except as far as that day's other tests show
    screening. Otherwise a result says only what state the person was in."""
    incubation: Floats = field(default_factory=lambda: _gamma_days(6, 2.5), repr=False)
    """The chance that symptoms begin on that day."""
    other_symptoms: float = 1e-3
    """The chance that a recorded onset on any one day has another cause."""
    seed_age: Floats = field(default_factory=lambda: np.ones(1), repr=False)
    """The share of seeds who were infected on day -1, on day -2, and so on."""

    def __post_init__(self) -> None:
        for name in (*_SHAPES, "seed_age"):
            object.__setattr__(self, name, _curve_of(name, getattr(self, name)))
        if not 0 < self.incubation.sum() <= 1 + _ROUNDING or abs(self.seed_age.sum() - 1) > _ROUNDING:
            raise InputError("The incubation must sum to at most 1, and the seed_age to 1.")
        if self.tested_when_ill not in (True, False):
            raise InputError("tested_when_ill must be true or false.")
        require_number(self.other_symptoms, "other_symptoms", 1e-15, 1)
        if abs(self.survival[0] - 1) > _ROUNDING or (np.diff(self.survival) > _ROUNDING).any():
            raise InputError("The survival must start at 1, on day 0, and never rise.")
        if self.detection.max() >= 1 or (np.diff(self.detection) < -_ROUNDING).any():
            raise InputError("The detection must stay below 1, and never fall.")
        for name in ("outside_probability", "false_negative", "false_positive"):
            require_number(getattr(self, name), name, 0, 1)
        require_number(self.seed_probability or 0, "seed_probability", 0, 1)

    @classmethod
    def read(cls, path: PathLike) -> Disease:
        """From TOML with the same fields."""
        with about(path):
            return cls(**read_settings(path, [each.name for each in fields(cls)]))

    def scaled(self, factor: float) -> Disease:
        """With this many times the infectivity."""
        return replace(self, infectivity=factor * self.infectivity)

    @property
    def likelihoods(self) -> Floats:
        """Of each of `RESULTS`, for someone who is S, I or R."""
        positive = np.array([self.false_positive, 1 - self.false_negative, self.false_positive])
        return np.vstack([np.eye(3), positive, 1 - positive])

    def seed_among(self, people: int) -> float:
        return float(1 / max(people, 2) if self.seed_probability is None else self.seed_probability)

    def rates(self, people: int, days: int, step: float = 1.0) -> Rates:
        ages = math.ceil((len(self.seed_age) - 1) / step)
        moments = step * np.arange(days + 3 + len(self.survival) + ages)
        infectivity, survival = (
            np.interp(moments, np.arange(len(curve) + 1), np.append(curve, 0))
            for curve in (self.infectivity, self.survival)
        )
        infectivity[0] = 0.0
        outside = 1 - (1 - self.outside_probability) ** step
        detection = np.interp(moments, np.arange(len(self.detection)), self.detection)
        incubation, seed_age = _by_step(self.incubation, moments), _by_step(self.seed_age, moments[: ages + 1])
        symptoms = detection, bool(self.tested_when_ill), incubation, min(self.other_symptoms * step, 1), seed_age
        return Rates(infectivity, np.minimum.accumulate(survival), self.seed_among(people), float(outside), *symptoms)

    def rates_for(self, records: Tracing) -> Rates:
        rates = self.rates(len(records.people), records.days, records.step)
        self.require_possible(rates, records)
        return rates

    @staticmethod
    def require_possible(rates: Rates, records: Tracing) -> None:
        if (first := records.onsets.min()) < -len(rates.seed_age):
            raise InputError(
                f"{records.people[int(records.onsets.argmin())]!r} fell ill on day {first}, and nobody is infected "
                f"before day {-len(rates.seed_age)}. Check the date, or give the disease a longer seed_age."
            )
        if (chance := rates.infectivity.max() * records.weights.max(initial=0)) > 1 + _ROUNDING:
            raise InputError(
                f"{records.describe(int(records.weights.argmax()))} has the weight {records.weights.max():g}, so "
                f"it would transmit with probability {chance:.3g}. Scale the weights down, or give durations."
            )
