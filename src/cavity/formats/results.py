"""Results as CSV, JSON, MAR and PR."""

import json
import math
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from cavity.formats.files import PathLike, for_extension, write_files
from cavity.formats.uai_answers import format_mar, format_pr
from cavity.model.cases import Results
from cavity.model.result import Result
from cavity.model.tabular import Columns, Tabular, frame_of
from cavity.text import FORMULA

if TYPE_CHECKING:
    import polars as pl

Pairs = Sequence[tuple[Hashable, Hashable]]
_SUMMARY = (
    *("method", "details", "converged", "iterations", "eta", "log_z", "log_z_error", "energy", "entropy", "withheld"),
    *("error_estimate", "factor_error_estimate"),
)
_NUMBER = r"^[-+]?\d+(\.\d+)?$"


def format_json(result: Result, pairs: Pairs = ()) -> str:
    """One object. `pairs` adds the covariances of those variables."""
    record = {name: getattr(result, name) for name in _SUMMARY} | {"trace": [step._asdict() for step in result.trace]}
    # JSON has no infinity.
    record["log_z_bounds"] = [bound if math.isfinite(bound) else None for bound in result.log_z_bounds]
    record |= {"variables": list(result.variables), "marginals": result.marginals.tolist()}
    if result.standard_errors is not None:
        record["standard_errors"] = result.standard_errors.tolist()
    if (
        len(result.variables) == len(result.model.variables)
        and result.magnetizations is not None
        and result.correlations is not None
    ):
        labels, edges = result.variables, result.correlations.edges.T.tolist()
        record["magnetizations"] = result.magnetizations.tolist()
        record["correlations"] = {
            "i": [labels[index] for index in edges[0]],
            "j": [labels[index] for index in edges[1]],
            "value": result.correlations.array.tolist(),
        }
    if pairs:
        record["pairs"] = [_pair_record(result, *pair) for pair in pairs]
    return json.dumps(record, allow_nan=False, default=plain) + "\n"


def format_rows_json(results: Results) -> str:
    """One object, whose `rows` has an object for each. An impossible row has no log Z and no marginals."""
    labels, starts, rows = list(results.variables), results.variables.state_starts.tolist(), []
    figures = zip(results.impossible.tolist(), results.log_z.tolist(), results.error_estimate.tolist(), strict=True)
    for row, (impossible, log_z, error) in enumerate(figures):
        found, flat = results.approximate.get(row), results.marginals.flat[row].tolist()
        record = {"method": "exact", "converged": True, "iterations": 0}
        record = {name: getattr(found, name, usual) for name, usual in record.items()}
        marginals = None if impossible else [flat[first:stop] for first, stop in pairwise(starts)]
        record |= {"impossible": impossible, "log_z": None if impossible else log_z, "error_estimate": error}
        rows.append(record | {"variables": labels, "marginals": marginals})
    return json.dumps({"variables": labels, "rows": rows}, allow_nan=False, default=plain) + "\n"


def _format_rows_csv(results: Results) -> str:
    import polars as pl

    frame = results.to_polars().fill_nan(None)
    return frame.rename(dict(zip(frame.columns, as_text(pl.Series(frame.columns)), strict=True))).write_csv()


def rows_formatter_for(path: PathLike) -> Callable[[Results], str]:
    return for_extension(path, {".csv": _format_rows_csv, ".json": format_rows_json}, "the answers to several rows")


def _pair_record(result: Result, a: Hashable, b: Hashable) -> dict[str, Any]:
    covariance = result.covariance(a, b)
    correlation = result.correlation(a, b) if covariance.shape == (2, 2) else None
    return {"i": a, "j": b, "covariance": covariance.tolist(), "correlation": correlation}


def plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else str(label)


def as_text(cells: pl.Series) -> pl.Series:
    """With an apostrophe before whatever a spreadsheet would run."""
    return cells.zip_with(~cells.str.contains(FORMULA) | cells.str.contains(_NUMBER), "'" + cells)


def format_table(table: Tabular | Columns) -> str:
    """As CSV."""
    frame = frame_of(table.columns() if isinstance(table, Tabular) else table)
    return frame.with_columns(as_text(column) for column in frame if column.dtype.to_python() is str).write_csv()


def formatter_for(path: PathLike, pairs: Pairs = ()) -> Callable[[Result], str]:
    formatters: dict[str, Callable[[Result], str]]
    formatters = {
        ".csv": format_table,
        ".json": partial(format_json, pairs=pairs),
        ".mar": format_mar,
        ".pr": format_pr,
    }
    return for_extension(path, formatters, "a result")


def write_result(result: Result | Results, path: PathLike) -> None:
    """Write a result as .csv, .json, .MAR or .PR, or many rows' as .csv or .json; gzipped if the name ends in .gz."""
    write_files(
        {path: rows_formatter_for(path)(result) if isinstance(result, Results) else formatter_for(path)(result)}
    )
