"""The weights of a CNF file's literals, in the dialects of weighted model counting."""

import math
import re

import numpy as np

from cavity.errors import InputError
from cavity.formats.tokens import exact_log
from cavity.numerics.arrays import Floats

WEIGHT_LINE = re.compile(r"(?mi)^[ \t]*(?:c[ \t]+)?(?:p[ \t]+)?(weights?|w)[ \t:=]+((?:[-+]?\.?[0-9]\S*+[ \t]*+)++)$")
_DECLARED = re.compile(r"^[ \t]*c[ \t]+(?:p[ \t]+weight\b|weights?[ \t]+-?[0-9]\S*[ \t]+-?\.?[0-9]).*", re.MULTILINE)


def log_literal_weights(text: str, size: int, is_wcnf: bool) -> Floats | None:
    """A row for each variable: the log weights of false and of true. None if the file gives no weight.

    miniC2D has one line `c weights` with w(1) w(-1) w(2) ... The model counting competition has `c p weight LITERAL W
    0`, and in 2020 had `w LITERAL W 0` under `p wcnf`. Cachet has `w VARIABLE P`, where -1 weighs both literals 1.
    """
    for declared in _DECLARED.finditer(text):
        if not WEIGHT_LINE.match(declared[0]):
            raise _fault(declared, "A line of weights must hold only numbers.")
    if not (lines := list(WEIGHT_LINE.finditer(text))):
        return None
    logs, is_cachet = np.full((size, 2), np.nan), not is_wcnf
    sources: dict[int, re.Match[str]] = {}
    for line in lines:
        for literal, word in _pairs(line, size):
            is_cachet &= line[1].lower() == "w" and literal > 0
            is_neutral = line[1].lower() == "w" and re.fullmatch(r"-1(\.0*)?", word)
            cell = abs(literal) - 1, slice(None) if is_neutral else int(literal > 0)
            log = 0.0 if is_neutral else _log(line, word)
            if (~np.isnan(logs[cell]) & (logs[cell] != log)).any():
                raise _fault(line, f"The literal {literal} was given another weight before.")
            logs[cell], sources[cell[0]] = log, line

    missing = np.isnan(logs)
    for variable in np.flatnonzero(missing[:, 0] != missing[:, 1]).tolist():
        given = np.nanmax(logs[variable])
        # Counters disagree on the rest: some take 1 - w, and others 1.
        if is_wcnf or given > 0 or (given == 0 and not is_cachet):
            raise _fault(sources[variable], f"Give the weights of both {variable + 1} and -{variable + 1}.")
        logs[variable, missing[variable]] = math.log(-math.expm1(given)) if given else -np.inf
    logs[missing.all(axis=1)] = math.log(0.5) if is_cachet else 0.0
    return logs


def _pairs(line: re.Match[str], size: int) -> list[tuple[int, str]]:
    words = line[2].split()
    if line[1].lower() == "weights":
        if len(words) != 2 * size:
            raise _fault(line, f"There must be {2 * size} weights, two for each variable, not {len(words)}.")
        return [((k // 2 + 1) * (-1) ** k, word) for k, word in enumerate(words)]
    is_literal = re.fullmatch(r"[-+]?[0-9]{1,18}", words[0]) and 0 < abs(int(words[0])) <= size
    if not is_literal or len(words) < 2 or words[2:] not in ([], ["0"]):
        raise _fault(line, f"A weight's line has one literal, from -{size} to {size}, and one weight.")
    return [(int(words[0]), words[1])]


def _log(line: re.Match[str], word: str) -> float:
    above, slash, below = word.partition("/")
    log = exact_log(above) - (exact_log(below) if slash else 0.0)
    if not log < math.inf:
        raise _fault(line, f"The weight {word[:30]!r} must be a finite number, and not negative.")
    return log


def _fault(line: re.Match[str], complaint: str) -> InputError:
    return InputError(f"Line {line.string.count('\n', 0, line.start()) + 1}: {complaint}")
