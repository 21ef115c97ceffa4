"""Files of sequences or mutants to be scored."""

import re

from cavity.errors import InputError
from cavity.formats.files import PathLike, about, read_text
from cavity.formats.headings import OTHERS, folded
from cavity.formats.sequences import parse_sequences

# Of a table with both, the mutants are read.
_COLUMNS = {
    "mutant": ("mutants", "mutation", "mutations", "variant", "variants"),
    "sequence": ("sequences", "seq", "mutated_sequence"),
}
_LINES_TO_HEADER = 10


def read_variants(path: PathLike) -> tuple[list[str], list[str]]:
    """Names and items: from records as in an alignment, a table, or lines.

    A table's other columns, such as a measured fitness, cannot change a score and are passed over.
    """
    with about(path):
        text = read_text(path).strip()
        lines = [line.strip() for line in text.split("\n") if line.strip(" \t,;") and not line.startswith("#")]
        cells = {folded(cell) for line in lines[:_LINES_TO_HEADER] for cell in re.split(r"[,;\t]", line)}
        if text.startswith((">", "# STOCKHOLM", "CLUSTAL")):
            records = parse_sequences(text)[0]
            names, items = [name for name, _ in records], [sequence for _, sequence in records]
        elif column := next((name for name, others in _COLUMNS.items() if cells & {name, *others}), None):
            names, items = _from_table(text, column)
        else:
            names = items = lines
        if not items:
            raise InputError("The file has no sequences or mutants.")
    return names, items


def _from_table(text: str, column: str) -> tuple[list[str], list[str]]:
    from cavity.formats.tables import parse_table

    table = parse_table(text, {column: _COLUMNS[column]}, {"name": ("id",)}, columns={OTHERS: None})
    items = table.text(column).cast(str).to_list()
    return table.text("name").cast(str).to_list() if "name" in table.cells else items, items
