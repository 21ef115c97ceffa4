"""From what is typed to the library's objects."""

from collections.abc import Hashable
from dataclasses import fields
from pathlib import Path
from typing import Any

import cavity
from cavity.errors import InputError
from cavity.formats.files import extension
from cavity.formats.headings import Renames
from cavity.formats.models import read
from cavity.inference.problem import Method
from cavity.inference.table import method_named
from cavity.model.cases import Cases
from cavity.model.factor_graph import FactorGraph


def load_model(
    path: Path, evidence: Path | None, observations: list[str] | None, beta: float, columns: Renames | None = None
) -> FactorGraph:
    model = read(path, evidence, beta=beta, columns=columns)
    for observation in observations or ():
        variable, equals, typed = observation.rpartition("=")
        if not equals:
            raise InputError(f"--observe takes VARIABLE=STATE, not {observation!r}.")
        label = label_in(model, variable)
        is_name = typed.strip() in model.variables.states(model.variables.index(label))
        model = model.given({label: typed.strip() if is_name else _number_or_text(typed)})
    return model


def load_cases(
    path: Path, evidence: Path | None, observations: list[str] | None, beta: float, columns: Renames
) -> tuple[FactorGraph, Cases | None]:
    """The model, and its rows of evidence if the file is a table or holds several samples."""
    if evidence is None:
        return load_model(path, None, observations, beta, columns), None
    from cavity.formats.cases import TABLE_EXTENSIONS, read_cases

    is_table = extension(evidence) in TABLE_EXTENSIONS
    # An edge list has only these columns, so every other heading is meant for the cases.
    of_model = {key: name for key, name in columns.items() if not is_table or name in ("i", "j", "value")}
    model = load_model(path, None, observations, beta, of_model)
    cases = read_cases(evidence, model, {key: name for key, name in columns.items() if key not in of_model})
    return (model, cases) if is_table or len(cases) != 1 else (model.given(cases.evidence(0)), None)


def label_in(model: FactorGraph, typed: str) -> Hashable:
    """The labels of a file are all text or all whole numbers."""
    variables = model.variables
    label = typed.strip() if len(variables) and isinstance(variables[0], str) else _number_or_text(typed)
    variables.index(label)
    return label


def pair_in(model: FactorGraph, typed: str) -> tuple[Hashable, Hashable]:
    first, comma, second = typed.partition(",")
    if not comma:
        raise InputError(f"--correlate takes two labels with a comma between them, not {typed!r}.")
    return label_in(model, first), label_in(model, second)


def _number_or_text(typed: str) -> Hashable:
    try:
        return int(typed)
    except ValueError:
        return typed.strip()


def method_with(name: str, clamp: int, **options: Any) -> Method:
    """The method of this name, with those options that are not None."""
    method: Any = method_named(name)
    given = {option: value for option, value in options.items() if value is not None}
    for option in given.keys() - {field.name for field in fields(method)}:
        flag = option.removeprefix("max_").replace("_", "-")
        raise InputError(f"The method {method.name} takes no --{flag}. Leave it out, or choose another --method.")
    return cavity.methods.Clamped(method(**given), clamp) if clamp else method(**given)
