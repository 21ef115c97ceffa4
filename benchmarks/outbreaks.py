"""How well the default `risk` is calibrated, on outbreaks that its own model did not make."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from cavity import epidemic
from cavity.epidemic.simulation.courses import infectious_factors
from cavity.epidemic.simulation.world import World
from cavity.numerics.arrays import first_occurrences

NOBODY = -1
TRANSMISSIONS = 0.7, 1.0, 1.6


class Truth(NamedTuple):
    contacts: dict
    tests: dict
    days: int
    infected_on: np.ndarray
    """-1 before the records, and `days` for never."""
    sources: np.ndarray


def town(rng, size=300, days=30):
    """Households that meet daily with the weight 2, and about three random meetings a day for each person."""
    homes = np.repeat(np.arange(size), rng.integers(1, 6, size))[:size]
    i, j = np.nonzero(np.triu(homes[:, None] == homes, 1))
    first = rng.integers(size, size=3 * size * days // 2)
    return {
        "i": np.append(np.tile(i, days), first),
        "j": np.append(np.tile(j, days), (first + rng.integers(1, size, len(first))) % size),
        "day": np.append(np.repeat(np.arange(days), len(i)), rng.integers(days, size=len(first))),
        "weight": np.append(np.full(len(i) * days, 2.0), np.ones(len(first))),
    }


def spread(rng, contacts, transmission, seeds=1, detected=0.5):
    """People differ in how infectious they are, nobody is infected from outside, and only positives are listed."""
    i, j, when, weights = (np.asarray(contacts[name]) for name in ("i", "j", "day", "weight"))
    size, days = max(i.max(), j.max()) + 1, when.max() + 1
    infected_on, sources = np.full(size, days), np.full(size, NOBODY)
    infected_on[rng.choice(size, seeds, replace=False)] = -1
    vigour, lasts = 0.25 * transmission * rng.gamma(4, 1 / 4, size), rng.integers(10, 25, size)
    by_age = np.bincount(rng.lognormal(1.7, 0.4, 20_000).round().astype(int), minlength=days + 2) / 20_000
    for day in range(days):
        today = np.flatnonzero(when == day)
        givers, takers = np.append(i[today], j[today]), np.append(j[today], i[today])
        ages = (day - infected_on[givers]).clip(0)
        chances = np.tile(weights[today], 2) * vigour[givers] * by_age[ages] * (ages > 0) * (ages <= lasts[givers])
        hits = rng.permutation(np.flatnonzero((rng.random(len(ages)) < chances) & (infected_on[takers] == days)))
        infected_on[takers[hits]], sources[takers[hits]] = day, givers[hits]
    found_on = infected_on + rng.integers(4, 11, size)
    found = np.flatnonzero((rng.random(size) < detected) & (found_on <= days))
    tests = {"person": found, "day": found_on[found], "result": ["positive"] * len(found)}
    return Truth(contacts, tests, int(days), infected_on, sources)


def in_town(rng, transmission, _):
    return spread(rng, town(rng), transmission, seeds=1)


def at_work(rng, transmission, data):
    """The office's two weeks, twice. Its contacts are so short that they get fifteen times the transmission."""
    records = epidemic.read_tracing(
        Path(data, "epidemic/sociopatterns_workplace_2013.dat"), contacts_format="sociopatterns"
    )
    (i, j), days = np.tile(records.pairs.T, 2), np.append(records.contact_days, records.contact_days + 14)
    return spread(rng, {"i": i, "j": j, "day": days, "weight": np.tile(records.weights, 2)}, 15 * transmission)


def simulated(rng, transmission, _, size=300, days=22):
    """Half of those with symptoms test positive the next morning. The simulator's day 0 is the day before ours."""
    parameters = epidemic.Parameters.read()
    parameters = replace(parameters, infectious_rate=transmission * parameters.infectious_rate)
    world, rows, found = World(size, 1, parameters, int(rng.integers(2**31))), [], []
    sources, factors = np.full(size, NOBODY), infectious_factors(parameters)[world.courses.routes]
    for day in range(1, days + 1):
        pairs, weights = world.step(day)
        rows.append(np.column_stack([pairs, np.full(len(pairs), day - 1), weights]))
        emissions = factors * parameters.infectiousness.take(day - world.infection_days, mode="clip")
        emissions *= world.states(np.arange(size), day - 1) == 1
        for person in np.flatnonzero(world.infection_days == day):
            met, side = np.nonzero(pairs == person)
            hazards = weights[met] * emissions[others := pairs[met, 1 - side]]
            sources[person] = rng.choice(others, p=hazards / hazards.sum())
        found += [(person, day) for person in world.falling_ill(day) if rng.random() < 0.5]
    contacts = dict(zip(("i", "j", "day", "weight"), np.concatenate(rows).T, strict=True))
    tests = {"person": [row[0] for row in found], "day": [row[1] for row in found], "result": ["positive"] * len(found)}
    return Truth(contacts, tests, days, np.minimum(world.infection_days - 1, days), sources)


def claims(truth):
    """Each kind of claim, as the probabilities given and whether they came true; and the posterior."""
    posterior = epidemic.risk(truth.contacts, truth.tests, days=truth.days)
    people, table, unknown = np.array(posterior.people), posterior.transmissions(1e-4), ~posterior.known_positive
    rows = first_occurrences(table.infectees) & posterior.known_positive[table.infectees]
    named = np.append(people, NOBODY)[table.sources[rows]]
    first, chance = posterior.patient_zero()[0]
    return {
        "hidden infections": (1 - posterior.susceptible[unknown, -1], truth.infected_on[people[unknown]] < truth.days),
        "a case's likeliest source": (table.probabilities[rows], named == truth.sources[people[table.infectees[rows]]]),
        "patient zero": ([chance], [truth.infected_on[first] < 0]),
    }, posterior


def study(make, transmission, seeds, data=None):
    """Of the outbreaks in which anyone tested positive."""
    found, count = defaultdict(list), 0
    for seed in seeds:
        truth = make(np.random.default_rng([seed, round(10 * transmission)]), transmission, data)
        if len(truth.tests["person"]):
            count += 1
            for name, pair in claims(truth)[0].items():
                found[name].append(np.array(pair, float))
    return count, {name: np.hstack(pairs) for name, pairs in found.items()}


def draw_reliability(panels, label, found):
    for axes, (name, (claimed, true)) in zip(panels, found.items(), strict=True):
        bins = np.digitize(claimed, [0.4, 0.6, 0.8] if name == "patient zero" else [0.02, 0.1, 0.25, 0.4, 0.6, 0.8])
        counts = np.bincount(bins)
        x, y = (np.bincount(bins, each)[counts >= 5] / counts[counts >= 5] for each in (claimed, true))
        axes.errorbar(x, y, np.sqrt(x * (1 - x) / counts[counts >= 5]), marker="o", capsize=2, label=label)
        axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
        axes.set(title=name, xlabel="probability given", ylabel="share that was true")
    panels[0].legend()


def risk_calibration(options):
    """Writes reliability.png too. The workplace needs --data."""
    figure = Figure((11, 3.8), layout="constrained")
    panels, settings = figure.subplots(1, 3), {"town": in_town, "simulator": simulated}
    for label, make in (settings | ({"workplace": at_work} if options.data else {})).items():
        studies = [study(make, each, range(*options.seeds or (1000, 1050)), options.data) for each in TRANSMISSIONS]
        for transmission, (count, found) in zip(TRANSMISSIONS, studies, strict=True):
            hidden, source, first = (each.sum(axis=1) for each in found.values())
            source, first = source / found["a case's likeliest source"].shape[1], first / count
            print(
                f"{label:10} {transmission} x, {count} outbreaks: hidden {hidden[0]:.0f} for {hidden[1]:.0f}; "
                f"source {source[0]:.2f}, right {source[1]:.2f}; patient zero {first[0]:.2f}, right {first[1]:.2f}",
                flush=True,
            )
        draw_reliability(
            panels, label, {name: np.hstack([each[name] for _, each in studies]) for name in studies[0][1]}
        )
    figure.savefig("reliability.png", dpi=100)
