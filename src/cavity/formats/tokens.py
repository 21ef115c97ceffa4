"""Formats that are a stream of numbers, where lines matter only for pointing at a fault."""

import math
import re
from decimal import Decimal
from functools import cache
from itertools import islice

import numpy as np

from cavity.errors import InputError
from cavity.numerics.arrays import Floats, Ints, Ragged, ranges
from cavity.numerics.jit import kernel

_NUMBER = r"[-+]?+(?:(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+|(?i:nan|inf(?:inity)?+))"
_NUMBERS = re.compile(rf"\s*+(?:{_NUMBER}(?:\s++|\Z))*+", re.ASCII)
_TOKEN = re.compile(r"\S+")
_WEIGHT = re.compile(r"([-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+))(?:[eE]([-+]?[0-9]+))?")
_LONG_EXPONENT = re.compile(r"-0*(?:[2-9]|1[0-9])[0-9]{2}")
_LEAST_NORMAL = np.finfo(np.float64).smallest_normal


def exact_log(word: str) -> float:
    """Of a number however far past the range of floats, or NaN if it is negative or no number.

    >>> round(exact_log("1e-400") / math.log(10))
    -400
    """
    if not (parts := _WEIGHT.fullmatch(word)) or (digits := Decimal(parts[1])) < 0:
        return math.nan
    if _LEAST_NORMAL <= (number := float(word)) < math.inf:
        return math.log(number)
    return float(digits.ln()) + float(parts[2] or 0) * math.log(10) if digits else -math.inf


def without_comments(text: str, marker: str = "#") -> str:
    return re.sub(rf"{marker}.*", "", text) if marker in text else text


class Tokens:
    """The numbers of `text` from the character `start`, and a cursor over them."""

    def __init__(self, text: str, start: int = 0) -> None:
        self._text, self._start = text, start
        self.cursor = 0
        body = text[start:].strip()
        try:
            self.numbers: Floats = np.fromstring(body, sep=" ") if body else np.empty(0)
        except ValueError:
            valid = _NUMBERS.match(text, start)
            offset = valid.end() if valid else start
            word = re.split(r"[ \t\n]", text[offset : offset + 30])[0]
            hint = " Write decimals with a point." if "," in word else ""
            raise InputError(f"Line {self._line_at(offset)}: {word!r} is not a number.{hint}") from None

    @property
    def remaining(self) -> int:
        return len(self.numbers) - self.cursor

    def _line_at(self, offset: int) -> int:
        return self._text.count("\n", 0, offset) + 1

    def fault(self, position: int, complaint: str) -> InputError:
        token = next(islice(_TOKEN.finditer(self._text, self._start), int(position), None))
        return InputError(f"Line {self._line_at(token.start())}: {complaint}")

    def cut_short(self, what: str) -> InputError:
        line = self._line_at(len(self._text.rstrip()))
        return InputError(f"The file ends at line {line}, while reading {what}. It may be truncated.")

    def integers_at(self, positions: Ints, what: str, least: int = 0, most: int | Ints = 2**53) -> Ints:
        values = self.numbers[positions]
        valid = (values >= least) & (values <= most) & (values == np.floor(values))
        if not valid.all():
            k = int(valid.argmin())
            limit = int(np.broadcast_to(most, values.shape)[k])
            span = f"of at least {least}" if limit == 2**53 and values[k] <= limit else f"from {least} to {limit}"
            raise self.fault(positions[k], f"{what} must be a whole number {span}, not {values[k]:g}.")
        return values.astype(np.int64)

    def integers(self, count: int, what: str, least: int = 0) -> Ints:
        if count > self.remaining:
            raise self.cut_short(what)
        self.cursor += count
        return self.integers_at(np.arange(self.cursor - count, self.cursor), what[0].upper() + what[1:], least)

    def integer(self, what: str) -> int:
        return int(self.integers(1, what)[0])

    def heads(self, count: int, what: str, width: int = 1) -> Ints:
        """Where each of `count` lists begins. A list is a length n and then `width` times n numbers."""
        heads = np.empty(min(count, self.remaining), np.int64)
        found, end = _find_heads(self.numbers, self.cursor, width, heads)
        self.integers_at(heads[:found], f"The length of {what}")
        if found < count or end > len(self.numbers):
            raise self.cut_short(what)
        self.cursor = end
        return heads

    def lists(self, count: int, what: str) -> Ragged:
        """The positions of the numbers in `count` lists."""
        heads = self.heads(count, what)
        return ranges(heads + 1, self.numbers[heads].astype(np.int64))

    def weights_at(self, positions: Ragged) -> Floats:
        """The logs of the weights there, where each row is a factor."""
        weights = self.numbers[positions.values]
        with np.errstate(divide="ignore", invalid="ignore"):
            logs = np.log(weights)
        rounded = np.flatnonzero((abs(weights) < _LEAST_NORMAL) | (weights == np.inf))
        if len(rounded) and (weights[rounded].any() or _LONG_EXPONENT.search(self._text) or "0" * 100 in self._text):
            words, log_of = self._text[self._start :].split(), cache(exact_log)
            logs[rounded] = [log_of(words[position]) for position in positions.values[rounded]]
        if not (valid := logs < np.inf).all():
            k = int(valid.argmin())
            raise self.fault(
                positions.values[k],
                f"Factor {positions.owner(k)} has the weight {weights[k]:g}. Weights must be finite and not negative.",
            )
        return logs

    def require_end(self, after: str) -> None:
        if self.remaining:
            raise self.fault(
                self.cursor,
                f"There are {self.remaining:,} more numbers after {after}. Check the counts. To ignore them, remove "
                "them; evidence goes in a file of its own.",
            )


@kernel
def _find_heads(numbers: Floats, cursor: int, width: int, heads: Ints) -> tuple[int, int]:
    found = 0
    while found < len(heads) and cursor < len(numbers):
        heads[found], length = cursor, numbers[cursor]
        found += 1
        if not (0 <= length <= len(numbers) and length == np.floor(length)):
            return found, len(numbers) + 1
        cursor += 1 + width * int(length)
    return found, cursor
