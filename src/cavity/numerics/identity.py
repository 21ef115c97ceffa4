"""A digest of any value that is the same in every process.

A pickle is not: it lists a set in the order of its hashes, gives a local class a random id, holds the path of a
function's file, and holds whatever an object has cached.
"""

import copy
import dis
import hashlib
import io
import json
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, reduce
from types import CodeType, FunctionType
from typing import Any

import cloudpickle


def digest(value: Any, within: tuple[int, ...] = ()) -> str:
    """`within` has the ids of the classes and functions that are being described, since they may name themselves.

    >>> digest({"colours": {"red", "blue"}}) == digest({"colours": {"blue", "red"}}) != digest({"colours": {"red"}})
    True
    """

    def pickled(part: Any) -> bytes:
        _Pickler(file := io.BytesIO(), within).dump(part)
        return file.getvalue()

    return _digest(value, pickled)


def plain_digest(value: Any) -> str:
    """As version 0.2 named its stored results. It equals `digest` wherever a pickle has none of those faults."""
    return _digest(value, cloudpickle.dumps)


def _digest(value: Any, pickled: Callable[[Any], bytes]) -> str:
    def otherwise(part: Any) -> Any:
        return part.item() if getattr(part, "shape", None) == () else hashlib.sha256(pickled(part)).hexdigest()

    try:
        data = json.dumps(value, sort_keys=True, default=otherwise).encode()
    except TypeError, ValueError:
        # JSON has no tuples as keys, and no cycles.
        data = pickled(value)
    return hashlib.sha256(data).hexdigest()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, file: io.BytesIO, within: tuple[int, ...]) -> None:
        super().__init__(file)
        self._within = within

    def persistent_id(self, value: Any) -> str | None:
        is_local = isinstance(value, type | FunctionType) and not _is_importable(value)
        if not (is_local or isinstance(value, set | frozenset | CodeType)):
            return None
        if id(value) in self._within:
            return str(self._within.index(id(value)))
        within = (*self._within, id(value))
        if isinstance(value, set | frozenset):
            return digest([type(value).__name__, sorted(digest(each, within) for each in value)])
        return digest(_description(value), within)

    def reducer_override(self, value: Any) -> Any:
        names = () if isinstance(value, type) else getattr(value, "__dict__", ())
        if cached := [name for name in names if isinstance(getattr(type(value), name, None), cached_property)]:
            fresh = copy.copy(value)
            for name in cached:
                vars(fresh).pop(name, None)
            return fresh.__reduce_ex__(self.proto)
        return super().reducer_override(value)


def _is_importable(value: Any) -> bool:
    with suppress(KeyError, AttributeError):
        found = reduce(getattr, value.__qualname__.split("."), sys.modules[value.__module__])
        return found is value and value.__module__ not in ("__main__", "__mp_main__")
    return value.__module__ == "builtins"


def _description(value: Any) -> list[Any]:
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames]
    if isinstance(value, type):
        members = {
            name: member
            for name, member in vars(value).items()
            if not name.startswith("__annotate") and (name[0] != "_" or isinstance(member, FunctionType))
        }
        return [value.__qualname__, value.__bases__, members]
    used = {name: value.__globals__[name] for name in _names(value.__code__) if name in value.__globals__}
    return [value.__code__, value.__defaults__, value.__kwdefaults__, value.__closure__, used]


def _names(code: CodeType) -> Iterator[str]:
    yield from (each.argval for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_NAME"))
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
