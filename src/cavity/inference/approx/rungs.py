"""The deterministic methods that suit a problem, each with a witness and a forecast of its time.

Forecasts come from the problem's shape and not from a clock, so that a result can be repeated.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from cavity.errors import TooLarge
from cavity.inference.bethe import BP, BetheLR
from cavity.inference.cavities.method import LCBP, LCBPLR, cavity_work
from cavity.inference.cvm import CVM, CVMLR
from cavity.inference.problem import Method, Problem
from cavity.inference.regions.choice import fitting, windows
from cavity.inference.regions.sets import neighbourhoods
from cavity.inference.regions.short_loops import short_loops
from cavity.inference.spins import as_spins
from cavity.model.factors import table_sizes
from cavity.numerics.arrays import Ragged, stack

MAX_ENTRIES = 1024
# Of the variables. Regions pay when short loops are the rule, and not too many overlap.
_LEAST_ON_LOOPS = 0.5
_MOST_LOOPS_PER_VARIABLE = 5
_MOST_OVERLAP = 30
_MOST_FACTORS_FOR_CYCLES = 3.5
_SET_UP = 3e-3


class Rung(NamedTuple):
    witness: Method
    """The method before its correction."""
    method: Method
    seconds: float
    """For both, on one core."""
    is_widest: bool = False
    """Whether its regions hold all the loops that a cavity table would."""


def bethe_rung(problem: Problem, max_flops: float) -> Rung:
    entries = len(problem.factors.log_tables.values) + len(problem.fields.values)
    return Rung(BP(), BetheLR(max_flops=max_flops), _SET_UP + entries * (3e-6 if as_spins(problem) else 6e-6))


def region_rungs(problem: Problem, max_flops: float) -> Iterator[Rung]:
    """From small regions to large."""

    def rung(name: str, regions: Ragged) -> Rung:
        entries = table_sizes(problem.cardinalities, regions).sum()
        seconds = 4 * _SET_UP + 2.5e-4 * regions.rows + 5e-6 * entries
        return Rung(
            CVM(regions=name),
            CVMLR(regions=name, max_flops=max_flops),
            seconds,
            name == "windows" and loops.rows > 0.6 * problem.size,
        )

    scopes = problem.factors.scopes
    with suppress(TooLarge):
        loops = fitting(short_loops(problem), problem, MAX_ENTRIES)
        on_loops = np.count_nonzero(np.bincount(loops.values)) >= _LEAST_ON_LOOPS * problem.size
        if loops.rows > _MOST_LOOPS_PER_VARIABLE * problem.size:
            return
        if on_loops or (scopes.lengths.max() > 2 and len(scopes.values) < _MOST_OVERLAP * problem.size):
            yield rung("loops", stack(loops, scopes.take(np.flatnonzero(scopes.lengths > 2))))
        if scopes.lengths.max() > 2 and len(scopes.values) < _MOST_FACTORS_FOR_CYCLES * problem.size:
            cycles = fitting(short_loops(problem, through_all_factors=True), problem, MAX_ENTRIES)
            yield rung("cycles", stack(cycles, scopes))
        elif on_loops:
            large = fitting(every := windows(problem, loops), problem, MAX_ENTRIES)
            if large.rows >= 0.9 * every.rows:
                yield rung("windows", large)


def cluster_rungs(problem: Problem, smaller: int, larger: int) -> list[Rung]:
    """The Gaussian seldom helps a join graph, so the witness is one with smaller clusters."""
    seconds = 4 * _SET_UP + 5e-7 * larger * problem.size + 5e-6 * len(problem.factors.log_tables.values)
    witness, method = (CVM(regions="clusters", max_entries=entries) for entries in (smaller, larger))
    return [Rung(witness, method, seconds)] if len(problem.factors.scopes.values) < _MOST_OVERLAP * problem.size else []


def cavity_rung(problem: Problem, eta: float) -> Rung:
    hub = np.bincount(problem.factors.scopes.values).max() > 64
    work = np.inf if hub else cavity_work(problem, neighbourhoods(problem.factors.scopes, problem.size)[1])
    return Rung(LCBP(), LCBPLR(), 4 * _SET_UP + work * (7e-7 if as_spins(problem) else 2e-6) * (1 if eta > 0.95 else 4))
