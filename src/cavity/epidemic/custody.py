"""A file of health records: private to its owner, and never saved over an update that it has not seen."""

import os
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

from cavity.errors import InputError
from cavity.formats.files import Content, PathLike, about, write_files

_OWNER_ONLY = 0o600


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Other processes wait here for their turn at this file. A process that dies gives its turn up."""
    target = Path(path).resolve()
    lock = FileLock(target.with_name(f".{target.name}.lock"), mode=_OWNER_ONLY, is_singleton=True)
    with about(path):
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


class Custody:
    def __init__(self) -> None:
        self._seen: dict[Path, list[int]] = {}

    def note(self, path: PathLike) -> None:
        """Call this before reading, so that an update in between counts as unseen."""
        self._seen[Path(path).resolve()] = _checksums(path)

    def write(self, path: PathLike, content: Content, others: Mapping[PathLike, Content]) -> None:
        assert callable(content)

        def privately(file: BinaryIO) -> None:
            os.fchmod(file.fileno(), _OWNER_ONLY)
            content(file)

        with locked(path):
            if (now := _checksums(path)) and now != self._seen.get(Path(path).resolve(), now):
                raise InputError(f"{path}: another update has changed it meanwhile. Load it again, and repeat yours.")
            write_files({path: privately, **others})
            self.note(path)


def _checksums(path: PathLike) -> list[int]:
    """None at all if there is no whole archive."""
    try:
        with zipfile.ZipFile(path) as archive:
            return [member.CRC for member in archive.infolist()]
    except OSError, ValueError, NotImplementedError, zipfile.BadZipFile:
        return []
