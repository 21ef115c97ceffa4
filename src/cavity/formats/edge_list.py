"""Ising models as tables of i, j, value. A row with i = j is a field."""

from collections.abc import Hashable, Sequence

import numpy as np
import polars as pl

from cavity.errors import InputError
from cavity.formats.files import PathLike
from cavity.formats.headings import Renames
from cavity.formats.labels import labels_in, lookalikes
from cavity.formats.tables import Table, read_table
from cavity.model.couplings import Couplings
from cavity.model.factor_graph import FactorGraph
from cavity.model.pairwise import ising
from cavity.numerics.arrays import Flags, Floats, Ints, first_occurrences

_COLUMNS = {"i": ("i", "source"), "j": ("j", "target"), "value": ("value", "weight", "coupling")}
_UNCERTAINTIES = ("error", "p_value", "lower", "upper")


def read_edge_list(path: PathLike, columns: Renames | None = None) -> FactorGraph:
    table = read_table(path, _COLUMNS, columns=columns, idle=_UNCERTAINTIES)
    values = table.numbers("value")
    if not len(values):
        raise InputError("The table has no rows.")
    labels, ends = _number_spins(table)
    is_total = str(labels[ends[-1, 0]]).casefold() in ("total", "sum") and (ends[:-1] != ends[-1, 0]).all()
    if is_total and np.isclose(values[-1], values[:-1].sum()):
        raise table.fault(-1, "This looks like a row of totals. Remove it.")
    is_field = ends[:, 0] == ends[:, 1]
    once = _each_pair_once(table, ends, values, len(labels))
    fields = np.zeros(len(labels))
    fields[ends[is_field, 0]] = values[is_field]
    edges = once & ~is_field
    return ising(Couplings(len(labels), ends[edges], values[edges], labels), fields)


def _number_spins(table: Table) -> tuple[Sequence[Hashable], Ints]:
    """Whole-number labels are sorted; any others keep the order in which they first appear."""
    cells = pl.concat([table.text("i"), table.text("j")])
    if (whole := _whole_numbers(cells)) is not None:
        numbers, ranks = np.unique(whole, return_inverse=True)
        return _compact(numbers), ranks.reshape(2, -1).T
    sides = labels_in(table, "i"), labels_in(table, "j")
    names = pl.concat([side.names for side in sides]).unique(maintain_order=True)
    ends = np.column_stack([side.places_in(names) for side in sides])
    if not (values := names.cast(pl.Int64, strict=False)).null_count():
        order = np.argsort(values.to_numpy(), kind="stable")
        whole = _whole_numbers(names := names.gather(order))
        return names.to_list() if whole is None else _compact(whole), np.argsort(order)[ends]
    if alike := lookalikes(names, vouched=ends[ends[:, 0] == ends[:, 1], 0]):
        raise InputError(
            f"The labels {alike[0]!r} and {alike[1]!r} look alike. If they are one spin, spell them the same. "
            "If they are two, give each a row for its field, which may be 0."
        )
    order = pl.Series(ends.ravel()).unique(maintain_order=True).to_numpy()
    return names.gather(order).to_list(), np.argsort(order)[ends]


def _whole_numbers(names: pl.Series) -> Ints | None:
    """If each is written as Python would write it. 01 is a label of its own."""
    numbers = names.cast(pl.Int64, strict=False)
    return numbers.to_numpy() if numbers.cast(pl.String).equals(names) else None


def _compact(ascending: Ints) -> Sequence[Hashable]:
    span = range(ascending[0], int(ascending[-1]) + 1)
    return span if span.stop - span.start == len(ascending) else ascending.tolist()


def _each_pair_once(table: Table, ends: Ints, values: Floats, size: int) -> Flags:
    """The rows to use. A list of a whole symmetric matrix names each pair twice; any other repeat is ambiguous."""
    keys = np.minimum(*ends.T) * size + np.maximum(*ends.T)
    once = first_occurrences(keys)
    if once.all():
        return once
    forward, backward = ends @ [size, 1], ends @ [1, size]
    ours, mirrored = np.argsort(forward), np.argsort(backward)
    is_symmetric = np.array_equal(forward[ours], backward[mirrored]) and np.array_equal(values[ours], values[mirrored])
    if is_symmetric and first_occurrences(forward).all():
        return once
    repeat = int(once.argmin())
    raise table.fault(
        repeat,
        f"This pair is also on line {table.line((keys == keys[repeat]).argmax())}. List each pair once with its total "
        "value, or every pair both ways with equal values.",
    )
