from dataclasses import replace

import numpy as np
import pytest

import cavity
from cavity.epidemic import Disease, MeanField, fit_transmission, outbreak, read_tracing, risk
from tests.epidemic import daily
from tests.epidemic.records import columns, random_contacts, some_tests
from tests.models import DATA, needs_data


@pytest.mark.parametrize("seed", range(40))
def test_bp_equals_enumeration_on_trees(seed):
    rng = np.random.default_rng(seed)
    size, days = (4, 3) if seed % 8 == 0 else (3, 4)
    contacts = [
        (int(parent), child, int(day), rng.choice([1.0, rng.random()]))
        for child, parent in enumerate(rng.integers(np.arange(1, size)), 1)
        for day in rng.choice(days, rng.integers(1, days + 1), replace=False)
    ]
    tests = [
        (*rng.integers([size, days + 1]).tolist(), rng.choice(["positive", "negative", "S", "I", "R"]))
        for _ in range(3)
    ]
    infectivity = np.ones(days + 1) if seed % 5 == 0 else rng.random(days + 1) / (1 + seed % 2)
    disease = Disease(infectivity, np.cumprod([1, *rng.uniform(0.5, 1, days)]), 0.15, rng.choice([0, 0.05]), 0.2, 0.1)
    disease = replace(disease, detection=np.sort(rng.random(days)) * (seed % 3 > 0))
    likelihood, expected = daily.posterior(size, contacts, tests, disease, days)
    arguments = columns("i j day weight", contacts), columns("person day result", tests), disease, "bp", days
    if not likelihood:
        with pytest.raises(cavity.Infeasible):
            risk(*arguments)
        return
    posterior = risk(*arguments, tol=1e-13)
    np.testing.assert_allclose([posterior.state(day) for day in range(days + 1)], expected, atol=1e-10)
    assert posterior.log_likelihood == pytest.approx(np.log(likelihood), abs=1e-9)
    np.testing.assert_allclose(posterior.score(2), expected[-3, :, 0] - expected[-1, :, 0], atol=1e-10)
    np.testing.assert_allclose(posterior.infection_day[:, 0], 1 - expected[0, :, 0], atol=1e-10)
    assert posterior.patient_zero()[0][1] == pytest.approx(1 - expected[0, :, 0].min())


@pytest.mark.parametrize("days", [6, 7, 8, 15, 17])
def test_bp_equals_enumeration_over_many_days(days):
    rng = np.random.default_rng(days)
    met = rng.choice(days, 1 if days == 15 else days // 2, replace=False)
    contacts = [(0, 1, int(day), rng.random()) for day in met]
    disease = Disease(rng.random(days), np.cumprod([1, *rng.uniform(0.8, 1, days)]), 0.1, 0.01, 0.2, 0.1)
    tests = [(0, days - 2, "positive"), (1, days, "positive"), (1, 2, "negative")]
    likelihood, expected = daily.posterior(2, contacts, tests, disease, days)
    posterior = risk(columns("i j day weight", contacts), columns("person day result", tests), disease, tol=1e-13)
    np.testing.assert_allclose([posterior.state(day) for day in range(days + 1)], expected, atol=1e-10)
    assert posterior.log_likelihood == pytest.approx(np.log(likelihood), abs=1e-9)


def test_threads_change_nothing(monkeypatch):
    contacts, disease = random_contacts(4000, 21, 4000), Disease(seed_probability=0.01)
    records, states = read_tracing(contacts, some_tests(outbreak(contacts, disease), 300)), []
    for threads in (1, 2):
        monkeypatch.setattr("cavity.epidemic.propagation.threads_for", lambda _, count=threads: count)
        states.append(risk(records, disease=disease, strict=False, max_iterations=3).state())
    np.testing.assert_array_equal(*states)


def test_many_certain_infectors_on_one_day_weigh_as_one():
    contacts = columns("i j day", [(0, 1, 0), *((0, k, 1) for k in range(2, 22))])
    tests = columns("person day result", [(k, day, "I") for k in range(1, 22) for day in (0, 2)])
    posterior = risk(contacts, tests, Disease([0, 0.5, 1], [1, 1, 1, 1], 0.2, 0))
    np.testing.assert_allclose(posterior.infection_day[0], [0.2, 0.4, 0.4, 0], atol=1e-9)


def test_outbreaks_follow_the_model():
    contacts, copies = [(0, 1, 0, 1.0), (1, 2, 2, 0.5), (0, 2, 1, 1.0), (0, 1, 2, 1.0)], 20_000
    disease = Disease([0, 0.7, 0.4, 0.9], [1, 0.9, 0.6, 0.2], 0.3, 0.05)
    many = columns("i j day weight", [(i + 3 * k, j + 3 * k, *rest) for k in range(copies) for i, j, *rest in contacts])
    drawn = outbreak(many, disease)
    shares = [np.eye(3)[drawn.state(day).reshape(copies, 3)].mean(axis=0) for day in range(4)]
    np.testing.assert_allclose(shares, daily.posterior(3, contacts, [], disease, 3)[1], atol=0.012)


def test_probabilities_are_calibrated_on_the_models_own_data():
    contacts, disease = random_contacts(1500, 20, 900), Disease(seed_probability=0.02).scaled(4)
    truth = outbreak(contacts, disease)
    infected = risk(contacts, some_tests(truth, 1200), disease, tol=1e-4).state()[:, 1]
    bins = np.digitize(infected, [0.03, 0.1, 0.3, 0.7])
    for chosen in (bins == k for k in range(5)):
        spread = np.sqrt(np.sum(infected[chosen] * (1 - infected[chosen])))
        assert chosen.sum() > 20
        assert abs((truth.state() == 1)[chosen].sum() - infected[chosen].sum()) < 4 * spread


def test_the_transmission_scale_is_recovered():
    contacts, disease = random_contacts(600, 14, 400), Disease(seed_probability=0.08)
    tests = some_tests(outbreak(contacts, disease.scaled(6)), 1500)
    assert fit_transmission(contacts, tests, disease) == pytest.approx(6, rel=0.25)


def test_a_superspreader_is_found_without_overflow():
    others = range(1, 401)
    contacts = {"i": [0] * 400, "j": others, "day": [5] * 400, "weight": [20] * 400}
    tests = columns("person day result", [(k, day, state) for k in others for day, state in ((4, "S"), (7, "I"))])
    posterior = risk(contacts, tests, Disease(outside_probability=1e-6))
    # Infectivity peaks after five days, and 400 transmissions leave no doubt.
    assert posterior.infection_day[0, 1] == pytest.approx(1)
    assert np.isfinite(posterior.log_likelihood)


def test_impossible_tests_name_the_person():
    tests = columns("person day result", [("bo", 1, "R"), ("bo", 3, "S")])
    with pytest.raises(cavity.Infeasible, match="'bo'"):
        risk({"i": ["al"], "j": ["cy"], "day": [0]}, tests)


def test_a_transmission_probability_above_one_is_refused():
    with pytest.raises(cavity.InputError, match=r"'al' and 'cy' on day 9.*probability"):
        risk({"i": ["al"], "j": ["cy"], "day": [9], "weight": [100]})


def test_mean_field_by_hand():
    contacts = columns("i j day", [(0, 1, 1), (1, 2, 2), (0, 3, 1)])
    tests = columns("person day result", [(0, 3, "positive"), (3, 3, "negative")])
    posterior = risk(contacts, tests, method=MeanField(transmission=0.5, recovery=0.1, delay=2))
    np.testing.assert_allclose(posterior.state(3), [[0, 1, 0], [0.5, 0.45, 0.05], [0.75, 0.25, 0], [1, 0, 0]])
    np.testing.assert_allclose(posterior.state(0)[:, 0], 1)


def test_a_disease_from_toml(tmp_path):
    (path := tmp_path / "d.toml").write_text("infectivity = {mean = 4, sd = 1, scale = 0.5}\nsurvival = [1, 1, 0.5]\n")
    infectivity = Disease.read(path).infectivity
    assert (infectivity.sum(), infectivity @ np.arange(len(infectivity))) == pytest.approx((0.5, 2), rel=1e-3)
    for text, complaint in (
        ("surival = [1]", "no 'surival'"),
        ("survival = [1, 0.5, 0.7]", "never rise"),
        ("a b", "TOML"),
    ):
        path.write_text(text)
        with pytest.raises(cavity.InputError, match=complaint):
            Disease.read(path)


@needs_data
@pytest.mark.parametrize("seed", range(3))
def test_the_workplace_network_converges_with_default_settings(seed):
    path = DATA / "epidemic" / "sociopatterns_workplace_2013.dat"
    truth = outbreak(
        read_tracing(path, contacts_format="sociopatterns"), Disease(seed_probability=0.05).scaled(8), seed=seed
    )
    tests = some_tests(truth, 60, seed)
    tests["result"] = ["positive" if state == "I" else "negative" for state in tests["result"]]
    posterior = risk(read_tracing(path, tests, contacts_format="sociopatterns"))
    assert (len(posterior.people), posterior.days, posterior.converged) == (92, 12, True)


def test_detection_is_read_as_a_rising_curve(tmp_path):
    (path := tmp_path / "disease.toml").write_text("detection = {mean = 7, sd = 2.5, scale = 0.5}")
    np.testing.assert_allclose(Disease.read(path).detection[[0, 7, -1]], [0, 0.27, 0.5], atol=0.01)
    for curve in ([0.5, 0.2], [0, 1]):
        with pytest.raises(cavity.InputError, match="detection"):
            Disease(detection=curve)
