"""Whether two groups' networks differ, by a permutation test.

One network is fitted to both groups, with the group as a further variable that is linked to all, so that a difference
in how often the categories occur is no difference between networks. If both have this network, each pair's score has
the mean 0 in either group. The test compares the groups' sums of those scores, and then permutes the groups' labels.
"""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import chdtrc

from cavity.errors import InputError
from cavity.formats.observations import observations_of, places_of
from cavity.learning.networks.estimation import rows_of
from cavity.learning.networks.fit import NetworkFit
from cavity.learning.networks.learn import FDR, fitted
from cavity.learning.networks.scores import Scores
from cavity.learning.networks.selection import select
from cavity.learning.networks.task import Task
from cavity.model.checks import require_count
from cavity.model.observations import Observations
from cavity.model.tabular import Columns, Tabular, label_array
from cavity.numerics.arrays import Floats, read_only
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import Listener, report, reporting_to
from cavity.numerics.threads import serial_blas

_LEAST_IN_GROUP = 10
# The pooled network only has to absorb the true edges, so a false one costs little.
_POOLED_FDR = 4 * FDR


@dataclass(frozen=True, eq=False)
class NetworkComparison(Tabular):
    _summary = "groups", "p_value", "permutations"

    groups: tuple[Hashable, Hashable]
    p_value: float
    """That the networks are the same, against a large difference in one pair or small ones in many."""
    permutations: int
    p_values: Floats = field(repr=False)
    """For each pair, adjusted so that 0.05 bounds the chance of any false difference (Westfall and Young)."""
    fits: tuple[NetworkFit, NetworkFit] = field(repr=False)
    """Each group's own network."""

    def columns(self) -> Columns:
        """The pairs that are an edge in either group or stand out, the likeliest to differ first."""
        (first, second), labels = self.fits, label_array(self.fits[0].variables)
        pairs = np.nonzero(np.triu((first.J != 0) | (second.J != 0) | (self.p_values < 0.5), 1))
        i, j = (end[np.lexsort((-abs(first.J - second.J)[pairs], self.p_values[pairs]))] for end in pairs)
        weights = {"first": first.J[i, j], "second": second.J[i, j]}
        return {"i": labels[i], "j": labels[j], **weights, "p_value": self.p_values[i, j]}


def compare_networks(
    table: Any,
    by: Hashable,
    *,
    permutations: int = 2000,
    fdr: float | None = None,
    ignore: Iterable[Hashable] = (),
    missing: Any = (),
    seed: int = 0,
    progress: Listener | None = None,
) -> NetworkComparison:
    """Test whether the two groups that the column `by` marks have the same network. Their rows must be independent.

    `fdr` is for the groups' own fits, and the other arguments are as for `learn`.

    Raises:
        InputError: `by` does not put every row in one of two groups, or a column is constant within a group.

    >>> from cavity import ising, sample
    >>> rows = np.vstack([sample(ising([[0, J, 0], [J, 0, 0.4], [0, 0.4, 0]]), 500) for J in (0.4, -0.2)])
    >>> found = compare_networks(dict(zip("abc", rows.T)) | {"wave": [1] * 500 + [2] * 500}, "wave")
    >>> found.p_value < 0.01, found.to_polars().row(0)[:2]
    (True, ('a', 'b'))
    """
    require_count(permutations, "permutations", 100, 10**6)
    require_count(seed, "seed")
    with reporting_to(progress):
        data = observations_of(table, ignore, missing)
        (column,) = places_of([by], data.variables)
        groups, names = data.codes()[:, column], data.coding[column]
        if len(names) != 2 or groups.min() < 0 or np.bincount(groups).min() < _LEAST_IN_GROUP or len(data.coding) < 3:
            raise InputError(
                f"Column {by!r} must put every row in one of two groups of at least {_LEAST_IN_GROUP} rows, and there "
                "must be two other columns."
            )
        first, second = (fitted(_of_group(data, column, group), "auto", None, seed, fdr=fdr) for group in (0, 1))
        with serial_blas:
            overall, pairs = _permuted(data, column, permutations, seed)
    return NetworkComparison((names[0], names[1]), overall, permutations, read_only(pairs), (first, second))


def _of_group(data: Observations, column: int, group: int) -> Observations:
    """With the categories that it uses."""
    kept = [k for k in range(len(data.coding)) if k != column]
    cells, coding = data.codes(np.flatnonzero(data.codes()[:, column] == group))[:, kept], []
    for k, codes in zip(kept, cells.T, strict=True):
        if len(used := np.unique(codes[codes >= 0])) < 2:
            raise InputError(
                f"Column {data.variables[k]!r} does not vary in the group {data.coding[column][group]!r}. "
                "Leave it out with ignore= (--ignore)."
            )
        codes[codes >= 0] = np.searchsorted(used, codes[codes >= 0])
        coding.append(tuple(data.coding[k][code] for code in used))
    variables, weights = [data.variables[k] for k in kept], np.ones(len(cells))
    return Observations(read_only(cells), variables, coding, data.ordered[kept], int((cells < 0).sum()), weights)


def _permuted(data: Observations, column: int, permutations: int, seed: int) -> tuple[float, Floats]:
    size, pairs = len(data.coding), ~np.eye(len(data.coding), dtype=np.bool_)
    rows, is_group = rows_of(Task(data, pairs), seed), np.arange(size) == column
    fit = select(rows, 0.5 / data.rows, _POOLED_FDR, fixed=(forced := pairs & (is_group | is_group[:, None])))[0]
    links = forced | (rows.features.gathered(abs(fit.J)) > 0)
    scores = Scores(rows, fit, links, pairs & ~links, 0.5 / data.rows)
    require_memory(
        (1 + permutations) * (2.0 * len(data.cells) + 40 * len(scores.owners)), "This test", "Use fewer permutations."
    )
    # The first row of labels is the true one.
    labels = np.tile(
        data.codes(np.concatenate([chunk.rows for chunk in rows.chunks]))[:, column], (1 + permutations, 1)
    )
    labels[1:] = np.random.default_rng(seed).permuted(labels[1:], axis=1)
    share, done = labels[0].mean(), 0
    differences, variances = np.zeros((2, len(labels), len(scores.owners)), np.float32)
    for chunk, values, _ in scores.by_chunk():
        report("Permuting the groups", done / labels.shape[1])
        means = values.reshape(len(values), -1, chunk.draws).mean(axis=2, dtype=np.float32).T
        signs = np.subtract(labels[:, done : (done := done + len(means))], share, dtype=np.float32)
        differences += signs @ means
        # Each labelling's own variance keeps the test valid where the groups' scores spread differently.
        variances += np.square(signs) @ np.square(means)
    squares = np.square(differences) / (variances + 1e-12)
    tested = np.flatnonzero(~is_group[scores.pairs].any(axis=1) & (np.arange(len(scores.pairs)) >= size))
    surprises = np.maximum(*(_surprises(squares, scores, each)[:, tested] for each in (True, scores.in_trend())))
    largest = surprises.max(axis=1)
    by_pair, (i, j) = np.ones((size, size)), scores.pairs[tested].T
    by_pair[i, j] = by_pair[j, i] = _tail(largest, surprises[0])
    least = np.minimum(_tail(largest, largest), _tail(total := surprises.sum(axis=1), total))
    return float(np.mean(least <= least[0])), by_pair[np.ix_(~is_group, ~is_group)]


def _surprises(squares: Floats, scores: Scores, chosen: Any) -> Floats:
    """-log of each pair's chi-squared tail, which puts tables of all sizes on one scale."""
    firsts = scores.starts[:-1]
    freedom = np.add.reduceat(np.ones(squares.shape[1]) * chosen, firsts)
    return -np.log(np.maximum(chdtrc(freedom, np.add.reduceat(squares * chosen, firsts, axis=1)), 1e-300))


def _tail(null: Floats, values: Floats) -> Floats:
    """The share of `null` that is at least each value."""
    return 1 - np.searchsorted(np.sort(null), values * (1 - 1e-6)) / len(null)
