"""Fits as files."""

import json
from collections.abc import Callable
from typing import Any

from cavity.errors import InputError
from cavity.formats.archives import archived, reading_archive
from cavity.formats.files import PathLike, extension, for_extension, write_files
from cavity.formats.libdai import format_fg
from cavity.formats.results import format_table, plain
from cavity.formats.uai import format_uai
from cavity.learning.networks import saving as networks
from cavity.learning.networks.checking import MomentCheck
from cavity.learning.networks.fit import Intervals, NetworkFit
from cavity.learning.potts import saving as families
from cavity.learning.potts.fit import PottsFit

_KIND, _VERSION = "fit", 1


def write_fit(fit: NetworkFit | PottsFit, path: PathLike, intervals: Intervals | None = None) -> None:
    """A .npz file keeps the fit whole, with its data, for `read_fit`.

    The others are for other programs: a table of edges or contacts (.csv), .json, and the model as .uai or .fg. A
    network's `intervals` go into the first two. `read` takes the last two, and a binary network's .csv.

    >>> import tempfile
    >>> from cavity import learn_potts
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_fit(learn_potts(["GACAC", "CAAAG", "AAGAU", "UAUAA"]), f"{folder}/fit.npz")
    ...     read_fit(f"{folder}/fit.npz").h.shape
    (5, 5)
    """
    if not isinstance(fit, NetworkFit | PottsFit):
        raise InputError("write_fit takes what learn, learn_ising or learn_potts returns, and then a path.")
    if intervals and (isinstance(fit, PottsFit) or extension(path) not in (".csv", ".json")):
        raise InputError("Only a network's .csv and .json files hold intervals. Leave them out.")
    write_files({path: fit_formatter_for(path)(fit, intervals, getattr(fit, "checked", None))})


def read_fit(path: PathLike) -> Any:
    """The `IsingFit`, `CategoricalFit` or `PottsFit` that `write_fit` put in a .npz file; or else InputError."""
    with reading_archive(path, _KIND, _VERSION) as (header, arrays):
        return {"network": networks.unpacked, "family": families.unpacked}[header["of"]](header, arrays)


def format_fit_json(fit: Any, intervals: Intervals | None = None, check: MomentCheck | None = None) -> str:
    if isinstance(fit, PottsFit):
        record = {**fit.summary, "pairs": [pair._asdict() for pair in fit.contacts()]}
    else:
        record = networks.record_of(fit, intervals, check)
    return json.dumps(record, allow_nan=False, default=plain) + "\n"


def fit_archive(fit: NetworkFit | PottsFit, *_: object) -> Any:
    kind, (header, arrays) = (
        ("family", families.packed(fit)) if isinstance(fit, PottsFit) else ("network", networks.packed(fit))
    )
    return archived(_KIND, _VERSION, {"of": kind, **header}, arrays)


def fit_formatter_for(path: PathLike) -> Callable[..., Any]:
    formatters: dict[str, Callable[..., Any]] = {
        ".npz": fit_archive,
        ".csv": lambda fit, intervals, _: format_table(fit.columns(intervals) if intervals else fit),
        ".json": format_fit_json,
        ".uai": lambda fit, *_: format_uai(fit.model),
        ".fg": lambda fit, *_: format_fg(fit.model),
    }
    return for_extension(path, formatters, "a fit")
