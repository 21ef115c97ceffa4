"""A ferromagnet's critical points and curves as files."""

import json
from collections.abc import Callable
from typing import Any

import polars as pl

from cavity.formats.files import PathLike, for_extension
from cavity.lattice.ferromagnet import Ferromagnet

Summary = dict[str, Any]


def summarise(ferromagnet: Ferromagnet, betas: list[float], fields: list[float]) -> Summary:
    """With every state at each beta and field."""
    lattice = ferromagnet.dimension if ferromagnet.kind == "hypercubic" else ferromagnet.kind
    summary = {name: getattr(ferromagnet, name) for name in ("kind", "dimension", "side", "closure")}
    summary |= ferromagnet.critical()._asdict()
    for closure in ("bethe", "mean-field"):
        summary[f"beta_{closure.replace('-', '_')}"] = Ferromagnet(lattice, closure=closure).critical().beta_p
    summary["points"] = [
        {"beta": beta, "field": field, "states": [state._asdict() for state in ferromagnet.states(beta, field)]}
        for beta in betas
        for field in fields
    ]
    return summary


def format_lattice_json(_: Ferromagnet, summary: Summary) -> str:
    return json.dumps(summary, allow_nan=False) + "\n"


def format_lattice_csv(ferromagnet: Ferromagnet, summary: Summary) -> str:
    """The states that were asked for, or else both branches in zero field."""
    if summary["points"]:
        rows = [{**point, **state} for point in summary["points"] for state in point["states"] or [{}]]
        return pl.DataFrame(rows, infer_schema_length=None).drop("states").write_csv()
    return pl.concat(
        pl.DataFrame(branch._asdict()) for branch in (ferromagnet.paramagnetic(), ferromagnet.magnetised())
    ).write_csv()


def lattice_formatter_for(path: PathLike) -> Callable[[Ferromagnet, Summary], str]:
    return for_extension(path, {".csv": format_lattice_csv, ".json": format_lattice_json}, "a table of states")
