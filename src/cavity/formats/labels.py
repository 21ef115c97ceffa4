"""Columns that name variables or people. Only their distinct values are cleaned, since those are far fewer."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from cavity.formats.coding import MISSING
from cavity.formats.tables import Table
from cavity.numerics.arrays import Ints

_SCIENTIFIC = r"^\d(?:\.(\d+))?[eE]\+(\d{1,3})$"


class Labels(NamedTuple):
    names: pl.Series
    """Text. Cleaning may have made some of them equal."""
    rows: Ints
    """Which name each row has."""

    def places_in(self, names: pl.Series) -> Ints:
        return places(self.names, names)[self.rows]


def places(values: pl.Series, distinct: pl.Series) -> Ints:
    if values.dtype == pl.String or values.is_empty():
        return values.cast(pl.Enum(distinct.cast(pl.String))).to_physical().to_numpy().astype(np.int64)
    return values.replace_strict(distinct, np.arange(len(distinct)), return_dtype=pl.Int64).to_numpy()


def labels_in(table: Table, column: str) -> Labels:
    """Keyboards differ in how they write an accent, and spreadsheets and NumPy write 3 as 3.0 or 3.000e+00."""
    cells = table.text(column)
    if cells.dtype == pl.Duration:
        raise table.fault(0, f"The column {column} holds durations, and must hold labels.")
    rows = places(cells, distinct := cells.unique(maintain_order=True))
    names = distinct.cast(pl.String).str.normalize("NFC").str.replace(r"^(-?\d+)\.0+$", "$1")
    numbers = names.cast(pl.Float64, strict=False)

    def refuse(faulty: pl.Series, complaint: str) -> None:
        if faulty.any():
            name = faulty.arg_true()[0]
            raise table.fault(np.argmax(rows == name), f"The {column} {names[name]!r} {complaint}")

    is_missing = names.str.to_lowercase().is_in(MISSING) | names.str.contains(r"^#[A-Z/0]+[!?]$")
    if not is_missing.all() and (numbers.is_finite().fill_null(False) | is_missing).all():
        refuse(is_missing, "stands for a missing value. Fill it in, or remove the row.")
    decimals, exponent = names.str.extract_groups(_SCIENTIFIC).struct.unnest()
    # Spreadsheets round numbers of twelve digits or more, and floats those of sixteen.
    exact_digits = decimals.fill_null("").str.len_bytes().clip(10, 14)
    refuse(exponent.cast(pl.Int64) > exact_digits, "may have lost digits. Save the column as text.")
    is_whole = exponent.is_not_null() & (numbers == numbers.floor())
    return Labels(names.zip_with(~is_whole, numbers.cast(pl.Int64, strict=False).cast(pl.String)), rows)


def _looks(names: pl.Series) -> pl.Series:
    return names.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars_end(".")


def lookalikes(names: pl.Series, vouched: Ints | None = None) -> list[str]:
    """Two of these distinct names that are probably one, unless both are `vouched` for; or none."""
    looks, is_doubtful = _looks(names), np.ones(len(names), np.bool_)
    is_doubtful[[] if vouched is None else vouched] = False
    clashes = looks.filter(looks.is_duplicated() & pl.Series(is_doubtful))
    return sorted(names.filter(looks == clashes.min()))[:2] if len(clashes) else []


def matches(typed: Iterable[str], labels: Sequence[Hashable]) -> list[int | None]:
    """The place of the label that each spells, exactly or else as the only one that looks like it."""
    names, wanted = (pl.Series(map(str, each), dtype=pl.String) for each in (labels, typed))
    exact, looks = dict(zip(names, range(len(names)), strict=True)), _looks(names)
    loose = dict(zip(looks.filter(looks.is_unique()), looks.is_unique().arg_true(), strict=True))
    return [exact.get(name, loose.get(look)) for name, look in zip(wanted, _looks(wanted), strict=True)]
