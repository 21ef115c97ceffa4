"""Factors as flat arrays, and the checks that make them safe to hand to a kernel."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cavity.errors import InputError, TooLarge
from cavity.model.checks import MAX_LOG_WEIGHT, MAX_TABLE_ENTRIES, as_floats, as_integers
from cavity.model.variables import Variables
from cavity.numerics.arrays import Floats, Ints, Ragged, equal_rows, row, stack, starts_of
from cavity.numerics.jit import kernel
from cavity.numerics.memory import require_memory


class Factors(NamedTuple):
    """Factor f is a table of log weights over `scopes.row(f)`, in which the last variable runs fastest."""

    scopes: Ragged
    log_tables: Ragged


def join(*parts: Factors) -> Factors:
    nothing = Factors(equal_rows(np.empty((0, 0), np.int64)), equal_rows(np.empty((0, 0))))
    return Factors(*(stack(*pieces) for pieces in zip(nothing, *parts, strict=True)))


def table_starts(variables: Variables, scopes: Ragged) -> Ints:
    """Check the scopes, and return where each one's table would start in a flat array."""
    outside = (scopes.values < 0) | (scopes.values >= len(variables))
    if outside.any():
        position = int(outside.argmax())
        raise InputError(
            f"Factor {scopes.owner(position)} names variable {scopes.values[position]}, "
            f"but the variables are 0 to {len(variables) - 1}."
        )
    repeat = _find_repeat(scopes, np.full(len(variables), -1))
    if repeat >= 0:
        raise InputError(f"Factor {scopes.owner(repeat)} names variable {variables[scopes.values[repeat]]!r} twice.")
    sizes = table_sizes(variables.cardinalities, scopes)
    if sizes.max(initial=0) > MAX_TABLE_ENTRIES:
        widest = int(sizes.argmax())
        raise TooLarge(
            f"Factor {widest}, on {scopes.lengths[widest]} variables, has {sizes[widest]:.3g} table entries and "
            f"the limit is {MAX_TABLE_ENTRIES:,}. Split it with auxiliary variables."
        )
    require_memory(24 * sizes.sum(), "This model", "Use fewer or narrower factors.")
    return starts_of(sizes.astype(np.int64))


def table_sizes(cardinalities: Ints, scopes: Ragged) -> Floats:
    """As floats, which do not wrap around however wide a scope is."""
    sizes = np.ones(scopes.rows)
    _multiply_states(cardinalities, scopes, sizes)
    return sizes


@kernel
def _multiply_states(cardinalities: Ints, scopes: Ragged, sizes: Floats) -> None:
    for factor in range(len(sizes)):
        for variable in row(scopes, factor):
            sizes[factor] *= cardinalities[variable]


@kernel
def _find_repeat(scopes: Ragged, last_seen: Ints) -> int:
    """The position of a variable that a scope repeats, or -1."""
    for factor in range(len(scopes.starts) - 1):
        for position in range(scopes.starts[factor], scopes.starts[factor + 1]):
            if last_seen[scopes.values[position]] == factor:
                return position
            last_seen[scopes.values[position]] = factor
    return -1


def logarithms(tables: Ragged, name: Callable[[int], str] = "Factor {}".format) -> Ragged:
    """The logs of weights, which must be finite and not negative."""
    valid = (tables.values >= 0) & (tables.values < np.inf)
    if not valid.all():
        position = int(valid.argmin())
        raise InputError(
            f"{name(tables.owner(position))} has the weight {tables.values[position]}. "
            "Weights must be finite and not negative; if yours are logarithms, exponentiate them."
        )
    with np.errstate(divide="ignore"):
        return tables.holding(np.log(tables.values))


def check(variables: Variables, factors: Factors) -> None:
    expected = table_starts(variables, factors.scopes)
    if not np.array_equal(expected, factors.log_tables.starts):
        factor = int((expected != factors.log_tables.starts).argmax()) - 1
        raise InputError(
            f"Factor {factor} has {factors.log_tables.lengths[factor]} weights, "
            f"but its variables have {np.diff(expected)[factor]} joint states."
        )
    values = factors.log_tables.values
    if not -MAX_LOG_WEIGHT <= values.min(initial=0) <= values.max(initial=0) <= MAX_LOG_WEIGHT:
        valid = (np.abs(values) <= MAX_LOG_WEIGHT) | (values == -np.inf)
        if not valid.all():
            position = int(valid.argmin())
            raise InputError(
                f"Factor {factors.log_tables.owner(position)} has the log weight {values[position]}. "
                f"A log weight must be -inf or at most {MAX_LOG_WEIGHT:g} in size."
            )


def from_pairs(variables: Variables, pairs: Any) -> Factors:
    """From (scope, weights) pairs. The weights have the scope's shape or are flat. `Factors` pass unchanged."""
    if type(pairs) is Factors:
        return pairs
    if not np.iterable(pairs):
        raise InputError("The factors must be a list of (scope, weights) pairs.")
    scopes: list[int] = []
    arities, tables = [], []
    cardinalities = variables.cardinalities.tolist()
    for factor, pair in enumerate(pairs):
        try:
            labels, weights = pair
            scope = [variables.index(label) for label in ([labels] if isinstance(labels, str) else labels)]
        except InputError as error:
            raise InputError(f"Factor {factor}: {error}") from None
        except TypeError, ValueError:
            raise InputError(f"Factor {factor} must be a pair (scope, weights), with a list as its scope.") from None
        table = as_floats(weights, f"The weights of factor {factor}")
        shape = tuple(cardinalities[variable] for variable in scope)
        if table.ndim > 1 and table.shape != shape:
            raise InputError(f"Factor {factor} has weights of shape {table.shape}, but its scope has {shape} states.")
        scopes += scope
        arities.append(len(scope))
        tables.append(table.ravel())
    sizes = np.array([len(table) for table in tables], np.int64)
    return Factors(
        Ragged(starts_of(np.array(arities, np.int64)), np.array(scopes, np.int64)),
        logarithms(Ragged(starts_of(sizes), np.concatenate([np.empty(0), *tables]))),
    )


def from_batch(variables: Variables, scopes: Any, log_tables: Any) -> Factors:
    """From an (m, k) array of variable indices and an (m, q1, ..., qk) array."""
    scopes, log_tables = as_integers(scopes, "Scopes"), as_floats(log_tables, "Log weights")
    if scopes.ndim != 2 or log_tables.shape[:1] != scopes.shape[:1] or log_tables.ndim != 1 + scopes.shape[1]:
        raise InputError(
            f"A batch needs scopes of shape (m, k) and tables of shape (m, q1, ..., qk), "
            f"not {scopes.shape} and {log_tables.shape}."
        )
    if scopes.size and len(variables):
        misfit = variables.cardinalities.take(scopes, mode="clip") != log_tables.shape[1:]
        if misfit.any():
            scope = scopes[misfit.any(axis=1).argmax()].tolist()
            raise InputError(f"A table of shape {log_tables.shape[1:]} does not fit the scope {scope}.")
    return Factors(equal_rows(scopes), equal_rows(log_tables))
