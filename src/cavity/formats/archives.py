"""Our own stored state: a NumPy archive with a JSON header that names its kind and version. Nothing is pickled."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cavity.errors import InputError
from cavity.formats.files import PathLike, about, write_files
from cavity.numerics.memory import require_memory

Arrays = Mapping[str, NDArray[Any]]
_HEADER = "header"


def write_archive(path: PathLike, kind: str, version: int, header: Mapping[str, Any], arrays: Arrays) -> None:
    text = json.dumps({"kind": kind, "version": version, **header}).encode()
    members: dict[str, Any] = {**arrays, _HEADER: np.frombuffer(text, np.uint8)}
    write_files({path: lambda file: np.savez(file, allow_pickle=False, **members)})


@contextmanager
def reading_archive(path: PathLike, kind: str, version: int) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """The header and the arrays. Whatever the caller finds missing or misshapen in them counts as damage."""
    with about(path):
        try:
            with zipfile.ZipFile(path) as members:
                require_memory(sum(member.file_size for member in members.infolist()), "The file", "Free some.")
            with np.load(path, allow_pickle=False) as archive:
                arrays = dict(archive)
            header = json.loads(arrays.pop(_HEADER).tobytes())
            if header["kind"] != kind:
                raise InputError(f"This holds a {header['kind']}, not a {kind}.")
            if header["version"] > version:
                raise InputError(f"This {kind} has the format {header['version']}. Upgrade cavity to open it.")
            yield header, arrays
        except InputError:
            raise
        except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, TypeError, ValueError, NotImplementedError):
            raise InputError(f"This is not a whole {kind} that cavity saved.") from None
