"""The course that the disease would take in each person (7.4.2), and the SIR disease that rankers assume (7.5)."""

from typing import Any, NamedTuple

import numpy as np

from cavity.epidemic.disease import Disease
from cavity.epidemic.simulation.parameters import Delay, Parameters
from cavity.epidemic.simulation.population import Population
from cavity.numerics.arrays import Floats, Ints

COMPARTMENTS = (
    "susceptible",
    "asymptomatic",
    "presymptomatic_mild",
    "presymptomatic_severe",
    "mild",
    "severe",
    "hospitalised",
    "intensive_care",
    "hospitalised_recovering",
    "recovered",
    "dead",
)
ASYMPTOMATIC, MILD, SEVERE = range(3)
ONSET, REMOVAL, OUTCOME = 0, 1, 4
"""The stages at whose end symptoms begin, transmission stops, and the person has recovered or died."""


class Courses(NamedTuple):
    routes: Ints
    ends: Ints
    """Days from the infection to the end of each stage: without symptoms, with them, in hospital, in intensive care,
    and in hospital again. A stage may take no time."""
    dies: Ints

    def counts(self, infection_days: Ints, days: int) -> Ints:
        """How many are in each of COMPARTMENTS at the end of each day."""
        ill = np.flatnonzero(infection_days < days)
        routes, changes = self.routes[ill], np.zeros((len(COMPARTMENTS), days + 1), np.int64)
        stages: list[Any] = [0, 1 + routes, 3 + routes, 6, 7, 8, 9 + self.dies[ill]]
        moments = infection_days[ill] + np.vstack([np.zeros(len(ill), np.int64), self.ends[:, ill]])
        for left, entered, day in zip(stages[:-1], stages[1:], moments.clip(max=days), strict=True):
            np.add.at(changes, (left, day), -1)
            np.add.at(changes, (entered, day), 1)
        changes[0, 0] += len(infection_days)
        return changes.cumsum(axis=1)[:, :days]


def draw_courses(decades: Ints, parameters: Parameters, rng: np.random.Generator) -> Courses:
    def happens(chances: Floats) -> Ints:
        return rng.random(len(decades)) < chances[decades]

    def lasting(delay: Delay, among: Ints) -> Ints:
        days = np.zeros(len(among), np.int16)
        days[among] = rng.choice(len(delay.chances), among.sum(), p=delay.chances)
        return days

    luck = rng.random(len(decades)) - parameters.asymptomatic[decades]
    routes = (luck >= 0).astype(np.int64) + (luck >= parameters.mild[decades])
    shows, hospitalised = routes != ASYMPTOMATIC, (routes == SEVERE) & happens(parameters.hospitalised)
    critical = hospitalised & happens(parameters.critical)
    admitted = critical & happens(parameters.intensive_care)
    dies = critical & (~admitted | happens(parameters.fatal))
    stages = (
        lasting(parameters.asymptomatic_time, ~shows) + lasting(parameters.time_to_symptoms, shows),
        lasting(parameters.time_to_recover, shows & ~hospitalised) + lasting(parameters.time_to_hospital, hospitalised),
        lasting(parameters.time_in_hospital, hospitalised & ~critical) + lasting(parameters.time_to_critical, critical),
        lasting(parameters.time_in_intensive_care, admitted & ~dies)
        + lasting(parameters.time_to_death, admitted & dies),
        lasting(parameters.time_in_hospital, admitted & ~dies),
    )
    return Courses(routes, np.cumsum(stages, axis=0, dtype=np.int16), dies)


def infectious_factors(parameters: Parameters) -> Floats:
    """For each route."""
    return parameters.infectious_rate * np.array([parameters.asymptomatic_factor, parameters.mild_factor, 1])


def assumed_disease(parameters: Parameters, population: Population, reporting: float) -> Disease:
    """The hazard (7.15) and the time to removal (7.16), each averaged over the people."""
    size, severe = len(population.decades), (1 - parameters.asymptomatic - parameters.mild).clip(0)
    ages = np.bincount(population.decades, minlength=len(severe)) / size
    shares = np.array([parameters.asymptomatic, parameters.mild, severe]) @ ages
    hospitalised = (severe * parameters.hospitalised) @ ages
    after_onset = (1 - shares[ASYMPTOMATIC] - hospitalised) * parameters.time_to_recover.chances
    lengths = np.convolve(
        parameters.time_to_symptoms.chances, after_onset + hospitalised * parameters.time_to_hospital.chances
    )
    lengths[: len(after_onset)] += shares[ASYMPTOMATIC] * parameters.asymptomatic_time.chances
    survival = np.cumsum(lengths[::-1])[::-1]
    receiving = np.mean(parameters.susceptibility[population.decades] / population.activity.clip(1))
    hazard = shares @ infectious_factors(parameters) * receiving * parameters.infectiousness
    # Symptoms are reported in the evening, and so are known the next morning.
    detection = min(reporting * shares[MILD] + shares[SEVERE], 0.99) * np.cumsum(
        [0, *parameters.time_to_symptoms.chances]
    )
    return Disease(-np.expm1(-hazard), survival / survival[0], 1 / size, 1 / size, detection=detection)
