"""The ways to choose regions, by name."""

from abc import abstractmethod
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np

from cavity.errors import InputError, TooLarge
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.regions import sets
from cavity.inference.regions.clusters import cluster_regions
from cavity.inference.regions.graph import RegionGraph, bethe_regions
from cavity.inference.regions.kikuchi import kikuchi_regions
from cavity.inference.regions.short_loops import chessboard, short_loops
from cavity.model.checks import MAX_TABLE_ENTRIES, require_number
from cavity.model.factors import table_sizes
from cavity.numerics.arrays import Ragged, rows_on, stack, starts_of
from cavity.numerics.progress import report

REGION_NAMES = ("bethe", "chessboard", "loops", "cycles", "windows", "clusters")
RegionChoice = str | Iterable[Iterable[Hashable]]


@dataclass(frozen=True, kw_only=True)
class OnRegions(Method):
    """The options of a method that runs on a region graph."""

    regions: RegionChoice = "bethe"
    """Lists of labels, or a name:

    "bethe": the factors.
    "loops": the triangles and chordless squares of the two-variable factors.
    "cycles": the same, where any two variables of a wider factor count as linked too.
    "chessboard": loops that share no edge.
    "windows": all loops around each variable; 3 x 3 sites on a square lattice.
    "clusters": the buckets of an elimination order, split to fit `max_entries`.
    """
    max_entries: float = 1024
    """The largest table of a region that is found automatically."""

    def __post_init__(self) -> None:
        require_number(self.max_entries, "max_entries", 2, MAX_TABLE_ENTRIES)
        if isinstance(self.regions, str):
            if self.regions not in REGION_NAMES:
                raise InputError(
                    f"Regions are lists of labels or one of {', '.join(REGION_NAMES)}, not {self.regions!r}."
                )
            return
        try:
            object.__setattr__(self, "regions", tuple(map(tuple, self.regions)))
        except TypeError:
            raise InputError("Each region must be a list of labels.") from None

    def solve(self, problem: Problem, run: Run) -> Solution:
        return self.solve_on(self.region_graph(problem, run), run)

    @abstractmethod
    def solve_on(self, graph: RegionGraph, run: Run) -> Solution: ...

    def region_graph(self, problem: Problem, run: Run) -> RegionGraph:
        if self.regions == "bethe":
            return bethe_regions(problem)
        report("Finding regions")
        if not isinstance(self.regions, str):
            return kikuchi_regions(problem, _given(self.regions, problem, run))
        if self.regions == "clusters":
            return cluster_regions(problem, self.max_entries)
        chosen = loops = fitting(short_loops(problem, self.regions == "cycles"), problem, self.max_entries)
        if self.regions == "chessboard":
            chosen = chessboard(problem, loops)
        elif self.regions == "windows":
            chosen = stack(fitting(windows(problem, loops), problem, self.max_entries), loops)
        return kikuchi_regions(problem, chosen)

    @property
    def details(self) -> str:
        return (
            ""
            if self.regions == type(self).regions
            else f"regions: {self.regions if isinstance(self.regions, str) else 'given'}"
        )


def windows(problem: Problem, loops: Ragged) -> Ragged:
    return sets.unions(rows_on(loops, problem.size), loops, problem.size)


def fitting(regions: Ragged, problem: Problem, max_entries: float) -> Ragged:
    return regions.take(np.flatnonzero(table_sizes(problem.cardinalities, regions) <= max_entries))


def _given(regions: Iterable[Iterable[Hashable]], problem: Problem, run: Run) -> Ragged:
    lists = [sorted(set(map(run.locate, region)) - {-1}) for region in regions]
    given = Ragged(starts_of(np.array(list(map(len, lists)), np.int64)), np.fromiter(chain(*lists), np.int64))
    if table_sizes(problem.cardinalities, given).max(initial=0) > MAX_TABLE_ENTRIES:
        raise TooLarge(f"A region has more than the limit of {MAX_TABLE_ENTRIES:,} joint states. Use smaller regions.")
    return given
