"""The entry point for Ising models."""

from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from cavity.errors import InputError
from cavity.formats.observations import observations_of
from cavity.learning.ising.boltzmann import EXPECTATIONS
from cavity.learning.ising.closed_forms import CLOSED_FORMS
from cavity.learning.ising.fit import IsingFit
from cavity.learning.ising.selection import METHODS, choose, estimate
from cavity.learning.ising.task import Settings, Task
from cavity.model.checks import as_finite, one_of, require_count, require_number
from cavity.model.observations import Moments, Observations
from cavity.model.variables import Variables
from cavity.numerics.arrays import Flags
from cavity.numerics.progress import Listener, reporting_to


def learn_ising(
    samples: Any,
    method: str = "auto",
    l2: float | None = None,
    *,
    l1: float | None = None,
    graph: Any = None,
    weights: Any = None,
    pseudocount: float | None = None,
    joint: bool | None = None,
    expectations: str = "auto",
    ignore: Iterable[Hashable] = (),
    seed: int = 0,
    progress: Listener | None = None,
) -> IsingFit:
    """Couplings and fields from binary data.

    Args:
        samples: A path, array, frame or mapping of columns, with a row for each observation; or `Moments`.
        method: "auto" chooses one, and its penalty unless you give that, by held-out pseudolikelihood.
        l2: The weight of each squared coupling, beside the mean loss of a row. 0 turns off all default penalties.
            For pseudolikelihood and boltzmann the default is 0.5 / rows.
            Closed forms scale the correlations by 1 / (1 + 2 l2).
        l1: The weight of each absolute coupling, for pseudolikelihood and boltzmann.
        graph: The pairs that may be coupled: a matrix, a networkx graph, or a list of pairs of labels.
        weights: One for each row.
        pseudocount: The share of the uniform distribution that is mixed into the moments; for closed forms, 1 / rows.
        joint: Whether pseudolikelihood keeps J symmetric throughout, as it does by default only with `l1`.
        expectations: For boltzmann: "exact", "loop-corrected" or "sampled". "auto" is exact if that is quick.
        ignore: Columns to leave out.

    >>> from cavity import ising, sample
    >>> fit = learn_ising(sample(ising([[0, 0.5], [0.5, 0]], h=[0.2, -0.3]), 50_000))
    >>> fit.J[0, 1].round(1).item(), fit.h.round(1).tolist()
    (0.5, [0.2, -0.3])
    """
    method = one_of(method, METHODS, "method")
    for value, name, most in ((l2, "l2", 1e6), (l1, "l1", 1e6), (pseudocount, "pseudocount", 0.999)):
        require_number(0 if value is None else value, name, 0, most)
    require_count(seed, "seed")
    if l1 and method in CLOSED_FORMS:
        raise InputError(f"{method} takes no l1 penalty. Use pseudolikelihood.")
    with reporting_to(progress):
        if isinstance(samples, Moments) and (weights is not None or ignore):
            raise InputError("weights and ignore apply to samples, not to moments.")
        source = samples if isinstance(samples, Moments) else _weighted(observations_of(samples, ignore), weights)
        task = Task(source, _links(graph, source.variables))
        closed = method in ("auto", *CLOSED_FORMS)
        settings = Settings(
            method=method,
            l2=(0.0 if closed else 0.5 / task.rows) if l2 is None else l2,
            l1=l1 or 0.0,
            pseudocount=(1 / (1 + task.rows) if closed and l2 != 0 else 0.0) if pseudocount is None else pseudocount,
            joint=bool(l1) if joint is None else joint,
            expectations=one_of(expectations, EXPECTATIONS, "kind of expectations"),
            seed=seed,
        )
        if method == "auto":
            settings = choose(task, settings, l2 is not None or l1 is not None)
        J, h, iterations, details = estimate(task, settings)
    return IsingFit((J + J.T) / 2 + 0.0, h, details, iterations, settings, task)


def _weighted(data: Observations, weights: Any) -> Observations:
    if weights is None:
        return data
    factors = as_finite(weights, "The weights")
    if factors.shape != data.weights.shape or factors.min() < 0 or not factors.any():
        raise InputError(
            f"The weights must be {len(data.cells):,} numbers, one for each row, none negative and not all 0."
        )
    return data.weighted(factors / factors.max())


def _links(graph: Any, labels: Sequence[Hashable]) -> Flags:
    size = len(labels)
    links = np.full((size, size), graph is None)
    if isinstance(graph, list) and size > 2 and [np.size(row) for row in graph] == [size] * size:
        graph = np.array(graph)
    if sparse.issparse(graph) or getattr(graph, "shape", None) == (size, size):
        if graph.shape != links.shape:
            raise InputError(f"The graph's matrix must be {size} x {size}, not {graph.shape}.")
        links[np.nonzero(graph if sparse.issparse(graph) else np.asarray(graph))] = True
    elif graph is not None:
        variables = Variables.spins(size, labels)
        try:
            for first, second in graph.edges() if hasattr(graph, "adjacency") else graph:
                links[variables.index(first), variables.index(second)] = True
        except InputError:
            raise
        except TypeError, ValueError:
            raise InputError(
                "The graph must be a square array, a networkx graph, or a list of pairs of labels."
            ) from None
    np.fill_diagonal(links, False)
    return links | links.T
