"""libDAI's .fg format. Tables are sparse, and in them the first variable runs fastest."""

from numbers import Integral

import numpy as np

from cavity.formats.tokens import Tokens, without_comments
from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import Factors, table_starts
from cavity.model.variables import Variables
from cavity.numerics.arrays import Ints, Ragged, equal_rows, first_occurrences, ranges, row, stack, starts_of
from cavity.numerics.jit import kernel


def parse_fg(text: str) -> FactorGraph:
    tokens = Tokens(without_comments(text))
    heads = _list_heads(tokens)
    arities, entries = (tokens.numbers[heads[k::2]].astype(np.int64) for k in range(2))
    label_positions = ranges(heads[::2] + 1, arities)
    count_positions = label_positions.values + label_positions.spread(arities)
    labels, first, members = np.unique(
        tokens.integers_at(label_positions.values, "A variable's label"), return_index=True, return_inverse=True
    )
    counts = tokens.integers_at(count_positions, "A state count", 1)
    differs = counts != counts[first][members]
    if differs.any():
        k = int(differs.argmax())
        complaint = (
            f"Variable {labels[members[k]]} has {counts[k]} states here and {counts[first[members[k]]]} earlier."
        )
        raise tokens.fault(count_positions[k], complaint)
    variables = Variables(counts[first], labels.tolist())
    scopes = label_positions.holding(members)
    starts = table_starts(variables, scopes)

    pairs = ranges(np.zeros(len(entries), np.int64), entries)
    index_positions = pairs.holding(pairs.spread(heads[1::2] + 1) + 2 * pairs.values)
    indices = tokens.integers_at(index_positions.values, "An entry's index", 0, pairs.spread(np.diff(starts) - 1))
    _reverse_digits(scopes.holding(counts), pairs.holding(indices))
    indices += pairs.spread(starts[:-1])
    if not (distinct := first_occurrences(indices)).all():
        raise tokens.fault(index_positions.values[distinct.argmin()], "This entry is listed twice in its factor.")
    log_tables = np.full(starts[-1], -np.inf)
    log_tables[indices] = tokens.weights_at(pairs.holding(index_positions.values + 1))
    return FactorGraph(variables, Factors(scopes, Ragged(starts, log_tables)))


def _list_heads(tokens: Tokens) -> Ints:
    """A factor is two lists, each a length n and 2n numbers: its labels and state counts, and its entries."""
    count = tokens.integer("the number of factors")
    heads = tokens.heads(2 * count, "a factor", width=2)
    tokens.require_end("the last factor")
    return heads


@kernel
def _reverse_digits(shapes: Ragged, indices: Ragged) -> None:
    """From indices in which the first variable runs fastest to those in which the last does."""
    for factor in range(len(shapes.starts) - 1):
        for position in range(indices.starts[factor], indices.starts[factor + 1]):
            rest, reversed_index = indices.values[position], 0
            for states in row(shapes, factor):
                rest, state = divmod(rest, states)
                reversed_index = reversed_index * states + state
            indices.values[position] = reversed_index


def format_fg(model: FactorGraph) -> str:
    from cavity.formats.writing import counted, joined, lines, weights_with_evidence, words

    scopes, weights = weights_with_evidence(model)
    counts = model.variables.cardinalities
    # The format knows a variable only from its factors.
    lone = np.flatnonzero(np.bincount(scopes.values, minlength=len(counts)) == 0)
    scopes = stack(scopes, equal_rows(lone))
    weights = stack(weights, Ragged(starts_of(counts[lone]), np.ones(counts[lone].sum())))
    numbered = all(isinstance(label, Integral) and 0 <= int(label) <= 2**53 for label in model.variables)
    labels = np.array(model.variables[:], np.int64) if numbered else np.arange(len(counts))

    shapes = scopes.holding(counts[scopes.values])
    # Reversing the digits of their index gives our position, so list our positions in their order.
    theirs = ranges(np.zeros(weights.rows, np.int64), weights.lengths)
    ours = theirs.holding(theirs.values.copy())
    _reverse_digits(shapes, ours)
    entries = words(theirs.values) + " " + words(weights.values[ours.values + weights.spread(weights.starts[:-1])])
    head = counted(scopes.holding(labels[scopes.values]), "\n") + "\n" + lines(shapes)
    return (
        f"{scopes.rows}\n\n"
        + joined(head + "\n" + counted(weights.holding(entries.to_numpy()), "\n", "\n"), "\n\n")
        + "\n"
    )
