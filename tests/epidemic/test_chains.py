"""Onsets, sources, patient zero and whole outbreaks, against enumeration."""

from dataclasses import replace

import numpy as np
import pytest

import cavity
from cavity.epidemic import Disease, outbreak, risk
from cavity.plots.chains import plot_transmissions
from tests.epidemic import daily
from tests.epidemic.records import columns

DAYS = 3


def tree(seed):
    """Three people in a row, with some tests and an onset."""
    rng = np.random.default_rng(seed)
    contacts = [(0, j, int(day), rng.random()) for j in (1, 2) for day in rng.choice(DAYS, 1 + (seed + j) % 3, False)]
    tests = [(0, 3, "positive"), (1, int(rng.integers(DAYS)), "positive"), (2, int(rng.integers(4)), "negative")]
    disease = Disease(rng.random(5), [1, 0.9, 0.7, 0.4], 0.15, 0.05 * (seed % 4 > 0), 0.2, 0.1, [0, 0.1, 0.4, 0.5])
    disease = replace(disease, incubation=[0.1, 0.5, 0.3], other_symptoms=0.02, tested_when_ill=seed % 2 > 0)
    return contacts, tests, disease, {seed % 3: int(rng.integers(-1, 4))}


def solved(contacts, tests, disease, onsets):
    rows = [(*test, None) for test in tests] + [(person, None, None, day) for person, day in onsets.items()]
    tables = columns("i j day weight", contacts), columns("person day result onset", rows)
    return risk(*tables, disease, days=DAYS, tol=1e-13)


@pytest.mark.parametrize("seed", range(12))
def test_onsets_and_sources_equal_enumeration(seed):
    contacts, tests, disease, onsets = case = tree(seed)
    posterior, (likelihood, states) = solved(*case), daily.posterior(3, contacts, tests, disease, DAYS, onsets)
    np.testing.assert_allclose([posterior.state(day) for day in range(DAYS + 1)], states, atol=1e-10)
    assert posterior.log_likelihood == pytest.approx(np.log(likelihood), abs=1e-9)

    courses, weights = daily.weighed(3, contacts, tests, disease, DAYS, onsets)
    expected, found = daily.sources(courses, weights, contacts, disease, DAYS), np.zeros((3, 4))
    for person, source, probability, day in posterior.transmissions(least=1e-14).to_polars().rows():
        found[person, source := 3 if source is None else source] = probability
        assert day == expected[person, source].argmax() - 1
    np.testing.assert_allclose(found, expected.sum(axis=2), atol=1e-10)
    no_seed = weights[(courses[:, :, 0] >= 0).all(axis=1)].sum() / likelihood
    assert posterior.no_patient_zero() == pytest.approx(no_seed, abs=1e-9)


@pytest.mark.parametrize("has_loop", [False, True])
def test_whole_outbreaks_follow_the_posterior(has_loop):
    contacts, tests, disease, onsets = tree(1)
    contacts += [(1, 2, day, 1.0) for day in range(DAYS)] * has_loop
    courses, weights = daily.weighed(3, contacts, tests, disease, DAYS, onsets)
    drawn = solved(contacts, tests, disease, onsets).sample(1000)
    sizes = np.bincount((courses[:, :, 0] < DAYS).sum(axis=1), weights) / weights.sum()
    np.testing.assert_allclose(np.bincount([each.size for each in drawn]) / 1000, sizes, atol=0.05)
    states = np.mean([[np.eye(3)[each.state(day)] for day in range(DAYS + 1)] for each in drawn], axis=0)
    np.testing.assert_allclose(states, daily.posterior(3, contacts, tests, disease, DAYS, onsets)[1], atol=0.055)


def test_many_certain_sources_share_the_blame():
    contacts = columns("i j day", [(0, k, 0) for k in range(1, 41)])
    tests = columns("person day result", [(0, 0, "S"), *((k, 0, "I") for k in range(1, 41))])
    table = risk(contacts, tests, Disease([0, 1], [1, 1, 1], 0.2, 0)).transmissions(least=1e-9)
    np.testing.assert_allclose(table["probability"][table["person"] == 0], np.full(40, 1 / 40))


def test_each_way_of_a_contact_has_its_own_weight():
    contacts = columns("i j day weight", [("a", "b", 0, 0.2), ("b", "a", 0, 0.9)])
    for ill, well, chance in (("a", "b", 0.2), ("b", "a", 0.9)):
        tests = columns("person day result", [(ill, 0, "I"), (well, 0, "S")])
        for method, disease in (("bp", Disease([0, 1], [1, 1, 1], 0.2, 0)), (cavity.epidemic.MeanField(1, 0, 0), None)):
            assert risk(contacts, tests, disease, method).state()["ab".index(well), 1] == pytest.approx(chance)
    one_way = {"i": range(0, 400, 2), "j": range(1, 400, 2), "t": [0] * 200, "lambda": [1.0] * 200}
    days = outbreak(one_way, Disease([0, 1], [1, 1, 1], 0.5, 0)).infection_day
    assert ((days[::2] == 0).any(), (days[1::2] == 0).any()) == (False, True)


def test_whom_to_test_leaves_out_known_cases_and_says_why():
    contacts = columns("i j day weight", [("ann", "bob", 5, 10), ("cy", "di", 4, 10), ("ed", "flo", 2, 1)])
    tests = columns("person day result", [("ann", 0, "I"), ("di", 4, "S"), ("di", 6, "I"), ("bob", 3, "negative")])
    posterior = risk(contacts, tests, Disease(seed_probability=0.01))
    why = dict(posterior.whom_to_test(3).select("person", "why").rows())
    assert why.keys() == {"bob", "cy", "flo"} or why.keys() == {"bob", "cy", "ed"}
    assert why["bob"] == "on day 5 met ann, positive on day 0 (100%); last negative on day 3"
    assert "on day 4 may have infected di, positive on day 6" in why["cy"]
    names = [label.get_text() for label in plot_transmissions(posterior).axes[0].get_yticklabels()]
    assert names == ["from outside", "ann", "bob", "cy", "di"]


def test_an_onset_that_cannot_be_used_is_refused():
    contacts, tests = {"i": [1], "j": [2], "day": [0]}, {"person": [1], "day": [1], "result": ["I"], "onset": [-4]}
    with pytest.raises(cavity.InputError, match="seed_age"):
        risk(contacts, tests, Disease())
    with pytest.raises(cavity.InputError, match="onsets"):
        risk(contacts, tests, method="mf")
    assert risk(contacts, tests).patient_zero()[0] == (1, pytest.approx(1, abs=0.05))


def test_a_posterior_and_a_disease_cannot_be_changed():
    posterior = solved(*tree(0))
    for array in (posterior.susceptible, posterior.disease.infectivity, posterior.transmissions().probabilities):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
