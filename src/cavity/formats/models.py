"""Read and write models, with the format chosen by the file's extension."""

import os

from cavity.formats.dimacs import parse_cnf
from cavity.formats.files import PathLike, about, for_extension, read_text, write_files
from cavity.formats.libdai import format_fg, parse_fg
from cavity.formats.uai import format_uai, parse_uai
from cavity.formats.uai_answers import read_evidence
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.numerics.progress import report


def _parse_edge_list(text: str) -> FactorGraph:
    # The dataframe library is slow to import, and only this reader needs it.
    from cavity.formats.edge_list import parse_edge_list

    return parse_edge_list(text)


_PARSERS = {".uai": parse_uai, ".fg": parse_fg, ".cnf": parse_cnf} | dict.fromkeys(
    (".csv", ".tsv", ".txt"), _parse_edge_list
)
_FORMATTERS = {".uai": format_uai, ".fg": format_fg}


def read(path: PathLike, evidence: PathLike | Evidence | None = None, *, beta: float = 1.0) -> FactorGraph:
    """Read a .uai, .fg or .cnf model, or an Ising edge list (.csv, .tsv, .txt). Each may be gzipped.

    `evidence` is a UAI evidence file or a mapping as for `infer`. Every weight is raised to the power `beta`.
    """
    parse = for_extension(path, _PARSERS, "a model")
    report("Reading the model")
    with about(path):
        model = parse(read_text(path))
    if beta != 1:
        model = model.at_beta(beta)
    if evidence is None:
        return model
    if not isinstance(evidence, str | os.PathLike):
        return model.given(evidence)
    observed = read_evidence(evidence)
    with about(evidence):
        return model.given(observed)


def write(model: FactorGraph, path: PathLike) -> None:
    """Write a model as .uai or .fg, gzipped if the name ends in .gz. Its evidence becomes further factors."""
    write_files({path: for_extension(path, _FORMATTERS, "a model to write")(model)})
