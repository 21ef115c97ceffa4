"""A dense fit that predicts best: its method and penalty are chosen by held-out pseudolikelihood."""

import math
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from cavity.errors import InputError, NotConverged
from cavity.learning.networks.closed_forms import closed_form
from cavity.learning.networks.pseudolikelihood import Spins, pseudolikelihood
from cavity.learning.networks.task import Settings, Task
from cavity.model.observations import Observations
from cavity.numerics.arrays import Ints
from cavity.numerics.progress import quietly, report

_FOLDS = 5
# In rows times variables squared: up to where every fold takes its turn, and where pseudolikelihood is tried at all.
_MOST_FOR_ALL_FOLDS = 2e7
_MOST_FOR_PSEUDOLIKELIHOOD = 5e10
_MOST_HELD_OUT_CELLS = 2e7


def choose(task: Task, origins: Ints, given: Settings, penalty_is_given: bool) -> Settings:
    """`origins` numbers the rows in an order of their own. The draws for one row share a number, and so a fold."""
    data = task.source
    assert isinstance(data, Observations)
    work = float(np.count_nonzero(data.weights)) * len(data.variables) ** 2
    parts = max(_FOLDS, math.ceil(data.cells.size / _MOST_HELD_OUT_CELLS))
    folds = np.random.default_rng(given.seed).permutation(origins.max() + 1)[origins] % parts
    turns, losses = _FOLDS if work <= _MOST_FOR_ALL_FOLDS else 1, defaultdict(list)
    for fold in range(turns):
        report("Choosing a method", fold / turns)
        if not (data.weights[folds == fold].any() and data.weights[folds != fold].any()):
            continue
        training = Task(data.weighted(folds != fold), task.links)
        held_out = Spins(data.weighted(folds == fold), training.moments.means)
        with quietly():
            for settings, loss in _trials(training, held_out, given, penalty_is_given, task.rows, work):
                losses[settings].append(loss)
    most = max(map(len, losses.values()), default=0)
    finished = {settings: sum(each) for settings, each in losses.items() if len(each) == most}
    return min(finished, key=finished.__getitem__, default=given._replace(method="pseudolikelihood"))


def _trials(
    training: Task, held_out: Spins, given: Settings, penalty_is_given: bool, rows: float, work: float
) -> Iterator[tuple[Settings, float]]:
    for method in () if given.l1 else ("dc", "sessak-monasson", "bethe", "mf"):
        settings = given._replace(method=method, l2=given.l2 if penalty_is_given else 0.0)
        with suppress(InputError, NotConverged):
            yield settings, held_out.loss(closed_form(training, settings))
    if work > _MOST_FOR_PSEUDOLIKELIHOOD:
        return
    assert isinstance(training.source, Observations)
    base = given._replace(method="pseudolikelihood", pseudocount=0.0, joint=True)
    centred = Spins(training.source, training.moments.softened(1 / (1 + training.rows)).means)
    # From strong to weak. An L1 penalty near the noise of a covariance zeroes what is only noise.
    noise = float(np.mean(training.moments.covariance.diagonal())) / math.sqrt(rows)
    ridges = [base._replace(l2=strength / rows) for strength in (500, 150, 50, 15, 5, 1.5, 0.5)]
    lassos = [
        base._replace(l1=float(f"{strength * noise:.2g}"), l2=0.5 / rows) for strength in (3, 2, 1.2, 0.7, 0.4, 0.2)
    ]
    for path in ([base],) if penalty_is_given else (ridges, lassos):
        latest, best = None, math.inf
        for settings in path:
            with suppress(InputError, NotConverged):
                latest = pseudolikelihood(training, settings, centred, latest, rough=True)
                yield settings, (loss := held_out.loss(latest))
                if loss > best and work > _MOST_FOR_ALL_FOLDS:
                    break
                best = min(best, loss)
