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


def weighed(size, contacts, tests, disease, days, onsets=None):
    """Every history, and its probability together with the records."""
    chances = histories(size, contacts, disease, days)
    courses, weights = np.array(list(chances)), np.array(list(chances.values()))
    found, onsets = {}, onsets or {}
    for person, day, result in sorted(tests, key=lambda test: -test[1]):
        states = (day > courses[:, person]).sum(axis=1)
        positive = np.where(states == 1, 1 - disease.false_negative, disease.false_positive)
        weights = weights * {"positive": positive, "negative": 1 - positive}.get(result, states == "SIR".find(result))
        found |= {person: day} if result in ("positive", "I", "R") else {}

    def detected(ages):
        return (ages > 0) * disease.detection[ages.clip(0, len(disease.detection) - 1)]

    for person, began in enumerate(courses[:, :, 0].T):
        if person in onsets:
            incubation, ages = np.append(disease.incubation, np.zeros(days + 2)), onsets[person] - began
            weights = weights * ((ages >= 0) * incubation[ages.clip(0)] + disease.other_symptoms)
        elif person not in found:
            weights = weights * (1 - detected(days - began))
        if person in found and disease.tested_when_ill:
            morning = found[person]
            screened = (sum(day == morning for _, day, _ in tests) - list(found.values()).count(morning) + 0.1) / size
            by_then, before = detected(morning - began), detected(morning - began - 1)
            ever = disease.detection[-1]
            weights = weights * (
                ever + screened * (1 - ever) if person in onsets else by_then - before + screened * (1 - by_then)
            )
    return courses, weights


def posterior(size, contacts, tests, disease, days, onsets=None):
    """P(tests), and P(state) by morning, person and state."""
    courses, weights = weighed(size, contacts, tests, disease, days, onsets)
    states = np.array([(day > courses).sum(axis=2) for day in range(days + 1)])
    return weights.sum(), np.einsum("h,dhps->dps", weights, np.eye(3)[states]) / max(weights.sum(), 1e-300)


def sources(courses, weights, contacts, disease, days):
    """By person, source (the last is outside) and day + 1. Of those who transmit on one day, each is as likely."""
    size, phi = courses.shape[1], np.append(disease.infectivity, np.zeros(days + 3))
    chances = np.zeros((size, size + 1, days + 1))
    for history, weight in zip(courses.tolist(), weights / weights.sum(), strict=True):
        for person, (day, _) in enumerate(history):
            if day == NEVER:
                continue
            tries = np.append(np.zeros(size), disease.outside_probability if day >= 0 else 1)
            for i, j, when, strength in contacts:
                other = {i: j, j: i}.get(person)
                if when == day and other is not None and history[other][0] < day <= history[other][1]:
                    tries[other] = strength * phi[day - history[other][0]]
            hits = np.array(list(itertools.product((0, 1), repeat=size + 1))[1:])
            shares = np.where(hits, tries, 1 - tries).prod(axis=1) @ (hits / hits.sum(axis=1, keepdims=True))
            chances[person, :, day + 1] += weight * shares / shares.sum()
    return chances
