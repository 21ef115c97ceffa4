"""Factors as flat arrays, and the checks that make them safe to hand to a kernel."""

import math
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from cavity.errors import InputError, TooLarge
from cavity.model.checks import MAX_LOG_WEIGHT, MAX_TABLE_ENTRIES, as_floats, as_integers
from cavity.model.noisy import NoisyMax
from cavity.model.variables import Variables
from cavity.numerics.arrays import Floats, Ints, Ragged, equal_rows, ranges, row, stack, starts_of
from cavity.numerics.jit import kernel
from cavity.numerics.memory import require_memory


class Factors(NamedTuple):
    """Factor f is a table of log weights over `scopes.row(f)`, in which the last variable runs fastest."""

    scopes: Ragged
    log_tables: Ragged

    @property
    def shared(self) -> SharedFactors:
        return SharedFactors(self.scopes, self.log_tables.starts[:-1], self.log_tables.values)


class SharedFactors(NamedTuple):
    """The same, where several factors may have one table."""

    scopes: Ragged
    starts: Ints
    """Of each factor's table."""
    log_values: Floats

    def copied(self, cardinalities: Ints) -> Factors:
        """With a table for each factor."""
        sizes = table_sizes(cardinalities, self.scopes).astype(np.int64)
        starts = starts_of(sizes)
        if starts[-1] == len(self.log_values) and np.array_equal(starts[:-1], self.starts):
            return Factors(self.scopes, Ragged(starts, self.log_values))
        require_memory(24.0 * starts[-1], "A copy of each shared table", "Use the method exact, which makes none.")
        return Factors(self.scopes, Ragged(starts, self.log_values[ranges(self.starts, sizes).values]))

    def take(self, factors: Ints) -> SharedFactors:
        return SharedFactors(self.scopes.take(factors), self.starts[factors], self.log_values)


def join(*parts: Factors) -> Factors:
    nothing = Factors(equal_rows(np.empty((0, 0), np.int64)), equal_rows(np.empty((0, 0))))
    return Factors(*(stack(*pieces) for pieces in zip(nothing, *parts, strict=True)))


def join_shared(*parts: SharedFactors) -> SharedFactors:
    parts = (join().shared, *parts)
    shifts = starts_of(np.array([len(part.log_values) for part in parts]))
    starts = np.concatenate([part.starts + shift for part, shift in zip(parts, shifts, strict=False)])
    return SharedFactors(
        stack(*(part.scopes for part in parts)), starts, np.concatenate([part.log_values for part in parts])
    )


def table_starts(variables: Variables, scopes: Ragged) -> Ints:
    """Check the scopes, and return where each one's table would start in a flat array."""
    sizes = checked_sizes(variables, scopes)
    require_memory(24.0 * sizes.sum(), "This model", "Use fewer or narrower factors.")
    return starts_of(sizes)


def checked_sizes(variables: Variables, scopes: Ragged) -> Ints:
    outside = (scopes.values < 0) | (scopes.values >= len(variables))
    if outside.any():
        position = int(outside.argmax())
        raise InputError(
            f"Factor {scopes.owner(position)} names variable {scopes.values[position]}, "
            f"but the variables are 0 to {len(variables) - 1}."
        )
    require_distinct(variables, scopes)
    sizes = table_sizes(variables.cardinalities, scopes)
    if sizes.max(initial=0) > MAX_TABLE_ENTRIES:
        widest = int(sizes.argmax())
        raise TooLarge(
            f"Factor {widest}, on {scopes.lengths[widest]} variables, has {sizes[widest]:.3g} table entries and "
            f"the limit is {MAX_TABLE_ENTRIES:,}. Split it with auxiliary variables."
        )
    return sizes.astype(np.int64)


def require_distinct(variables: Variables, scopes: Ragged) -> None:
    repeat = _find_repeat(scopes, np.full(len(variables), -1))
    if repeat >= 0:
        raise InputError(f"Factor {scopes.owner(repeat)} names variable {variables[scopes.values[repeat]]!r} twice.")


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


def checked(variables: Variables, factors: Factors | SharedFactors) -> SharedFactors:
    sizes = checked_sizes(variables, factors.scopes)
    if isinstance(factors, Factors):
        for factor in np.flatnonzero(sizes != factors.log_tables.lengths)[:1]:
            raise InputError(_misfit(factor, factors.log_tables.lengths[factor], sizes[factor]))
        factors = factors.shared
    values = factors.log_values
    if not -MAX_LOG_WEIGHT <= values.min(initial=0) <= values.max(initial=0) <= MAX_LOG_WEIGHT:
        valid = (np.abs(values) <= MAX_LOG_WEIGHT) | (values == -np.inf)
        if not valid.all():
            position = int(valid.argmin())
            raise InputError(
                f"Factor {(position < factors.starts + sizes).argmax()} has the log weight {values[position]}. "
                f"A log weight must be -inf or at most {MAX_LOG_WEIGHT:g} in size."
            )
    return factors


def _misfit(factor: int, weights: int, states: int) -> str:
    return f"Factor {factor} has {weights} weights, but its variables have {states} joint states."


def indexed_pairs(variables: Variables, pairs: Any) -> list[tuple[list[int], Any]]:
    """(scope, weights) pairs with indices for labels. The weights have the scope's shape or are flat."""
    if not np.iterable(pairs):
        raise InputError("The factors must be a list of (scope, weights) pairs.")
    indexed, cardinalities = [], variables.cardinalities.tolist()
    for factor, pair in enumerate(pairs):
        try:
            labels, table = pair
            scope = [variables.index(label) for label in ([labels] if isinstance(labels, str) else labels)]
        except InputError as error:
            raise InputError(f"Factor {factor}: {error}") from None
        except TypeError, ValueError:
            raise InputError(f"Factor {factor} must be a pair (scope, weights), with a list as its scope.") from None
        if not isinstance(table, NoisyMax):
            table = as_floats(table, f"The weights of factor {factor}")
        shape = tuple([cardinalities[variable] for variable in scope])
        if table.shape != shape:
            if len(table.shape) > 1:
                raise InputError(
                    f"Factor {factor} has weights of shape {table.shape}, but its scope has {shape} states."
                )
            if table.size != math.prod(shape):
                raise InputError(_misfit(factor, table.size, math.prod(shape)))
        indexed.append((scope, table))
    return indexed


def from_pairs(pairs: Sequence[tuple[list[int], Floats]]) -> SharedFactors:
    """Factors that are given one and the same array share its table."""
    firsts: dict[int, int] = {}
    owners = [firsts.setdefault(id(table), factor) for factor, (_, table) in enumerate(pairs)]
    distinct = list(firsts.values())
    tables = [pairs[factor][1].ravel() for factor in distinct]
    weights = Ragged(starts_of(np.array(list(map(len, tables)), np.int64)), np.concatenate([np.empty(0), *tables]))
    logs = logarithms(weights, lambda table: f"Factor {distinct[table]}")
    arities = np.array([len(scope) for scope, _ in pairs], np.int64)
    scopes = Ragged(starts_of(arities), np.fromiter(chain.from_iterable(scope for scope, _ in pairs), np.int64))
    return SharedFactors(scopes, logs.starts[np.searchsorted(distinct, owners)], logs.values)


def from_batch(variables: Variables, scopes: Any, log_tables: Any) -> SharedFactors:
    """From an (m, k) array of variable indices and an (m, q1, ..., qk) array, or one (q1, ..., qk) for all."""
    scopes, log_tables = as_integers(scopes, "Scopes"), as_floats(log_tables, "Log weights")
    if scopes.ndim == 2 and log_tables.ndim == scopes.shape[1]:
        log_tables = np.broadcast_to(log_tables, (len(scopes), *log_tables.shape))
    if scopes.ndim != 2 or log_tables.shape[:1] != scopes.shape[:1] or log_tables.ndim != 1 + scopes.shape[1]:
        raise InputError(
            f"A batch needs scopes of shape (m, k) and tables of shape (m, q1, ..., qk) or (q1, ..., qk), "
            f"not {scopes.shape} and {log_tables.shape}."
        )
    if scopes.size and len(variables):
        misfit = variables.cardinalities.take(scopes, mode="clip") != log_tables.shape[1:]
        if misfit.any():
            scope = scopes[misfit.any(axis=1).argmax()].tolist()
            raise InputError(f"A table of shape {log_tables.shape[1:]} does not fit the scope {scope}.")
    if log_tables.strides[0] == 0:
        return SharedFactors(equal_rows(scopes), np.zeros(len(scopes), np.int64), log_tables[:1].ravel())
    return Factors(equal_rows(scopes), equal_rows(log_tables)).shared
