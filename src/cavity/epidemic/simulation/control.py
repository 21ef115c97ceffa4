"""Testing and quarantine (algorithm 7.1), and what the app sees of it."""

import numpy as np

from cavity.epidemic.simulation.courses import SEVERE
from cavity.epidemic.simulation.rankers import Day
from cavity.epidemic.simulation.scenario import Scenario
from cavity.epidemic.simulation.world import Stream, World
from cavity.errors import InputError
from cavity.model.checks import as_floats
from cavity.numerics.arrays import Floats, Ints


class Control:
    def __init__(self, world: World, scenario: Scenario) -> None:
        self._world, self._scenario = world, scenario
        uses_app, reports = world.random(Stream.APP).random((2, scenario.population))
        self._uses_app = uses_app < scenario.adoption
        self._reports = (reports < scenario.reporting) | (world.courses.routes == SEVERE)
        self._is_eligible, self._is_confirmed = np.ones(scenario.population, np.bool_), np.zeros_like(self._reports)
        self._tested = self._results = np.zeros(0, np.int64)

    def seen(self, day: int, pairs: Ints, weights: Floats) -> Day:
        """Repeats of a pair are merged. There are at most two weights, so one bit sorts along with the pair."""
        if self._scenario.adoption < 1:
            visible = self._uses_app[pairs[:, 0]] & self._uses_app[pairs[:, 1]]
            pairs, weights = pairs[visible], weights[visible]
        keys = np.minimum(*pairs.T).astype(np.int64) << 32 | np.maximum(*pairs.T) << 1 | (weights != 1)
        keys.sort()
        firsts = np.flatnonzero(np.diff(keys >> 1, prepend=-1))
        merged = np.add.reduceat(np.where(keys & 1, float(weights[0]) if len(weights) else 1.0, 1.0), firsts)
        distinct, known = keys[firsts], self._uses_app[self._tested]
        ends = np.column_stack([distinct >> 32, (distinct & 0xFFFFFFFF) >> 1])
        return Day(day, ends, merged, self._tested[known], self._results[known])

    def choose(self, day: int, scores: Floats) -> Ints:
        scores = as_floats(scores, "A ranker's scores")
        if scores.shape != self._is_eligible.shape or np.isnan(scores).any():
            raise InputError(f"A ranker must give a number for each of the {len(self._is_eligible):,} people.")
        eligible = self._world.random(Stream.TIES, day).permutation(np.flatnonzero(self._is_eligible))
        return eligible[np.argsort(-scores[eligible], kind="stable")[: self._scenario.tests]]

    def act(self, day: int, chosen: Ints) -> tuple[int, int, int]:
        """Returns the numbers tested and confirmed today, and in quarantine."""
        world, scenario, rng = self._world, self._scenario, self._world.random(Stream.TESTS, day)
        ill = world.falling_ill(day)
        ill = ill[self._reports[ill] & ~self._is_confirmed[ill]]
        chosen = np.setdiff1d(chosen, ill)
        tested, results = np.append(ill, chosen), np.append(np.ones_like(ill), self._test(day, chosen, rng))
        found = tested[results == 1]
        world.quarantined[found] = True
        if scenario.households or scenario.test_households:
            homes = world.population.households
            cohabitants = np.flatnonzero(np.isin(homes, homes[found], kind="table"))
            world.quarantined[cohabitants] = True
            if scenario.test_households:
                extra = np.setdiff1d(cohabitants[self._is_eligible[cohabitants]], tested)
                tested, results = np.append(tested, extra), np.append(results, self._test(day, extra, rng))
                self._is_eligible[cohabitants] = False
        self._is_eligible[tested[results > 0]], self._is_confirmed[tested[results == 1]] = False, True
        self._tested, self._results = tested, results
        return len(tested), int((results == 1).sum()), int(world.quarantined.sum())

    def _test(self, day: int, people: Ints, rng: np.random.Generator) -> Ints:
        states = self._world.states(people, day)
        return states * ((states != 1) | (rng.random(len(people)) >= self._scenario.false_negative))
