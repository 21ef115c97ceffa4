"""Ising models as tables of i, j, value. A row with i = j is a field."""

from collections.abc import Hashable, Sequence

import numpy as np
import polars as pl

from cavity.errors import InputError
from cavity.formats.labels import labels_in, lookalikes
from cavity.formats.tables import Table, parse_table
from cavity.model.couplings import Couplings
from cavity.model.factor_graph import FactorGraph
from cavity.model.pairwise import ising
from cavity.numerics.arrays import Flags, Floats, Ints, first_occurrences

_COLUMNS = {"i": ("i", "source"), "j": ("j", "target"), "value": ("value", "weight", "coupling")}


def parse_edge_list(text: str) -> FactorGraph:
    table = parse_table(text, _COLUMNS)
    values = table.numbers("value")
    if not len(values):
        raise InputError("The table has no rows.")
    labels, ends = _number_spins(table)
    is_field = ends[:, 0] == ends[:, 1]
    once = _each_pair_once(table, ends, values, len(labels))
    fields = np.zeros(len(labels))
    fields[ends[is_field, 0]] = values[is_field]
    edges = once & ~is_field
    return ising(Couplings(len(labels), ends[edges], values[edges], labels), fields)


def _number_spins(table: Table) -> tuple[Sequence[Hashable], Ints]:
    """Whole-number labels are sorted; any others keep the order in which they first appear."""
    sides = labels_in(table, "i"), labels_in(table, "j")
    names = pl.concat([side.names for side in sides]).unique(maintain_order=True)
    ends = np.column_stack([side.places_in(names) for side in sides])
    numbers = names.cast(pl.Float64, strict=False).to_numpy()
    if (np.abs(numbers) < 2**53).all() and (numbers == np.floor(numbers)).all():
        labels, ranks = np.unique(numbers.astype(np.int64), return_inverse=True)
        consecutive = labels[-1] - labels[0] == len(labels) - 1
        return range(labels[0], labels[-1] + 1) if consecutive else labels.tolist(), ranks[ends]
    if alike := lookalikes(names, vouched=ends[ends[:, 0] == ends[:, 1], 0]):
        raise InputError(
            f"The labels {alike[0]!r} and {alike[1]!r} look alike. If they are one spin, spell them the same. "
            "If they are two, give each a row for its field, which may be 0."
        )
    order = pl.Series(ends.ravel()).unique(maintain_order=True).to_numpy()
    return names.gather(order).to_list(), np.argsort(order)[ends]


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
