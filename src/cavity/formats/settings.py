"""Settings in TOML."""

import tomllib
from collections.abc import Collection
from typing import Any

from cavity.errors import InputError
from cavity.formats.files import PathLike, read_text


def read_settings(path: PathLike, names: Collection[str]) -> dict[str, Any]:
    """Any of these names, in any letter case."""
    try:
        written = tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"This is not TOML: {error}.") from None
    settings = {name.lower().replace("-", "_"): value for name, value in written.items()}
    if len(settings) < len(written):
        raise InputError("A setting is given twice, in different spellings.")
    for unknown in settings.keys() - names:
        raise InputError(f"There is no {unknown!r} to set. The settings are {', '.join(names)}.")
    return settings
