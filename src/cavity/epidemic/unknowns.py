"""The four numbers that can be learned from records, their priors, and the slope of log P(tests) in each."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, logit

from cavity.epidemic.disease import Disease, Rates
from cavity.epidemic.propagation import Propagation
from cavity.epidemic.window import Window
from cavity.errors import InputError
from cavity.model.checks import one_of
from cavity.model.tracing import NO_DAY
from cavity.numerics.arrays import Floats

SPREADS = {"transmission": 1.0, "detection": 0.8, "seeds": 1.5, "outside": 2.0}
"""The priors are normal in the log of the first and the log odds of the others, with these standard deviations."""
# Records are kept because there was an outbreak, and most outbreaks have one origin. So the priors expect well under
# one introduction, and leave it to the cases to ask for more.
_USUAL_SEEDS, _USUAL_OUTSIDE = 0.25, 1e-5
# Five seeds in six were infected the day before, as in the thesis. Older ones explain records that open with a case.
_SEED_AGES = np.append(20, 0.75 ** np.arange(29))
UNKNOWN_DISEASE = Disease(
    detection={"mean": 7, "sd": 2.5, "scale": 0.5},  # type: ignore[arg-type]
    outside_probability=_USUAL_OUTSIDE,
    tested_when_ill=True,
    seed_age=_SEED_AGES / _SEED_AGES.sum(),
)
"""The centre of the priors when no disease is given."""
_NUDGE = 1e-5
# The records determine a number if they leave at most this share of the prior's standard deviation.
_MOST_LEFT = 0.5
_NORMAL_95 = 1.96
# A survey is a morning with more tests than the three before and the three after together, and with at least so many
# that found no new case. Surveys count once they have found so many.
_SURVEY_REACH, _LEAST_SURVEYED, _LEAST_FOUND = 3, 10, 6


class Gaussian(NamedTuple):
    mean: Floats
    precision: Floats

    @property
    def axes(self) -> Floats:
        """A row for each, one standard deviation long."""
        curvatures, directions = np.linalg.eigh(self.precision)
        return (directions / np.sqrt(curvatures)).T


class Estimate(NamedTuple):
    value: float
    low: float
    high: float
    """The two bound a 95% interval."""
    determined: bool
    """If not, these are mostly the prior's."""


def names_of(learn: Any, is_given: bool) -> tuple[str, ...]:
    """What `learn=` asks for."""
    learn = not is_given if learn is None else learn
    if isinstance(learn, bool):
        return tuple(SPREADS) * learn
    asked = [learn] if isinstance(learn, str) or not isinstance(learn, Collection) else learn
    names = {one_of(name, SPREADS, "parameter to learn") for name in asked}
    return tuple(name for name in SPREADS if name in names)


@dataclass(frozen=True)
class Unknowns:
    """A point has a coordinate for each name: how many of the prior's standard deviations it lies from `centre`."""

    centre: Disease
    names: tuple[str, ...]
    people: int
    step: float = 1.0
    transmission: float = 1.0
    """The centre of its prior."""

    def __post_init__(self) -> None:
        for name, value in self._centres.items():
            if name in self.names and not 0 < value < (np.inf if name == "transmission" else 1):
                raise InputError(f"To learn the {name}, the disease needs a first guess of it between 0 and 1.")

    @property
    def _centres(self) -> dict[str, float]:
        disease = self.centre
        share = _USUAL_SEEDS if disease.seed_probability is None and "seeds" in self.names else 1
        values = (
            self.transmission,
            disease.detection[-1],
            share * disease.seed_among(self.people),
            disease.outside_probability,
        )
        return dict(zip(SPREADS, map(float, values), strict=True))

    @property
    def prior(self) -> Gaussian:
        return Gaussian(np.zeros(len(self.names)), np.eye(len(self.names)))

    def values(self, point: Floats) -> dict[str, float]:
        values = self._centres
        for name, coordinate in zip(self.names, point, strict=True):
            shift = SPREADS[name] * coordinate
            values[name] = float(
                values[name] * np.exp(shift) if name == "transmission" else expit(logit(values[name]) + shift)
            )
        return values

    def disease(self, point: Floats) -> Disease:
        if not self.names:
            return self.centre
        transmission, detection, seeds, outside = self.values(point).values()
        curve = self.centre.detection * (detection / self.centre.detection[-1] if "detection" in self.names else 1)
        disease = self.centre.scaled(transmission)
        return replace(disease, detection=curve, seed_probability=seeds, outside_probability=outside)

    def rates(self, point: Floats, days: int) -> Rates:
        return self.disease(point).rates(self.people, days, self.step)

    def estimates(self, mean: Floats, precision: Floats) -> dict[str, Estimate]:
        spreads = np.sqrt(np.linalg.inv(precision).diagonal())
        values = [self.values(mean + side * _NORMAL_95 * spreads) for side in (0, -1, 1)]
        return {
            name: Estimate(values[0][name], values[1][name], values[2][name], bool(spread < _MOST_LEFT))
            for name, spread in zip(self.names, spreads, strict=True)
        }

    def suited_to(self, window: Window) -> Unknowns:
        """With the priors of transmission and detection moved down where the design of the records calls for it."""
        suited = self._surveyed(window) if "detection" in self.names else self
        if "transmission" not in self.names:
            return suited
        if not self.centre.detection.any() and 0 < window.tests.are_positive.sum() == len(window.tests.days):
            raise InputError(
                "Without a negative test, more transmission always explains the tests better, so they cannot determine "
                "it. Give the disease a detection, or give no disease."
            )
        # Growth is for the cases to show, so the centre has a reproduction number of at most 1.
        rates, weight = self.centre.rates(self.people, 0, self.step), window.network.weights.sum(dtype=np.float64)
        reproduction = rates.infectivity @ rates.survival * weight / (self.people * max(window.days, 1))
        return replace(suited, transmission=1 / max(float(reproduction), 1))

    def _surveyed(self, window: Window) -> Unknowns:
        """If surveys find far more cases than symptoms do, few of the ill get tested."""
        tests = window.tests
        found = window.all_cases().found
        found = found[(found != NO_DAY) & (found >= window.first_day)] - window.first_day
        taken, positives = (np.bincount(days, minlength=window.days + 1) for days in (tests.days, found))
        reach = round(_SURVEY_REACH / self.step)
        around = np.convolve(taken, np.ones(2 * reach + 1))[reach : reach + len(taken)] - taken
        is_survey = (taken > around) & (taken - positives >= _LEAST_SURVEYED)
        if positives[is_survey].sum() < _LEAST_FOUND:
            return self
        prevalence, detection = positives[is_survey].sum() / taken[is_survey].sum(), self.centre.detection
        # About half of those who are infected have had the time to fall ill.
        share = min((positives[~is_survey].sum() + 0.5) / (prevalence * self.people / 2), detection[-1])
        return replace(self, centre=replace(self.centre, detection=detection * share / detection[-1]))

    def slopes(self, point: Floats, propagation: Propagation) -> Floats:
        """At a fixed point of BP, each is that of the sum of the people's log Z with the messages held still."""
        rates, window, infections = propagation.rates, propagation.window, propagation.beliefs.infections
        transmission, on_the_day = propagation.beliefs.slopes.sum(axis=0)
        by_place = infections.sum(axis=0)
        escapes = by_place[1:] @ np.arange(window.days + 1)
        slopes = {"transmission": transmission, "detection": 0.0}
        slopes["seeds"] = 0.0 if window.first_day else by_place[0] - window.people * rates.seed
        slopes["outside"] = rates.outside * ((1 - rates.outside) * on_the_day - escapes)
        if "detection" in self.names:
            nudged = rates._replace(detection=rates.detection * (1 + _NUDGE * (1 - rates.detection[-1])))
            rises = propagation.findings.log_timing(nudged) - propagation.findings.log_timing(rates)
            slopes["detection"] = np.vdot(infections, rises[propagation.findings.rows]) / _NUDGE
        return np.array([SPREADS[name] * slopes[name] for name in self.names])
