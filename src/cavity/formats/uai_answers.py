"""The UAI formats around a model: evidence, marginals (MAR) and log10 Z (PR)."""

import math
import re
from collections.abc import Mapping

import numpy as np

from cavity.errors import Infeasible, InputError
from cavity.formats.files import PathLike, about, read_text, write_files
from cavity.formats.tokens import Tokens, without_comments
from cavity.model.checks import require_count
from cavity.model.result import Result
from cavity.numerics.arrays import Floats


def read_evidence(path: PathLike) -> dict[int, int]:
    """Variable numbers and state indices from `n v x ...`, which may follow a sample count of 1."""
    with about(path):
        tokens = Tokens(without_comments(read_text(path)))
        if not tokens.remaining:
            raise InputError("The file is empty. For no evidence, write 0.")
        numbers = tokens.integers(tokens.remaining, "each number of the evidence").tolist()
        if len(numbers) % 2 == 0 and numbers[0] == 1 and len(numbers) == 2 + 2 * numbers[1]:
            numbers = numbers[1:]
        if len(numbers) != 1 + 2 * numbers[0]:
            raise InputError(
                f"The count {numbers[0]} calls for {2 * numbers[0]} numbers, a variable and its state each time, but "
                f"{len(numbers) - 1} follow. The file may be truncated, or hold several samples; keep one."
            )
        evidence: dict[int, int] = {}
        for variable, state in zip(numbers[1::2], numbers[2::2], strict=True):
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
    found = re.match(rf"\s*{header}\b", text, re.IGNORECASE)
    if not found:
        raise InputError(f"The file must begin with {header}.")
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


def format_mar(result: Result) -> str:
    from cavity.formats.writing import counted, joined

    return f"MAR\n{len(result.marginals)} {joined(counted(result.marginals.flat), ' ')}\n"


def format_pr(result: Result) -> str:
    if result.log_z is None:
        raise InputError(f"The method {result.method} gives no log Z to write.")
    return f"PR\n{result.log_z / math.log(10)!r}\n"
