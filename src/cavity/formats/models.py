"""Read and write models, with the format chosen by the file's extension."""

import os

from cavity.errors import InputError
from cavity.formats.bif import parse_bif
from cavity.formats.dimacs import parse_cnf
from cavity.formats.files import PathLike, about, for_extension, read_text, write_files
from cavity.formats.headings import Renames
from cavity.formats.libdai import format_fg, parse_fg
from cavity.formats.uai import format_uai, parse_uai
from cavity.formats.uai_answers import in_labels, read_evidence
from cavity.formats.xmlbif import parse_xmlbif
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.numerics.progress import report

_PARSERS = {".uai": parse_uai, ".fg": parse_fg, ".cnf": parse_cnf, ".wcnf": parse_cnf, ".bif": parse_bif}
_PARSERS |= dict.fromkeys((".xmlbif", ".bifxml", ".xml"), parse_xmlbif)
_EDGE_LISTS = (".csv", ".tsv", ".txt")
_FORMATTERS = {".uai": format_uai, ".fg": format_fg}


def read(
    path: PathLike, evidence: PathLike | Evidence | None = None, *, beta: float = 1.0, columns: Renames | None = None
) -> FactorGraph:
    """Read a .uai, .fg or .cnf model, a Bayesian network (.bif, .xmlbif) or an Ising edge list (.csv), gzipped or not.

    Args:
        evidence: A UAI evidence file, or a mapping as for `infer`.
        beta: Every weight is raised to this power.
        columns: For an edge list, maps a heading to "i", "j" or "value", or to None to ignore its column.

    Raises:
        InputError: The file is damaged or ambiguous, or holds something that would go unused.
    """
    parse = for_extension(path, _PARSERS | dict.fromkeys(_EDGE_LISTS), "a model")
    report("Reading the model")
    with about(path):
        if parse and columns:
            raise InputError("Only an edge list has columns to map or ignore.")
        model = parse(read_text(path)) if parse else _read_edge_list(path, columns)
    if beta != 1:
        model = model.at_beta(beta)
    if evidence is None:
        return model
    if not isinstance(evidence, str | os.PathLike):
        return model.given(evidence)
    observed = read_evidence(evidence)
    with about(evidence):
        return model.given(*in_labels([observed], model))


def write(model: FactorGraph, path: PathLike) -> None:
    """Write a model as .uai or .fg, gzipped if the name ends in .gz. Its evidence becomes further factors."""
    write_files({path: for_extension(path, _FORMATTERS, "a model to write")(model)})


def _read_edge_list(path: PathLike, columns: Renames | None) -> FactorGraph:
    # The dataframe library is slow to import, and only this reader needs it.
    from cavity.formats.edge_list import read_edge_list

    return read_edge_list(path, columns)
