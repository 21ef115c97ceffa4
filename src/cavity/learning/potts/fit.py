"""A Potts model of a family: its contacts, and its opinion of sequences."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cavity.errors import InputError
from cavity.learning.potts.scores import average_product_corrected, direct_information, frobenius
from cavity.model.alignment import RNA, Alignment, Codes, encode
from cavity.model.checks import one_of, require_count
from cavity.model.factor_graph import FactorGraph
from cavity.model.tabular import Columns, Tabular
from cavity.numerics.arrays import Floats
from cavity.numerics.memory import require_memory

SCORES = ("auto", "frobenius", "di")
LEAST_SEPARATION = 5
"""Nearer positions touch in any fold, so they say nothing about it."""
CONTACT_DISTANCE = 8.0


class Contact(NamedTuple):
    i: int
    j: int
    score: float


@dataclass(frozen=True, eq=False)
class PottsFit(Tabular):
    """p(x) ~ exp(sum_{i<j} J[i, j, x_i, x_j] + sum_i h[i, x_i]), with states in the order of `alignment.alphabet`."""

    _summary = "method", "effective_sequences"

    method: str
    effective_sequences: float
    alignment: Alignment = field(repr=False)
    J: Floats = field(repr=False)
    h: Floats = field(repr=False)
    frequencies: Floats = field(repr=False)
    """Of each column's states, weighted and with the pseudocount."""
    other_scores: tuple[Floats, ...] = field(default=(), repr=False)
    """From the further methods that `auto` consults."""

    @property
    def summary(self) -> dict[str, str | float]:
        family = self.alignment
        return {
            "method": self.method,
            "alphabet": "rna" if family.alphabet == RNA else "protein",
            "sequences": len(family.codes),
            "effective_sequences": self.effective_sequences,
            "columns": len(family.columns),
            "numbering": "match columns" if family.focus is None else "residues of the focus",
        }

    def pair_scores(self, score: str = "auto") -> Floats:
        """A symmetric matrix over the kept columns, with the average product correction.

        "frobenius" is the norm of the couplings and "di" the direct information. "auto" is the first, except after the
        method auto, where it is the mean of three methods' norms in standard deviations.
        """
        score, couplings = one_of(score, SCORES, "score"), self.J.transpose(0, 2, 1, 3)
        own = average_product_corrected(
            direct_information(couplings, self.frequencies) if score == "di" else frobenius(couplings)
        )
        if score != "auto" or not self.other_scores:
            return own
        # Neighbours along the chain score far higher, and differently in each method.
        distant = np.triu_indices(len(own), LEAST_SEPARATION if len(own) > 2 * LEAST_SEPARATION else 1)
        return np.mean([each / (each[distant].std() or 1.0) for each in (own, *self.other_scores)], axis=0)

    def contacts(self, score: str = "auto", min_separation: int = 1) -> list[Contact]:
        """Pairs i < j, best first, as match columns from 1 or as the focus's residue numbers."""
        require_count(min_separation, "min_separation", 1)
        positions, scores = self.alignment.positions, self.pair_scores(score)
        i, j = np.nonzero(positions - positions[:, None] >= min_separation)
        order = np.argsort(-scores[i, j], kind="stable")
        return list(
            map(
                Contact,
                positions[i[order]].tolist(),
                positions[j[order]].tolist(),
                scores[i, j][order].tolist(),
                strict=True,
            )
        )

    def columns(self) -> Columns:
        return dict(zip(Contact._fields, map(np.array, zip(*self.contacts(), strict=True)), strict=True))

    def to_networkx(self) -> Any:
        """The positions, linked by the top L pairs at least 5 apart, with their `score`."""
        import networkx

        graph = networkx.empty_graph(self.alignment.positions.tolist())
        graph.add_weighted_edges_from(self.contacts(min_separation=LEAST_SEPARATION)[: len(self.h)], "score")
        return graph

    def precision(self, distances: Floats, score: str = "auto") -> float:
        """Of the top L pairs at least 5 apart whose distance is known, the share that are under 8 angstrom."""
        positions = self.alignment.positions
        known = (positions - positions[:, None] >= LEAST_SEPARATION) & ~np.isnan(distances)
        if not known.any():
            raise InputError(f"No distance is known between positions at least {LEAST_SEPARATION} apart.")
        top = np.argsort(-self.pair_scores(score)[known], kind="stable")[: len(positions)]
        return float(np.mean(distances[known][top] < CONTACT_DISTANCE))

    def score(self, sequences: str | Iterable[str]) -> Floats:
        """The log weight of each aligned sequence. Higher is more like the family; only differences have meaning."""
        codes, sites = self._encode([sequences] if isinstance(sequences, str) else sequences), np.arange(len(self.h))
        scores = self.h[sites, codes].sum(axis=1)
        for i in sites[1:]:
            scores += self.J[i, sites[:i], codes[:, i : i + 1], codes[:, :i]].sum(axis=1, dtype=np.float64)
        return scores

    def mutations(self, sequence: str | None = None) -> Floats:
        """The change in score for each kept column (rows) and letter: from `sequence`, the focus, or the consensus."""
        codes, sites = (
            self.alignment.reference if sequence is None else self._encode([sequence])[0],
            np.arange(len(self.h)),
        )
        fields = self.h + self.J[:, sites, :, codes].sum(axis=0, dtype=np.float64)
        return fields - fields[sites, codes][:, None]

    def _encode(self, sequences: Iterable[str]) -> Codes:
        alignment, rows = self.alignment, []
        for number, sequence in enumerate(sequences, 1):
            fits = isinstance(sequence, str) and len(sequence) in (len(self.h), alignment.match_columns)
            if not (fits and sequence.isascii() and sequence.replace("-", "X").replace(".", "X").isalpha()):
                raise InputError(
                    f"Sequence {number} must be {len(self.h):,} letters or gaps, aligned to the model's columns."
                )
            letters = np.frombuffer(sequence.encode(), np.uint8)
            rows.append(letters if len(letters) == len(self.h) else letters[alignment.columns])
        return encode(np.array(rows, np.uint8).reshape(-1, len(self.h)), alignment.alphabet)

    @cached_property
    def model(self) -> FactorGraph:
        """With the positions as labels and the letters as states."""
        require_memory(20.0 * self.J.size, "This model's tables", "Use a focus, or fewer columns.")
        pairs, states = (
            np.triu_indices(len(self.h), 1),
            dict.fromkeys(self.alignment.positions.tolist(), tuple(self.alignment.alphabet)),
        )
        return FactorGraph.from_batches(
            states, [(np.arange(len(self.h))[:, None], self.h), (np.column_stack(pairs), self.J[pairs])]
        )
