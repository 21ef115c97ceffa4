"""Rows of evidence, from a frame, a list of mappings or a file."""

import os
import re
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.formats.files import PathLike, about, extension, read_text
from cavity.formats.headings import OTHERS, Renames, folded, is_aside, renamed, require_headings
from cavity.model.cases import Cases
from cavity.model.evidence import interpret
from cavity.model.factor_graph import FactorGraph
from cavity.model.variables import Variables
from cavity.numerics.arrays import Floats, Ints

TABLE_EXTENSIONS = (".csv", ".tsv", ".parquet", ".xlsx")
# A row of empty cells is a case like any other. Dropping it would shift the answers to those below.
_NO_FINDINGS = re.compile(r'(?m)^(?:""|(?=[,;\t|]))([,;\t|]*)(?=\r?$)')
_MISSING = {"", "na", "n/a", "nan", "null", "none", "?", "*", "-", "."}


def read_cases(source: Any, model: FactorGraph, columns: Renames | None = None) -> Cases:
    if isinstance(source, Cases):
        return source
    if isinstance(source, str | os.PathLike):
        if extension(source) not in TABLE_EXTENSIONS:
            from cavity.formats.uai_answers import read_evidence_rows

            return read_cases(read_evidence_rows(source, model), model, columns)
        with about(source):
            return _from_columns(_read_columns(source, model.variables, columns), model.variables, columns)
    frame = source.collect() if hasattr(source, "collect_schema") and hasattr(source, "collect") else source
    if hasattr(frame, "get_columns"):
        return _from_columns([(column.name, column) for column in frame.get_columns()], model.variables, columns)
    if isinstance(frame, Mapping) or hasattr(frame, "columns"):
        return _from_columns(list(frame.items()), model.variables, columns, len(getattr(frame, "index", ())))
    if not np.iterable(source):
        raise InputError("The rows must be a data frame, a list of mappings from labels to states, or a file's path.")
    if not columns:
        return Cases.from_mappings(model.variables, source)
    rows = list(source)
    headings = dict.fromkeys(heading for row in rows for heading in row)
    return _from_columns(
        [(key, [row.get(key) for row in rows]) for key in headings], model.variables, columns, len(rows)
    )


def _read_columns(path: PathLike, variables: Variables, renames: Renames | None) -> list[tuple[Hashable, Any]]:
    from cavity.formats.delimited import parse_grid
    from cavity.formats.tables import read_parquet
    from cavity.formats.workbooks import read_sheets

    if extension(path) == ".parquet":
        return [(column.name, column) for column in read_parquet(Path(path))]
    sheets = (
        read_sheets(path) if extension(path) == ".xlsx" else [parse_grid(_NO_FINDINGS.sub(r"?\1", read_text(path)))]
    )
    if len(sheets) != 1 or not len(sheets[0]):
        raise InputError(
            "The cases must be one table, with a row of the variables' names and then a row for each case."
        )
    # Titles may stand above the header.
    known = {*map(folded, variables), *map(folded, renames or ())} - {""}
    top = next(
        (k for k, row in enumerate(sheets[0].head(100).rows()) if known & set(map(folded, filter(None, row)))), 0
    )
    table = [(column[0] or "", column[1:]) for column in sheets[0][top:] if column.null_count() < len(column)]
    used = _places([heading for heading, _ in table], variables, renames).values()
    if len(used) == len(table):
        return table
    # Where cases have an id or the like, a row without even that is no case.
    is_case = np.any([column.fill_null("?").to_numpy() != "?" for _, column in table], axis=0)
    return [(heading, column.filter(is_case)) for heading, column in table]


def _from_columns(
    table: list[tuple[Hashable, Any]], variables: Variables, renames: Renames | None, count: int = 0
) -> Cases:
    headings, findings = [heading for heading, _ in table], [np.empty((0, 3), np.int64)]
    soft: dict[int, list[tuple[int, Floats]]] = {}
    require_headings(renames, headings)
    if any(isinstance(column, str) or not np.iterable(column) for _, column in table):
        raise InputError("Each column must be a list with a cell for each row. For one row, use plan.infer.")
    if len(lengths := {len(column) for _, column in table}) > 1:
        raise InputError("The columns differ in length.")
    for variable, place in _places(headings, variables, renames).items():
        codes, cells = _distinct(table[place][1])
        states = np.full(len(cells) + 1, -1)
        for code, cell in enumerate(cells):
            try:
                finding = _finding(variables, variable, cell)
            except InputError as error:
                raise InputError(f"Row {(codes == code).argmax()}, counting from 0: {error}") from None
            if isinstance(finding, int):
                states[code] = finding
            elif finding is not None:
                soft.setdefault(code, []).append((variable, finding))
        rows = np.flatnonzero(states[codes] >= 0)
        findings.append(np.column_stack([rows, np.full(len(rows), variable), states[codes[rows]]]))
    return Cases.of(variables, max(lengths, default=count), np.concatenate(findings), soft)


def _places(headings: list[Hashable], variables: Variables, renames: Renames | None) -> dict[int, int]:
    """The column of each variable that has one."""
    mapped, places = renamed(headings, renames), dict[int, int]()

    @cache
    def spelled(spell: Callable[[object], str]) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for index, each in enumerate(variables):
            indices.setdefault(spell(each), []).append(index)
        return indices

    for place, heading in enumerate(headings):
        if (label := mapped.get(place, heading)) is None:
            continue
        found = [variables.index(label)] if label in variables else []
        for spell in (str, folded):
            found = found or spelled(spell).get(spell(label), [])
        if len(found) == 1 and places.setdefault(found[0], place) != place:
            raise InputError(f"Two columns are about the variable {variables[found[0]]!r}. Keep one.")
        if len(found) != 1 and (place in mapped or not (OTHERS in (renames or ()) or is_aside(heading, place))):
            raise InputError(
                f"The column {heading!r} is no variable of the model. Ignore it with columns={{{heading!r}: None}} "
                f"(--column {f'{heading}=ignore'!r}), or map it to a variable's label."
            )
    return places


def _distinct(column: Any) -> tuple[Ints, list[Any]]:
    """Each cell's place among the distinct ones, or -1 if it is missing. Cells that may hold lists all stay apart."""
    kind = getattr(column, "dtype", None)
    if hasattr(column, "factorize") and not (kind == np.dtype(object) and not all(map(np.isscalar, column.dropna()))):
        codes, cells = column.factorize()
        return codes, cells.tolist()
    if hasattr(column, "replace_strict") and not (column.dtype.is_nested() or column.dtype.is_object()):
        cells = column.drop_nulls().unique(maintain_order=True)
        codes = (
            column.replace_strict(cells, np.arange(len(cells)), default=-1).to_numpy()
            if len(cells)
            else np.full(len(column), -1)
        )
        return codes, cells.to_list()
    return np.arange(len(column)), column.to_list() if hasattr(column, "to_list") else list(column)


def _finding(variables: Variables, variable: int, cell: Any) -> int | Floats | None:
    if isinstance(cell, str) and cell.strip().casefold() in _MISSING:
        names = [str(name).casefold() for name in variables.states(variable)]
        return interpret(variables, variable, cell) if cell.strip().casefold() in names else None
    return interpret(variables, variable, cell)
