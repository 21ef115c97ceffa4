import numpy as np
import pandas as pd
import polars as pl
import pytest

import cavity
from cavity.epidemic import read_tracing

CONTACTS = "i,j,day\nal,bo,0\nbo,cy,13\n"
TESTS = "person,day,result\nal,2,positive\ndi,14,S\n"


@pytest.fixture
def read(tmp_path):
    def read_texts(contacts, tests=TESTS, **options):
        for name, text in (("c.csv", contacts), ("t.csv", tests)):
            (tmp_path / name).write_bytes(text.encode())
        return read_tracing(tmp_path / "c.csv", tmp_path / "t.csv", **options)

    return read_texts


def assert_usual(records):
    assert (records.people, records.days) == (["al", "bo", "cy", "di"], 14)
    assert (records.pairs.tolist(), records.contact_days.tolist()) == ([[0, 1], [1, 2]], [0, 13])
    assert (records.tested.tolist(), records.test_days.tolist(), records.results.tolist()) == ([0, 3], [2, 14], [3, 0])
    assert records.weights.tolist() == [1, 1]


@pytest.mark.parametrize(
    ("contacts", "tests"),
    [
        (CONTACTS, TESTS),
        ("Our office\n\nJ;I;Day\r\ncy;bo;13\r\n;;\r\nal;bo;0\r\nbo;al;0\r\n", TESTS.replace("positive", "POS")),
        ("i,j,date\nal,bo,2024-02-20\nbo,cy,2024-03-04\n", "id,date,result\nal,22.02.2024,+\ndi,05.03.2024,s\n"),
        ("i,j,date\nal,bo,20/02/2024\nbo,cy,04/03/2024\n", TESTS),
        ("i,j,date\nal,bo,2/20/2024 11:30 PM\nbo,cy,3/4/2024 1:00 AM\n", TESTS),
        ("i,j,time\nal,bo,2024-02-20T23:59:59+01:00\nbo,cy,2024-03-04T00:00:01.5Z\n", TESTS),
        ("i,j,date\nal,bo,20-Feb-24\nbo,cy,4-Mar-24\n", "id,date,result\nal,20240222,Positive.\ndi,20240305,S\n"),
        ('i,j,date\nal,bo,"Tuesday, February 20th, 2024"\nbo,cy,"Mon March 4 2024, 12:10 a.m."\n', TESTS),
        ("i,j,date\nal,bo,45342.9\nbo,cy,45355\n", "id,date,result\nal,2/22/24,+\ndi,3/5/24,S\n"),
        ("i,j,timestamp\nal,bo,1708470000000\nbo,cy,1709510400000\n", TESTS),
        (f"i,j,time\nal,bo,{19_000 * 86_400 + 80_000}\nbo,cy,{19_013 * 86_400}\n", TESTS),
    ],
)
def test_records_as_people_have_them(read, contacts, tests):
    assert_usual(read(contacts, tests))


@pytest.mark.parametrize("frame", [dict, pd.DataFrame, pl.DataFrame])
def test_frames_and_parquet(frame, tmp_path):
    contacts = {"i": ["al", "bo"], "j": ["bo", "cy"], "date": pd.to_datetime(["2024-02-20", "2024-03-04"]).to_numpy()}
    tests = frame({"person": ["al", "di"], "day": [2, 14], "result": ["positive", "S"]})
    assert_usual(read_tracing(frame(contacts), tests))
    pl.DataFrame(contacts).write_parquet(tmp_path / "c.parquet")
    assert_usual(read_tracing(tmp_path / "c.parquet", tests))


def test_durations_add_up_and_saturate(read):
    expected = [pytest.approx(0.632, abs=1e-3)]
    assert read("i,j,time,minutes\n1,2,100,5\n2,1,100,5\n2.0,1,9000,10\n").weights.tolist() == expected
    assert read("20 1 2 A B\n40\t2\t1\n\n", contacts_format="sociopatterns", saturation=40).weights.tolist() == expected


@pytest.mark.parametrize("spelling", ["1 200", "1\N{NO-BREAK SPACE}200,0", "1.200,0", "1,200.0", "1'200", "1.2E+03"])
def test_thousands_that_cannot_be_decimals(read, spelling):
    assert read(f"i;j;day;weight\n1E+00;2.0;0;{spelling}\n1;2;0;5\n").weights.tolist() == [1205]


def test_sociopatterns_below_a_title(read):
    records = read(
        "2013 office study\nt i j\n\n40000 1 2\n40020 2 3\n", "id,day,result", contacts_format="sociopatterns"
    )
    assert (records.people, len(records.weights)) == ([1, 2, 3], 2)


def test_a_shorter_step_and_ids_with_zeros(read):
    records = read("i,j,time\n007,7,50000\n", "person,day,result\n", step=0.25)
    assert (records.people, records.contact_days.tolist(), records.days) == (["007", "7"], [2], 3)


@pytest.mark.parametrize(
    ("contacts", "tests", "complaint"),
    [
        ("i,j,date\nal,bo,01/02/2024\n", TESTS, "c.csv: Line 2: '01/02/2024' could be day/month"),
        ("i,j,date\nal,bo,2024-02-01\nal,bo,2024-02-31\n", TESTS, "Line 3: '2024-02-31' is not a date"),
        ("i,j,date\nal,bo,24/02/13\nal,bo,24/02/14\n", TESTS, "begin or end with its year"),
        ("i,j,date\nal,bo,2024-02-20 25:00\n", TESTS, "time of day"),
        ("i,j,time\nal,bo,45342.5\nbo,cy,45355.25\n", TESTS, "spreadsheet's date"),
        ("i;j;day;duration\nal;bo;0;300\nbo;cy;1;1.200\n", TESTS, "Line 3: '1.200' could be a decimal or thousands"),
        ("i,j,day\n1.23457E+11,2,0\n", TESTS, "lost digits"),
        ("i,j,day\n1,2,0\nNA,2,0\n", TESTS, "Line 3: The i 'NA' stands for a missing value"),
        ("i,j,day\nal,bo,1700000000\n", TESTS, "not a day"),
        ("i,j,day\nal,al,1\n", TESTS, "themselves"),
        ("i,j,day,weight\nal,bo,1,-1\n", TESTS, "negative"),
        (CONTACTS, TESTS.replace("al,", "Al,"), "'Al' and 'al' look alike"),
        ("i,j\nal,bo\n", TESTS, "column of times"),
        ("i,j,t\nal,bo,1\n", TESTS, "days or seconds"),
        ("i,j,day,weight\nal,bo,1,1e-400\n", TESTS, "1e-400"),
        (CONTACTS, "id,day,result,onset\nal,3,+,1\nal,4,+,2\n", "Line 3: This person has another onset"),
        (CONTACTS, TESTS.replace("positive", "1"), "t.csv: Line 2: The result '1'"),
        (CONTACTS, "person,date,result\nal,2024-02-20,S\n", "contacts are timed in days"),
    ],
)
def test_faults_are_named(read, contacts, tests, complaint):
    with pytest.raises(cavity.InputError, match=complaint):
        read(contacts, tests)


def test_limits_on_days(read):
    with pytest.raises(cavity.InputError, match="morning of day 14"):
        read(CONTACTS, days=10)
    with pytest.raises(cavity.TooLarge, match="Check the dates"):
        read("i,j,date\nal,bo,2024-02-20\nal,bo,2042-02-20\n")


def test_an_unknown_column_is_refused_until_it_is_mapped_or_ignored(read):
    contacts, tests = "i,j,day,risk\nal,bo,0,1\nbo,cy,13,1\n", "person,day,result,ct\nal,2,positive,31\ndi,14,S,\n"
    for columns, complaint in (
        ({}, "c.csv.*'risk'"),
        ({"risk": None}, "t.csv.*'ct'"),
        ({"*": None, "cy": None}, "'cy'"),
    ):
        with pytest.raises(cavity.InputError, match=complaint):
            read(contacts, tests, columns=columns)
    assert_usual(read(contacts, tests, columns={"risk": "weight", "ct": None}))


@pytest.mark.parametrize(
    "contacts",
    [
        {"Duration (min)": [15]},
        {"hours": [0.25]},
        {"duration": ["0:15:00"]},
        {"minutes": pd.to_timedelta([15], "min")},
        {"duration": np.broadcast_to(900.0, 1)},
    ],
)
def test_durations_in_any_unit(contacts):
    for frame in (pd.DataFrame, pl.LazyFrame):
        table = frame({"i": [1], "j": [2], "day": [0]} | {name: np.asarray(each) for name, each in contacts.items()})
        assert read_tracing(table).weights.tolist() == [pytest.approx(1 - np.exp(-1))]


def test_two_reports_of_one_contact(read):
    assert read("i,j,day,weight\n2,1,0,5\n1,2,0,0.1\n2,3,0,4\n").ways.tolist() == [[0.1, 5], [4, 4]]
    np.testing.assert_allclose(read("i,j,day,minutes\n1,2,0,10\n2,1,0,20\n").ways, 1 - np.exp(-1))


def test_sibs_tables(read):
    records = read("i,j,lambda,t\n0,1,0.1,3\n1,0,0.1,3\n2,1,0.5,4\n", "i,s,t_test\n0,1,1\n1,-1,2\n2,0,5\n")
    assert (records.ways.tolist(), records.contact_days.tolist()) == ([[0.1, 0.1], [0, 0.5]], [3, 4])
    assert (records.tested.tolist(), records.test_days.tolist(), records.results.tolist()) == ([0, 2], [1, 5], [1, 0])


def test_sociopatterns_by_its_header(read):
    for text in (
        ",contact_time,day,id1,id2\n0,0,22,71,5\n1,20,22,71,5\n2,90000,23,5,9\n",
        "t\ti\tj\tDateTime\n0\t71\t5\t1/1/1970 0:00\n20\t71\t5\t1/1/1970 0:00\n90000\t5\t9\t2/1/1970 1:00\n",
    ):
        records = read(text, "id,day,result", contacts_format="sociopatterns", saturation=20)
        assert (records.people, records.contact_days.tolist()) == ([5, 9, 71], [1, 0])
        np.testing.assert_allclose(records.weights, 1 - np.exp([-1, -2]))
    with pytest.raises(cavity.InputError, match="numbers the rows"):
        read(",when,a,b\n0,0,1,2\n1,20,1,2\n2,40,1,2\n", contacts_format="sociopatterns")


def test_onsets_with_and_without_a_test(read):
    contacts = "i,j,date\nal,bo,2024-02-05\n"
    records = read(
        contacts, "id,date,result,Date of onset\nal,13/02/2024,+,03/02/2024\nbo,,,09/02/2024\nal,14/02/2024,+,NA\n"
    )
    assert (records.onsets.tolist(), records.test_days.tolist()) == ([-2, 4], [8, 9])


def test_ids_stay_as_written(read):
    assert read("i,j,day\nx²,01,0\n1,01,0\n", "id,day,result").people == ["01", "1", "x²"]
