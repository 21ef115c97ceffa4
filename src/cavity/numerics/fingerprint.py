"""A digest of everything that a module's kernels can have compiled into them."""

import hashlib
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np


def fingerprint(*modules: str) -> str:
    """Of these modules' source and constants, and of those that their compiled functions and named tuples come from."""
    digest, reached = hashlib.blake2b(digest_size=6), list(modules)
    for name in reached:
        module = sys.modules[name]
        digest.update(_source(module.__file__))
        for value in (value for key, value in vars(module).items() if not key.startswith("__")):
            digest.update(b"".join(_constants(value)))
            home = _home(value)
            if home.partition(".")[0] == name.partition(".")[0] and home not in reached:
                reached.append(home)
    return digest.hexdigest()


@cache
def _source(path: str) -> bytes:
    return hashlib.blake2b(Path(path).read_bytes()).digest()


def _constants(value: object) -> Iterator[bytes]:
    if isinstance(value, tuple):
        for item in value:
            yield from _constants(item)
    elif isinstance(value, np.ndarray):
        yield value.tobytes()
    elif isinstance(value, (int, float, str, np.generic)):
        yield repr(value).encode()


def _home(value: object) -> str:
    """The module that defines this, if a kernel can use it."""
    if isinstance(value, ModuleType):
        return value.__name__
    is_named_tuple = isinstance(value, type) and issubclass(value, tuple)
    return value.__module__ if is_named_tuple or type(value).__module__.startswith("numba.") else ""
