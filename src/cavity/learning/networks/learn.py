"""The entry points for networks."""

from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.formats.observations import links_of, observations_of
from cavity.learning.networks.boltzmann import EXPECTATIONS
from cavity.learning.networks.categorical import CategoricalFit
from cavity.learning.networks.checking import MomentCheck
from cavity.learning.networks.closed_forms import CLOSED_FORMS
from cavity.learning.networks.estimation import METHODS, automatic, estimate, predictive
from cavity.learning.networks.features import Parameters
from cavity.learning.networks.fit import weights_of
from cavity.learning.networks.forward import is_quickly_exact
from cavity.learning.networks.ising import IsingFit
from cavity.learning.networks.task import Estimate, Settings, Support, Task
from cavity.model.checks import as_finite, one_of, require_count, require_number
from cavity.model.observations import Moments, Observations
from cavity.numerics.arrays import read_only
from cavity.numerics.progress import Listener, reporting_to

FDR = 0.05
# The methods that use each option. All use l2.
_USERS = {
    "fdr": ("auto", "sparse"),
    "l1": ("pseudolikelihood", "boltzmann"),
    "pseudocount": (*CLOSED_FORMS, "boltzmann"),
    "joint": ("pseudolikelihood",),
    "expectations": ("boltzmann",),
}


def learn(
    table: Any,
    *,
    fdr: float | None = None,
    graph: Any = None,
    weights: Any = None,
    l2: float | None = None,
    ignore: Iterable[Hashable] = (),
    missing: Any = (),
    seed: int = 0,
    progress: Listener | None = None,
) -> IsingFit | CategoricalFit:
    """A sparse network of columns with any number of categories, with a standard error and a p-value for each edge.

    The arguments and errors are those of `learn_ising`, whose default this is where every column is binary.

    >>> from cavity import potts, sample
    >>> answers = 1 + sample(potts([[0, 1, 0], [1, 0, 1], [0, 1, 0]], states=4), 2000)
    >>> fit = learn(dict(zip(["sleep", "mood", "worry"], answers.T)), fdr=1e-4)
    >>> sorted(fit.to_networkx().edges), fit.table("sleep", "mood").rows
    ([('mood', 'worry'), ('sleep', 'mood')], (1, 2, 3, 4))
    """
    with reporting_to(progress):
        source = table if isinstance(table, Moments) else observations_of(table, ignore, missing)
        return fitted(_weighted(source, table, weights, ignore, missing), "auto", graph, seed, l2=l2, fdr=fdr)


def learn_ising(
    samples: Any,
    method: str = "auto",
    l2: float | None = None,
    *,
    fdr: float | None = None,
    l1: float | None = None,
    graph: Any = None,
    weights: Any = None,
    pseudocount: float | None = None,
    joint: bool | None = None,
    expectations: str = "auto",
    ignore: Iterable[Hashable] = (),
    missing: Any = (),
    seed: int = 0,
    progress: Listener | None = None,
) -> IsingFit:
    """Couplings and fields from binary data.

    Args:
        samples: A path, array, frame or mapping of columns, with a row for each observation; or `Moments`.
        method: "sparse" keeps the edges that pass a test. "auto" is that, with a check of the model and if need be a
            refit by maximum likelihood. "predictive" is the dense fit that best predicts held-out rows.
        l2: The weight of each squared coupling, beside the mean loss of a row. 0 turns off all default penalties.
            The default is 0.5 / rows, except that closed forms have none. They scale correlations by 1 / (1 + 2 l2).
        fdr: The share of the edges that may be false, on average; 0.05 by default.
        l1: The weight of each absolute coupling, for boltzmann and pseudolikelihood, which "auto" then is.
        graph: The edges, if they are known: a matrix, a networkx graph, pairs of labels, or a table of i and j.
        weights: One for each row, as in a survey. Only their ratios matter.
        pseudocount: The share of the uniform distribution that is mixed into the moments; for closed forms, 1 / rows.
        joint: Whether pseudolikelihood keeps J symmetric throughout, as it does by default only with `l1`.
        expectations: For boltzmann: "exact", "loop-corrected" or "sampled". "auto" is exact if that is quick.
        ignore: Columns to leave out.
        missing: Further values that stand for a missing cell, such as 99.
        seed: For the draws of missing cells, of sampled moments, and of held-out rows.

    Raises:
        InputError: A column is constant or not binary, or the method has no use for an option.
        NotConverged: The couplings grow without bound, or a sampled fit does not reach the data's moments.

    >>> from cavity import ising, sample
    >>> model = ising([[0, 0.5, 0], [0.5, 0, 0], [0, 0, 0]], h=[0.2, -0.3, 0.4])
    >>> fit = learn_ising(sample(model, 50_000), fdr=1e-4)
    >>> [(i, j, round(weight, 1)) for i, j, weight, error, p_value in fit.edges()], fit.h.round(1).tolist()
    ([(0, 1, 0.5)], [0.2, -0.3, 0.4])
    """
    options = {"fdr": fdr, "l1": l1, "pseudocount": pseudocount, "joint": joint, "expectations": expectations}
    with reporting_to(progress):
        source = samples if isinstance(samples, Moments) else observations_of(samples, ignore, missing, 2)
        fit = fitted(_weighted(source, samples, weights, ignore, missing), method, graph, seed, l2=l2, **options)
    assert isinstance(fit, IsingFit)
    return fit


def fitted(
    source: Observations | Moments, method: str, graph: Any, seed: int, **options: Any
) -> IsingFit | CategoricalFit:
    """`options` are those of `learn_ising`, where None is the default."""
    method, given = one_of(method, METHODS, "method"), _given(options)
    require_count(seed, "seed")
    task = Task(source, links_of(graph, source.variables))
    if method == "auto" and isinstance(source, Moments):
        # With no rows to test edges on, take maximum likelihood where it is cheap or asked for.
        is_wanted = given.keys() & {"l1", "expectations"} or is_quickly_exact(task.features, task.links)
        method = "boltzmann" if is_wanted else "dc"
    elif method == "auto" and "l1" in given:
        method = "pseudolikelihood"
    for name, users in _USERS.items():
        if name in given and method not in users:
            raise InputError(f"The method {method} takes no {name}. That is for {', '.join(users)}.")
    if "fdr" in given and graph is not None:
        raise InputError("fdr is for choosing edges, and graph gives them. Leave out one.")
    if isinstance(source, Moments) and method == "predictive":
        raise InputError("The method predictive holds out rows, so it needs the samples themselves.")
    if isinstance(source, Observations) and not source.are_binary and method not in ("auto", "sparse"):
        raise InputError(f"The method {method} is for binary columns only.")

    is_closed, is_tested = method in ("predictive", *CLOSED_FORMS), method in ("auto", "sparse")
    settings = Settings(
        method="sparse" if is_tested else method,
        l2=0.0 if is_closed else 0.5 / task.rows,
        pseudocount=1 / (1 + task.rows) if is_closed and given.get("l2") != 0 else 0.0,
        joint=is_tested or "l1" in given,
        seed=int(seed),
        fdr=FDR if is_tested and graph is None else None,
    )._replace(**given)
    if method == "predictive":
        return fit_of(*predictive(task, settings, "l2" in given), task, None)
    found, check = automatic(task, settings) if method == "auto" else (estimate(task, settings), None)
    return fit_of(found, settings, task, check)


def fit_of(found: Estimate, settings: Settings, task: Task, check: MomentCheck | None) -> IsingFit | CategoricalFit:
    parameters = Parameters((found.J + found.J.T) / 2 + 0.0, found.h)
    arrays = (each if each is None else read_only(each) for each in found.support or ())
    rest = found.details, found.iterations, settings, task, Support._make(arrays) if found.support else None, check
    if len(found.h) == len(task.links):
        return IsingFit(parameters.J, parameters.h, *rest)
    J, h = weights_of(task.features, parameters)
    return CategoricalFit(J, h, *rest, parameters)


def _given(options: dict[str, Any]) -> dict[str, Any]:
    """Those that ask for something."""
    given = {name: value for name, value in options.items() if value is not None}
    for name, least, most in (("l2", 0, 1e6), ("l1", 0, 1e6), ("pseudocount", 0, 0.999), ("fdr", 1e-12, 0.5)):
        if name in given:
            require_number(given[name], name, least, most)
            given[name] = float(given[name])
    if "expectations" in given:
        given["expectations"] = one_of(given["expectations"], EXPECTATIONS, "kind of expectations")
    return {name: value for name, value in given.items() if (name, value) not in (("l1", 0), ("expectations", "auto"))}


def _weighted(
    data: Observations | Moments, table: Any, weights: Any, ignore: Any, missing: Any
) -> Observations | Moments:
    if isinstance(data, Moments):
        if weights is not None or np.size(ignore) or np.size(missing):
            raise InputError("weights, ignore and missing apply to samples, not to moments.")
        return data
    if weights is None:
        return data
    if hasattr(weights, "loc") and hasattr(table, "loc") and not weights.index.equals(table.index):
        if not (weights.index.is_unique and table.index.isin(weights.index).all()):
            raise InputError("The weights' index must have each row of the samples' index once.")
        weights = weights.loc[table.index]
    factors = as_finite(weights, "The weights")
    if factors.shape != data.weights.shape or factors.min() < 0 or not factors.any():
        raise InputError(
            f"The weights must be {len(data.cells):,} numbers, one for each row, none negative and not all 0."
        )
    data = replace(data, weights=read_only(data.weights * (factors / factors.max())))
    if data.rows < 2:
        raise InputError("The weights leave next to nothing but one row.")
    return data
