import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import cavity

BITS = (np.random.default_rng(0).random((60, 1)) + np.random.default_rng(1).random((60, 4)) > 1).astype(int)
NAMES = ["a", "b b", "c", "d"]
FRAME = pd.DataFrame(BITS, columns=NAMES)


def learn(source, **options):
    return cavity.learn_ising(source, "dc", **options)


def assert_same(fit, expected=None):
    expected = expected or learn(BITS)
    np.testing.assert_allclose(fit.J, expected.J, atol=1e-12)
    np.testing.assert_allclose(fit.h, expected.h, atol=1e-12)


@pytest.mark.parametrize(
    "coding", [(0, 1), (-1, 1), (1, 2), (0.0, 1.0), (False, True), ("no", "yes"), ("wrong", "right"), ("A", "B")]
)
@pytest.mark.parametrize(
    "form", [np.array, np.ndarray.tolist, pd.DataFrame, pl.DataFrame, lambda cells: dict(enumerate(cells.T))]
)
def test_every_coding_gives_the_same_model(coding, form):
    fit = learn(form(np.array(coding)[BITS]))
    assert_same(fit)
    assert [str(value).casefold() for value in fit.data.coding[0]] == [str(value).casefold() for value in coding]


@pytest.mark.parametrize(
    "text",
    [
        FRAME.to_csv(index=False),
        "\ufeffMy survey, wave 2\n\n" + FRAME.to_csv(index=False, sep=";", lineterminator="\r\n") + ";;;\n",
        "My survey,,,\n,,,\n" + FRAME.astype(bool).to_csv(index=False).replace("True", "TRUE", 9),
        FRAME.astype(float).to_csv(index=False, sep="\t", decimal=","),
        FRAME.to_csv(index=False, sep=" "),
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (tmp_path / "s.csv").write_bytes(text.encode())
    fit = learn(tmp_path / "s.csv")
    assert_same(fit)
    assert fit.variables == NAMES


def test_other_kinds_of_file(tmp_path):
    np.save(tmp_path / "s.npy", BITS.astype(bool))
    np.savez(tmp_path / "s.npz", words=BITS, times=np.arange(60))
    np.savetxt(tmp_path / "s.txt", BITS)
    pd.DataFrame(BITS).to_csv(tmp_path / "numbered.csv", index=False)
    FRAME.to_excel(tmp_path / "s.xlsx", index=False, startrow=2, startcol=1)
    for path in tmp_path.iterdir():
        assert_same(learn(path))


def test_every_spelling_of_a_missing_cell(tmp_path):
    holes = FRAME.mask(np.random.default_rng(2).random(BITS.shape) < 0.1)
    expected = learn(holes.to_numpy())
    assert expected.data.missing == holes.isna().sum().sum() > 0
    for spelling in ("", "NA", "n/a"):
        holes.to_csv(tmp_path / "s.csv", index=False, na_rep=spelling)
        assert_same(learn(tmp_path / "s.csv"), expected)
    for source in (holes.astype("Int8"), holes.astype("boolean"), np.ma.masked_invalid(holes.to_numpy())):
        assert_same(learn(source), expected)


@pytest.mark.parametrize("from_file", [False, True])
@pytest.mark.parametrize(
    ("column", "complaint"),
    [
        (1, "'x' is always 1"),
        ([9, *BITS[1:, 0]], r"'x' must hold two.*9 \(1 times\)"),
        (range(60), "'x' .* looks like an id"),
        ([f"p{k}" for k in range(60)], "'x' .* looks like an id"),
    ],
)
def test_a_bad_column_is_named_and_can_be_left_out(tmp_path, column, complaint, from_file):
    source = FRAME.assign(x=column)
    if from_file:
        source.to_csv(source := tmp_path / "s.csv", index=False)
    with pytest.raises(cavity.InputError, match=complaint):
        learn(source)
    assert_same(learn(source, ignore=["x"]))


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("s.csv", FRAME[:3].to_csv(index=False), "too few rows"),
        ("s.csv", "", "too few rows"),
        ("s.csv", FRAME.to_csv(index=False) + "0,1,0,1,1\n", "Line 62"),
        ("s.csv", FRAME.to_csv(), "'column 1' .* id"),
        ("s.csv", FRAME.to_csv()[1:], "one name less"),
        ("s.csv", FRAME.to_csv(index=False, header=list("aabc")), "Two variables"),
        ("s.npy", "0,1", "NumPy"),
        ("s.xlsx", "0,1", "workbook"),
    ],
)
def test_bad_files(tmp_path, name, text, complaint):
    (tmp_path / name).write_text(text)
    with pytest.raises(cavity.InputError, match=complaint):
        learn(tmp_path / name)


def test_a_stray_cell_far_from_the_table_is_refused_before_allocating(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "far.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write("A1", 1)
        sheet.write("XFD1048576", "x")
    with pytest.raises(cavity.TooLarge, match="reaches XFD1048576"):
        cavity.learn_ising(tmp_path / "far.xlsx")


def test_ordered_categories_and_usual_scales_keep_their_order():
    codes = np.random.default_rng(0).integers(3, size=(60, 3))
    frame = pd.DataFrame({"a": pd.Categorical.from_codes(codes[:, 0], ["z", "m", "a"], ordered=True)})
    frame["b"], frame["c"] = (
        np.array(["Never", "Sometimes", "Often"])[codes[:, 1]],
        np.array(["01", "02", "10"])[codes[:, 2]],
    )
    expected = {"a": ("z", "m", "a"), "b": ("Never", "Sometimes", "Often"), "c": ("01", "02", 10)}
    assert cavity.learn(frame).categories == expected
    assert_same(
        learn(
            pl.LazyFrame(FRAME.to_dict("list")).with_columns(
                pl.col("a").replace_strict([0, 1], ["poor", "fair"]).cast(pl.Enum(["poor", "fair"]))
            )
        )
    )


def test_read_only_and_strided_arrays():
    (cells := np.asfortranarray(np.repeat(BITS, 2, axis=0))[::2]).flags.writeable = False
    assert_same(learn(cells))


def test_an_array_too_large_to_copy_gives_the_same(monkeypatch):
    holes = np.where(np.random.default_rng(2).random(BITS.shape) < 0.1, np.nan, 3 * BITS)
    expected = [learn(each) for each in (BITS, holes)]
    monkeypatch.setattr("cavity.formats.coding._MOST_CELLS_COPIED", 0)
    for cells, fit in zip((BITS, holes), expected, strict=True):
        assert_same(learn(cells), fit)


@pytest.mark.parametrize(
    ("column", "complaint"),
    [
        ([1, 2, 3, 4, 5, 99] * 10, "holds 99, which looks like a code"),
        (["1", "2", "3", "refused"] * 15, "either finite numbers or labels"),
        ([*["yes", "no"] * 29, "yes", "yse"], "like the others"),
        ([*["east", "west", "north"] * 19, "east", "west", "*west*"], "slip"),
        ([*["never", "often", "always"] * 19, "never", "often", "oftn"], "slip"),
        ([*range(30)] * 2, "limit is 21 numbers"),
        ([0, 1, 2, np.inf] * 15, "finite"),
    ],
)
def test_what_is_no_category_is_refused(column, complaint):
    with pytest.raises(cavity.InputError, match=complaint):
        cavity.learn(FRAME.assign(x=column))


def test_a_code_for_no_answer_can_be_named():
    fit = cavity.learn(FRAME.assign(x=[1, 2, 3, 99] * 15, y=["a", "b", "Refused"] * 20), missing=[99, "refused"])
    assert (fit.categories["x"], fit.categories["y"], fit.data.missing) == ((1, 2, 3), ("a", "b"), 35)


def test_remarks_are_passed_over_unless_they_are_a_variable():
    assert_same(learn(FRAME.assign(Remarks=["late", *[None] * 59])))
    assert learn(FRAME.assign(comment=["yes", "no"] * 30)).variables[-1] == "comment"


def test_frames_are_matched_by_their_labels():
    spins, weights = 2 * FRAME - 1, pd.Series(np.linspace(1, 3, 60))
    moments = cavity.Moments(spins.mean(), spins.cov(ddof=0).iloc[::-1, [2, 0, 1, 3]])
    assert moments.variables == NAMES
    assert_same(learn(moments, l2=0), learn(BITS, l2=0))
    assert_same(learn(FRAME, weights=weights[::-1]), learn(BITS, weights=weights.to_numpy()))
    (graph := pd.DataFrame(0, NAMES[::-1], NAMES[::-1])).loc["a", "c"] = 1
    for each in (graph, pl.DataFrame({"i": ["a", "a"], "j": ["c", "d"], "weight": [1, 0]})):
        assert_same(learn(FRAME, graph=each), learn(BITS, graph=[(0, 2)]))
