import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cavity
from cavity.cli import options
from cavity.formats.delimited import parse_grid
from cavity.formats.frames import columns_of, series_of
from cavity.formats.tables import read_table

PAIR = {"i": ("source",), "j": ("target",)}
STRENGTH = {"weight": (), "minutes": ("duration_min",)}
ROWS = {"i": ["a", "b"], "j": ["b", "c"]}


@pytest.fixture(params=["mapping", "pandas", "lazy", "records", "t.csv", "t.parquet"])
def read(request, tmp_path):
    def read_columns(cells, **options):
        frame, path = pl.DataFrame(cells), tmp_path / request.param
        sources = {"mapping": cells, "pandas": pd.DataFrame(cells), "lazy": frame.lazy(), "records": frame.to_dicts()}
        (frame.write_csv if path.suffix == ".csv" else frame.write_parquet)(path)
        return read_table(sources.get(request.param, path), PAIR, STRENGTH, **options)

    return read_columns


def test_an_unknown_column_is_refused_until_it_is_mapped_or_ignored(read):
    cells = ROWS | {"Rate (1/d)": [0.5, 2.0]}
    with pytest.raises(cavity.InputError, match=r"'Rate \(1/d\)' is not known.*--column.*weight, minutes"):
        read(cells)
    assert read(cells, columns={"rate (1/d)": "weight"}).numbers("weight").tolist() == [0.5, 2]
    for way in ({"columns": {"Rate (1/d)": None}}, {"columns": {"*": None}}, {"idle": ["rate_1_d"]}):
        assert read(cells, **way).cells.columns == ["line", "i", "j"]


def test_a_mapping_overrides_known_headings(read):
    table = read(ROWS | {"weight": [1, 2]}, columns={"i": "target", "j": "i", "weight": None})
    assert table.cells.drop("line").to_dict(as_series=False) == {"i": ["b", "c"], "j": ["a", "b"]}


@pytest.mark.parametrize(
    ("cells", "columns", "complaint"),
    [
        (ROWS | {"weight": [1, 2]}, {"wieght": None}, "no column 'wieght'"),
        (ROWS | {"w": [1, 2]}, {"w": "strength"}, "only to one of i, j, weight"),
        (ROWS | {"source": [1, 2]}, None, "could be i: 'i', 'source'"),
        ({"from": ["a"], "to": ["b"]}, None, "headings are 'from', 'to'.*HEADING=i"),
        (ROWS, ["i"], "must map"),
    ],
)
def test_a_faulty_mapping_is_named(read, cells, columns, complaint):
    with pytest.raises(cavity.InputError, match=complaint):
        read(cells, columns=columns)


def test_remarks_row_numbers_and_empty_columns_change_nothing(read):
    table = read({"Unnamed: 0": [0, 1]} | ROWS | {"Notes": ["x", "y"], "room": [None, None], "Duration\n(min)": [1, 2]})
    assert table.seconds("minutes", 60).tolist() == [60, 120]


def test_the_commands_option():
    assert options.columns(["a=b=weight", "room = ignore"]) == {"a=b": "weight", "room": None}
    with pytest.raises(cavity.InputError, match="HEADING=NAME"):
        options.columns(["room"])


@pytest.mark.parametrize(
    "column",
    [
        np.array([90, 3600], "m8[s]"),
        pd.Series(pd.to_timedelta([90, 3600], "s")),
        pl.Series([datetime.timedelta(seconds=90), datetime.timedelta(hours=1)]),
        [datetime.timedelta(seconds=90), pd.Timedelta(hours=1)],
        ["0:01:30", "0 days 01:00:00"],
        np.array([1.5, 60], ">f8"),
        np.array([1.5, 60], np.float16),
        np.array([1.5, 60], np.longdouble),
        np.broadcast_to([1.5, 60], (3, 2))[0],
    ],
)
def test_durations_keep_their_own_unit(column):
    assert read_table(ROWS | {"minutes": column}, PAIR, STRENGTH).seconds("minutes", 60).tolist() == [90, 3600]


@pytest.mark.parametrize("column", [np.array([1, 2], "m8[s]"), np.ma.array([1, 2], mask=[0, 1]), [1, pd.NA]])
def test_durations_and_masked_cells_are_no_numbers(column):
    with pytest.raises(cavity.InputError, match="weight"):
        read_table(ROWS | {"weight": column}, PAIR, STRENGTH).numbers("weight")


def test_a_frames_own_types():
    ordered = series_of(pd.Series(pd.Categorical(["fair", None, "poor"], ["poor", "fair"], ordered=True)))
    assert (ordered.to_list(), ordered.dtype.categories.to_list()) == (["fair", None, "poor"], ["poor", "fair"])
    late = pd.Series(pd.to_datetime(["2024-03-01 23:30"])).dt.tz_localize("America/New_York")
    assert series_of(late).to_list() == [datetime.datetime(2024, 3, 1, 23, 30)]
    assert series_of([2**60 + 1, None]).to_list() == [str(2**60 + 1), None]
    assert series_of(np.array([b"01", b"nan"]).astype(str)).to_list() == ["01", "nan"]
    assert [name for name, _ in columns_of(pd.DataFrame(ROWS).set_index("i"), index=True)] == ["i", "j"]


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ('Survey\n"poor\nsleep";"\'-worry"\n0;1\n1;1\n', ("poor\nsleep", "-worry")),
        ('a, "b, c"\n0, 1\n1, 1\n', ("a", "b, c")),
        ("# made by hand today\n# a b\n0 1\n1  1 \n", ("a", "b")),
    ],
)
def test_headings_as_written(text, header):
    assert parse_grid(text).rows() == [header, ("0", "1"), ("1", "1")]


def test_lines_are_counted_through_wrapped_cells(tmp_path):
    (tmp_path / "m.csv").write_text('i,j,value,note\na,b,1,"two\nlines"\nb,c,big,\n')
    with pytest.raises(cavity.InputError, match="Line 4"):
        cavity.read(tmp_path / "m.csv")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("i,j,value\n10,01,0.5\n1,2.0,1\n", ["1", "01", "2", "10"]),
        ("i,j,value\n'-a,''=b,0.5\n'c,1e3,1\n", ["-a", "'=b", "'c", "1e3"]),
        (f"{2**60},{2**60 + 1},0.5\n", [2**60, 2**60 + 1]),
        ("# value j i\n0.5 b a\n", ["a", "b"]),
        (",i,j,value\n0,4,7,0.5\n", [4, 7]),
    ],
)
def test_labels_as_written(tmp_path, text, labels):
    (tmp_path / "m.csv").write_text(text)
    assert list(cavity.read(tmp_path / "m.csv").variables) == labels


def test_an_edge_list_with_headings_of_its_own(tmp_path):
    (path := tmp_path / "m.csv").write_text("u,v,J,sign\na,b,0.5,1\n")
    model = cavity.read(path, columns={"u": "i", "v": "j", "J": "value", "sign": None})
    assert model.factors[2].weights[0, 0] == pytest.approx(np.exp(0.5))
    path.write_text("0,1,2\n0.0,3.0,0.5\n")
    with pytest.raises(cavity.InputError, match="columns' numbers"):
        cavity.read(path)
