"""Files of sequences or mutants to be scored."""

import re

from cavity.errors import InputError
from cavity.formats.files import PathLike, about, read_text
from cavity.formats.headings import OTHERS, folded
from cavity.formats.sequences import parse_sequences

_MUTANTS = ("mutants", "mutation", "mutations", "variant", "variants")
_COLUMNS = {"mutant": _MUTANTS, "sequence": ("sequences", "seq", "mutated_sequence"), "name": ("id",)}


def read_variants(path: PathLike) -> tuple[list[str], list[str]]:
    """Names and items: from records as in an alignment, a table, or lines.

    A table's other columns, such as a measured fitness, cannot change a score and are passed over.
    """
    with about(path):
        text = read_text(path).strip()
        headings = {"mutant", "sequence", *_MUTANTS, *_COLUMNS["sequence"]}
        lines = [line.strip() for line in text.split("\n") if line.strip(" \t,;") and not line.startswith("#")]
        if text.startswith((">", "# STOCKHOLM", "CLUSTAL")):
            names, items = map(list, zip(*parse_sequences(text)[0], strict=True))
        elif any(headings & set(map(folded, re.split(r"[,;\t]", line))) for line in lines[:10]):
            names, items = _from_table(text)
        else:
            names = items = lines
        if not items:
            raise InputError("The file has no sequences or mutants.")
    return names, items


def _from_table(text: str) -> tuple[list[str], list[str]]:
    from cavity.formats.tables import parse_table

    table = parse_table(text, {}, _COLUMNS, columns={OTHERS: None})
    items = table.text("mutant" if "mutant" in table.cells else "sequence").to_list()
    return table.text("name").to_list() if "name" in table.cells else items, items
