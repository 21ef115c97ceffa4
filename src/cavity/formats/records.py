"""A list of like records as CSV or JSON. Their text must be ours, since nothing here guards against formulas."""

import csv
import io
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from cavity.formats.files import PathLike, for_extension


class Records(NamedTuple):
    name: str
    """Their key in JSON, where `summary` stands beside them."""
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    summary: Mapping[str, Any]


def format_records_json(records: Records) -> str:
    rows = [dict(zip(records.columns, row, strict=True)) for row in records.rows]
    return json.dumps({**records.summary, records.name: rows}, allow_nan=False) + "\n"


def format_records_csv(records: Records) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([records.columns, *records.rows])
    return text.getvalue()


def records_formatter_for(path: PathLike) -> Callable[[Records], str]:
    return for_extension(path, {".csv": format_records_csv, ".json": format_records_json}, "this output")
