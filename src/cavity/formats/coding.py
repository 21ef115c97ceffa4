"""Find what stands for -1 and +1 in each column of binary data."""

import unicodedata
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from cavity.errors import InputError
from cavity.model.observations import Observations

if TYPE_CHECKING:
    import polars as pl

MISSING = ("", "na", "n/a", "nan", "null", "<na>", "#n/a", "?", ".")
_DOWN = ("false", "f", "no", "n", "off", "absent", "wrong", "incorrect", "down", "low", "-", "negative", "disagree")
_UP = ("true", "t", "yes", "y", "on", "present", "right", "correct", "up", "high", "+", "positive", "agree")
_CELLS_AT_ONCE = 2**22
_LEAVE_OUT = "Leave it out with ignore= (--ignore)"


def coded_array(cells: NDArray[Any], variables: Sequence[Hashable]) -> Observations:
    """The larger number is +1, and NaN is missing."""
    downs, ups, missing = np.fmin.reduce(cells, axis=0), np.fmax.reduce(cells, axis=0), 0
    faulty, step = ~(downs < ups), max(1, _CELLS_AT_ONCE // cells.shape[1])
    faulty |= np.isinf(downs) | np.isinf(ups)
    for first in range(0, len(cells), step):
        part = cells[first : first + step]
        if (other := (part != downs) & (part != ups)).any():
            missing += int(other.sum())
            faulty |= (other & ~np.isnan(part)).any(axis=0)
    if faulty.any():
        column = cells[:, faulty.argmax()]
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        raise _complaint(variables[faulty.argmax()], values.tolist(), counts.tolist())
    coding = list(zip(downs.tolist(), ups.tolist(), strict=True))
    return Observations(cells, downs, ups, variables, coding, missing, np.ones(len(cells)))


def coded_text(frame: pl.DataFrame, variables: Sequence[Hashable]) -> Observations:
    """Letter case and the spelling of a number make no difference."""
    spins, coding = np.empty(frame.shape, np.int8), []
    for index, column in enumerate(frame.iter_columns()):
        spellings: dict[Hashable, list[str]] = {}
        totals: dict[Hashable, int] = {}
        for text, count in column.rename("text").drop_nulls().value_counts().sort("text").iter_rows():
            if (value := meaning(text)) is not None:
                spellings.setdefault(value, []).append(text)
                totals[value] = totals.get(value, 0) + count
        if len(totals) != 2 or len(set(map(type, totals))) != 1:
            raise _complaint(variables[index], list(totals), list(totals.values()))
        down, up = sorted(totals, key=lambda value: ((value in _UP) - (value in _DOWN), value))
        is_up, is_down = (column.is_in(spellings[value]).fill_null(False).to_numpy() for value in (up, down))
        spins[:, index] = is_up.view(np.int8) - is_down.view(np.int8)
        coding.append((down, up))
    ones, missing = np.ones(len(variables), np.int8), spins.size - np.count_nonzero(spins)
    return Observations(spins, -ones, ones, variables, coding, int(missing), np.ones(len(spins)))


def meaning(text: str) -> Hashable:
    """A number, a word in lower case, or None for a missing cell."""
    word = unicodedata.normalize("NFKC", text).strip().casefold()
    if word in MISSING:
        return None
    try:
        return float(word.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return word


def _complaint(variable: Hashable, values: list[Any], counts: list[int]) -> InputError:
    shown = [f"{value:g}" if isinstance(value, float) else repr(value) for value in values]
    if len(values) < 2:
        what = f"is always {shown[0]}" if values else "is empty"
        return InputError(f"Column {variable!r} {what}, so it has no couplings to learn. {_LEAVE_OUT}.")
    if len(values) > max(2, 0.9 * sum(counts)):
        return InputError(f"Column {variable!r} differs in nearly every row, so it looks like an id. {_LEAVE_OUT}.")
    listed = ", ".join(f"{shown[k]} ({counts[k]:,} times)" for k in np.argsort(counts, kind="stable")[::-1][:4])
    return InputError(
        f"Column {variable!r} must hold two numbers or two labels, but has {len(values):,} values: {listed}. "
        f"Recode it, with an empty cell or NA for missing. Or: {_LEAVE_OUT.lower()}."
    )
