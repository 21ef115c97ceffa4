"""The outcome of a task as plain data and arrays, which is all that is ever stored of it."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.formats.archives import Arrays, reading_archive, write_archive
from cavity.formats.files import PathLike

_KIND, _VERSION = "task's result", 1


def plain(value: Any) -> Any:
    """Dataclasses and named tuples become dictionaries, other sequences lists, and NumPy's numbers Python's."""
    if dataclasses.is_dataclass(value):
        value = {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    if hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, Mapping) and all(isinstance(key, str) for key in value):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(each) for each in value]
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | int | float | None) or (isinstance(value, np.ndarray) and not value.dtype.hasobject):
        return value
    raise InputError(
        f"A task returned a {type(value).__name__}. Return numbers, text, arrays, and lists or dictionaries of them "
        "with text as keys."
    )


def write_outcome(path: PathLike, value: Any) -> None:
    arrays: dict[str, Any] = {}

    def packed(part: Any) -> Any:
        """Every list is a tag and its content."""
        if isinstance(part, np.ndarray):
            arrays[name := f"array{len(arrays)}"] = part
            return ["array", name]
        if isinstance(part, list):
            return ["list", [packed(each) for each in part]]
        return {key: packed(each) for key, each in part.items()} if isinstance(part, dict) else part

    write_archive(path, _KIND, _VERSION, {"value": packed(value)}, arrays)


def read_outcome(path: PathLike) -> Any:
    with reading_archive(path, _KIND, _VERSION) as (header, arrays):
        return _unpacked(header["value"], arrays)


def _unpacked(part: Any, arrays: Arrays) -> Any:
    if isinstance(part, list):
        return arrays[part[1]] if part[0] == "array" else [_unpacked(each, arrays) for each in part[1]]
    return {key: _unpacked(each, arrays) for key, each in part.items()} if isinstance(part, dict) else part
