"""Checks on the values that callers hand us."""

import math
from collections.abc import Collection
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import numpy as np

from cavity.errors import InputError, TooLarge
from cavity.numerics.arrays import Floats, Ints

MAX_VARIABLES = 10**8
MAX_TABLE_ENTRIES = 2**26
"""For one factor, and so for the states of one variable."""
MAX_LOG_WEIGHT = 1e100
"""Sums of log weights must stay far from overflow."""
ROUNDING_OF_TABLES = 1e-6
"""Probabilities that sum to 1 within this count as a distribution. Published networks have about seven digits."""


def as_floats(values: Any, what: str) -> Floats:
    """Also from a lazy frame, or numbers held as objects. A masked cell becomes NaN."""
    try:
        array = np.asarray(collected(values))
        if array.dtype.hasobject and all(isinstance(each, Real | Decimal) for each in array.flat):
            array = array.astype(np.float64)
        array = array.astype(np.float64, casting="same_kind", copy=False)
    except TypeError, ValueError, OverflowError:
        raise InputError(f"{what} must be a regular array of real numbers.") from None
    return np.where(values.mask, np.nan, array) if type(values).__name__ == "MaskedArray" else array


def collected(values: Any) -> Any:
    return values.collect() if hasattr(type(values), "collect") else values


def as_finite(values: Any, what: str) -> Floats:
    array = as_floats(values, what)
    if not np.isfinite(array).all():
        raise InputError(f"{what} must be finite, but there is a NaN or an infinity.")
    return array


def as_integers(values: Any, what: str) -> Ints:
    array = np.asarray(values) if isinstance(values, np.ndarray) else as_floats(values, what)
    if array.dtype.kind not in "iu":
        array = as_finite(array, what)
        if (array != np.floor(array)).any() or (np.abs(array) > 2**53).any():
            raise InputError(f"{what} must be whole numbers.")
    return array.astype(np.int64, copy=False)


def require_number(value: Any, what: str, least: float = -math.inf, most: float = math.inf) -> None:
    if not (isinstance(value, Real) and _is_finite(value) and least <= float(value) <= most):
        raise InputError(f"{what} must be a finite number{_span(least, most)}, not {value!r:.40}.")


def _is_finite(value: Any) -> bool:
    """A whole number may be too large for a float."""
    return abs(int(value)) < 2**1023 if isinstance(value, Integral) else math.isfinite(value)


def require_count(value: Any, what: str, least: int = 0, most: float = math.inf) -> None:
    if not (isinstance(value, Integral) and least <= int(value) <= most):
        raise InputError(f"{what} must be a whole number{_span(least, most)}, not {value!r}.")


def one_of(name: Any, names: Collection[str], what: str) -> str:
    """The name as it is listed, whatever its letter case and with underscores for hyphens."""
    spelled = str(name).strip().lower().replace("_", "-")
    if spelled not in names:
        raise InputError(f"There is no {what} {name!r}. Choose from {', '.join(names)}.")
    return spelled


def require_few_variables(count: float) -> None:
    if count > MAX_VARIABLES:
        raise TooLarge(f"The model has {count:,.0f} variables and the limit is {MAX_VARIABLES:,}.")


def _span(least: float, most: float) -> str:
    if most < math.inf:
        return f" from {least:g} to {most:g}"
    return f" of at least {least:g}" if least > -math.inf else ""
