"""Find, for each scope, a largest scope that contains it."""

import numpy as np

from cavity.numerics.arrays import Ints, Ragged, group_by, row, sort_few
from cavity.numerics.jit import inlined, kernel


@kernel
def sort_rows(scopes: Ragged) -> None:
    for index in range(len(scopes.starts) - 1):
        sort_few(row(scopes, index))


def first_equal(rows: Ragged) -> Ints:
    """For each row of integers, the first row that equals it."""
    firsts = np.empty(rows.rows, np.int64)
    _match_equal(rows, np.full(1 << (2 * rows.rows).bit_length(), -1, np.int32), firsts)
    return firsts


def find_hosts(scopes: Ragged, variables: int) -> Ints:
    """For each sorted scope of two or more variables, the first of the longest scopes that contain it."""
    hosts = first_equal(scopes)
    lengths = scopes.lengths
    if lengths.max(initial=0) > 2:
        longest_first = np.argsort(-lengths, kind="stable")
        ordered = scopes.take(longest_first)
        mentions = group_by(ordered.values, variables)
        _match_larger(scopes, mentions.holding(ordered.spread(longest_first)[mentions.values]), hosts)
    return hosts


@inlined
def contains(large: Ints, small: Ints) -> bool:
    """Whether `small` is a subsequence of `large`."""
    found = 0
    for k in range(len(large)):
        if found < len(small) and large[k] == small[found]:
            found += 1
    return found == len(small)


@kernel
def _match_equal(rows: Ragged, buckets: Ints, firsts: Ints) -> None:
    for index in range(len(firsts)):
        own, code = row(rows, index), 0
        for k in range(len(own)):
            code = (code + own[k] + 1) * 0x5851F42D4C957F2D
        bucket = (code >> 31) & (len(buckets) - 1)
        while buckets[bucket] >= 0:
            other = row(rows, buckets[bucket])
            if len(other) == len(own) and contains(other, own):
                break
            bucket = (bucket + 1) & (len(buckets) - 1)
        if buckets[bucket] < 0:
            buckets[bucket] = index
        firsts[index] = buckets[bucket]


@kernel
def _match_larger(scopes: Ragged, scopes_on: Ragged, hosts: Ints) -> None:
    for index in range(len(hosts)):
        scope = row(scopes, index)
        if len(scope) < 2:
            continue
        candidates = row(scopes_on, scope[0])
        for variable in scope:
            if len(row(scopes_on, variable)) < len(candidates):
                candidates = row(scopes_on, variable)
        for candidate in candidates:
            larger = row(scopes, candidate)
            if len(larger) <= len(scope):
                break
            if contains(larger, scope):
                hosts[index] = candidate
                break
