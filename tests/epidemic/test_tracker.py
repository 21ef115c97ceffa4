import datetime
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import cavity
from cavity.epidemic import Disease, Scenario, Tracker, outbreak, risk, simulate
from tests.epidemic.records import columns, random_contacts, some_tests

DISEASE = Disease(seed_probability=0.02).scaled(3)
# Saved by cavity 0.2.0, with the answers that it gave.
FORMAT_1 = Path(__file__).parent / "format1"


def on_days(table, first, stop):
    return {name: column[(table["day"] >= first) & (table["day"] < stop)] for name, column in table.items()}


def by_person(posterior, day=None):
    return posterior.state(day)[np.argsort(posterior.people)]


@pytest.fixture(scope="module")
def records():
    contacts = random_contacts(300, 30, 200)
    return contacts, some_tests(outbreak(contacts, DISEASE), 250)


def follow(tracker, records, stop):
    for day in range(tracker.days, stop):
        contacts, tests = (on_days(table, day, day + 1) for table in records)
        tracker.add_day({"i": contacts["i"], "j": contacts["j"]}, {name: tests[name] for name in ("person", "result")})
    return tracker


def test_until_the_window_slides_it_equals_risk(records):
    tracked = follow(Tracker(DISEASE), records, 15).risk(tol=1e-6)
    expected = risk(*(on_days(table, 0, 15) for table in records), DISEASE)
    for day in (0, 7, 15):
        np.testing.assert_allclose(by_person(tracked, day), by_person(expected, day), atol=1e-4)
    assert tracked.log_likelihood == pytest.approx(expected.log_likelihood, abs=1e-2)


def test_a_sliding_window_stays_near_the_whole_history(records):
    tracked = follow(Tracker(DISEASE, window=14), records, 30).risk()
    expected = risk(records[0], on_days(records[1], 0, 30), DISEASE)
    forgetful = risk(
        *(on_days(table, 16, 30) | {"day": on_days(table, 16, 30)["day"] - 16} for table in records), DISEASE
    )
    error, forgetful_error = (abs(by_person(each) - by_person(expected)).mean() for each in (tracked, forgetful))
    assert (tracked.first_day, tracked.days, tracked.log_likelihood) == (16, 30, None)
    assert error < min(0.02, forgetful_error / 2)


def test_sliding_is_exact_for_news_that_travels_forwards():
    contacts = columns("i j day weight", [("a", "b", 3, 8), ("b", "c", 9, 8), ("c", "d", 14, 8), ("e", "f", 33, 1)])
    tests = columns("person day result", [("a", 0, "I")])
    disease = Disease(seed_probability=1e-6, outside_probability=0)
    tracker = Tracker(disease, window=10)
    tracker.add_day(contacts, tests)
    expected = risk(contacts, tests, disease)
    assert expected.state(24)[3, 1] > 0.01
    for day in (24, 34):
        np.testing.assert_allclose(tracker.risk().state(day), expected.state(day), atol=1e-4)


def test_a_reloaded_tracker_goes_on_identically(records, tmp_path):
    tracker = follow(Tracker(DISEASE, window=10), records, 13)
    tracker.save(path := tmp_path / "state")
    ours, theirs = (follow(each, records, 16).risk() for each in (tracker, Tracker.load(path)))
    assert ours.people == theirs.people
    np.testing.assert_array_equal(ours.infected, theirs.infected)


def test_dates_and_late_results_and_newcomers(tmp_path):
    tracker = Tracker(DISEASE)
    tracker.add_day({"i": [1], "j": [2], "date": ["2024-03-30"], "weight": [5]})
    tracker.save(path := tmp_path / "state")
    tracker = Tracker.load(path)
    tracker.add_day({"i": ["2"], "j": ["al"], "date": ["5 Apr 2024"], "weight": [5]})
    tracker.add_tests({"person": [1, "zed"], "date": ["2024-03-30", "2024-04-06"], "result": ["positive", "negative"]})
    contacts = columns("i j day weight", [("1", "2", 0, 5), ("2", "al", 6, 5)])
    expected = risk(contacts, columns("person day result", [("1", 0, "positive"), ("zed", 7, "negative")]), DISEASE)
    posterior = tracker.risk(tol=1e-7)
    assert (posterior.people, posterior.period.start) == (expected.people, datetime.datetime(2024, 3, 30))
    np.testing.assert_allclose(posterior.infected, expected.infected, atol=1e-5)


@pytest.mark.parametrize(
    ("contacts", "tests", "complaint"),
    [
        ({"i": ["al"], "j": ["bo"], "day": [11]}, None, "not new"),
        (None, {"person": ["al"], "day": [1], "result": ["I"]}, "window begins on day 2"),
        (None, {"person": ["cy", "cy"], "day": [3, 5], "result": ["R", "S"]}, "'cy'.*impossible"),
        ({"i": ["AL"], "j": ["bo"]}, None, "look alike"),
        ({"i": ["al"], "j": ["bo"], "date": ["2024-01-01"]}, None, "earlier ones were days"),
        ({"i": ["al"], "j": ["bo"], "weight": [99]}, None, "probability"),
    ],
)
def test_a_day_that_is_refused_changes_nothing(contacts, tests, complaint):
    tracker, twin = Tracker(window=10), Tracker(window=10)
    for each in (tracker, twin):
        each.add_day({"i": ["al"], "j": ["bo"], "day": [11]})
    with pytest.raises(cavity.CavityError, match=complaint):
        tracker.add_day(contacts, tests)
    assert (tracker.days, tracker.people) == (12, ["al", "bo"])
    np.testing.assert_array_equal(tracker.risk().infected, twin.risk().infected)


def test_damaged_and_newer_files_are_refused(records, tmp_path):
    follow(Tracker(DISEASE), records, 3).save(path := tmp_path / "state.npz")
    whole, arrays = path.read_bytes(), dict(np.load(path))
    for length in (0, 100, len(whole) - 30):
        path.write_bytes(whole[:length])
        with pytest.raises(cavity.InputError, match="not a whole tracker"):
            Tracker.load(path)
    for name in ("network.others", "network.days", "network.first_contacts", "network.first_links", "tests.people"):
        np.savez(path, **arrays | {name: arrays[name] + 500})
        with pytest.raises(cavity.InputError, match="not a whole tracker"):
            Tracker.load(path)
    header = arrays["header"].tobytes().replace(b'"version": 2', b'"version": 3')
    np.savez(path, **arrays | {"header": np.frombuffer(header, np.uint8)})
    with pytest.raises(cavity.InputError, match="Upgrade"):
        Tracker.load(path)


def test_files_of_format_1_give_the_answers_that_they_gave(tmp_path):
    answers, tracker = json.loads((FORMAT_1 / "answers.json").read_text()), Tracker.load(FORMAT_1 / "tracker.npz")
    assert tracker.people == answers["people"]
    np.testing.assert_allclose(tracker.risk(tol=1e-7).state()[:, 1], answers["infected"], atol=2e-6)
    tracker.save(tmp_path / "state")
    tracker = Tracker.load(tmp_path / "state")
    tracker.add_day({"i": ["p1"], "j": ["new"]}, {"person": ["p1"], "result": ["positive"]})
    np.testing.assert_allclose(tracker.risk(tol=1e-7).state()[:, 1], answers["infected_next_day"], atol=2e-6)
    checkpoint = shutil.copy(FORMAT_1 / "checkpoint.npz", tmp_path)
    resumed = simulate(Scenario(days=30, **answers["scenario"]), "bp", checkpoint=checkpoint)
    assert (resumed.cumulative.tolist(), resumed.confirmed.tolist()) == (answers["cumulative"], answers["confirmed"])


@pytest.mark.parametrize("quiet_days", [1, 12])
def test_newcomers_prior_does_not_depend_on_how_few_came_first(quiet_days):
    crowd = {"i": range(100), "j": range(100, 200), "day": [quiet_days] * 100}
    tracker = Tracker(Disease(), window=10)
    tracker.add_day({"i": [0], "j": [1], "day": [quiet_days - 1]})
    tracker.add_day(crowd)
    np.testing.assert_allclose(by_person(tracker.risk())[2:100], risk(crowd, None, Disease()).state()[2:100], atol=1e-3)


def test_a_test_counts_once_however_often_it_is_given():
    contacts, test = {"i": [1], "j": [2], "day": [4]}, [(1, 3, "positive"), (2, 5, "negative")]
    tracker = Tracker(DISEASE)
    tracker.add_day(contacts, columns("person day result", test * 2))
    tracker.add_tests(columns("person day result", test))
    np.testing.assert_allclose(
        tracker.risk().infected, risk(contacts, columns("person day result", test), DISEASE).infected, atol=1e-4
    )


def test_an_update_is_never_lost_and_the_file_is_private(tmp_path):
    tracker, path = Tracker(DISEASE), tmp_path / "state"
    tracker.add_day({"i": [1], "j": [2]})
    path.touch(0o644)
    tracker.save(path)
    assert path.stat().st_mode & 0o777 == 0o600
    first, second = Tracker.load(path), Tracker.load(path)
    for person, each in enumerate((first, second), 1):
        each.add_tests({"person": [person], "result": ["I"]})
    first.save(path)
    first.save(path)
    with pytest.raises(cavity.InputError, match="another update"):
        second.save(path, along_with={tmp_path / "risks": "stale"})
    assert (Tracker.load(path).risk().known_positive.tolist(), (tmp_path / "risks").exists()) == ([True, False], False)


@pytest.mark.parametrize("learn", [False, True])
def test_cases_and_onsets_still_count_when_they_have_left_the_window(learn, tmp_path):
    contacts = columns(
        "i j day weight", [("a", "b", 4, 8), ("c", "d", 6, 8), *((f"x{k}", "y", k, 1) for k in range(22))]
    )
    tests = columns("person day result onset", [("a", 5, "positive", None), ("c", 8, "positive", 7)])
    tracker = Tracker(window=10, learn=learn)
    tracker.add_day(contacts, tests)
    tracker.save(tmp_path / "state")
    tracked, expected = Tracker.load(tmp_path / "state").risk(), risk(contacts, tests, learn=learn)
    np.testing.assert_allclose(by_person(tracked), by_person(expected), atol=0.12 if learn else 0.03)
    assert tracked.known_positive.sum() == 2
    assert list(tracked.estimates) == ["transmission", "detection", "outside"] * learn
