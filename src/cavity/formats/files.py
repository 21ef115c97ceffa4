"""Text in and out of files: gzipped or not, and written whole or not at all."""

import gzip
import os
import re
import secrets
import shutil
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from cavity.errors import CavityError, InputError, TooLarge

PathLike = str | os.PathLike[str]
Content = str | bytes | Callable[[BinaryIO], object]

MAX_TEXT = 2 * 10**9
"""Characters in a file, once unzipped."""
_DRAFT = re.compile(r"\.(?:([0-9]{1,9})-)?[0-9a-f]+\.part")
# A process's start is known only to the second.
_CLOCK_SLACK = 2.0


def extension(path: PathLike) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def for_extension[Handler](path: PathLike, handlers: Mapping[str, Handler], purpose: str) -> Handler:
    if extension(path) not in handlers:
        raise InputError(f"{path}: the name of {purpose} must end in one of {', '.join(handlers)}.")
    return handlers[extension(path)]


def _is_zipped(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


@contextmanager
def about(path: PathLike) -> Iterator[None]:
    """Put the file's name before any complaint."""
    try:
        yield
    except CavityError as error:
        raise type(error)(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}.") from None


@contextmanager
def or_else(complaint: str) -> Iterator[None]:
    """Around other libraries' parsers, which may raise anything on a damaged file. Rust's panics are no Exception."""
    try:
        yield
    except CavityError, KeyboardInterrupt, MemoryError, FileNotFoundError, IsADirectoryError, PermissionError:
        raise
    except BaseException:
        raise InputError(complaint) from None


def read_text(path: PathLike) -> str:
    """The file as UTF-8, with every line ending as a newline."""
    try:
        with (gzip.open if _is_zipped(path) else open)(path, "rt", encoding="utf-8-sig") as file:
            pieces, length = [], 0
            while length <= MAX_TEXT and (piece := file.read(2**24)):
                pieces.append(piece)
                length += len(piece)
    except UnicodeDecodeError:
        raise InputError("The file is not UTF-8 text. Save it as UTF-8.") from None
    except EOFError, zlib.error:
        raise InputError("The gzip data is damaged or cut short.") from None
    if length > MAX_TEXT:
        raise TooLarge(f"The text is longer than the limit of {MAX_TEXT / 1e9:g} GB.")
    return "".join(pieces)


def require_writable(path: PathLike) -> None:
    """Fail before long work rather than after it."""
    folder = Path(path).absolute().parent
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: its folder does not exist or cannot be written to.")
    if Path(path).is_dir():
        raise InputError(f"{path}: that is a folder. Give a file's name.")
    clear_drafts(folder)


def clear_drafts(folder: Path) -> None:
    """Remove what `write_files` left there in a process that was killed."""
    for path in folder.glob(".*.part"):
        if name := _DRAFT.fullmatch(path.name):
            with suppress(OSError):
                if not (name[1] and _ran_at(int(name[1]), path.stat().st_mtime)):
                    path.unlink()


def _ran_at(process: int, moment: float) -> bool:
    """Whether it is running, and is not a later process with the same id."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process).create_time() < moment + _CLOCK_SLACK
    return False


def write_files(contents: Mapping[PathLike, Content]) -> None:
    """Write each beside its destination, and move them into place only when all are whole.

    A function writes its own bytes. A file that is replaced keeps its permissions, since it may be private.
    """
    with ExitStack() as cleanup:
        drafts = {}
        for path, content in contents.items():
            draft = drafts[path] = Path(path).resolve().with_name(f".{os.getpid()}-{secrets.token_hex(8)}.part")
            cleanup.callback(draft.unlink, missing_ok=True)
            with about(path), draft.open("wb") as file:
                if Path(path).exists():
                    shutil.copymode(path, draft)
                if callable(content):
                    content(file)
                else:
                    data = content.encode() if isinstance(content, str) else content
                    file.write(gzip.compress(data, 6) if _is_zipped(path) else data)
        for path, draft in drafts.items():
            with about(path):
                draft.replace(Path(path).resolve())
