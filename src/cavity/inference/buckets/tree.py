"""The bucket tree of an elimination order. A bucket that would pass a size limit is split into mini-buckets."""

from typing import NamedTuple

import numpy as np

from cavity.numerics.arrays import Floats, Ints, Ragged, floats, integers, row, sort_few
from cavity.numerics.jit import allocating, inlined, kernel

UNSPLIT = 2.0**62
# One for each bit of a mask. A hub that needs more mini-buckets is split in several rounds.
_MOST_OPEN = 62


class BucketTree(NamedTuple):
    """Within the tree a variable is its position in `order`. Variables that are not in the order are fixed.

    The tables are the factors, and then each bucket's field and message in turn. A last bucket, whose variable has
    one state, takes in all the tables that are left without a variable.
    """

    order: Ints
    cardinalities: Ints
    first_buckets: Ints
    """Of each variable. It has several if its bucket was split."""
    variables: Ints
    """The one that each bucket eliminates."""
    scopes: Ragged
    """The free variables of each table. A message's ascend."""
    strides: Ints
    """Laid out like `scopes`."""
    extents: Ints
    """From each table's first entry to just past its last. Only a factor with fixed variables has gaps."""
    inputs: Ragged
    """The tables that each bucket multiplies, led by its field."""
    factors: int

    @property
    def message_sizes(self) -> Ints:
        return self.extents[self.factors + 1 :: 2]

    @property
    def entries(self) -> Floats:
        """Of each bucket's product, which is worked through in pieces and never stored."""
        return self.message_sizes * self.cardinalities[self.variables].astype(np.float64)

    @property
    def separators(self) -> Ragged:
        return self.scopes.take(np.arange(self.factors + 1, self.scopes.rows, 2))

    @property
    def is_split(self) -> bool:
        return len(self.variables) > len(self.cardinalities)


class Structure(NamedTuple):
    cardinalities: Ints
    scopes: Ragged
    free: Ints
    """The variables to eliminate. Each has two states or more, and the others are fixed."""

    def tree(self, order: Ints, limit: float = UNSPLIT) -> BucketTree:
        return build_tree(self.cardinalities, self.scopes, order, limit)


@inlined
def field_of(tree: BucketTree, bucket: int) -> int:
    return tree.factors + 2 * bucket


@inlined
def message_of(tree: BucketTree, bucket: int) -> int:
    return tree.factors + 2 * bucket + 1


@inlined
def stride_of(tree: BucketTree, table: int, variable: int) -> int:
    """0 if the table does not depend on the variable."""
    stride = 0
    for k in range(tree.scopes.starts[table], tree.scopes.starts[table + 1]):
        stride = tree.strides[k] if tree.scopes.values[k] == variable else stride
    return stride


class _Scratch(NamedTuple):
    first_waiting: Ints
    """For each variable, a linked list of the tables in which it comes first."""
    next_waiting: Ints
    homes: Ints
    """The open mini-bucket of each waiting table."""
    masks: Ints
    """For each variable, a bit for each open mini-bucket that holds it."""
    members: Ints
    """The variables of any open mini-bucket."""
    sizes: Floats


@allocating
def build_tree(cardinalities: Ints, scopes: Ragged, order: Ints, limit: float) -> BucketTree:
    """No bucket has more than `limit` entries, unless one factor does. Variables in `order` have two states or more."""
    size, factors, mentions = len(order), len(scopes.starts) - 1, len(scopes.values)
    positions, states = integers(len(cardinalities), -1), integers(size + 1, 1)
    for k in range(size):
        positions[order[k]], states[k] = k, cardinalities[order[k]]
    # Each mini-bucket takes a variable out of at least one factor.
    buckets = size + 1 + (mentions if limit < UNSPLIT else 0)
    tables, room, built = factors + 2 * buckets, mentions + 8 * buckets, -1
    while True:
        starts, inputs = integers(tables + 1, 0), Ragged(integers(buckets + 1, 0), integers(tables, 0))
        firsts, variables, extents = integers(size + 2, 0), integers(buckets, 0), integers(tables, 1)
        own, strides = Ragged(starts, integers(room, 0)), integers(room, 0)
        tree = BucketTree(order, states, firsts, variables, own, strides, extents, inputs, factors)
        waiting, masks, members = integers(size + 1, -1), integers(size + 1, 0), integers(size + 1, 0)
        scratch = _Scratch(waiting, integers(tables, -1), integers(tables, 0), masks, members, floats(_MOST_OPEN, 0.0))
        built = _fill(tree, cardinalities, scopes, positions, limit, scratch)
        if built >= 0:
            tables = factors + 2 * built
            own = Ragged(starts[: tables + 1], own.values[: starts[tables]])
            inputs = Ragged(inputs.starts[: built + 1], inputs.values[: tables - 1])
            return BucketTree(order, states, firsts, variables[:built], own, strides, extents[:tables], inputs, factors)
        room *= 4


@inlined
def _wait(tree: BucketTree, table: int, scratch: _Scratch) -> None:
    first = len(tree.order)
    for variable in row(tree.scopes, table):
        first = min(first, variable)
    scratch.next_waiting[table], scratch.first_waiting[first] = scratch.first_waiting[first], table


@kernel
def _fill(tree: BucketTree, states: Ints, scopes: Ragged, positions: Ints, limit: float, scratch: _Scratch) -> int:
    """Returns the number of buckets, or -1 if the scopes need more room."""
    used = 0
    for factor in range(tree.factors):
        scope, stride = row(scopes, factor), 1
        for variable in scope:
            stride *= states[variable]
        for variable in scope:
            stride //= states[variable]
            if positions[variable] >= 0:
                tree.scopes.values[used], tree.strides[used] = positions[variable], stride
                tree.extents[factor] += (states[variable] - 1) * stride
                used += 1
        tree.scopes.starts[factor + 1] = used
        _wait(tree, factor, scratch)
    bucket = 0
    for variable in range(len(tree.cardinalities)):
        tree.first_buckets[variable], table = bucket, scratch.first_waiting[variable]
        while table >= 0 or bucket == tree.first_buckets[variable]:
            rest, parts, members = _partition(tree, variable, table, limit, scratch)
            if tree.scopes.starts[field_of(tree, bucket)] + parts * (members + 1) > len(tree.strides):
                return -1
            for part in range(parts):
                _add_bucket(tree, bucket, variable, scratch.members[:members], 1 << part, scratch)
                _list_inputs(tree, bucket, table, rest, part, scratch)
                bucket += 1
            for member in scratch.members[:members]:
                scratch.masks[member] = 0
            table = rest
    tree.first_buckets[-1] = bucket
    return bucket


@inlined
def _partition(tree: BucketTree, variable: int, table: int, limit: float, scratch: _Scratch) -> tuple[int, int, int]:
    """Put each table in the mini-bucket that it enlarges least.

    Returns the first table that is left for another round, and the numbers of mini-buckets and of their other
    variables.
    """
    parts, members, scratch.sizes[0] = 1, 0, tree.cardinalities[variable]
    while table >= 0 and parts < _MOST_OPEN:
        home, least, scratch.sizes[parts] = parts, np.inf, tree.cardinalities[variable]
        for part in range(parts + 1):
            growth = 1.0
            for other in row(tree.scopes, table):
                growth *= 1 if other == variable or (scratch.masks[other] >> part) & 1 else tree.cardinalities[other]
            is_empty = scratch.sizes[part] == tree.cardinalities[variable]
            if growth < least and (growth == 1 or is_empty or growth * scratch.sizes[part] <= limit):
                home, least = part, growth
        parts, scratch.homes[table] = max(parts, home + 1), home
        scratch.sizes[home] *= least
        for other in row(tree.scopes, table):
            if other != variable:
                scratch.members[members] = other
                members += scratch.masks[other] == 0
                scratch.masks[other] |= 1 << home
        table = scratch.next_waiting[table]
    sort_few(scratch.members[:members])
    return table, parts, members


@inlined
def _add_bucket(tree: BucketTree, bucket: int, variable: int, members: Ints, bit: int, scratch: _Scratch) -> None:
    field, message, (starts, values) = field_of(tree, bucket), message_of(tree, bucket), tree.scopes
    tree.variables[bucket], tree.extents[field] = variable, tree.cardinalities[variable]
    values[starts[field]], tree.strides[starts[field]] = variable, 1
    used = starts[message] = starts[field] + 1
    for member in members:
        if scratch.masks[member] & bit:
            values[used] = member
            used += 1
    starts[message + 1] = used
    for k in range(used - 1, starts[message] - 1, -1):
        tree.strides[k] = tree.extents[message]
        tree.extents[message] *= tree.cardinalities[values[k]]
    if variable < len(tree.order):
        _wait(tree, message, scratch)


@inlined
def _list_inputs(tree: BucketTree, bucket: int, table: int, stop: int, part: int, scratch: _Scratch) -> None:
    used = tree.inputs.starts[bucket]
    tree.inputs.values[used] = field_of(tree, bucket)
    while table != stop:
        if scratch.homes[table] == part:
            used += 1
            tree.inputs.values[used] = table
        table = scratch.next_waiting[table]
    tree.inputs.starts[bucket + 1] = used + 1
