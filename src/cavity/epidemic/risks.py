"""The entry points: risks from records, and the transmission scale that explains them best."""

from collections.abc import Collection
from typing import Any

import numpy as np

from cavity.epidemic.cases import Tests, no_cases
from cavity.epidemic.disease import Disease
from cavity.epidemic.mean_field import MeanField
from cavity.epidemic.network import Contacts, empty_network, extended
from cavity.epidemic.past import prior
from cavity.epidemic.posterior import Posterior, period_of
from cavity.epidemic.propagation import Propagation
from cavity.epidemic.solving import LEARNING_TOL, Accuracy, solve
from cavity.epidemic.unknowns import UNKNOWN_DISEASE, Unknowns, names_of
from cavity.epidemic.window import Window
from cavity.errors import InputError
from cavity.formats.headings import Renames
from cavity.formats.tracing import read_tracing
from cavity.model.checks import one_of
from cavity.model.tracing import Tracing
from cavity.numerics.progress import Listener, reporting_to

Learn = bool | str | Collection[str] | None


def records_of(contacts: Any, tests: Any, days: int | None, columns: Renames | None = None) -> Tracing:
    if not isinstance(contacts, Tracing):
        return read_tracing(contacts, tests, days=days, columns=columns)
    if tests is not None or days is not None or columns:
        raise InputError("These records are already read. Give their tests, days and columns to read_tracing.")
    return contacts


def disease_of(disease: Disease | None, otherwise: Disease | None = None) -> Disease:
    if not isinstance(disease, Disease | None):
        raise InputError("The disease must be a cavity.epidemic.Disease. To read a file, use Disease.read.")
    return disease or otherwise or Disease()


def risk(
    contacts: Any,
    tests: Any = None,
    disease: Disease | None = None,
    method: str | MeanField = "bp",
    days: int | None = None,
    *,
    learn: Learn = None,
    columns: Renames | None = None,
    tol: float | None = None,
    strict: bool = True,
    max_iterations: int = 2000,
    progress: Listener | None = None,
) -> Posterior:
    """Each person's chances of being susceptible, infected or recovered on each morning.

    Args:
        contacts: A table as for `read_tracing`, or what that returns, which then holds the tests too.
        disease: It is obeyed as it stands. With None, the ill tend to get tested, and the rates are learned.
        method: "bp", or "mf" or a `MeanField` for the quick heuristic.
        days: The last morning, if it is later than the records reach.
        learn: Some of "transmission", "detection", "seeds" and "outside", or True for all. A given disease is then
            the centre of their priors.
        columns: Maps headings, as for `read_tracing`.
        tol: Stop when a sweep moves no probability by more. It is 1e-8, or 0.005 if anything is learned.
        strict: If BP does not converge, raise NotConverged rather than return the last iterate.

    Raises:
        InputError: The records are faulty or ambiguous.
        Infeasible: The disease makes the tests impossible.

    >>> contacts = {"i": ["ann", "bob"], "j": ["bob", "cy"], "day": [5, 11], "weight": [10, 10]}
    >>> posterior = risk(contacts, {"person": ["ann"], "day": [1], "result": ["positive"]}, Disease())
    >>> posterior.people, posterior.state(12)[:, 1].round(1).tolist()
    (['ann', 'bob', 'cy'], [0.8, 0.5, 0.3])
    """
    if not isinstance(method, MeanField) and one_of(method, ("bp", "mf"), "method") == "mf":
        method = MeanField()
    if isinstance(method, MeanField) and learn:
        raise InputError("Mean field has rates of its own, and learns none. Use the method bp.")
    with reporting_to(progress):
        records = records_of(contacts, tests, days, columns)
        if isinstance(method, MeanField):
            return method.solve(records)
        names, centre = names_of(learn, disease is not None), disease_of(disease, UNKNOWN_DISEASE)
        window = window_of(records, centre)
        unknowns = Unknowns(centre, names, len(records.people), records.step).suited_to(window)
        accuracy = Accuracy((LEARNING_TOL if names else 1e-8) if tol is None else tol, strict, max_iterations)
        return solve(window, records.people, period_of(records), unknowns, unknowns.prior, accuracy)


def window_of(records: Tracing, disease: Disease) -> Window:
    rates, contacts = disease.rates_for(records), Contacts(records.pairs, records.contact_days, records.ways)
    network = extended(empty_network(np.float64), len(records.people), contacts)
    cases = no_cases().of(len(records.people))._replace(onsets=records.onsets)
    return Window(0, records.days, network, tests_in(records, disease), prior(rates), cases)


def propagation_for(records: Tracing, disease: Disease) -> Propagation:
    return Propagation(window_of(records, disease), disease.rates_for(records), records.people)


def tests_in(records: Tracing, disease: Disease) -> Tests:
    return Tests(records.tested, records.test_days, disease.likelihoods[records.results])


def fit_transmission(
    contacts: Any, tests: Any = None, disease: Disease | None = None, days: int | None = None
) -> float:
    """The factor on the infectivity that explains the tests best, under a weak prior; pass it to `disease.scaled`.

    With no disease, the other rates are learned along with it. `risk` gives the same with an interval, in `estimates`.
    """
    records = records_of(contacts, tests, days)
    if not (len(records.tested) and disease_of(disease).infectivity[1:].any() and records.ways.any()):
        raise InputError("Fitting the transmission needs tests, and contacts that can transmit.")
    return risk(records, disease=disease, learn="transmission" if disease else None).estimates["transmission"].value
