"""People, with their ages, households, colleagues and numbers of random contacts (7.4.1)."""

from typing import NamedTuple

import numpy as np

from cavity.epidemic.simulation.parameters import AGE_CLASSES, Parameters
from cavity.numerics.arrays import Floats, Ints, ranges

# The decades in each work network. Adults have the one in the middle, and some of them attend the others.
_WORK_NETWORKS = np.array([0, 1, 2, 2, 2, 2, 2, 3, 4])
_ADULTS = 2


class Population(NamedTuple):
    decades: Ints
    households: Ints
    """Each person's. Its members have consecutive numbers."""
    cohabitants: Ints
    colleagues: Ints
    """Both list pairs."""
    stubs: Ints
    """Each person, once for each of their daily random contacts."""
    activity: Floats
    """The mean daily weight of contacts in each person's age class."""


def populate(size: int, parameters: Parameters, rng: np.random.Generator) -> Population:
    sizes = 1 + _draw(parameters.household_shares, size, rng)
    members = ranges(np.zeros(size, np.int64), np.diff(np.cumsum(sizes).clip(max=size), prepend=0))
    households, places = members.owners(), members.values
    decades = np.empty(size, np.int64)
    decades[_by_age(households, places, members.lengths, rng)] = np.sort(_draw(parameters.age_shares, size, rng))
    earlier = ranges(np.arange(size) - places, places)
    cohabitants = np.column_stack([earlier.values, earlier.owners()]).astype(np.int32)
    colleagues, classes = _work(decades, parameters, rng), AGE_CLASSES[decades]

    means, variances = parameters.random_contacts[classes], parameters.random_contacts_sd[classes] ** 2
    spreads = ((variances - means) / means.clip(1e-9)).clip(1e-9)
    chance_meetings = rng.poisson(rng.gamma(means / spreads, spreads))
    weights = chance_meetings + parameters.household_weight * (members.lengths[households] - 1)
    weights += parameters.work_activity * np.bincount(colleagues.ravel(), minlength=size)
    activity = (np.bincount(classes, weights) / np.bincount(classes).clip(1))[classes]
    stubs = np.repeat(np.arange(size, dtype=np.int32), chance_meetings)
    return Population(decades, households, cohabitants, colleagues, stubs, activity)


def _draw(shares: Floats, count: int, rng: np.random.Generator) -> Ints:
    return rng.choice(len(shares), count, p=shares / shares.sum())


def _by_age(households: Ints, places: Ints, sizes: Ints, rng: np.random.Generator) -> Ints:
    """Everyone, youngest first: the third and later members of households, their two parents, and those who live alone
    or as couples, who are of any adult age and most of the elderly.
    """
    heads = np.where(sizes > 2, rng.normal(40, 8, len(sizes)), rng.normal(58, 18, len(sizes))).clip(24)
    years = np.where(places < 2, heads[households] + rng.normal(0, 2, len(places)), rng.uniform(0, 22, len(places)))
    return np.argsort(years)


def _work(decades: Ints, parameters: Parameters, rng: np.random.Generator) -> Ints:
    """Five Watts-Strogatz rings, with each tie listed once."""
    networks, size = _WORK_NETWORKS[decades], len(decades)
    adults = rng.permutation(np.flatnonzero(networks == _ADULTS))
    attending = (parameters.attending_adults * np.bincount(networks, minlength=5) * (np.arange(5) != _ADULTS)).round()
    networks[adults[: int(attending.sum())]] = np.repeat(np.arange(5), attending.astype(int))[: len(adults)]
    keys = []
    for network, contacts in enumerate(parameters.work_contacts[[0, 0, 1, 2, 2]]):
        ring, reach = rng.permutation(np.flatnonzero(networks == network)), contacts / parameters.work_activity / 2
        for distance in range(1, int(np.ceil(reach)) + 1):
            # A fraction of a neighbour on each side is met by keeping some of the longest ties.
            ends = np.array([ring, np.roll(ring, distance)])[:, rng.random(len(ring)) < reach - distance + 1]
            moved = rng.random(ends.shape) < parameters.work_rewiring
            ends[moved] = rng.choice(ring, moved.sum())
            keys.append(np.minimum(*ends) * size + np.maximum(*ends))
    ordered = np.sort(np.concatenate([np.zeros(0, np.int64), *keys]))
    lower, higher = np.divmod(ordered[np.diff(ordered, prepend=-1) > 0], size)
    return np.column_stack([lower, higher]).astype(np.int32)[lower != higher]
