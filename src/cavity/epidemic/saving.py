"""Risks as files, highest score first."""

import json
from collections.abc import Callable

import numpy as np
import polars as pl

from cavity.epidemic.posterior import Posterior
from cavity.formats.files import PathLike, for_extension
from cavity.formats.results import as_text


def ranked(posterior: Posterior) -> pl.DataFrame:
    susceptible, infected, recovered = posterior.state().T
    columns = {"person": list(posterior.people), "infected": infected, "score": posterior.score()}
    columns |= {"susceptible": susceptible, "recovered": recovered, "patient_zero": posterior.infection_day[:, 0]}
    return pl.DataFrame(columns)[np.argsort(-posterior.score(), kind="stable")]


def format_risk_json(posterior: Posterior, scale: float | None = None) -> str:
    record = {
        name: getattr(posterior, name) for name in ("method", "converged", "iterations", "log_likelihood", "days")
    }
    start = posterior.period.start
    record |= {
        "start": start and start.isoformat(),
        "transmission_scale": scale,
        "people": ranked(posterior).to_dicts(),
    }
    return json.dumps(record, allow_nan=False) + "\n"


def format_risk_csv(posterior: Posterior, _: float | None = None) -> str:
    table = ranked(posterior)
    return table.with_columns(as_text(table["person"].cast(pl.String))).write_csv()


def risk_formatter_for(path: PathLike) -> Callable[[Posterior, float | None], str]:
    return for_extension(path, {".csv": format_risk_csv, ".json": format_risk_json}, "a table of risks")
