"""Who met whom, when and how closely: our own tables, sib's, and SocioPatterns' files."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cavity.errors import InputError
from cavity.formats.delimited import LINE, SEPARATORS, top_rows
from cavity.formats.files import read_text
from cavity.formats.headings import Renames, recognised
from cavity.formats.tables import Table, parse_table, read_table
from cavity.formats.times import DAY, TIME_COLUMNS
from cavity.numerics.arrays import Floats, Ints

SIB_TIME = {"t": ("t_test",)}
_PAIR = {"i": ("source", "person1", "person_1", "id1"), "j": ("target", "person2", "person_2", "id2")}
_SECONDS_IN = {"duration": 1.0, "minutes": 60.0, "hours": 3600.0}
_STRENGTHS = {
    "weight": ("w",),
    "duration": ("duration_s", "duration_sec", "duration_seconds"),
    "minutes": ("duration_min", "duration_mins", "duration_minutes"),
    "hours": ("duration_h", "duration_hours"),
    "lambda": (),
}
_BADGES = {"seconds": ("t", "time", "timestamp", "contact_time"), **_PAIR}
# The two people's groups, and the time once more.
_BESIDE_BADGES = ("ci", "cj", "si", "sj", "class_i", "class_j", "status_i", "status_j", "datetime", "date")
_BADGE_SECONDS, _MOST_AMOUNT = 20, 1e30


class Strengths(NamedTuple):
    amounts: Floats
    are_seconds: bool
    are_one_way: bool


def read_contacts(source: Any, columns: Renames | None) -> Table:
    table = read_table(source, _PAIR, TIME_COLUMNS | _STRENGTHS | SIB_TIME, columns=columns, shared=True)
    return with_sib_time(table, "lambda" in table.cells.columns)


def with_sib_time(table: Table, is_sibs: bool) -> Table:
    """To sib, t is a day. To others it is a second."""
    if "t" not in table.cells.columns:
        return table
    if not is_sibs or TIME_COLUMNS.keys() & table.cells.columns:
        raise InputError(
            "The column 't' could be days or seconds. Say which with columns={'t': 'day'} (--column t=day), or read "
            "it in the format sociopatterns."
        )
    return replace(table, cells=table.cells.rename({"t": "day"}))


def read_sociopatterns(path: Any, columns: Renames | None) -> Table:
    """Columns are taken by name below a header that names the two people, and otherwise as `seconds i j`."""
    if not isinstance(path, str | os.PathLike):
        raise InputError("The format sociopatterns is that of a file. Give its path.")
    text = read_text(path)
    rows = (row for separator in SEPARATORS for row in top_rows(text, separator))
    if any(_PAIR.keys() <= set(recognised(row.cells, _PAIR, columns).values()) for row in rows):
        table = parse_table(text, _BADGES, {"day": ()}, columns=columns, idle=_BESIDE_BADGES)
    else:
        table = _by_place(text)
    cells = table.cells
    if "day" in cells.columns and cells["day"].n_unique() > 2 + np.ptp(table.numbers("seconds")) // DAY:
        raise InputError("The seconds start again on each day. Count them from the first, and leave out the day.")
    return replace(table, cells=cells.drop("day", strict=False).with_columns(duration=_BADGE_SECONDS))


def _by_place(text: str) -> Table:
    fields = pl.Series([text]).str.split("\n").explode().str.extract_all(r"[^\s,;]+")
    cells = pl.DataFrame({name: fields.list.get(k, null_on_oob=True) for k, name in enumerate(_BADGES)})
    cells = cells.with_row_index(LINE, 1).filter(~pl.col("seconds").str.starts_with("#"))
    # Titles and a header are the lines before the first that looks like the last.
    is_timed, is_numbered = (pl.col(name).str.contains(r"^[\d.]+$") for name in ("seconds", "i"))
    cells = cells.filter((is_timed & (is_numbered | ~is_numbered.last().fill_null(False))).fill_null(False).cum_max())
    if cells.is_empty():
        raise InputError("There is no row of `seconds i j`.")
    table = Table(cells, " ")
    if len(cells) > 2 and (np.diff(table.numbers("seconds")) == 1).all():
        raise InputError("The first column numbers the rows. Remove it, or head the others t, i and j.")
    return table


def strengths_in(contacts: Table) -> Strengths:
    names = [name for name in _STRENGTHS if name in contacts.cells.columns]
    if len(names) > 1:
        raise InputError(f"There are both {names[0]} and {names[1]}. Keep one, or ignore the other with columns=.")
    if not names:
        return Strengths(np.ones(len(contacts.cells)), False, False)
    cells, are_seconds = contacts.cells[name := names[0]], name in _SECONDS_IN
    amounts = contacts.seconds(name, _SECONDS_IN[name]) if are_seconds else contacts.numbers(name)
    if (faulty := (amounts < 0) | (amounts > _MOST_AMOUNT)).any():
        raise contacts.fault(faulty.argmax(), f"The {name} is negative, or beyond {_MOST_AMOUNT:g}.")
    zeros = np.flatnonzero(amounts == 0)
    if cells.dtype == pl.String and (is_lost := cells[zeros].str.contains(r"^[^eE]*[1-9]")).any():
        row = int(zeros[is_lost.arg_true()[0]])
        raise contacts.fault(row, f"The {name} {cells[row]!r} is too small for a float. Write 0, or a larger number.")
    return Strengths(amounts, are_seconds, name == "lambda")


def merged(i: Ints, j: Ints, moments: Floats, days: Ints, strengths: Strengths) -> tuple[Ints, Ints, Floats]:
    """Each pair and day once, with its amount from the lower number to the higher, and back.

    Rows for one moment in opposite directions are two reports of one contact. Other repeats within a day add up.
    """
    pairs = np.minimum(i, j) << 32 | np.maximum(i, j)
    distinct_moments, ranks = np.unique(moments, return_inverse=True)
    keys = np.unique(pairs, return_inverse=True)[1] * len(distinct_moments) + ranks
    order = np.argsort(keys)
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    is_up, amounts = (i < j)[order], strengths.amounts[order]
    both = np.column_stack([np.add.reduceat(amounts * way, firsts) for way in (is_up, ~is_up)])
    if not strengths.are_one_way:
        _reconcile(both, np.add.reduceat(is_up, firsts, dtype=np.int64), np.diff(firsts, append=len(order)), strengths)
    pairs, days = pairs[order[firsts]], days[order[firsts]]
    firsts = np.flatnonzero(np.diff(pairs, prepend=-1) | np.diff(days, prepend=0))
    return np.column_stack(np.divmod(pairs[firsts], 1 << 32)), days[firsts], np.add.reduceat(both, firsts)


def _reconcile(both: Floats, rows_up: Ints, rows: Ints, strengths: Strengths) -> None:
    """Reports that agree serve both ways. Otherwise each way has its own weight, or both have the mean duration."""
    twice = np.flatnonzero((rows_up > 0) & (rows_up < rows))
    unequal = twice[~np.isclose(both[twice, 0] * (rows - rows_up)[twice], both[twice, 1] * rows_up[twice], 1e-12, 0)]
    own = both[unequal]
    both[:] = np.maximum(*both.T)[:, None]
    both[unequal] = own.mean(axis=1, keepdims=True) if strengths.are_seconds else own
