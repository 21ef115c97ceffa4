"""Thermodynamics at many temperatures."""

from typing import Any

import numpy as np

from cavity.errors import InputError, NotConverged
from cavity.inference.reduction import prepared
from cavity.inference.thermal.family import Family
from cavity.inference.thermal.sampled import Sampled
from cavity.model.checks import as_finite, require_count, require_number
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.model.scan import Scan as Scan
from cavity.numerics.progress import Listener, reporting_to

MOST_BETAS = 10_000
_MOST_ENUMERATED = 2**20
# To enumerate a state at one beta.
_ENUMERATION_WORK = 30


def scan(
    model: FactorGraph,
    betas: Any,
    *,
    evidence: Evidence | None = None,
    target: float = 0.006,
    work: float = 6e10,
    seed: int = 0,
    strict: bool = True,
    progress: Listener | None = None,
) -> Scan:
    """log Z, energy, entropy, specific heat, magnetization, susceptibility and Binder cumulant at each beta.

    The row at beta describes `model.at_beta(beta)`. log Z is the whole model's and the rest are per variable. The
    magnetization is <|m|>, the susceptibility beta n (<m^2> - <|m|>^2), and the cumulant 1 - <m^4> / (3 <m^2>^2).
    Up to a million joint states are enumerated. Larger models are annealed, and have standard errors.

    Args:
        betas: Numbers from 0 up, in any order.
        target: It stops when the specific heats have this relative error, and log Z 2.5 times as much.
        work: Or when it has spent this many counted units, of about a nanosecond each.
        seed: The same seed gives the same table, on any number of threads.
        strict: If the replicas are not in equilibrium at some beta, raise NotConverged rather than return the table.

    >>> from cavity import generators, ising
    >>> table = scan(ising(generators.lattice((4, 4), periodic=True)), [0.2, 0.4, 0.8])
    >>> table["specific_heat"].round(3).tolist()
    [0.12, 0.813, 0.084]
    """
    model, betas = prepared(model, evidence), np.atleast_1d(as_finite(betas, "The betas")).copy()
    if betas.ndim != 1 or not 0 < len(betas) <= MOST_BETAS:
        raise InputError(f"The betas must be a list of 1 to {MOST_BETAS:,} numbers.")
    if betas.min() < 0:
        raise InputError("The betas may not be negative. For that side, scan model.at_beta(-1).")
    if not len(model.variables):
        raise InputError("The model has no variables, so there is nothing to scan.")
    require_number(target, "target", 0, 1)
    require_number(work, "work", 0)
    require_count(seed, "seed")
    # This refuses a beta that takes the weights out of range.
    model.at_beta(float(betas.max()))

    distinct, rows = np.unique(betas, return_inverse=True)
    with reporting_to(progress):
        family = Family(model)
        most = max(1, min(_MOST_ENUMERATED, work / (_ENUMERATION_WORK * len(distinct))))
        if np.log(family.problem.cardinalities).sum() <= np.log(most + 0.5):
            values = family.enumerate(distinct)[rows]
            return Scan("enumeration", True, betas, values, np.zeros_like(values))
        values, errors, troubles = Sampled(family, distinct, seed).estimate(target, work)
    table = Scan("annealing", not any(troubles), betas, values[rows], errors[rows])
    if strict and not table.converged:
        beta, trouble = next(pair for pair in zip(distinct, troubles, strict=True) if pair[1])
        raise NotConverged(
            f"The scan is not in equilibrium at beta = {beta:g}: {trouble}. Allow more work, or stop at a smaller "
            "beta. To see the table as it is, pass strict=False (--no-strict).",
            table,
        )
    return table
