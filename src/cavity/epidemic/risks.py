"""The entry points: risks from records, and the transmission scale that explains them best."""

import math
from typing import Any

import numpy as np

from cavity.epidemic.disease import Disease
from cavity.epidemic.mean_field import MeanField
from cavity.epidemic.network import Contacts, empty_network, extended
from cavity.epidemic.past import prior
from cavity.epidemic.posterior import Posterior, period_of
from cavity.epidemic.propagation import Propagation
from cavity.epidemic.window import Tests, Window
from cavity.errors import InputError
from cavity.formats.tracing import read_tracing
from cavity.model.checks import one_of
from cavity.model.tracing import Tracing
from cavity.numerics.progress import Listener, reporting_to

_LEAST_SCALE = 1e-3


def records_of(contacts: Any, tests: Any, days: int | None) -> Tracing:
    if not isinstance(contacts, Tracing):
        return read_tracing(contacts, tests, days=days)
    if tests is not None or days is not None:
        raise InputError("These records are already read. Give their tests and days to read_tracing.")
    return contacts


def disease_of(disease: Disease | None) -> Disease:
    if not isinstance(disease, Disease | None):
        raise InputError("The disease must be a cavity.epidemic.Disease. To read a file, use Disease.read.")
    return disease or Disease()


def risk(
    contacts: Any,
    tests: Any = None,
    disease: Disease | None = None,
    method: str | MeanField = "bp",
    days: int | None = None,
    *,
    tol: float = 1e-8,
    strict: bool = True,
    max_iterations: int = 2000,
    progress: Listener | None = None,
) -> Posterior:
    """Each person's chances of being susceptible, infected or recovered on each morning.

    Args:
        contacts: A table as for `read_tracing`, or what that returns, which then holds the tests too.
        method: "bp", or "mf" or a `MeanField` for the quick heuristic.
        days: The last morning, if it is later than the records reach.
        strict: If BP does not converge, raise NotConverged rather than return the last iterate.

    >>> contacts = {"i": ["ann", "bob"], "j": ["bob", "cy"], "day": [5, 11], "weight": [10, 10]}
    >>> posterior = risk(contacts, {"person": ["ann"], "day": [1], "result": ["positive"]})
    >>> posterior.people, posterior.state(12)[:, 1].round(1).tolist()
    (['ann', 'bob', 'cy'], [0.8, 0.5, 0.3])
    """
    if not isinstance(method, MeanField) and one_of(method, ("bp", "mf"), "method") == "mf":
        method = MeanField()
    with reporting_to(progress):
        records = records_of(contacts, tests, days)
        if isinstance(method, MeanField):
            return method.solve(records)
        return propagation_for(records, disease_of(disease)).solve(period_of(records), tol, strict, max_iterations)


def propagation_for(records: Tracing, disease: Disease) -> Propagation:
    rates, contacts = disease.rates_for(records), Contacts(records.pairs, records.contact_days, records.weights)
    network = extended(empty_network(np.float64), len(records.people), contacts)
    return Propagation(
        Window(0, records.days, network, tests_in(records, disease), prior(rates)), rates, records.people
    )


def tests_in(records: Tracing, disease: Disease) -> Tests:
    return Tests(records.tested, records.test_days, disease.likelihoods[records.results])


def fit_transmission(
    contacts: Any, tests: Any = None, disease: Disease | None = None, days: int | None = None
) -> float:
    """The factor on the infectivity that maximises log P(tests); pass it to `disease.scaled`.

    It is sought between 0.001 and the factor at which some contact is certain to transmit.
    """
    from scipy.optimize import minimize_scalar

    records, base = records_of(contacts, tests, days), disease_of(disease)
    strongest = base.infectivity[1:].max(initial=0) * records.weights.max(initial=0)
    if not (len(records.tested) and 0 < strongest < 1 / _LEAST_SCALE):
        raise InputError("Fitting the transmission needs tests, and contacts that can transmit.")

    def surprise(log_scale: float) -> float:
        return -(risk(records, disease=base.scaled(math.exp(log_scale)), tol=1e-6).log_likelihood or 0.0)

    bounds = math.log(_LEAST_SCALE), math.log(0.999 / strongest)
    return math.exp(minimize_scalar(surprise, bounds=bounds, method="bounded", options={"xatol": 0.01}).x)
