"""Models in the UAI format."""

import re

import numpy as np

from cavity.errors import InputError
from cavity.formats.networks import ROUNDING
from cavity.formats.tokens import Tokens, without_comments
from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import Factors, table_starts
from cavity.model.variables import Variables
from cavity.numerics.arrays import Ints, equal_rows, ranges

_HEADER = re.compile(r"\s*(MARKOV|BAYES)\b", re.IGNORECASE)
_NAMED_SCOPE = re.compile(r"^[ \t]*[0-9]++(?:[ \t]+[0-9]++)++([ \t]*)#([ \t]*)\S.*", re.MULTILINE)
_INDENTED_TABLE = re.compile(r"\n\n[0-9]+\n  [0-9]\S* .* \n")


def parse_uai(written: str) -> FactorGraph:
    text = without_comments(written)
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
    factors = Factors(scopes, tables.holding(tokens.weights_at(tables)))
    if header[1].upper() == "BAYES" and count and scopes.lengths.min() > 0:
        factors = _in_standard_order(variables, factors, written)
    return FactorGraph(variables, factors)


def _in_standard_order(variables: Variables, factors: Factors, text: str) -> Factors:
    """The last variable of a scope must run fastest, and two libraries write their networks otherwise."""
    scopes, tables = factors
    states = variables.cardinalities[scopes.values[scopes.starts[1:] - 1]]
    rows = ranges(np.zeros_like(states), tables.lengths // states)

    def are_conditional(row_of_entry: Ints) -> bool:
        weights = np.exp(np.minimum(tables.values, 1))
        return bool((abs(np.bincount(tables.spread(rows.starts[:-1]) + row_of_entry, weights) - 1) < ROUNDING).all())

    places = ranges(np.zeros_like(states), tables.lengths).values
    if not are_conditional(places // tables.spread(states)) and are_conditional(places % tables.spread(rows.lengths)):
        raise InputError(
            "These tables add up to 1 only if read in the other order, with the child slowest, as pgmpy writes them. "
            "Save the network as .bif. To take the numbers as they stand, change BAYES to MARKOV."
        )
    named = _NAMED_SCOPE.findall(text) if "#" in text else []
    if len(named) != scopes.rows or scopes.lengths.max() < 3:
        return factors
    if set(named) != {("   ", " ")} or not _INDENTED_TABLE.search(text):
        raise InputError(
            "Each scope ends in a name, as in pyAgrum's files, whose parents are in the other order. Save the network "
            "as .bif. If the last parent does run fastest, as the format asks, remove the comments."
        )
    # pyAgrum's first parent runs fastest.
    mirrored = scopes.spread(scopes.starts[:-1] + scopes.starts[1:] - 2) - np.arange(len(scopes.values))
    mirrored[scopes.starts[1:] - 1] = scopes.starts[1:] - 1
    return Factors(scopes.holding(scopes.values[mirrored]), tables)


def format_uai(model: FactorGraph) -> str:
    from cavity.formats.writing import counted, joined, weights_with_evidence

    scopes, weights = weights_with_evidence(model)
    variables = joined(counted(equal_rows(model.variables.cardinalities[None]), "\n"))
    tables = joined(counted(weights, "\n"), "\n\n")
    return f"MARKOV\n{variables}\n{scopes.rows}\n{joined(counted(scopes))}\n\n{tables}\n"
