from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import cavity
from cavity.epidemic import Parameters, Scenario, simulate
from cavity.epidemic.simulation.courses import REMOVAL, assumed_disease
from cavity.epidemic.simulation.parameters import AGE_CLASSES
from cavity.epidemic.simulation.rankers import PropagationRanker
from cavity.epidemic.simulation.world import World
from tests.models import DATA, needs_data

PARAMETERS = Parameters.read()
SMALL = Scenario(population=800, days=28, initial=6, start=5, tests=10)


@pytest.fixture(scope="module")
def world():
    return World(60_000, 0, PARAMETERS, seed=0)


def spy(days):
    class Spy:
        def __init__(self, briefing):
            self.people = briefing.people

        def observe(self, day):
            days.append(day)

        def scores(self):
            return -np.arange(self.people)

    return Spy


def test_the_population_has_the_stated_shape(world):
    people = world.population
    sizes = np.bincount(people.households)
    for counts, shares in ((people.decades, PARAMETERS.age_shares), (sizes - 1, PARAMETERS.household_shares)):
        np.testing.assert_allclose(np.bincount(counts) / len(counts), shares / shares.sum(), atol=0.01)
    assert np.bincount(people.households, people.decades >= 1).min() >= 1
    assert len(people.cohabitants) == (sizes * (sizes - 1) // 2).sum()
    assert len(np.unique(people.colleagues, axis=0)) == len(people.colleagues)
    # OpenABM measures these as 18.0, 14.9 and 7.7.
    activity = [people.activity[AGE_CLASSES[people.decades] == k][0] for k in range(3)]
    np.testing.assert_allclose(activity, [18.0, 14.9, 7.7], rtol=0.06)


def test_a_day_has_the_contacts_of_the_reference(world):
    _, weights = world.step(0)
    assert 2 * np.bincount(weights.astype(int))[1:] / 60_000 == pytest.approx([7.22 + 3.52, 2.04], rel=0.02)


def test_the_rankers_disease_is_the_average_course(world):
    disease, lengths = assumed_disease(PARAMETERS, world.population, 0.5), world.courses.ends[REMOVAL]
    np.testing.assert_allclose(disease.survival[:60], [(lengths >= k).mean() for k in range(60)], atol=0.006)
    # The thesis fits a mean of 18 days and a scale of 0.25.
    assert (disease.survival[1:].sum(), disease.infectivity.sum()) == pytest.approx((18, 0.25), rel=0.1)


def test_everyone_is_in_one_of_the_eleven_compartments():
    outcome = simulate(Scenario(20_000, 200, 50), "none")
    counts = np.array(list(outcome.compartments.values()))
    assert counts.shape == (11, 200)
    assert (counts.sum(axis=0) == 20_000).all()
    assert counts.min() == 0 < counts.max(axis=1).min()
    assert (outcome.infected[0], outcome.cumulative[0], outcome.tests.sum()) == (50, 50, 0)
    assert outcome.cumulative[-1] == counts[-2:, -1].sum()


@needs_data
def test_the_uncontrolled_epidemic_is_near_the_reference():
    reference = pl.read_csv(DATA / "epidemic" / "openabm_uncontrolled.csv").group_by("seed")
    size, peak = reference.agg(pl.max("cumulative"), pl.max("infected")).drop("seed").mean().row(0)
    outcome = simulate(Scenario(50_000, 101, 10), "none")
    assert outcome.cumulative[-1] == pytest.approx(size, rel=0.07)
    assert outcome.infected.max() == pytest.approx(peak, rel=0.04)
    assert 46 <= outcome.infected.argmax() <= 57


def test_inference_beats_tracing_which_beats_chance():
    scenarios = [Scenario(3000, 45, 5, 10, 50, test_households=True, seed=seed) for seed in range(4)]
    totals = {
        name: sum(simulate(each, name).cumulative[-1] for each in scenarios) for name in ("bp", "tracing", "random")
    }
    assert totals["bp"] < totals["tracing"] < totals["random"]
    assert totals["bp"] < totals["random"] / 2


def test_policies_share_their_history_until_they_differ():
    curves = [simulate(SMALL, name).cumulative for name in ("random", "tracing", "mf")]
    assert all((curve[: SMALL.start + 1] == curves[0][: SMALL.start + 1]).all() for curve in curves)
    assert (simulate(replace(SMALL, seed=1), "random").cumulative != curves[0]).any()


def test_a_ranker_of_ones_own_gets_its_choices_tested():
    outcome = simulate(SMALL, spy(days := []))
    assert [day.number for day in days] == list(range(SMALL.days))
    assert [len(day.tested) for day in days[1:]] == outcome.tests[:-1].tolist()
    assert all((day.results == 1).all() for day in days[: SMALL.start + 1])
    assert set(range(5)) <= set(days[SMALL.start + 1].tested)
    confirmed = np.concatenate([day.tested[day.results == 1] for day in days])
    assert len(set(confirmed)) == len(confirmed) == outcome.quarantined[-2] > 10
    last = days[-1]
    assert (last.weights[np.isin(last.pairs, confirmed).any(axis=1)] == 2).all()
    assert (np.diff(last.pairs @ [SMALL.population, 1]) > 0).all()


def test_an_app_sees_only_its_users():
    simulate(replace(SMALL, adoption=0.5), spy(days := []))
    assert 350 < len(np.unique(np.concatenate([np.append(day.pairs, day.tested) for day in days]))) < 450


def test_households_and_false_negatives():
    untested, tested = (
        simulate(replace(SMALL, tests=0, **{name: True}), "random") for name in ("households", "test_households")
    )
    assert untested.tests.sum() == untested.confirmed.sum() < untested.quarantined[-1] / 1.5
    assert tested.tests.sum() >= tested.quarantined[-1]
    blind, idle = (simulate(replace(SMALL, **change), "random") for change in ({"false_negative": 1}, {"tests": 0}))
    np.testing.assert_array_equal(blind.confirmed, idle.confirmed)
    assert simulate(replace(SMALL, tests=800, start=0), "random").cumulative[-1] < idle.cumulative[-1] / 4


@pytest.mark.parametrize("ranker", ["bp", "mf"])
def test_an_interrupted_run_resumes_to_the_same_result(ranker, tmp_path, monkeypatch):
    monkeypatch.setattr("cavity.epidemic.simulation.checkpoints._LEAST_SECONDS", 0)
    monkeypatch.setattr("cavity.epidemic.simulation.checkpoints._WORK_FOR_EACH_SAVE", 0)

    def interrupt(_, fraction):
        if fraction and fraction > 0.85:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        simulate(SMALL, ranker, checkpoint=(path := tmp_path / "run"), progress=interrupt)
    assert len(np.load(path)["starts"]) == 25
    resumed, straight = simulate(SMALL, ranker, checkpoint=path), simulate(SMALL, ranker, checkpoint=tmp_path / "other")
    np.testing.assert_equal(resumed.columns(), straight.columns())
    np.testing.assert_equal(dict(np.load(path)), dict(np.load(tmp_path / "other")))
    with pytest.raises(cavity.InputError, match="another tests"):
        simulate(replace(SMALL, tests=3), ranker, checkpoint=path)


@pytest.mark.parametrize("population", [2, 3, 11])
def test_the_smallest_populations_run(population):
    assert 1 <= simulate(Scenario(population, 25, 1, 0, 5, households=True)).cumulative[-1] <= population


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("infectous_rate = 3", "no 'infectous_rate'"),
        ("mild = [0.5]", "list of 9"),
        ("mild = [1, 1, 1, 1, 1, 1, 1, 1, 1]", "more than 1"),
        ("time_to_death = 6", "mean = 6"),
        ("infectious_rate = -1", "from 0"),
    ],
)
def test_bad_parameters_are_named(text, complaint, tmp_path):
    (path := tmp_path / "p.toml").write_text(text)
    with pytest.raises(cavity.InputError, match=complaint):
        Parameters.read(path)


def test_the_bp_ranker_does_not_imagine_an_epidemic_that_nobody_reports():
    expected = []

    class Watched(PropagationRanker):
        def scores(self):
            expected.append(super().scores().sum())
            return super().scores()

    assert not simulate(Scenario(2000, 50, initial=0, tests=1), Watched).cumulative.any()
    assert max(expected) < 0.02 * 2000
