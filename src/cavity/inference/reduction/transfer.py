"""Move numbers between factors' tables and the tables that host them."""

from typing import NamedTuple

import numpy as np

from cavity.numerics.arrays import Floats, Ints, Offsets, Ragged, row
from cavity.numerics.jit import inlined, kernel


class Embedding(NamedTuple):
    """Each factor lies in one host, whose variables are the free ones, renumbered, with their kept states."""

    scopes: Ragged
    table_starts: Ints
    cardinalities: Ints
    kept_states: Ragged
    renumbered: Ints
    """-1 for a variable with a single state left."""
    hosts: Ints
    host_scopes: Ragged
    host_starts: Ints
    originals: Ints
    """The inverse of `renumbered`."""

    def gather(self, log_tables: Floats) -> Floats:
        """The hosts' tables: the sums of the factors that lie in them."""
        hosted = np.zeros(self.host_starts[-1])
        _transfer(self, log_tables, hosted, self._scratch(), True)
        return hosted

    def project(self, host_marginals: Floats) -> Floats:
        """The factors' marginals."""
        marginals = np.zeros(self.table_starts[-1])
        _transfer(self, marginals, host_marginals, self._scratch(), False)
        return marginals

    def _scratch(self) -> Offsets:
        return np.empty(np.diff(self.host_starts).max(initial=1), np.uint32)


@inlined
def _is_whole_host(embedding: Embedding, factor: int) -> bool:
    scope, host_scope = row(embedding.scopes, factor), row(embedding.host_scopes, embedding.hosts[factor])
    same = len(scope) == len(host_scope)
    for k in range(len(scope)):
        same = same and embedding.renumbered[scope[k]] == host_scope[k]
    return same


@inlined
def _list_sources(embedding: Embedding, factor: int, sources: Offsets) -> None:
    """For each entry of the host, the factor's entry that agrees with it."""
    scope, host_scope = row(embedding.scopes, factor), row(embedding.host_scopes, embedding.hosts[factor])
    fixed_part = 0
    for variable in scope:
        state = embedding.kept_states.values[embedding.kept_states.starts[variable]]
        fixed_part = fixed_part * embedding.cardinalities[variable] + state
    sources[0], size = fixed_part, 1
    for axis in range(len(host_scope) - 1, -1, -1):
        original, stride = embedding.originals[host_scope[axis]], 0
        for variable in scope:
            stride = 1 if variable == original else stride * embedding.cardinalities[variable]
        states = row(embedding.kept_states, original)
        for index in range(1, len(states)):
            for k in range(size):
                sources[index * size + k] = sources[k] + (states[index] - states[0]) * stride
        size *= len(states)


@kernel
def _transfer(embedding: Embedding, tables: Floats, hosted: Floats, sources: Offsets, to_hosts: bool) -> None:
    for factor in range(len(embedding.hosts)):
        host = embedding.hosts[factor]
        here, there = np.uint64(embedding.table_starts[factor]), np.uint64(embedding.host_starts[host])
        size = np.uint64(embedding.host_starts[host + 1]) - there
        whole = size == np.uint64(embedding.table_starts[factor + 1]) - here and _is_whole_host(embedding, factor)
        if not whole:
            _list_sources(embedding, factor, sources)
        for k in range(size):
            entry = here + (k if whole else sources[k])
            if to_hosts:
                hosted[there + k] += tables[entry]
            else:
                tables[entry] += hosted[there + k]
