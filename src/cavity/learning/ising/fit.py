"""A fitted Ising model, and the ways to tell how far to trust it."""

from collections.abc import Hashable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from cavity.errors import InputError, NotConverged, TasksFailed, TooLarge
from cavity.formats.files import PathLike
from cavity.inference.exact.method import Exact
from cavity.inference.infer import infer
from cavity.inference.sampling.sample import sample
from cavity.learning.ising.selection import estimate
from cavity.learning.ising.task import Settings, Task
from cavity.model.checks import as_finite, require_count, require_number
from cavity.model.couplings import Couplings, couplings_of
from cavity.model.factor_graph import FactorGraph
from cavity.model.observations import Moments, Observations
from cavity.model.pairwise import ising
from cavity.model.tabular import Columns, Tabular, label_array
from cavity.numerics.arrays import Floats
from cavity.numerics.executors import InThisThread
from cavity.numerics.memory import require_memory
from cavity.sweeps import grid, sweep

_MOST_DRAWN_CELLS = 2e7


class Intervals(NamedTuple):
    """Each has a first axis of two: the lower ends and the upper."""

    J: Floats
    h: Floats


class MomentCheck(NamedTuple):
    data: Moments
    model: Moments
    mean_error: float
    covariance_error: float
    """Both are root mean squares of model - data."""
    noise: float
    """The covariance error that sampling alone, of the data and of the model, would give."""

    @property
    def agrees(self) -> bool:
        """Whether both errors are within what noise and a penalty explain."""
        return max(self.mean_error, self.covariance_error) < 0.05 + 3 * self.noise


class Recovery(NamedTuple):
    """Against the true parameters, with beta absorbed in both (5.73). A ratio is None if the truth is all zero."""

    coupling_error: float | None
    field_error: float | None
    auc: float | None
    """The chance that a true edge has a larger |J| than a missing one."""


@dataclass(frozen=True, eq=False)
class IsingFit(Tabular):
    """p(s) ~ exp(sum_{i<j} J_ij s_i s_j + sum_i h_i s_i) for s = -1 or +1, whatever the data's coding."""

    _summary = "method", "details"

    J: Floats = field(repr=False)
    h: Floats = field(repr=False)
    details: str
    iterations: int
    settings: Settings
    """The method and penalties that were used; never "auto"."""
    task: Task = field(repr=False)

    @property
    def method(self) -> str:
        return self.settings.method

    @property
    def variables(self) -> Sequence[Hashable]:
        return self.task.source.variables

    @property
    def data(self) -> Observations | None:
        """Its `coding` lists what each column calls -1 and +1, and `missing` counts the missing cells."""
        return self.task.source if isinstance(self.task.source, Observations) else None

    @cached_property
    def model(self) -> FactorGraph:
        return ising(couplings_of(self.J)._replace(labels=self.variables), self.h)

    def columns(self, intervals: Intervals | None = None) -> Columns:
        """An edge list. The fields come first, as rows with i = j, so that a reader meets the variables in order."""
        pairs = np.nonzero(np.triu((self.J != 0) | (intervals.J.any(axis=0) if intervals else False), 1))
        i, j = (label_array(self.variables)[np.append(np.arange(len(self.h)), ends)] for ends in pairs)
        columns = {"i": i, "j": j, "value": np.append(self.h, self.J[pairs])}
        for name, h, J in zip(("lower", "upper"), intervals.h, intervals.J, strict=True) if intervals else ():
            columns[name] = np.append(h, J[pairs])
        return columns

    def to_networkx(self) -> Any:
        """Nodes have their `field`, and edges their coupling as `weight`."""
        import networkx

        graph = networkx.from_numpy_array(self.J, nodelist=list(self.variables))
        networkx.set_node_attributes(graph, dict(zip(self.variables, self.h.tolist(), strict=True)), "field")
        return graph

    def zero_one(self) -> tuple[Floats, Floats]:
        """The couplings and thresholds of the same model for x = 0 or 1."""
        return 4 * self.J, 2 * (self.h - self.J.sum(axis=1))

    def bootstrap(
        self,
        resamples: int = 200,
        level: float = 0.95,
        seed: int = 0,
        *,
        executor: Executor | None = None,
        store: PathLike | None = None,
    ) -> Intervals:
        """Percentile intervals from refits, with the same method and penalties, on rows drawn with replacement.

        They run here, or on an `executor`. That and `store` are as for `cavity.sweep`.
        """
        require_count(seed, "seed")
        require_count(resamples, "resamples", 20, 10**6)
        require_number(level, "level", 0.01, 0.999)
        if self.data is None:
            raise InputError("A bootstrap needs the samples themselves, not their moments.")
        require_memory(16.0 * resamples * self.J.size, "This bootstrap", "Use fewer resamples.")
        refit = partial(_refit, self.data, self.task.links, self.settings, seed)
        try:
            done = sweep(refit, grid(number=range(resamples)), executor=executor or InThisThread(), store=store)
        except TasksFailed as error:
            number, (kind, message, _) = min(error.result.failures.items())
            blame = {"InputError": InputError, "NotConverged": NotConverged}.get(kind, TasksFailed)
            raise blame(f"Resample {number + 1} of the bootstrap has no fit. {message}") from None
        ends = [(1 - level) / 2, (1 + level) / 2]
        return Intervals(*(np.quantile(values, ends, axis=0) for values in zip(*done.results, strict=True)))

    def check(self, seed: int = 0) -> MomentCheck:
        """The model's means and covariances beside the data's: exact for up to about 22 spins, and else sampled."""
        data, pairs = self.task.moments, np.triu_indices(len(self.h), 1)
        model, draws = self._model_moments(np.column_stack(pairs), seed)
        spreads = np.outer(data.covariance.diagonal(), data.covariance.diagonal())[pairs]
        errors = (_rms(model.means - data.means), _rms((model.covariance - data.covariance)[pairs]))
        return MomentCheck(data, model, *errors, float(np.sqrt(spreads.mean() * (1 / self.task.rows + 1 / draws))))

    def _model_moments(self, pairs: Any, seed: int) -> tuple[Moments, float]:
        size = len(self.h)
        with suppress(TooLarge):
            if size <= 24:
                result = infer(ising(Couplings(size, pairs, self.J[tuple(pairs.T)]), self.h), Exact())
                assert result.correlations is not None
                assert result.magnetizations is not None
                means = result.magnetizations
                return Moments.unchecked(
                    means, result.correlations.toarray() + np.diag(1 - means**2), self.variables
                ), np.inf
        count = int(np.clip(_MOST_DRAWN_CELLS / size, 2000, 200_000))
        spins = (2 * sample(self.model, count, seed, thin=3) - 1).astype(np.float32)
        means = spins.mean(axis=0, dtype=np.float64)
        return Moments.unchecked(means, spins.T @ spins / count - np.outer(means, means), self.variables), count

    def against(self, J: Any, h: Any) -> Recovery:
        """The thesis's measures of how well known parameters were recovered."""
        # This takes half a second to import.
        from scipy.stats import rankdata

        truth, fields = couplings_of(J).to_sparse().toarray(), as_finite(h, "h")
        if truth.shape != self.J.shape or fields.shape not in ((), self.h.shape):
            raise InputError(f"The true J and h must be for {len(self.h):,} spins.")
        pairs = np.triu_indices(len(self.h), 1)
        is_edge, ranks = truth[pairs] != 0, rankdata(abs(self.J[pairs]))
        edges, others = is_edge.sum(), (~is_edge).sum()
        return Recovery(
            _rms((self.J - truth)[pairs]) / _rms(truth[pairs]) if edges else None,
            _rms(self.h - fields) / _rms(fields) if fields.any() else None,
            float((ranks[is_edge].mean() - (edges + 1) / 2) / others) if edges and others else None,
        )


def _refit(data: Observations, links: Any, settings: Settings, seed: int, number: int) -> list[Floats]:
    rows = len(data.cells)
    counts = np.bincount(np.random.default_rng([seed, number]).integers(rows, size=rows), minlength=rows)
    fit = estimate(Task(data.weighted(counts), links), settings)
    return [fit.J, fit.h]


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(values))))
