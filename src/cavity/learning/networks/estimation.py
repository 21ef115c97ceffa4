"""Run a method by name. The default also checks its model, and steps up if that fails."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from cavity.errors import InputError, NotConverged, TooLarge
from cavity.learning.networks.boltzmann import boltzmann
from cavity.learning.networks.checking import MomentCheck, checked
from cavity.learning.networks.closed_forms import CLOSED_FORMS, closed_form
from cavity.learning.networks.features import Parameters
from cavity.learning.networks.joint import settled
from cavity.learning.networks.likelihood import Likelihood
from cavity.learning.networks.prediction import choose
from cavity.learning.networks.pseudolikelihood import pseudolikelihood
from cavity.learning.networks.rows import Rows
from cavity.learning.networks.selection import select, weigh
from cavity.learning.networks.statistics import Statistics, spin_statistics, statistics_of
from cavity.learning.networks.task import Estimate, Settings, Task
from cavity.model.observations import Observations
from cavity.numerics.arrays import Ints
from cavity.numerics.threads import serial_blas

METHODS = ("auto", "sparse", "predictive", *CLOSED_FORMS, "pseudolikelihood", "boltzmann")
STEPPED_UP = "weights by maximum likelihood"
# In rows times features squared. The first is about a quarter of an hour, and the second a few seconds a check.
_MOST_WORK = 1e12
_MOST_CHECKED_FEATURES = 2000
# So many draws for each row of data add a twentieth to the variance of a sampled fit.
_DRAWS_PER_ROW = 20
# Sweeps that take missing cells from their columns' marginals to a model's conditionals.
_BURN_IN = 20


def estimate(task: Task, settings: Settings, start: Parameters | None = None) -> Estimate:
    """The method "sparse" begins its search at `start`."""
    if settings.method == "sparse":
        return _sparse(rows_of(task, settings.seed), task, settings, start)
    return _dense(_completed(task, settings)[0], settings)


def predictive(task: Task, given: Settings, penalty_is_given: bool) -> tuple[Estimate, Settings]:
    whole, origins = _completed(task, given)
    assert isinstance(task.source, Observations)
    settings = choose(whole, np.argsort(task.source.order())[origins], given, penalty_is_given)
    return _dense(whole, settings), settings


def automatic(task: Task, settings: Settings) -> tuple[Estimate, MomentCheck | None]:
    """The sparse fit. Pseudolikelihood never sees the model as a whole; where that shows, the weights are refitted."""
    rows, features = rows_of(task, settings.seed), task.features
    fit = _sparse(rows, task, settings)
    if len(features.owners) > _MOST_CHECKED_FEATURES:
        return fit._replace(details=f"{fit.details}, too large to be checked"), None
    data = statistics_of(rows.chunks, features)
    check = _checked(task, Parameters(fit.J, fit.h), data, settings.seed)
    if not check.agrees_where_fitted:
        likelihood = Likelihood(features, features.gathered(abs(fit.J)) > 0, data, settings)
        with suppress(NotConverged, TooLarge):
            J, h, _, how, _ = boltzmann(likelihood, settings, Parameters(fit.J, fit.h), _DRAWS_PER_ROW * rows.count)
            if (after := _checked(task, Parameters(J, h), data, settings.seed)).agrees or not check.agrees:
                fit, check = fit._replace(J=J, h=h, details=f"{STEPPED_UP} with {how}"), after
    return fit._replace(details=fit.details + ", FAILS its check against the data" * (not check.agrees)), check


def check_of(task: Task, parameters: Parameters, seed: int) -> MomentCheck:
    """Missing cells are drawn from the model itself."""
    source = task.source
    if task.features.are_spins and not (isinstance(source, Observations) and source.missing):
        return _checked(task, parameters, spin_statistics(task.moments), seed)
    assert isinstance(source, Observations)
    (rows := Rows(source, task.features, seed)).redraw(parameters, _BURN_IN)
    return _checked(task, parameters, statistics_of(rows.chunks, task.features), seed)


def _checked(task: Task, parameters: Parameters, data: Statistics, seed: int) -> MomentCheck:
    labels = task.source.variables
    names = labels if task.features.are_spins else [labels[owner] for owner in task.features.owners.tolist()]
    with serial_blas:
        return checked(task.features, parameters, data, task.rows, names, seed)


def rows_of(task: Task, seed: int) -> Rows:
    if not isinstance(data := task.source, Observations):
        raise InputError("Testing edges needs the samples themselves. From moments, use boltzmann or sessak-monasson.")
    if (work := len(data.cells) * float(sum(len(each) - 1 for each in data.coding)) ** 2) > _MOST_WORK:
        raise TooLarge(
            f"Rows x columns^2 is {work:.2g}, and the limit for testing edges or drawing missing cells is "
            f"{_MOST_WORK:g}. Use fewer, or on complete rows the method predictive or dc."
        )
    return Rows(data, task.features, seed)


def _sparse(rows: Rows, task: Task, settings: Settings, start: Parameters | None = None) -> Estimate:
    with serial_blas:
        if settings.fdr is None:
            fit, support, rounds = weigh(rows, task.links, settings.l2)
        else:
            # Without a prior, an edge between copies has so large an error that it would be dropped.
            fit, support, rounds = select(rows, settings.l2 or 0.5 / rows.count, settings.fdr, start)
            if not settings.l2:
                fit, own, _ = weigh(rows, task.features.gathered(abs(fit.J)) > 0, 0.0)
                support = own._replace(p_values=support.p_values)
    return Estimate(*fit, rounds, "weights by pseudolikelihood", support)


def _completed(task: Task, settings: Settings) -> tuple[Task, Ints]:
    """With draws from a dense fit in place of the missing cells, and the row that each row came from."""
    if not isinstance(data := task.source, Observations):
        return task, np.arange(0)
    if not data.missing:
        return task, np.arange(len(data.cells))
    rows = rows_of(task, settings.seed)
    with serial_blas:
        settled(rows, ~np.eye(len(task.links), dtype=np.bool_), 0.5 / task.rows, rows.independent())
    whole, origins = rows.completed()
    return replace(task, source=whole), origins


def _dense(task: Task, settings: Settings) -> Estimate:
    if settings.method == "pseudolikelihood":
        return pseudolikelihood(task, settings)
    if settings.method != "boltzmann":
        return closed_form(task, settings)
    if not (settings.l1 or settings.l2 or settings.pseudocount):
        task.require_seen(task.moments, "Set l2 above 0.")
    data = spin_statistics(task.moments.softened(settings.pseudocount))
    start = Parameters(np.zeros(task.links.shape), np.arctanh(data.means))
    if settings.expectations != "loop-corrected":
        with suppress(InputError, NotConverged):
            start = Parameters(*pseudolikelihood(task, settings._replace(joint=True))[:2])
    return boltzmann(Likelihood(task.features, task.links, data, settings), settings, start)
