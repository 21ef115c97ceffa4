"""Fits as files."""

import json
from collections.abc import Callable
from typing import Any

from cavity.formats.files import PathLike, for_extension, write_files
from cavity.formats.libdai import format_fg
from cavity.formats.results import format_table, plain
from cavity.formats.uai import format_uai
from cavity.learning.ising.fit import Intervals, IsingFit, MomentCheck

Formatter = Callable[[IsingFit, Intervals | None, MomentCheck | None], str]


def format_fit_json(fit: IsingFit, intervals: Intervals | None = None, check: MomentCheck | None = None) -> str:
    couplings, thresholds = fit.zero_one()
    record: dict[str, Any] = {name: getattr(fit.settings, name) for name in ("method", "l2", "l1", "pseudocount")}
    record |= {"details": fit.details, "variables": list(fit.variables), "h": fit.h.tolist(), "J": fit.J.tolist()}
    record["zero_one"] = {"h": thresholds.tolist(), "J": couplings.tolist()}
    if fit.data:
        record |= {"rows": len(fit.data.cells), "missing": fit.data.missing, "coding": fit.data.coding}
    if intervals:
        record["intervals"] = {"h": intervals.h.tolist(), "J": intervals.J.tolist()}
    if check:
        record["check"] = {name: getattr(check, name) for name in ("mean_error", "covariance_error", "noise")}
    return json.dumps(record, allow_nan=False, default=plain) + "\n"


def fit_formatter_for(path: PathLike) -> Formatter:
    formatters: dict[str, Formatter] = {
        ".csv": lambda fit, intervals, _: format_table(fit.columns(intervals)),
        ".json": format_fit_json,
        ".uai": lambda fit, *_: format_uai(fit.model),
        ".fg": lambda fit, *_: format_fg(fit.model),
    }
    return for_extension(path, formatters, "a fit")


def write_fit(fit: IsingFit, path: PathLike, intervals: Intervals | None = None) -> None:
    """As an edge list (.csv), .uai or .fg, all of which `read` takes, or as .json."""
    write_files({path: fit_formatter_for(path)(fit, intervals, None)})
