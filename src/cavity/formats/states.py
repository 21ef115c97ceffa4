"""Joint states as files: samples, and the mode."""

import io
import json
from collections.abc import Callable
from functools import partial

import numpy as np

from cavity.formats.files import PathLike, for_extension
from cavity.formats.results import as_text, plain
from cavity.model.mode import Mode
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


def _record(mode: Mode) -> dict[str, object]:
    figures = {name: getattr(mode, name) for name in ("method", "details", "log_weight", "upper_bound", "optimal")}
    return figures | {"variables": list(mode.variables), "state": mode.state.tolist()}


def format_modes_json(found: Mode | list[Mode]) -> str:
    return json.dumps(_record(found) if isinstance(found, Mode) else list(map(_record, found)), default=plain) + "\n"


def _listed(found: Mode | list[Mode]) -> list[Mode]:
    return [found] if isinstance(found, Mode) else found


def _format_modes_csv(found: Mode | list[Mode]) -> str:
    modes = _listed(found)
    return format_samples_csv(modes[0].variables, np.array([mode.state for mode in modes]))


def _format_modes_uai(task: str, found: Mode | list[Mode]) -> str:
    """The competition's form of 2014: a line for each state, with the number of variables and their states."""
    lines = (" ".join(map(str, [len(mode.state), *mode.state.tolist()])) for mode in _listed(found))
    return "\n".join([task, *lines, ""])


def modes_formatter_for(path: PathLike, is_marginal: bool) -> Callable[[Mode | list[Mode]], str]:
    task = "MMAP" if is_marginal else "MAP"
    formatters: dict[str, Callable[[Mode | list[Mode]], str]]
    formatters = {".csv": _format_modes_csv, ".json": format_modes_json}
    formatters[f".{task.lower()}"] = partial(_format_modes_uai, task)
    return for_extension(path, formatters, "a file for the marginal mode" if is_marginal else "a file for the mode")
