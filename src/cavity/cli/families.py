"""What the commands on a family share: a fit from an alignment or from a saved one, and their files."""

from pathlib import Path
from typing import Any

from cavity.cli.outputs import Formatter
from cavity.errors import InputError
from cavity.formats.files import extension, for_extension
from cavity.formats.records import format_records_csv, format_records_json
from cavity.learning.potts.fit import PottsFit
from cavity.learning.saving import fit_archive, read_fit

_DEFAULTS: dict[str, Any] = {"method": "auto", "focus": None, "alphabet": "auto", "identity": 0.8}


def saved_fit(path: Path, **options: Any) -> PottsFit | None:
    """None if the path is an alignment's."""
    if extension(path) != ".npz":
        return None
    for name in (name for name, value in options.items() if value != _DEFAULTS[name]):
        raise InputError(f"{path} is fitted already, so --{name} has no effect. Give the alignment, or leave that out.")
    if not isinstance(fit := read_fit(path), PottsFit):
        raise InputError(f"{path} holds a network, not the fit of an alignment.")
    return fit


def required_fit(path: Path) -> PottsFit:
    if not (fit := saved_fit(path)):
        raise InputError(f"{path}: give a fit that `cavity contacts ALIGNMENT -o FIT.npz` or `cavity mutations` saved.")
    return fit


def formatter_for(path: Path) -> Formatter:
    """Of some records and the fit that they came from."""
    formatters: dict[str, Formatter] = {
        ".csv": lambda records, _: format_records_csv(records),
        ".json": lambda records, _: format_records_json(records),
        ".npz": lambda _, fit: fit_archive(fit),
    }
    return for_extension(path, formatters, "this output")
