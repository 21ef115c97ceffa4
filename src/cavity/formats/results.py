"""Results as CSV, JSON, MAR and PR."""

import json
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from cavity.formats.files import PathLike, for_extension, write_files
from cavity.formats.uai_answers import format_mar, format_pr
from cavity.model.result import Result
from cavity.model.tabular import Columns, Tabular, frame_of

if TYPE_CHECKING:
    import polars as pl

Pairs = Sequence[tuple[Hashable, Hashable]]
# A spreadsheet runs a cell that begins like this, unless it is a plain number.
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[-+]?\d+(\.\d+)?$"


def format_json(result: Result, pairs: Pairs = ()) -> str:
    """One object. `pairs` adds the covariances of those variables."""
    summary = ("method", "details", "converged", "iterations", "eta", "log_z", "energy", "entropy")
    record = {name: getattr(result, name) for name in (*summary, "error_estimate", "factor_error_estimate")}
    record |= {"variables": list(result.variables), "marginals": result.marginals.tolist()}
    if result.standard_errors is not None:
        record["standard_errors"] = result.standard_errors.tolist()
    if result.magnetizations is not None and result.correlations is not None:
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


def _pair_record(result: Result, a: Hashable, b: Hashable) -> dict[str, Any]:
    covariance = result.covariance(a, b)
    correlation = result.correlation(a, b) if covariance.shape == (2, 2) else None
    return {"i": a, "j": b, "covariance": covariance.tolist(), "correlation": correlation}


def plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else str(label)


def as_text(cells: pl.Series) -> pl.Series:
    """With an apostrophe before whatever a spreadsheet would run."""
    return cells.zip_with(~cells.str.contains(_FORMULA) | cells.str.contains(_NUMBER), "'" + cells)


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


def write_result(result: Result, path: PathLike) -> None:
    """Write a result as .csv, .json, .MAR or .PR, gzipped if the name ends in .gz."""
    write_files({path: formatter_for(path)(result)})
