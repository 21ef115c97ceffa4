"""The truth for a few people: every history, followed one day at a time. It shares no code with the package."""

import itertools
from collections import defaultdict

import numpy as np

NEVER = 10**6


def histories(size, contacts, disease, days):
    """The probability of each tuple of (day of infection, last infectious day) for everyone."""
    phi, survival = (np.append(curve, np.zeros(days + 3)) for curve in (disease.infectivity, disease.survival))

    def infections(t, chance):
        lasts = [(g, survival[g - t] - (survival[g - t + 1] if g < days else 0)) for g in range(t, days + 1)]
        return [((NEVER, NEVER), 1 - chance)] + [((t, g), chance * p) for g, p in lasts]

    def branch(options, weight, into):
        for combination in itertools.product(*([option for option in each if option[1] > 0] for each in options)):
            into[tuple(course for course, _ in combination)] += weight * np.prod([p for _, p in combination])

    current = defaultdict(float)
    branch([infections(-1, disease.seed_probability)] * size, 1.0, current)
    for day in range(days):
        following = defaultdict(float)
        for courses, weight in current.items():
            escapes = np.full(size, 1 - disease.outside_probability)
            for i, j, when, strength in contacts:
                for source, target in ((i, j), (j, i)):
                    if when == day and courses[source][0] < day <= courses[source][1]:
                        escapes[target] *= 1 - strength * phi[day - courses[source][0]]
            options = [
                infections(day, 1 - escapes[k]) if courses[k][0] == NEVER else [(courses[k], 1)] for k in range(size)
            ]
            branch(options, weight, following)
        current = following
    return current


def posterior(size, contacts, tests, disease, days):
    """P(tests), and P(state) by morning, person and state."""
    chances = histories(size, contacts, disease, days)
    courses, weights = np.array(list(chances)), np.array(list(chances.values()))
    states = np.array([(day > courses).sum(axis=2) for day in range(days + 1)])
    for person, day, result in tests:
        positive = np.where(states[day, :, person] == 1, 1 - disease.false_negative, disease.false_positive)
        certain = states[day, :, person] == "SIR".find(result)
        weights = weights * {"positive": positive, "negative": 1 - positive}.get(result, certain)
    for person in set(range(size)) - {person for person, _, result in tests if result in ("positive", "I", "R")}:
        ages = days - courses[:, person, 0]
        weights = weights * (1 - (ages > 0) * disease.detection[ages.clip(0, len(disease.detection) - 1)])
    return weights.sum(), np.einsum("h,dhps->dps", weights, np.eye(3)[states]) / max(weights.sum(), 1e-300)
