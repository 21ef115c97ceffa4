"""Who was tested and who fell ill."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from cavity.formats.contact_tables import SIB_TIME, with_sib_time
from cavity.formats.delimited import LINE
from cavity.formats.headings import Renames, folded
from cavity.formats.tables import Table, read_table
from cavity.formats.times import DAY, TIME_COLUMNS, Times, times_in
from cavity.model.tracing import RESULTS
from cavity.numerics.arrays import Ints

_REQUIRED = {"person": ("id", "i"), "result": ("state", "outcome", "s", "test_result")}
_ONSETS = ("onset_day", "onset_date", "date_onset", "date_of_onset", "symptom_onset", "symptom_onset_date")
_OPTIONAL = TIME_COLUMNS | SIB_TIME | {"day": (*TIME_COLUMNS["day"], "test_date", "test_day"), "onset": _ONSETS}
_SPELLINGS = dict(zip(RESULTS, range(5), strict=True)) | {"susceptible": 0, "infected": 1, "recovered": 2}
_SPELLINGS |= dict.fromkeys(("pos", "+", "true", "detected"), 3)
_SPELLINGS |= dict.fromkeys(("neg", "-", "false", "not detected"), 4)
_NO_ONSET = ("na", "n/a", "nan", "nat", "none", "null", "-")


def read_line_list(source: Any, columns: Renames | None) -> tuple[Table, Table]:
    """The rows with a test, and those with an onset. A row with an onset needs no test."""
    source = {"person": [], "day": [], "result": []} if source is None else source
    table = read_table(source, _REQUIRED, _OPTIONAL, columns=columns, shared=True)
    is_sibs = "s" in map(folded, table.headings)
    table = with_sib_time(table, is_sibs)
    cells = table.cells
    if is_sibs:
        # sib numbers the states, and writes -1 for no test.
        states = pl.col("result").cast(pl.String).str.replace(r"\.0+$", "")
        cells = cells.filter(states.ne_missing("-1")).with_columns(states.replace(["0", "1", "2"], RESULTS[:3]))
    if "onset" not in cells.columns:
        return replace(table, cells=cells), replace(table, cells=cells.clear().with_columns(onset=0))
    onsets = pl.col("onset").cast(pl.Int64) if cells["onset"].dtype == pl.Duration else pl.col("onset")
    is_ill = ~onsets.cast(pl.String).str.to_lowercase().is_in(_NO_ONSET).fill_null(True) & onsets.is_not_null()
    is_tested = ~is_ill | pl.col("result").is_not_null()
    return replace(table, cells=cells.filter(is_tested)), replace(table, cells=cells.filter(is_ill))


def results_in(tests: Table) -> Ints:
    text = tests.text("result").cast(pl.String)
    codes = text.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    codes = codes.replace_strict(_SPELLINGS, default=None, return_dtype=pl.Int64)
    if codes.null_count():
        row = codes.is_null().arg_true()[0]
        raise tests.fault(row, f"The result {text[row]!r} must be positive or negative, or the certain S, I or R.")
    return codes.to_numpy(writable=True)


def onsets_in(ill: Table, tests: Table, tested_at: Times) -> Times:
    """Dates, or day numbers, which may be negative."""
    cells = ill.cells.select(LINE, day="onset")
    if cells.is_empty():
        return Times(np.zeros(0), "days")
    if not cells["day"].dtype.is_temporal() and cells["day"].cast(pl.String).str.contains(r"^-?\d{1,4}(\.\d*)?$").all():
        return Times(ill.numbers("onset") * DAY, "days")
    if tested_at.kind == "dates" and tests.cells.schema.get("day") == cells["day"].dtype == pl.String:
        # The tests' dates help to tell days from months.
        cells = cells.vstack(tests.cells.select(LINE, "day"))
    seconds, kind = times_in(replace(ill, cells=cells))
    return Times(seconds[: len(ill.cells)], kind)
