"""Our own stored state: a NumPy archive with a JSON header that names its kind and version. Nothing is pickled."""

import json
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cavity.errors import InputError
from cavity.formats.files import Content, PathLike, about, or_else, write_files
from cavity.numerics.memory import require_memory

Arrays = Mapping[str, NDArray[Any]]
_HEADER = "header"


def write_archive(path: PathLike, kind: str, version: int, header: Mapping[str, Any], arrays: Arrays) -> None:
    write_files({path: archived(kind, version, header, arrays)})


def archived(kind: str, version: int, header: Mapping[str, Any], arrays: Arrays) -> Content:
    """For `write_files`, so that it can appear together with other outputs."""
    text = json.dumps({"kind": kind, "version": version, **header}).encode()
    members: dict[str, Any] = {**arrays, _HEADER: np.frombuffer(text, np.uint8)}
    return lambda file: np.savez(file, allow_pickle=False, **members)


def read_arrays(path: PathLike) -> dict[str, NDArray[Any]]:
    with zipfile.ZipFile(path) as members:
        require_memory(sum(member.file_size for member in members.infolist()), "The file", "Free some.")
    with np.load(path, allow_pickle=False) as archive:
        return dict(archive)


@contextmanager
def reading_archive(path: PathLike, kind: str, version: int) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """The header and the arrays. Whatever the caller finds missing or misshapen in them counts as damage."""
    with about(path), or_else(f"This is not a whole {kind} that cavity saved."):
        arrays = read_arrays(path)
        header = json.loads(arrays.pop(_HEADER).tobytes())
        if header["kind"] != kind:
            raise InputError(f"This holds a {header['kind']}, not a {kind}.")
        if header["version"] > version:
            raise InputError(f"This {kind} has the format {header['version']}. Upgrade cavity to open it.")
        yield header, arrays
