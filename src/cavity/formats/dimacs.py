"""DIMACS CNF. Variables keep their numbers from 1 as labels; state 0 is false and state 1 is true."""

import re

import numpy as np

from cavity.errors import InputError
from cavity.formats.literal_weights import WEIGHT_LINE, log_literal_weights
from cavity.formats.tokens import Tokens
from cavity.model.checks import require_few_variables
from cavity.model.clauses import satisfiability
from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import from_batch, join_shared
from cavity.model.variables import Variables
from cavity.numerics.arrays import Ragged

_COMMENT = re.compile(r"^[ \t]*[cC].*", re.MULTILINE)
_HEADER = re.compile(r"\s*p[ \t]+(w?)cnf[ \t]+([0-9]{1,18})[ \t]+([0-9]{1,18})[ \t]*$", re.IGNORECASE | re.MULTILINE)
# Ignoring these would count something other than what the file asks for.
_PROJECTION = re.compile(r"^[ \t]*c[ \t]+(?:p[ \t]+show|ind)((?:[ \t]+-?[0-9]+)+)", re.MULTILINE | re.IGNORECASE)
_MULTIPLIER = re.compile(r"^[ \t]*c[ \t]+MUST MULTIPLY BY.*", re.MULTILINE)


def parse_cnf(text: str) -> FactorGraph:
    """A factor for each clause, and then, if there are weights, one for each variable."""
    # Only clauses follow the last comment or weight, and they need not be searched.
    end = text.find("\n", max(map(text.rfind, "cCwW")) + 1) % (len(text) + 1)
    text, rest = text[:end], text[end:]
    if multiplier := _MULTIPLIER.search(text):
        raise InputError(f"The line {multiplier[0].strip()[:40]!r} scales the count. Remove it, and scale Z yourself.")
    clauses, _, trailer = (WEIGHT_LINE.sub("", _COMMENT.sub("", text)) + rest).partition("%")
    # SATLIB's files end with "%" and a stray 0.
    if trailer.split() not in ([], ["0"]):
        raise InputError(f"Line {clauses.count('\n') + 1}: There is more after the %, which ends the formula.")
    if not (header := _HEADER.match(clauses)):
        raise InputError("After its comments, a CNF file must have the line 'p cnf VARIABLES CLAUSES'.")
    size = int(header[2])
    require_few_variables(size)
    shown = {word for words in _PROJECTION.findall(text) for word in words.split()}
    if shown and (len(shown) < size or shown - {"0"} != set(map(str, range(1, size + 1)))):
        raise InputError(
            "The lines 'c ind' or 'c p show' ask for projected counting, which is not supported. "
            "Remove them to count over all variables."
        )
    variables = Variables(np.full(size, 2), range(1, size + 1))
    weights = log_literal_weights(text, size, bool(header[1]))
    if header[1] and weights is None:
        raise InputError("This 'p wcnf' file weighs no literal. MaxSAT's weights of clauses are not supported.")
    model = satisfiability(variables, _clauses(Tokens(clauses, header.end()), size, int(header[3])))
    if weights is None:
        return model
    return FactorGraph(variables, join_shared(model.shared, from_batch(variables, np.arange(size)[:, None], weights)))


def _clauses(tokens: Tokens, size: int, declared: int) -> Ragged:
    literals = tokens.integers_at(np.arange(tokens.remaining), "A literal", -size, size)
    ends = np.flatnonzero(literals == 0) + 1
    if len(ends) < declared:
        raise tokens.cut_short(f"clause {len(ends) + 1} of {declared}, which must end in 0")
    starts = np.append(0, ends[:declared])
    tokens.cursor = starts[-1]
    tokens.require_end(f"the {declared} clauses that the header declares")
    return Ragged(starts, literals).where(literals != 0)
