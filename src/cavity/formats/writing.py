"""Numbers as text, a whole array at a time."""

from typing import Any

import numpy as np
import polars as pl

from cavity.errors import InputError
from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import Factors, join
from cavity.numerics.arrays import Ragged, equal_rows

_LOG_RANGE = 708.0


def words(values: Any) -> pl.Series:
    """Numbers with as many digits as bring them back exactly."""
    return pl.Series(values).cast(pl.String)


def lines(rows: Ragged, separator: str = " ") -> pl.Series:
    """Each row as one string."""
    filled, is_last = np.flatnonzero(rows.lengths), np.zeros(len(rows.values), np.uint8)
    is_last[rows.starts[1:][filled] - 1] = 1
    text = (words(rows.values) + pl.Series([separator, "\0"]).gather(is_last)).str.join("")
    return pl.repeat("", rows.rows, eager=True).scatter(filled, text.str.split("\0").explode()[:-1])


def counted(rows: Ragged, after_count: str = " ", separator: str = " ") -> pl.Series:
    """Each row as its length and then its values."""
    return words(rows.lengths) + after_count + lines(rows, separator)


def joined(items: pl.Series, separator: str = "\n") -> str:
    return str(items.str.join(separator).item())


def weights_with_evidence(model: FactorGraph) -> tuple[Ragged, Ragged]:
    """Scopes and plain weights. Evidence becomes further factors, since model formats have no place for it."""
    factors = model.tables
    if model.log_evidence is not None:
        evidence = Ragged(model.variables.state_starts, model.log_evidence)
        observed = np.flatnonzero(evidence.holding(evidence.values != 0).reduce(np.logical_or))
        factors = join(factors, Factors(equal_rows(observed), evidence.take(observed)))
    logs = factors.log_tables
    extreme = (np.abs(logs.values) > _LOG_RANGE) & (logs.values > -np.inf)
    if extreme.any():
        position = int(extreme.argmax())
        raise InputError(
            f"Factor {logs.owner(position)} has the weight exp({logs.values[position]:g}), which a file of plain "
            "weights cannot hold. Write the model at a smaller beta, and pass beta when reading it."
        )
    return factors.scopes, logs.holding(np.exp(logs.values))
