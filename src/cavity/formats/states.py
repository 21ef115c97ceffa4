"""Joint states as files: samples, and the mode."""

import io
import json
from collections.abc import Callable

import numpy as np

from cavity.formats.files import PathLike, for_extension
from cavity.formats.results import as_text, plain
from cavity.model.result import Mode
from cavity.model.variables import Variables
from cavity.numerics.arrays import Ints

_CELLS_AT_ONCE = 2**22


def format_samples_csv(variables: Variables, samples: Ints) -> str:
    """A column for each variable and a row for each sample, holding the names of the states."""
    import polars as pl

    from cavity.formats.writing import joined

    def cells(values: list[object]) -> pl.Series:
        text = as_text(pl.Series(map(str, values), dtype=pl.String))
        return text.zip_with(~text.str.contains(r'[",\r\n]'), '"' + text.str.replace_all('"', '""') + '"')

    names = cells(variables.state_array().tolist())
    lines, step = [joined(cells(list(variables)), ",")], max(1, _CELLS_AT_ONCE // max(len(variables), 1))
    for first in range(0, len(samples) if len(variables) else 0, step):
        part = samples[first : first + step] + variables.state_starts[:-1]
        lines.append(joined(names.gather(part.ravel()).reshape(part.shape).arr.join(",")))
    return "\n".join(lines) + "\n"


def format_samples_json(variables: Variables, samples: Ints) -> str:
    record = {"method": getattr(samples, "method", None), "variables": list(variables), "samples": samples.tolist()}
    return json.dumps(record, default=plain) + "\n"


def format_samples_npy(variables: Variables, samples: Ints) -> bytes:
    np.save(file := io.BytesIO(), samples.astype(np.min_scalar_type(-variables.cardinalities.max(initial=1))))
    return file.getvalue()


def sample_formatter_for(path: PathLike) -> Callable[[Variables, Ints], str | bytes]:
    formatters: dict[str, Callable[[Variables, Ints], str | bytes]]
    formatters = {".csv": format_samples_csv, ".json": format_samples_json, ".npy": format_samples_npy}
    return for_extension(path, formatters, "a file of samples")


def format_mode_json(mode: Mode) -> str:
    record = {"method": mode.method, "log_weight": mode.log_weight, "variables": list(mode.model.variables)}
    return json.dumps(record | {"state": mode.state.tolist()}, default=plain) + "\n"


def mode_formatter_for(path: PathLike) -> Callable[[Mode], str]:
    formatters: dict[str, Callable[[Mode], str]] = {
        ".csv": lambda mode: format_samples_csv(mode.model.variables, mode.state[None]),
        ".json": format_mode_json,
        ".map": lambda mode: f"MAP\n{len(mode.state)} {' '.join(map(str, mode.state.tolist()))}\n",
    }
    return for_extension(path, formatters, "a file for the mode")
