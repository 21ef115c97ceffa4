"""Risks as files, highest score first."""

import json
from collections.abc import Callable

from cavity.epidemic.posterior import Posterior
from cavity.formats.files import PathLike, for_extension
from cavity.formats.results import format_table


def format_risk_json(posterior: Posterior, scale: float | None = None) -> str:
    record = {
        name: getattr(posterior, name) for name in ("method", "converged", "iterations", "log_likelihood", "days")
    }
    start = posterior.period.start
    record |= {
        "start": start and start.isoformat(),
        "transmission_scale": scale,
        "people": posterior.to_polars().to_dicts(),
    }
    return json.dumps(record, allow_nan=False) + "\n"


def risk_formatter_for(path: PathLike) -> Callable[[Posterior, float | None], str]:
    formatters = {".csv": lambda posterior, _: format_table(posterior), ".json": format_risk_json}
    return for_extension(path, formatters, "a table of risks")
