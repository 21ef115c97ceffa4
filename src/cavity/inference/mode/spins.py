"""Ground states of spin models: annealing, and renormalisation of its outcomes (Houdayer and Martin, 1999).

Neighbours that have the same relative sign in several good states become one block spin. The smaller model holds all
those states, and its flips are cluster moves of the first. It is solved in the same way, or exactly once it is narrow.
"""

import numpy as np

from cavity.inference.buckets.greedy import SMALLEST_TABLE, Rule, eliminate
from cavity.inference.exact.elimination import Elimination
from cavity.inference.problem import Problem
from cavity.inference.sampling.moves import Scratch, sweep_spins
from cavity.inference.sampling.system import System, lay_out
from cavity.inference.spins import Spins
from cavity.model.factors import Factors
from cavity.model.variables import SPIN_STATES
from cavity.numerics.arrays import Floats, Ints, equal_rows
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.lanes import WIDTH, aligned
from cavity.numerics.progress import quietly, report

# Glasses freeze at about 0.45 (cubic) to 1 (complete) times the root of a spin's summed squared couplings. Most sweeps
# go to that range, and a few to the ways in and out of it.
_WARM, _COOL, _SHARE_OF_ENDS = 0.75, 0.18, 0.08
_COLDEST = 0.05
# A spin's update costs as much as this many of its links.
_LINKS_PER_UPDATE = 8
_WORK_PER_REPORT = 3e7
_LEAST_SWEEPS = 30
# Renormalising ends when it leaves more than this share of the spins.
_LEAST_SHRINKING = 0.9
# A table entry costs as much as this many links.
_WORK_PER_ENTRY = 10
_CONTRACTIONS = 8


def sweep_work(spins: Spins) -> float:
    return _LINKS_PER_UPDATE * len(spins.fields) + 2.0 * len(spins.edges)


def ground_state(spins: Spins, start: Ints, work: float, rng: np.random.Generator) -> Ints:
    """State indices. `start` takes part in the renormalisation."""
    spins = spins._replace(edges=spins.edges[spins.couplings != 0], couplings=spins.couplings[spins.couplings != 0])
    signs, blocks = np.ones(len(start), np.int64), np.arange(len(start))
    for _ in range(_CONTRACTIONS):
        if not (is_stiff := _dominant(spins)).any():
            break
        spins, own_signs, own_blocks = _contracted(spins, is_stiff, np.sign(spins.couplings).astype(np.int64))
        signs, blocks = signs * own_signs[blocks], own_blocks[blocks]
    known = np.empty((1, len(spins.fields)), np.int64)
    known[0, blocks] = (2 * start - 1) * signs
    return (_solve(spins, known, max(work / sweep_work(spins), _LEAST_SWEEPS), work, rng)[blocks] * signs + 1) // 2


def _strengths(spins: Spins, power: int) -> Floats:
    return np.bincount(spins.edges.ravel(), np.repeat(abs(spins.couplings) ** power, 2), len(spins.fields))


def _dominant(spins: Spins) -> Ints:
    """The bonds that outweigh all else on one of their spins, and so are satisfied in every ground state."""
    totals = _strengths(spins, 1) + abs(spins.fields)
    return 2 * abs(spins.couplings) > np.minimum(totals[spins.edges[:, 0]], totals[spins.edges[:, 1]])


def _contracted(spins: Spins, is_joined: Ints, products: Ints) -> tuple[Spins, Ints, Ints]:
    """The model of the blocks in which each joined edge has this product, and each spin's sign and block."""
    size = len(spins.fields)
    roots, signs = np.arange(size), np.ones(size, np.int64)
    _join(spins.edges[is_joined], products[is_joined], roots, signs)
    blocks = (np.cumsum(roots == np.arange(size)) - 1)[roots]
    count, (first, second) = int(blocks.max()) + 1, blocks[spins.edges.T]
    between = first != second
    keys, places = np.unique(
        (np.minimum(first, second) * count + np.maximum(first, second))[between], return_inverse=True
    )
    couplings = np.bincount(places, (spins.couplings * signs[spins.edges[:, 0]] * signs[spins.edges[:, 1]])[between])
    edges, fields = np.column_stack(np.divmod(keys[couplings != 0], count)), np.bincount(blocks, spins.fields * signs)
    return Spins(edges, couplings[couplings != 0].astype(np.float64), fields, 0.0), signs, blocks


@inlined
def _root(roots: Ints, signs: Ints, spin: int) -> tuple[int, int]:
    """And the spin's sign relative to it. This halves the path."""
    sign = 1
    while roots[spin] != spin:
        signs[spin], roots[spin] = signs[spin] * signs[roots[spin]], roots[roots[spin]]
        sign, spin = sign * signs[spin], roots[spin]
    return spin, sign


@kernel
def _join(edges: Ints, products: Ints, roots: Ints, signs: Ints) -> None:
    for edge in range(len(edges)):
        (one, its), (other, others) = _root(roots, signs, edges[edge, 0]), _root(roots, signs, edges[edge, 1])
        if one != other:
            roots[max(one, other)], signs[max(one, other)] = min(one, other), its * others * products[edge]
    for spin in range(len(roots)):
        roots[spin], signs[spin] = _root(roots, signs, spin)


def _as_problem(spins: Spins) -> Problem:
    values = np.array(SPIN_STATES, np.float64)
    tables = equal_rows(np.outer(spins.couplings, np.outer(values, values)))
    return Problem(equal_rows(np.outer(spins.fields, values)), Factors(equal_rows(spins.edges), tables))


def _solve(spins: Spins, known: Ints, sweeps: float, work: float, rng: np.random.Generator) -> Ints:
    """As -1 and +1, and at least as good as each row of `known`."""
    problem, size, limit = _as_problem(spins), len(spins.fields), work / _WORK_PER_ENTRY + 4.0 * len(spins.fields)
    if len(spins.edges) < np.log2(limit) * size:
        order = eliminate(*problem.structure, Rule(SMALLEST_TABLE, np.ones(size), np.zeros(size)), min(limit, 2.0**26))
        if order.entries <= min(limit, 2.0**26):
            with quietly():
                state = Elimination(order.variables, order.variables[:0], order.entries).mode(problem.potentials)
            assert state is not None
            return 2 * state - 1
    states = np.vstack([_anneal(spins, lay_out(problem), int(sweeps), rng), known])
    products = (states.astype(np.int8)[:, spins.edges[:, 0]]) * (states.astype(np.int8)[:, spins.edges[:, 1]])
    ranks = np.argsort(-(states @ spins.fields + np.einsum("re,e->r", products, spins.couplings)), kind="stable")
    count = len(ranks)
    while count > 1:
        is_shared = (products[ranks[:count]] == products[ranks[0]]).all(axis=0)
        smaller, signs, blocks = _contracted(spins, is_shared, products[ranks[0]].astype(np.int64))
        if len(smaller.fields) <= _LEAST_SHRINKING * size:
            best = np.empty((1, len(smaller.fields)), np.int64)
            best[0, blocks] = states[ranks[0]] * signs
            return _solve(smaller, best, max(sweeps / 2, _LEAST_SWEEPS), work / 2, rng)[blocks] * signs
        count //= 2
    return states[ranks[0]]


def _schedule(spins: Spins, sweeps: int) -> Floats:
    """Inverse temperatures. Medians set them, so that a few stiff bonds do not."""
    scales = np.sqrt(_strengths(spins, 2))
    typical = np.median(scales[scales > 0])
    coldest = _COLDEST * min(typical, 4 * np.quantile(abs(spins.couplings), 0.25))
    corners = np.log([max(_strengths(spins, 1).max(), typical), _WARM * typical, _COOL * typical, coldest])
    places = [0, _SHARE_OF_ENDS, 1 - _SHARE_OF_ENDS, 1]
    return np.exp(-np.interp(np.linspace(0, 1, sweeps), places, corners))


def _anneal(spins: Spins, system: System, sweeps: int, rng: np.random.Generator) -> Ints:
    """Eight states, as rows."""
    state, scratch, betas = aligned(len(spins.fields), WIDTH), Scratch.suiting(system), _schedule(spins, sweeps)
    state[:] = rng.integers(2, size=state.shape)
    step = max(int(_WORK_PER_REPORT / sweep_work(spins)), 1)
    for first in range(0, sweeps, step):
        report("Annealing", first / sweeps)
        _cool(system, state, betas[first : first + step], int(rng.integers(2**62)), np.empty((0, WIDTH)), scratch)
    return 2 * state.T.astype(np.int64) - 1


@kernel
def _cool(system: System, state: Floats, betas: Floats, counter: int, nothing: Floats, scratch: Scratch) -> None:
    # No literal, so that this is the sampler's own compiled sweep.
    is_heat_bath = len(nothing) > 0
    for sweep in range(len(betas)):
        sweep_spins(system, state, betas[sweep], is_heat_bath, counter + sweep * state.size, nothing, scratch)
