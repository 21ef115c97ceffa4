"""The simulated population, a day at a time."""

from enum import IntEnum

import numpy as np

from cavity.epidemic.exposure import exposure
from cavity.epidemic.simulation.courses import ASYMPTOMATIC, ONSET, OUTCOME, REMOVAL, draw_courses, infectious_factors
from cavity.epidemic.simulation.parameters import Parameters
from cavity.epidemic.simulation.population import populate
from cavity.numerics.arrays import Flags, Floats, Ints
from cavity.numerics.jit import kernel
from cavity.numerics.random import uniform

_NEVER = 10**9


class Stream(IntEnum):
    """Each has its own random numbers each day, so that two policies with one seed face the same chances."""

    PEOPLE, CONTACTS, APP, TIES, TESTS = range(5)


class World:
    """A state is that at the end of a day, which in the rankers' model is the next morning."""

    def __init__(self, size: int, initial: int, parameters: Parameters, seed: int) -> None:
        self._parameters, self._seed = parameters, seed
        rng = self.random(Stream.PEOPLE)
        self.population = people = populate(size, parameters, rng)
        self.courses = draw_courses(people.decades, parameters, rng)
        self.infection_days, self.quarantined = np.full(size, _NEVER), np.zeros(size, np.bool_)
        self.infection_days[rng.choice(size, initial, replace=False)] = 0
        # Someone is infected when the hazard that they have met passes this.
        receiving = parameters.susceptibility[people.decades] / people.activity.clip(1)
        self._resistance = rng.exponential(size=size) / receiving.clip(1e-100)
        self._ill = np.flatnonzero(self.infection_days == 0)
        self._resistance[self._ill] = np.inf
        self._dead = np.zeros(size, np.bool_)
        most = len(people.cohabitants) + len(people.colleagues) + len(people.stubs) // 2 + 1
        self._pairs, self._weights = np.empty((most, 2), np.int32), np.ones(most, np.float32)

    def random(self, stream: Stream, day: int = 0) -> np.random.Generator:
        return np.random.default_rng([self._seed, stream, day])

    def step(self, day: int) -> tuple[Ints, Floats]:
        """Returns the day's contacts and their weights, which last until the next step. A pair may repeat."""
        ill, ends = self._ill, self.courses.ends
        ages = day - self.infection_days[ill]
        is_over, is_removed = ages > ends[OUTCOME, ill], ages > ends[REMOVAL, ill]
        self._dead[ill[is_over]] = self.courses.dies[ill[is_over]]
        at_home = ~self._dead
        at_home[ill[is_removed & ~is_over]] = False
        pairs, weights = self._meet(day, at_home)

        emissions, curve, spreading = np.zeros(len(at_home), np.float32), self._parameters.infectiousness, ~is_removed
        factors = infectious_factors(self._parameters)[self.courses.routes[ill[spreading]]]
        emissions[ill[spreading]] = factors * curve[ages[spreading].clip(max=len(curve) - 1)]
        self._resistance -= exposure(pairs, weights, emissions)
        fresh = np.flatnonzero(self._resistance < 0)
        self.infection_days[fresh], self._resistance[fresh] = day, np.inf
        self._ill = np.append(ill[~is_over], fresh)
        return pairs, weights

    def _meet(self, day: int, at_home: Flags) -> tuple[Ints, Floats]:
        people, rng, is_out = self.population, self.random(Stream.CONTACTS, day), at_home & ~self.quarantined
        counter, stubs = int(rng.integers(2**62)), people.stubs[is_out[people.stubs]]
        _shuffle(stubs, int(rng.integers(2**62)))
        indoors = _list(people.cohabitants, at_home, 1.0, counter, self._pairs)
        count = indoors + _list(
            people.colleagues, is_out, self._parameters.work_activity, counter, self._pairs[indoors:]
        )
        count += _list(stubs[: len(stubs) // 2 * 2].reshape(-1, 2), is_out, 1.0, counter, self._pairs[count:])
        self._weights[:indoors], self._weights[indoors : len(people.cohabitants)] = self._parameters.household_weight, 1
        return self._pairs[:count], self._weights[:count]

    def states(self, people: Ints, day: int) -> Ints:
        """0, 1 or 2 for S, I or R. Those in hospital count as R."""
        ages = day - self.infection_days[people]
        return (ages >= 0).astype(np.int64) + (ages >= self.courses.ends[REMOVAL, people])

    def falling_ill(self, day: int) -> Ints:
        """Those whose symptoms begin."""
        ill = self._ill[self.courses.routes[self._ill] != ASYMPTOMATIC]
        return ill[self.infection_days[ill] + self.courses.ends[ONSET, ill] == day]


@kernel
def _list(ties: Ints, is_present: Flags, chance: float, counter: int, pairs: Ints) -> int:
    """Copy the ties that become contacts, and count them."""
    count = np.uint64(0)
    for k in range(len(ties)):
        first, second = np.uint64(ties[k, 0]), np.uint64(ties[k, 1])
        pairs[count, 0], pairs[count, 1] = first, second
        count += np.uint64((uniform(counter + k) < chance) & is_present[first] & is_present[second] & (first != second))
    return int(np.int64(count))


@kernel
def _shuffle(values: Ints, counter: int) -> None:
    for k in range(1, len(values)):
        other = np.uint64(uniform(counter + k) * (k + 1))
        values[k], values[other] = values[other], values[k]
