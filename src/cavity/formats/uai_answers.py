"""The UAI formats around a model: evidence, queries, marginals (MAR), log10 Z (PR) and modes (MAP, MMAP)."""

import math
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from functools import cache
from itertools import starmap

import numpy as np

from cavity.errors import Infeasible, InputError
from cavity.formats.files import PathLike, about, read_text, write_files
from cavity.formats.tokens import Tokens, without_comments
from cavity.model.checks import require_count
from cavity.model.factor_graph import FactorGraph
from cavity.model.result import Result
from cavity.model.variables import Variables
from cavity.numerics.arrays import Floats, Ints


def read_evidence(path: PathLike) -> dict[int, int]:
    """Variable numbers and state indices from `n v x ...`, which may follow a sample count of 1.

    Raises:
        InputError: The file is damaged, or holds several samples.
    """
    with about(path):
        samples = _samples(read_text(path))
        if len(samples) > 1:
            raise InputError(
                f"The file holds {len(samples):,} samples. Keep one, or answer them all with "
                "compile(model).infer_many(read_evidence_rows(path, model))."
            )
        return _observed(samples[0])


def read_evidence_rows(path: PathLike, model: FactorGraph) -> list[dict[Hashable, Hashable]]:
    """Each sample of a UAI evidence file, as a mapping from the model's labels to its states' names.

    A variable's number is its label or, where no label is a number, its place from 0.

    Raises:
        InputError: The file is damaged, or names a variable or a state that the model lacks.
    """
    with about(path):
        return in_labels([_observed(sample) for sample in _samples(read_text(path))], model)


def _numbering(variables: Variables) -> Callable[[int], int]:
    """From a variable's number in a file to its index."""
    is_by_place = all(isinstance(label, str) and not label.isdigit() for label in variables)
    return lambda number: number if is_by_place and number < len(variables) else variables.index(number)


def read_query(path: PathLike, model: FactorGraph) -> list[Hashable]:
    """The labels of the variables in a UAI query file, `n v ...`, for `most_probable(model, over=...)`.

    Raises:
        InputError: The file is damaged, or names a variable that the model lacks.
    """
    with about(path):
        tokens, index_of = Tokens(without_comments(read_text(path))), _numbering(model.variables)
        numbers = tokens.integers(tokens.integer("the number of variables"), "a variable's number")
        tokens.require_end("the last variable")
        return [model.variables[index_of(number)] for number in numbers.tolist()]


def in_labels(samples: Iterable[Mapping[int, int]], model: FactorGraph) -> list[dict[Hashable, Hashable]]:
    variables, index_of = model.variables, _numbering(model.variables)

    @cache
    def named(number: int, state: int) -> tuple[Hashable, Hashable]:
        index = index_of(number)
        if state >= len(states := variables.states(index)):
            raise InputError(f"Variable {variables[index]!r} has the states 0 to {len(states) - 1}, not {state}.")
        return variables[index], states[state]

    return [dict(starmap(named, sample.items())) for sample in samples]


def _samples(text: str) -> list[list[int]]:
    """Each as `n v x ...`. The same numbers can be one sample or several, and then the lines tell which."""
    tokens = Tokens(text := without_comments(text))
    if not tokens.remaining:
        raise InputError("The file is empty. For no evidence, write 0.")
    numbers = tokens.integers(tokens.remaining, "each number of the evidence").tolist()
    widths = [width for line in text.split("\n") if (width := len(line.split()))]
    count, counted = numbers[0], _split(numbers[1:])
    is_counted = len(counted) == count > 0 and (count == 1 or widths[0] == 1)
    if is_counted and (list(map(len, counted)) == widths[1:] or len(numbers) != 1 + 2 * count):
        return counted
    if len(bare := _split(numbers)) == 1 or (widths[0] > 1 and list(map(len, bare)) == widths):
        return bare
    raise InputError(
        f"The count {count} calls for {2 * count} numbers, a variable and its state each time, or for {count} whole "
        f"samples, but {len(numbers) - 1} numbers follow. The file may be truncated."
    )


def _split(numbers: list[int]) -> list[list[int]]:
    """Into whole samples, or else into none."""
    samples, start = [], 0
    while start < len(numbers):
        samples.append(numbers[start : (start := start + 1 + 2 * numbers[start])])
    return samples if start == len(numbers) else []


def _observed(sample: list[int]) -> dict[int, int]:
    evidence: dict[int, int] = {}
    for variable, state in zip(sample[1::2], sample[2::2], strict=True):
        if evidence.setdefault(variable, state) != state:
            raise Infeasible(
                f"The evidence contradicts itself: variable {variable} is in both state {evidence[variable]} "
                f"and state {state}. Keep one."
            )
    return evidence


def write_evidence(evidence: Mapping[int, int], path: PathLike) -> None:
    """Write variable numbers and state indices in the UAI format."""
    numbers = [len(evidence), *(number for pair in evidence.items() for number in pair)]
    for number in numbers:
        require_count(number, "A variable's number or a state's index")
    write_files({path: " ".join(str(int(number)) for number in numbers) + "\n"})


def _tokens_after(header: str, path: PathLike) -> Tokens:
    text = read_text(path)
    found = re.match(rf"\s*({header})\b", text, re.IGNORECASE)
    if not found:
        raise InputError(f"The file must begin with {header.replace('|', ' or ')}.")
    return Tokens(text, found.end())


def read_marginals(path: PathLike) -> list[Floats]:
    """One distribution for each variable, from a MAR file."""
    with about(path):
        tokens = _tokens_after("MAR", path)
        positions = tokens.lists(tokens.integer("the number of variables"), "a marginal")
        tokens.require_end("the last marginal")
        values = tokens.numbers[positions.values]
        valid = (values >= 0) & (values <= 1 + 1e-6)
        if not valid.all():
            raise tokens.fault(positions.values[valid.argmin()], f"{values[valid.argmin()]:g} is not a probability.")
        return np.split(values, positions.starts[1:-1]) if positions.rows else []


def read_log_z(path: PathLike) -> float:
    """The natural log of Z, from a PR file, which holds log10 Z."""
    with about(path):
        numbers = _tokens_after("PR", path).numbers
        if len(numbers) != 1 or np.isnan(numbers[0]):
            raise InputError("PR must be followed by one number, log10 Z.")
        return float(numbers[0]) * math.log(10)


def read_state(path: PathLike) -> Ints:
    """The state indices in a MAP or MMAP file of one state, `n x ...`. Those of MMAP follow the query's order.

    Raises:
        InputError: The file is damaged, or holds more.
    """
    with about(path):
        tokens = _tokens_after("MAP|MMAP", path)
        state = tokens.integers(tokens.integer("the number of variables"), "a state's index")
        tokens.require_end("the last state")
        return state


def format_mar(result: Result) -> str:
    from cavity.formats.writing import counted, joined

    return f"MAR\n{len(result.marginals)} {joined(counted(result.marginals.flat), ' ')}\n"


def format_pr(result: Result) -> str:
    if result.log_z is None:
        raise InputError(f"The method {result.method} gives no log Z to write.")
    return f"PR\n{result.log_z / math.log(10)!r}\n"
