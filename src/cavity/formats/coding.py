"""Find each column's categories and their order."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cavity.errors import InputError
from cavity.model.observations import Observations
from cavity.numerics.arrays import Ints, read_only

if TYPE_CHECKING:
    import polars as pl

MISSING = ("", "na", "n/a", "nan", "null", "<na>", "#n/a", "?", ".")
MOST_CATEGORIES = 60
# More distinct numbers than this are a measurement, for which a category each would be a poor model.
_MOST_NUMBERS = 21
_DOWN = ("false", "f", "no", "n", "off", "absent", "wrong", "incorrect", "down", "low", "-", "negative", "disagree")
_UP = ("true", "t", "yes", "y", "on", "present", "right", "correct", "up", "high", "+", "positive", "agree")
_SCALES = (
    "strongly disagree,disagree,somewhat disagree,slightly disagree,neutral,neither agree nor disagree,"
    "slightly agree,somewhat agree,agree,strongly agree",
    "never,rarely,seldom,occasionally,sometimes,often,very often,always",
    "none,very low,low,mild,medium,moderate,high,severe,very high,very severe",
    "very poor,poor,fair,good,very good,excellent",
)
# What surveys write for no answer. They are refused where they stand this far from the column's other values.
_NO_ANSWER, _FAR = (9, 77, 88, 97, 98, 99, 999, 9999, -7, -8, -9, -77, -88, -99, -999, -9999), 3
_MARKS = re.compile(r"[^\w+<>=-]")
_CELLS_AT_ONCE = 2**22
_MOST_CELLS_COPIED = 2**27
_LEAVE_OUT = "Leave it out with ignore= (--ignore)"


class _Column(NamedTuple):
    codes: Ints
    categories: tuple[Any, ...]
    counts: list[int]
    is_ordered: bool
    is_declared: bool = False
    """Whether the user's frame lists the categories."""


def coded(
    table: NDArray[Any] | list[pl.Series], variables: Sequence[Hashable], most: int, missing: Collection[Any] = ()
) -> Observations:
    """With up to `most` categories in a column. Cells that mean the same as one of `missing` are missing too."""
    absent = {None, *(meaning(str(each)) for each in missing)}
    if isinstance(table, np.ndarray) and not missing and (data := _two_valued(table, variables)):
        return data
    each_column = (_of_numbers(each, absent) for each in table.T) if isinstance(table, np.ndarray) else ()
    columns = []
    for variable, column in zip(variables, each_column or (_of_series(each, absent) for each in table), strict=True):
        _require_categories(variable, column, most)
        columns.append(column)
    _require_no_stray(variables, columns)
    cells = np.column_stack([column.codes for column in columns])
    return Observations(
        read_only(cells),
        variables,
        tuple(column.categories for column in columns),
        np.array([column.is_ordered for column in columns]),
        int(np.count_nonzero(cells < 0)),
        read_only(np.ones(len(cells))),
    )


def meaning(text: str) -> Hashable:
    """A number, a word in lower case, or None for a missing cell."""
    word = unicodedata.normalize("NFKC", text).strip().casefold()
    if word in MISSING:
        return None
    try:
        return float(word.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return " ".join(word.split()).removesuffix(".")


def _two_valued(cells: NDArray[Any], variables: Sequence[Hashable]) -> Observations | None:
    """The quick way for an array with two numbers in each column."""
    values, missing = np.array([np.fmin.reduce(cells, axis=0), np.fmax.reduce(cells, axis=0)]), 0
    if not ((values[0] < values[1]).all() and np.isfinite(values).all()):
        return None
    step = max(1, _CELLS_AT_ONCE // cells.shape[1])
    for first in range(0, len(cells), step):
        part = cells[first : first + step]
        if (other := (part != values[0]) & (part != values[1])).any():
            missing += int(other.sum())
            if not np.isnan(part[other]).all():
                return None
    coding, ordered = tuple(map(tuple, values.T.tolist())), np.ones(len(variables), np.bool_)
    data = Observations(
        read_only(cells), variables, coding, ordered, missing, read_only(np.ones(len(cells))), None, values
    )
    if cells.size > _MOST_CELLS_COPIED:
        return data
    return Observations(read_only(data.codes()), variables, coding, ordered, missing, data.weights)


def _of_numbers(cells: NDArray[Any], absent: set[Hashable]) -> _Column:
    is_there = ~np.isnan(cells) & ~np.isin(cells, [each for each in absent if isinstance(each, float)])
    values, counts = np.unique(cells[is_there], return_counts=True)
    codes, categories = np.where(is_there, np.searchsorted(values, cells), -1).astype(np.int8), values.tolist()
    if len(values) > 2 and np.isfinite(values).all() and all(each == int(each) for each in categories):
        categories = list(map(int, categories))
    return _Column(codes, tuple(categories), counts.tolist(), True)


def _of_series(column: pl.Series, absent: set[Hashable]) -> _Column:
    """In text, letter case and the spelling of a number make no difference. A category takes its commonest spelling."""
    import polars as pl

    if column.dtype.is_integer() or column.dtype.is_float() or column.dtype == pl.Boolean:
        return _of_numbers((column.cast(pl.Float64) if column.has_nulls() else column).to_numpy(), absent)
    declared = column.dtype.categories.to_list() if isinstance(column.dtype, pl.Enum) else None
    texts, spellings = column.cast(pl.String).rename("text"), dict[Any, Counter[str]]()
    for text, count in texts.drop_nulls().value_counts().sort("text").iter_rows():
        if (value := meaning(text)) not in absent:
            spellings.setdefault(text if declared else value, Counter())[text] = count
    order, is_ordered = ([each for each in declared if each in spellings], True) if declared else _order(spellings)
    places = {text: min(place, 127) for place, value in enumerate(order) for text in spellings[value]}
    codes = texts.replace_strict(places, default=-1, return_dtype=pl.Int8).fill_null(-1).to_numpy()
    categories = tuple(_label(spellings[value].most_common(1)[0][0], value) for value in order)
    return _Column(codes, categories, [spellings[value].total() for value in order], is_ordered, bool(declared))


def _order(values: Collection[Any]) -> tuple[list[Any], bool]:
    """Numbers rise, the words of a usual scale follow it, and other words follow the alphabet."""
    if all(isinstance(value, float) for value in values):
        return sorted(values), True
    for scale in (each.split(",") for each in _SCALES):
        if set(values) <= set(scale):
            return sorted(values, key=scale.index), True
    if len(values) == 2:
        return sorted(values, key=lambda value: ((value in _UP) - (value in _DOWN), str(value))), True
    return sorted(values, key=str), False


def _label(text: str, value: Any) -> Any:
    if not isinstance(value, float) or (text.startswith("0") and text[1:2].isdigit()):
        return unicodedata.normalize("NFC", text)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _require_categories(variable: Hashable, column: _Column, most: int) -> None:
    values, counts = column.categories, column.counts
    if len(values) < 2:
        what = f"is always {_shown(values[0])}" if values else "is empty"
        raise InputError(f"Column {variable!r} {what}, so it has no couplings to learn. {_LEAVE_OUT}.")
    if len(values) > max(2, 0.9 * sum(counts)):
        raise InputError(f"Column {variable!r} differs in nearly every row, so it looks like an id. {_LEAVE_OUT}.")
    meanings = [meaning(str(value)) for value in values]
    numbers = [] if column.is_declared else [each for each in meanings if isinstance(each, float)]
    if len(values) > most == 2:
        cause = "must hold two numbers or two labels for this method; cavity.learn takes more. It"
    elif 0 < len(numbers) < len(values) or not np.isfinite(numbers).all():
        cause = "must hold either finite numbers or labels, but"
    elif len(values) > (_MOST_NUMBERS if numbers else most):
        raise InputError(
            f"Column {variable!r} has {len(values):,} values, and the limit is {_MOST_NUMBERS} numbers or {most} "
            f"labels. Group them. Or: {_LEAVE_OUT.lower()}."
        )
    elif len(numbers) > 2 and (code := _code_for_no_answer(numbers)):
        cause = f"holds {code:g}, which looks like a code for no answer. It"
    elif not (numbers or column.is_ordered) and (slip := _slip(meanings, counts)):
        cause = f"holds {slip[:40]!r} once, which looks like a slip. It"
    else:
        return
    raise _complaint(variable, cause, column)


def _code_for_no_answer(numbers: list[float]) -> float | None:
    usual, codes = [each for each in numbers if each not in _NO_ANSWER], sorted(set(numbers) & set(_NO_ANSWER))
    gap = max((high - low for low, high in pairwise(usual)), default=1)
    return next((each for each in codes if usual and not usual[0] - _FAR * gap < each < usual[-1] + _FAR * gap), None)


def _slip(words: list[Any], counts: list[int]) -> str | None:
    """A label seen once that is a common one with stray marks, or that alone spoils a scale."""
    common = [word for word, count in zip(words, counts, strict=True) if count > 1]
    letters, is_scale = {_MARKS.sub("", word) for word in common}, len(common) > 2 and _order(common)[1]
    return next((word for word in words if word not in common and (is_scale or _MARKS.sub("", word) in letters)), None)


def _require_no_stray(variables: Sequence[Hashable], columns: list[_Column]) -> None:
    """In a table that is binary but for one cell or two, those are slips."""
    strays = [sum(sorted(column.counts)[:-2]) for column in columns]
    if 0 < sum(strays) <= 2 and not (column := columns[place := int(np.argmax(strays))]).is_declared:
        raise _complaint(variables[place], "must hold two numbers or two labels like the others, but", column)


def _complaint(variable: Hashable, cause: str, column: _Column) -> InputError:
    places = np.argsort(column.counts, kind="stable")[::-1].tolist()
    listed = ", ".join(
        f"{_shown(column.categories[k])} ({column.counts[k]:,} times)" for k in places[:3] + places[3:][-3:]
    )
    return InputError(
        f"Column {variable!r} {cause} has {len(places):,} values: {listed}. Recode it, or name what stands for a "
        f"missing cell with missing= (--missing). Or: {_LEAVE_OUT.lower()}."
    )


def _shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else repr(value)
