"""Sequences from a dense Potts model, by a short Gibbs chain for each.

The general sampler runs a few long chains over one table for each pair. Here each chain keeps its fields and changes
them only when a residue does, and the chains start all over the family, whose subfamilies no single chain would cross.
"""

from typing import NamedTuple

import numpy as np

from cavity.model.alignment import Codes
from cavity.numerics.arrays import Floats, Ints, read_only
from cavity.numerics.jit import kernel
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import report
from cavity.numerics.random import uniform
from cavity.numerics.threads import run_over_range

# So many chains take each column in turn, and so share its couplings in cache.
_TOGETHER = 64


class _Chains(NamedTuple):
    codes: Codes
    fields: Floats
    """(chains, columns x letters)."""
    counters: Ints
    """Where each chain's random numbers begin."""


def drawn(
    couplings: Floats, fields: Floats, family: Codes, n: int, sweeps: int, temperature: float, seed: int
) -> Codes:
    """For J[i, a, j, b], and h[i, a] with -inf for a letter that a column cannot hold."""
    require_memory(100.0 * n + 3.0 * n * len(fields), "This many sequences", "Draw fewer at a time.")
    rng, matrix = np.random.default_rng(seed), read_only(couplings.reshape(fields.size, -1))
    codes, counters = family[rng.integers(len(family), size=n)], rng.integers(2**62, size=n)

    def run(first: int, stop: int) -> None:
        for start in range(first, stop, _TOGETHER):
            report("Drawing sequences", (start - first) / (stop - first))
            own = slice(start, min(start + _TOGETHER, stop))
            pulls = [matrix[row + fields.shape[1] * np.arange(len(fields))].sum(axis=0) for row in codes[own]]
            chains = _Chains(codes[own], np.array(pulls) + fields.ravel().astype(np.float32), counters[own])
            _sweep(matrix, chains, sweeps, 1 / temperature, np.empty(fields.shape[1]))

    run_over_range(run, n, n * sweeps * fields.size * len(fields))
    return codes


@kernel
def _sweep(matrix: Floats, chains: _Chains, sweeps: int, beta: float, totals: Floats) -> None:
    """x_i ~ exp(beta (h_i + sum_j J_ij x_j))."""
    length, states = chains.codes.shape[1], len(totals)
    for step in range(sweeps * length):
        site = step % length
        for chain in range(len(chains.codes)):
            fields, total = chains.fields[chain], 0.0
            largest = fields[site * states]
            for a in range(states):
                largest = max(largest, fields[site * states + a])
            for a in range(states):
                total += np.exp(beta * (fields[site * states + a] - largest))
                totals[a] = total
            target, new = total * uniform(chains.counters[chain] + step), 0
            for a in range(states - 1):
                new += totals[a] < target
            old = np.int64(chains.codes[chain, site])
            if new != old:
                added, removed = matrix[site * states + new], matrix[site * states + old]
                for k in range(len(fields)):
                    fields[k] += added[k] - removed[k]
                chains.codes[chain, site] = new
