"""DIMACS CNF. Variables keep their numbers from 1 as labels; state 0 is false and state 1 is true."""

import re

import numpy as np

from cavity.errors import InputError
from cavity.formats.tokens import Tokens
from cavity.model.checks import require_few_variables
from cavity.model.clauses import satisfiability
from cavity.model.factor_graph import FactorGraph
from cavity.model.variables import Variables
from cavity.numerics.arrays import Ragged

_COMMENT = re.compile(r"^[ \t]*[cC].*", re.MULTILINE)
_HEADER = re.compile(r"\s*p[ \t]+cnf[ \t]+([0-9]{1,18})[ \t]+([0-9]{1,18})[ \t]*$", re.IGNORECASE | re.MULTILINE)
# Ignoring these would count something other than what the file asks for.
_WEIGHTED_OR_PROJECTED = re.compile(r"^[ \t]*c[ \t]+(p[ \t]+(weight|show)|ind)[ \t]+-?[0-9].*", re.MULTILINE)


def parse_cnf(text: str) -> FactorGraph:
    if directive := _WEIGHTED_OR_PROJECTED.search(text):
        raise InputError(
            f"The line {directive[0].strip()[:30]!r} asks for weighted or projected counting, which is not "
            "supported. Remove such lines, and give weights as soft evidence."
        )
    # SATLIB's files end with "%" and a stray 0.
    text = _COMMENT.sub("", text).partition("%")[0]
    header = _HEADER.match(text)
    if not header:
        raise InputError("After its comments, a CNF file must have the line 'p cnf VARIABLES CLAUSES'.")
    size, declared = int(header[1]), int(header[2])
    require_few_variables(size)
    tokens = Tokens(text, header.end())
    literals = tokens.integers_at(np.arange(tokens.remaining), "A literal", -size, size)
    ends = np.flatnonzero(literals == 0) + 1
    if len(ends) < declared:
        raise tokens.cut_short(f"clause {len(ends) + 1} of {declared}, which must end in 0")
    starts = np.append(0, ends[:declared])
    tokens.cursor = starts[-1]
    tokens.require_end(f"the {declared} clauses that the header declares")
    return satisfiability(
        Variables(np.full(size, 2), range(1, size + 1)), Ragged(starts, literals).where(literals != 0)
    )
