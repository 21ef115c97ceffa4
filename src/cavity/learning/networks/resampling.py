"""The Bayesian bootstrap: refits in which each row counts a random number of times, but never 0.

A row that is drawn with replacement is left out of a third of the resamples, and a rare answer with it.
"""

from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np

from cavity.errors import InputError, NotConverged, TasksFailed
from cavity.formats.files import PathLike
from cavity.learning.networks.estimation import estimate
from cavity.learning.networks.features import Features, Parameters
from cavity.learning.networks.task import Settings, Task
from cavity.model.observations import Observations
from cavity.numerics.arrays import Flags, Floats
from cavity.numerics.executors import InThisThread
from cavity.numerics.progress import quietly
from cavity.sweeps import grid, sweep


def refits(
    task: Task,
    settings: Settings,
    start: Parameters,
    resamples: int,
    seed: int,
    executor: Executor | None,
    store: PathLike | None,
) -> list[list[Floats]]:
    """J and h of each, in the features of `task`."""
    assert isinstance(task.source, Observations)
    refit = partial(_refit, task.source, task.links, settings, start, seed)
    try:
        return list(
            sweep(refit, grid(number=range(resamples)), executor=executor or InThisThread(), store=store).results
        )
    except TasksFailed as error:
        number, (kind, message, _) = min(error.result.failures.items())
        blame = {"InputError": InputError, "NotConverged": NotConverged}.get(kind, TasksFailed)
        raise blame(f"Resample {number + 1} of the bootstrap has no fit. {message}") from None


def _refit(
    data: Observations, links: Flags, settings: Settings, start: Parameters, seed: int, number: int
) -> list[Floats]:
    rng, counts = np.random.default_rng([seed, number]), np.empty(len(data.cells))
    counts[data.order()] = len(counts) * rng.dirichlet(np.ones(len(counts)))
    # The parameters must mean the same in every resample.
    task = Task(replace(data, counts=counts), links, Features(data.frequencies, data.ordered))
    with quietly():
        fit = estimate(task, settings._replace(seed=int(rng.integers(2**31))), start)
    return [fit.J, fit.h]
