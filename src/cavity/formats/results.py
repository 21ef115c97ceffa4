"""Results as CSV, JSON, MAR and PR."""

import json
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np

from cavity.formats.files import PathLike, for_extension, write_files
from cavity.formats.uai_answers import format_mar, format_pr
from cavity.model.result import Result

Pairs = Sequence[tuple[Hashable, Hashable]]
# A spreadsheet runs a cell that begins like this, unless it is a plain number.
_FORMULA = r"^[=+\-@\t\r]"
_NUMBER = r"^[-+]?\d+(\.\d+)?$"


def format_json(result: Result, pairs: Pairs = ()) -> str:
    """One object. `pairs` adds the covariances of those variables."""
    summary = ("method", "converged", "iterations", "eta", "log_z", "energy", "entropy", "error_estimate")
    record = {name: getattr(result, name) for name in summary}
    record |= {"variables": list(result.variables), "marginals": result.marginals.tolist()}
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
    return json.dumps(record, allow_nan=False, default=_plain) + "\n"


def _pair_record(result: Result, a: Hashable, b: Hashable) -> dict[str, Any]:
    covariance = result.covariance(a, b)
    correlation = result.correlation(a, b) if covariance.shape == (2, 2) else None
    return {"i": a, "j": b, "covariance": covariance.tolist(), "correlation": correlation}


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else str(label)


def format_csv(result: Result) -> str:
    """One row for each state of each variable."""
    import polars as pl

    variables, flat = result.variables, result.marginals.flat
    names = pl.DataFrame(
        {
            "variable": pl.Series(map(str, variables), dtype=pl.String).gather(flat.owners()),
            "state": pl.Series(
                [str(name) for k in range(len(variables)) for name in variables.states(k)], dtype=pl.String
            ),
        }
    )
    risky = pl.all().str.contains(_FORMULA) & ~pl.all().str.contains(_NUMBER)
    as_text = names.select(pl.when(risky).then("'" + pl.all()).otherwise(pl.all()).name.keep())
    return as_text.with_columns(probability=flat.values).write_csv()


_FORMATTERS: dict[str, Callable[[Result], str]] = {
    ".csv": format_csv,
    ".json": format_json,
    ".mar": format_mar,
    ".pr": format_pr,
}


def formatter_for(path: PathLike) -> Callable[[Result], str]:
    return for_extension(path, _FORMATTERS, "a result")


def write_result(result: Result, path: PathLike) -> None:
    """Write a result as .csv, .json, .MAR or .PR, gzipped if the name ends in .gz."""
    write_files({path: formatter_for(path)(result)})
