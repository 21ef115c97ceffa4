"""Bayesian networks in the interchange format BIF."""

import re
from collections.abc import Iterator

import numpy as np

from cavity.errors import InputError
from cavity.formats.networks import Conditional, Network, probabilities
from cavity.model.factor_graph import FactorGraph

_QUOTED = r'"[^"\n]*"'
_ASIDES = re.compile(
    rf"({_QUOTED})|//.*|/\*(?s:.*?)(?:\*/|\Z)|(?<![^\s{{;])property\s+(?![{{,|)}}])(?:{_QUOTED}|[^;])*+;?"
)
_BLOCK = re.compile(
    rf'\s*+(network|variable|probability)\b((?:{_QUOTED}|[^{{}}"])*+)\{{((?:[^{{}}]++|\{{[^{{}}]*+\}})*+)\}};?',
    re.IGNORECASE,
)
_TYPE = re.compile(r"\s*type\s+discrete\s*\[\s*([0-9]{1,9})\s*\]\s*\{(.*)\}\s*;?\s*", re.DOTALL | re.IGNORECASE)
_SCOPE = re.compile(r"\s*\(([^|]*)(?:\|(.*))?\)\s*", re.DOTALL)
_ENTRY = re.compile(r"\s*+(?:\((.*)\)|(table|default)\b)(.*)", re.DOTALL | re.IGNORECASE)
_WORD = re.compile(rf'{_QUOTED}|[^\s,"]+')


def parse_bif(text: str) -> FactorGraph:
    network, tables = Network(), []
    for line, kind, head, body in _blocks(_without_asides(text)):
        if kind == "probability":
            tables.append((line, head, body))
        elif kind == "variable":
            declared = _TYPE.fullmatch(body)
            if not declared or len(states := _names(declared[2], int(declared[1]))) != int(declared[1]):
                raise InputError(f"Line {line}: A variable needs 'type discrete [N] {{...}};' with N states.")
            network.declare(line, _names(head, 1)[0], states)
    for table in tables:
        _define(network, *table)
    return network.model()


def _without_asides(text: str) -> str:
    """Comments and properties go, and their line breaks stay."""
    if not any(mark in text for mark in ("//", "/*", "property")):
        return text
    return _ASIDES.sub(lambda aside: aside[1] or " " + "\n" * aside[0].count("\n"), text)


def _blocks(text: str) -> Iterator[tuple[int, str, str, str]]:
    """The line, the keyword, and what stands before and within the braces."""
    line, counted, end = 1, 0, 0
    while block := _BLOCK.match(text, end):
        line += text.count("\n", counted, block.start(1))
        counted, end = block.start(1), block.end()
        yield line, block[1].lower(), block[2], block[3]
    if rest := text[end:].lstrip():
        line += text.count("\n", counted, len(text) - len(rest))
        raise InputError(
            f"Line {line}: {rest[:30]!r} does not begin a whole network, variable or probability block. "
            "The file may be truncated."
        )


def _names(text: str, count: int | None = None) -> list[str]:
    """Commas separate them if that gives `count`, and otherwise spaces do too."""
    if '"' not in text and (len(names := text.split(",")) == count or (count is None and len(names) > 1)):
        return [name.strip() for name in names]
    return [word.strip('"') for word in _WORD.findall(text)] or [""]


def _define(network: Network, line: int, head: str, body: str) -> None:
    if not (scope := _SCOPE.fullmatch(head)):
        raise InputError(f"Line {line}: A table begins 'probability (CHILD | PARENTS)'.")
    # JavaBayes writes no bar.
    parts = [part.strip() for part in scope.groups("") if part.strip()] or [""]
    child, *parents = (name for part in parts for name in ([part] if part in network.states else _names(part)))
    rows, columns = network.shape(line, parents, child)
    places = [{state: place for place, state in enumerate(network.states[name])} for name in parents]
    given: dict[int | str, list[float]] = {}
    lines, next_line = {}, line + head.count("\n")
    for entry in body.split(";"):
        start, next_line = next_line, next_line + entry.count("\n")
        if not (found := _ENTRY.fullmatch(entry)):
            if entry.strip():
                raise InputError(f"Line {next_line}: {entry.strip()[:30]!r} must begin with table, default or (.")
            continue
        here = start + entry.count("\n", 0, found.start(3))
        key = found[2].lower() if found[2] else _row(here, _names(found[1], len(parents)), parents, places)
        if key in given or "table" in given or (key == "table" and given.keys() - {"default"}):
            raise InputError(f"Line {here}: These probabilities of {child!r} were given before.")
        given[key], lines[key] = probabilities(here, found[3], columns * (rows if key == "table" else 1)), here

    numbered = {key: at for key, at in lines.items() if isinstance(key, int)}
    if "table" in given:
        # Here the child runs slowest.
        table = np.reshape(given["table"], (columns, rows)).T
    elif len(numbered) < rows and "default" not in given:
        raise InputError(f"Line {line}: The table of {child!r} has {len(numbered):,} of its {rows:,} rows.")
    else:
        table = np.full((rows, columns), given.get("default", 0.0))
        table[list(numbered)] = np.reshape([given[key] for key in numbered], (-1, columns))
    network.define(Conditional(line, parents, child, table), numbered)


def _row(line: int, states: list[str], parents: list[str], places: list[dict[str, int]]) -> int:
    if len(states) != len(parents):
        raise InputError(f"Line {line}: This row must name a state for each of the {len(parents)} parents.")
    row = 0
    for state, parent, known in zip(states, parents, places, strict=True):
        if state not in known:
            raise InputError(f"Line {line}: The variable {parent!r} has no state {state!r}.")
        row = row * len(known) + known[state]
    return row
