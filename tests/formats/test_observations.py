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
