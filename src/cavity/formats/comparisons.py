"""A comparison of methods as CSV or JSON."""

import csv
import io
import json
from collections.abc import Callable

from cavity.formats.files import PathLike, for_extension
from cavity.model.comparison import Comparison, Trial


def format_comparison_json(comparison: Comparison) -> str:
    truth = {"method": comparison.truth.method, "error_estimate": comparison.truth.error_estimate}
    return json.dumps({"truth": truth, "methods": [trial._asdict() for trial in comparison.best_first()]}) + "\n"


def format_comparison_csv(comparison: Comparison) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows([Trial._fields, *comparison.best_first()])
    return text.getvalue()


def comparison_formatter_for(path: PathLike) -> Callable[[Comparison], str]:
    return for_extension(path, {".csv": format_comparison_csv, ".json": format_comparison_json}, "a comparison")
