"""Risks and transmissions as files."""

import json
from collections.abc import Callable

from cavity.epidemic.posterior import Posterior
from cavity.epidemic.transmissions import Transmissions
from cavity.formats.files import PathLike, for_extension
from cavity.formats.results import format_table


def format_risk_json(posterior: Posterior) -> str:
    record = {
        name: getattr(posterior, name) for name in ("method", "converged", "iterations", "log_likelihood", "days")
    }
    start, scale = posterior.period.start, posterior.estimates.get("transmission")
    record |= {
        "start": start and start.isoformat(),
        "transmission_scale": scale and scale.value,
        "estimates": {name: estimate._asdict() for name, estimate in posterior.estimates.items()},
        "without_contacts": posterior.without_contacts,
        "whom_to_test": posterior.whom_to_test().to_dicts(),
        "people": posterior.to_polars().to_dicts(),
    }
    return json.dumps(record, allow_nan=False) + "\n"


def risk_formatter_for(path: PathLike) -> Callable[[Posterior], str]:
    formatters: dict[str, Callable[[Posterior], str]] = {".csv": format_table, ".json": format_risk_json}
    return for_extension(path, formatters, "a table of risks")


def transmissions_formatter_for(path: PathLike) -> Callable[[Transmissions], str]:
    formatters: dict[str, Callable[[Transmissions], str]] = {
        ".csv": lambda table: format_table(table.to_polars().to_dict()),
        ".json": lambda table: f'{{"transmissions": {table.to_polars().write_json()}}}\n',
    }
    return for_extension(path, formatters, "a table of transmissions")
