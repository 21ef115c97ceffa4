"""Models in the UAI format."""

import re

import numpy as np

from cavity.errors import InputError
from cavity.formats.tokens import Tokens, without_comments
from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import Factors, table_starts
from cavity.model.variables import Variables
from cavity.numerics.arrays import equal_rows

_HEADER = re.compile(r"\s*(MARKOV|BAYES)\b", re.IGNORECASE)


def parse_uai(text: str) -> FactorGraph:
    text = without_comments(text)
    header = _HEADER.match(text)
    if not header:
        raise InputError(f"A UAI model begins with MARKOV or BAYES, not {text.lstrip()[:20]!r}.")
    tokens = Tokens(text, header.end())
    variables = Variables(tokens.integers(tokens.integer("the number of variables"), "a state count", 1))
    count = tokens.integer("the number of factors")
    listed = tokens.lists(count, "a scope")
    scopes = listed.holding(tokens.integers_at(listed.values, "A variable's number", 0, len(variables) - 1))

    # Each table's place follows from the scopes, so a wrong count is caught where it stands.
    starts = table_starts(variables, scopes)
    heads = tokens.cursor + starts[:-1] + np.arange(count)
    present = heads[heads < len(tokens.numbers)]
    wrong = tokens.numbers[present] != np.diff(starts)[: len(present)]
    if wrong.any():
        factor = int(wrong.argmax())
        raise tokens.fault(
            heads[factor],
            f"Factor {factor} should begin with its number of weights, {starts[factor + 1] - starts[factor]}, "
            f"not {tokens.numbers[heads[factor]]:g}. Check this table and the one before it.",
        )
    tables = tokens.lists(count, f"the table of factor {max(len(present) - 1, 0)} of {count}")
    tokens.require_end("the last table")
    return FactorGraph(variables, Factors(scopes, tables.holding(tokens.weights_at(tables))))


def format_uai(model: FactorGraph) -> str:
    from cavity.formats.writing import counted, joined, weights_with_evidence

    scopes, weights = weights_with_evidence(model)
    variables = joined(counted(equal_rows(model.variables.cardinalities[None]), "\n"))
    tables = joined(counted(weights, "\n"), "\n\n")
    return f"MARKOV\n{variables}\n{scopes.rows}\n{joined(counted(scopes))}\n\n{tables}\n"
