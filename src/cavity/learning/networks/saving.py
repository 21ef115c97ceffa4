"""A fitted network as an archive's header and arrays, and as JSON."""

from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.formats.archives import Arrays
from cavity.learning.networks.categorical import CategoricalFit
from cavity.learning.networks.checking import MomentCheck
from cavity.learning.networks.features import Features
from cavity.learning.networks.fit import Intervals, NetworkFit
from cavity.learning.networks.ising import IsingFit
from cavity.learning.networks.learn import fit_of
from cavity.learning.networks.task import Estimate, Settings, Support, Task
from cavity.model.observations import Moments, Observations
from cavity.model.variables import Variables
from cavity.numerics.arrays import read_only

_CHECKED = ("mean_error", "covariance_error", "noise", "agrees")


def packed(fit: NetworkFit) -> tuple[dict[str, Any], Arrays]:
    source, arrays = fit.task.source, {**fit.parameters._asdict(), "links": fit.task.links}
    header: dict[str, Any] = {"settings": fit.settings._asdict(), "details": fit.details, "iterations": fit.iterations}
    header["variables"] = None if fit.variables == range(len(fit.h)) else _storable(tuple(fit.variables))
    if isinstance(source, Observations):
        header["coding"] = _storable(tuple(source.coding))
        arrays |= {"cells": source.codes(), "ordered": source.ordered, "weights": source.weights}
        # Another machine's eigenvectors may have other signs.
        arrays["rotations"] = fit.task.features.flattened()
    else:
        arrays |= {"means": source.means, "covariance": source.covariance}
    if fit.support:
        arrays |= {f"support_{name}": each for name, each in fit.support._asdict().items() if each is not None}
    if fit.checked:
        header["check"] = fit.checked[2:]
        for name, moments in zip(("data", "model"), fit.checked[:2], strict=True):
            arrays |= {f"{name}_means": moments.means, f"{name}_covariance": moments.covariance}
    return header, arrays


def unpacked(header: dict[str, Any], arrays: Arrays) -> IsingFit | CategoricalFit:
    size = len(links := arrays["links"])
    variables = range(size) if header["variables"] is None else list(_restored(header["variables"]))
    Variables(np.full(size, 2), variables)
    if "cells" in arrays:
        cells, coding, weights = read_only(arrays["cells"]), _restored(header["coding"]), read_only(arrays["weights"])
        counts = np.array(list(map(len, coding)))
        if cells.dtype != np.int8 or cells.shape != (len(weights), size) or ((cells < -1) | (cells >= counts)).any():
            raise ValueError
        data = Observations(cells, variables, coding, arrays["ordered"], int(np.count_nonzero(cells < 0)), weights)
        task = Task(data, links, Features(data.frequencies, data.ordered, arrays["rotations"]))
    else:
        task = Task(Moments(arrays["means"], arrays["covariance"], variables), links)
    J, h, support, check = arrays["J"], arrays["h"], None, None
    if J.shape != h.shape * 2 or h.shape != task.features.owners.shape or not np.isfinite(J.sum() + h.sum()):
        raise ValueError
    if "support_errors" in arrays:
        support = Support._make(arrays.get(f"support_{name}") for name in Support._fields)
    if "check" in header:
        names = [variables[owner] for owner in task.features.owners]
        both = (Moments.unchecked(arrays[f"{k}_means"], arrays[f"{k}_covariance"], names) for k in ("data", "model"))
        check = MomentCheck._make([*both, *header["check"]])
    found = Estimate(J, h, header["iterations"], header["details"], support)
    return fit_of(found, Settings(**header["settings"]), task, check)


def record_of(fit: NetworkFit, intervals: Intervals | None, check: MomentCheck | None) -> dict[str, Any]:
    record: dict[str, Any] = {
        name: getattr(fit.settings, name) for name in ("method", "l2", "l1", "pseudocount", "fdr")
    }
    record |= {"details": fit.details, "variables": list(fit.variables), "h": fit.h.tolist(), "J": fit.J.tolist()}
    if fit.support:
        record["edges"] = [edge._asdict() for edge in fit.edges()]
    if isinstance(fit, IsingFit):
        couplings, thresholds = fit.zero_one()
        record["zero_one"] = {"h": thresholds.tolist(), "J": couplings.tolist()}
    elif isinstance(fit, CategoricalFit):
        record["fields"] = [list(fit.field(variable).values()) for variable in fit.variables]
        for edge in record["edges"]:
            table = fit.table(edge["i"], edge["j"])
            edge |= {"log_weights": table.log_weights.tolist(), "errors": table.errors.tolist()}
    if fit.data:
        record |= {"rows": len(fit.data.cells), "missing": fit.data.missing, "coding": fit.data.coding}
    if intervals:
        record["intervals"] = {"h": intervals.h.tolist(), "J": intervals.J.tolist()}
    if check:
        record["check"] = {name: getattr(check, name) for name in _CHECKED}
    return record


def _storable(label: Any) -> Any:
    if isinstance(label, tuple):
        return list(map(_storable, label))
    label = label.item() if isinstance(label, np.generic) else label
    if not isinstance(label, str | int | float | None):
        raise InputError(f"The label {label!r} cannot be stored. Labels must be text, numbers or tuples of those.")
    return label


def _restored(label: Any) -> Any:
    return tuple(map(_restored, label)) if isinstance(label, list) else label
