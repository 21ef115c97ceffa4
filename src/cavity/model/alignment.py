"""Aligned sequences of a protein or RNA family."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cavity.numerics.arrays import Ints

PROTEIN = "-ACDEFGHIKLMNPQRSTVWY"
RNA = "-ACGU"
Codes = NDArray[np.uint8]
"""Places in an alphabet, one row for each sequence. 0 is the gap."""


def encode(letters: Codes, alphabet: str) -> Codes:
    """From ASCII. Ambiguous letters, such as X, count as gaps, and T as U in RNA."""
    table = np.zeros(256, np.uint8)
    for spelling in (alphabet, alphabet.lower(), *((RNA.replace("U", "T"), "-acgt") if alphabet == RNA else ())):
        table[list(spelling.encode())] = np.arange(len(alphabet))
    return table[letters]


@dataclass(frozen=True, eq=False)
class Alignment:
    names: Sequence[str]
    codes: Codes
    alphabet: str
    columns: Ints
    """Which of the file's match columns are kept, from 0: all, or those where the focus has a residue."""
    match_columns: int
    positions: Ints
    """The number by which each kept column is reported: its match column from 1, or the focus's residue.

    They descend if the focus lies on the minus strand."""
    focus: int | None = None
    """The row of the sequence in focus."""

    @property
    def reference(self) -> Codes:
        """The focus, or else the commonest residue of each column."""
        if self.focus is not None:
            return self.codes[self.focus]
        counts = [np.count_nonzero(self.codes == state, axis=0) for state in range(1, len(self.alphabet))]
        return (1 + np.argmax(counts, axis=0)).astype(np.uint8)

    def columns_at(self, positions: Any) -> Ints:
        """Where these lie among the kept columns."""
        order = np.argsort(self.positions)
        return order[np.searchsorted(self.positions, positions, sorter=order)]

    def spelled(self, codes: Codes) -> str:
        return "".join(self.alphabet[code] for code in codes)
