"""The default, which learns the disease."""

import numpy as np
import pytest

import cavity
from cavity.epidemic import Disease, fit_transmission, outbreak, read_tracing, risk
from cavity.epidemic.risks import propagation_for
from cavity.epidemic.unknowns import SPREADS, UNKNOWN_DISEASE, Unknowns
from tests.epidemic.records import columns, random_contacts

CHAIN = columns("i j day weight", [(0, 1, day, 3) for day in (1, 4, 9, 11)] + [(1, 2, 10, 4), (1, 3, 7, 2)])
CASES = columns("person day result", [(0, 6, "positive"), (2, 16, "positive"), (3, 16, "negative")])


def line_list(truth, share, seed=0):
    rng = np.random.default_rng(seed)
    found_on = truth.infection_day + rng.integers(5, 10, len(truth.people))
    found = np.flatnonzero((found_on <= truth.days) & (rng.random(len(found_on)) < share))
    return {"person": np.array(truth.people)[found], "day": found_on[found], "result": ["positive"] * len(found)}


@pytest.mark.parametrize("transmission", [0.3, 2.2])
def test_slopes_are_those_of_the_likelihood(transmission):
    """The larger makes some contacts certain."""
    records, unknowns = read_tracing(CHAIN, CASES), Unknowns(UNKNOWN_DISEASE, tuple(SPREADS), 4)

    def run_at(point):
        run = propagation_for(records, UNKNOWN_DISEASE)
        run.use(unknowns.rates(point, records.days))
        run.needs_slopes = True
        assert run.converge(1e-13, 100)
        return run

    point = np.array([transmission, -0.2, -1, 2])
    rises = [run_at(point + step).log_likelihood() - run_at(point - step).log_likelihood() for step in 1e-5 * np.eye(4)]
    # The slope in detection passes over how a seed's age goes with the rest of their course.
    assert (abs(unknowns.slopes(point, run_at(point)) - np.array(rises) / 2e-5) < [1e-6, 0.02, 1e-6, 1e-6]).all()


def test_risks_are_averaged_over_what_is_not_known():
    grid, disease = np.linspace(-4, 4, 33), Disease(seed_probability=0.05).scaled(0.1)
    runs = [risk(CHAIN, CASES, disease.scaled(np.exp(each))) for each in grid]
    weights = np.exp([run.log_likelihood for run in runs] - grid**2 / 2)
    expected = np.average([run.infected for run in runs], axis=0, weights=weights)
    learned = risk(CHAIN, CASES, disease, learn="transmission")
    np.testing.assert_allclose(learned.infected, expected, atol=0.02)
    assert np.log(learned.estimates["transmission"].value) == pytest.approx(np.average(grid, weights=weights), abs=0.15)
    assert not learned.estimates["transmission"].determined


def test_a_line_list_gives_the_rates_and_the_hidden_cases():
    contacts = random_contacts(600, 24, 900)
    truth = outbreak(contacts, Disease(seed_probability=0.02).scaled(3))
    tests = line_list(truth, 0.5)
    posterior = risk(contacts, tests)
    scale, detection = posterior.estimates["transmission"], posterior.estimates["detection"]
    assert (scale.determined, scale.low < 3 < scale.high, detection.low < 0.5 < detection.high) == (True, True, True)
    hidden = 1 - posterior.susceptible[~posterior.known_positive, -1]
    assert hidden.sum() == pytest.approx(truth.size - len(tests["person"]), rel=0.3)


def test_a_lone_case_does_not_become_an_epidemic():
    posterior = risk(random_contacts(150, 40, 600), {"person": [7], "day": [12], "result": ["positive"]})
    assert posterior.state()[:, 1].sum() < 3


def test_a_survey_is_not_taken_for_the_ill_getting_tested():
    contacts = random_contacts(1000, 12, 1000)
    states = outbreak(contacts, Disease(seed_probability=0.1).scaled(3)).state()
    tests = {"person": range(200), "day": [12] * 200, "result": np.where(states[:200] == 1, "positive", "negative")}
    posterior = risk(contacts, tests)
    assert posterior.state()[:, 1].sum() == pytest.approx(np.sum(states == 1), rel=0.3)
    assert posterior.estimates["detection"].high < 0.1


def test_the_rule_for_large_records_agrees_with_the_full_one(monkeypatch):
    full = risk(CHAIN, CASES)
    monkeypatch.setattr("cavity.epidemic.estimation._LEAST_LARGE", 0)
    np.testing.assert_allclose(risk(CHAIN, CASES).infected, full.infected, atol=0.08)


def test_a_superspreader_whose_every_contact_transmits():
    others = range(1, 61)
    tests = columns("person day result", [(k, day, state) for k in others for day, state in ((4, "S"), (7, "I"))])
    posterior = risk({"i": [0] * 60, "j": others, "day": [5] * 60, "weight": [20] * 60}, tests)
    assert posterior.whom_to_test(1).select("person", "score").row(0) == (0, pytest.approx(1, abs=0.01))


def test_threads_change_nothing(monkeypatch):
    tests = columns("person day result", [(3, 6, "positive"), (8, 9, "positive")])
    records, states = read_tracing(random_contacts(5000, 10, 2500), tests), []
    for threads in (1, 2):
        monkeypatch.setattr("cavity.epidemic.propagation.threads_for", lambda _, count=threads: count)
        states.append(risk(records).state())
    np.testing.assert_array_equal(*states)


def test_what_cannot_be_learned_is_refused():
    positives = {name: column[:2] for name, column in CASES.items()}
    with pytest.raises(cavity.InputError, match="cannot determine"):
        fit_transmission(CHAIN, positives, Disease())
    with pytest.raises(cavity.InputError, match="first guess"):
        risk(CHAIN, CASES, Disease(), learn=True)
    assert (risk(CHAIN, CASES, Disease()).estimates, risk(CHAIN, CASES, learn=False).estimates) == ({}, {})
