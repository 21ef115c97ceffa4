"""A Potts model of a family: its contacts, and its opinion of sequences."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cavity.errors import InputError
from cavity.formats.families import Chain, chains_of, letters_of
from cavity.learning.potts.drawing import drawn
from cavity.learning.potts.scores import average_product_corrected, direct_information, frobenius, smoothed
from cavity.learning.potts.variants import in_columns, is_mutant, substitutions
from cavity.model.alignment import Alignment
from cavity.model.checks import one_of, require_count, require_number
from cavity.model.factor_graph import FactorGraph
from cavity.model.tabular import Columns, Tabular
from cavity.numerics.arrays import Floats, read_only
from cavity.numerics.memory import require_memory

SCORES = ("auto", "frobenius", "smoothed", "di")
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

    def __post_init__(self) -> None:
        for name in ("J", "h", "frequencies"):
            object.__setattr__(self, name, read_only(getattr(self, name)))
        arrays: Any = {name: read_only(getattr(self.alignment, name)) for name in ("codes", "columns", "positions")}
        object.__setattr__(self, "alignment", replace(self.alignment, **arrays))

    @property
    def chains(self) -> tuple[Chain, ...]:
        """Each has a `name`, a `kind` (protein or rna) and its `columns`."""
        return chains_of(self.alignment)

    @property
    def summary(self) -> dict[str, str | float]:
        family = self.alignment
        summary: dict[str, str | float] = {
            "method": self.method,
            "alphabet": " and ".join(sorted({chain.kind for chain in self.chains})),
            "sequences": len(family.codes),
            "effective_sequences": self.effective_sequences,
            "columns": len(family.columns),
            "numbering": "match columns" if family.focus is None else "residues of the focus",
        }
        if len(self.chains) > 1:
            spans = ((kind, *family.positions[[columns[0], columns[-1]]]) for _, kind, columns in self.chains)
            summary["chains"] = ", ".join("{} {}-{}".format(*span) for span in spans)
        return summary

    def pair_scores(self, score: str = "auto") -> Floats:
        """A symmetric matrix over the kept columns, with the average product correction.

        "frobenius" is the norm of the couplings and "di" the direct information. "smoothed" raises the first where the
        pairs beside a pair score well. "auto" is that after the method auto, and otherwise "frobenius".
        """
        score, couplings = one_of(score, SCORES, "score"), self.J.transpose(0, 2, 1, 3)
        own = average_product_corrected(
            direct_information(couplings, self.frequencies) if score == "di" else frobenius(couplings)
        )
        if score == "smoothed" or score == self.method == "auto":
            return smoothed(own, separations(self.alignment).diagonal(1) == 1)
        return own

    def contacts(self, score: str = "auto", min_separation: int = 1) -> list[Contact]:
        """Pairs of columns in their order, best first, as match columns from 1 or as the focus's residue numbers."""
        require_count(min_separation, "min_separation", 1)
        positions, scores = self.alignment.positions, self.pair_scores(score)
        i, j = np.nonzero(np.triu(separations(self.alignment) >= min_separation))
        order = np.argsort(-scores[i, j], kind="stable")
        columns = positions[i[order]], positions[j[order]], scores[i, j][order]
        return list(map(Contact, *(column.tolist() for column in columns), strict=True))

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
        known = np.triu(separations(self.alignment) >= LEAST_SEPARATION) & ~np.isnan(distances)
        if not known.any():
            raise InputError(f"No distance is known between positions at least {LEAST_SEPARATION} apart.")
        top = np.argsort(-self.pair_scores(score)[known], kind="stable")[: len(positions)]
        return float(np.mean(distances[known][top] < CONTACT_DISTANCE))

    def score(self, sequences: str | Iterable[str], aligned: bool | None = None) -> Floats:
        """The log weight of each sequence. Higher is more like the family; only differences have meaning.

        A sequence is aligned to the family, or has no gaps and any length, or is a mutant like A23G:K45R. With
        `aligned` None, sequences count as aligned if all of them have the model's length, or else if they have a gap.
        Others are aligned to the focus or the consensus, and what falls outside the model's columns does not count.

        Raises:
            InputError: A sequence has a foreign character, the wrong length, or no likeness to the family.
        """
        items, sites = _listed(sequences), np.arange(len(self.h))
        are_mutants = np.array(list(map(is_mutant, items)), np.bool_)
        codes = np.tile(self.alignment.reference, (len(items), 1))
        if are_mutants.all():
            changes = substitutions(items, self.alignment, strict=True)
            codes[changes.mutants, changes.columns] = changes.letters
        elif are_mutants.any():
            raise InputError(
                f"Item {are_mutants.argmax() + 1} looks like a mutant and others do not. Score each kind apart."
            )
        else:
            codes = in_columns(items, self.alignment, aligned)
        scores = self.h[sites, codes].sum(axis=1)
        for i in sites[1:]:
            scores += self.J[i, sites[:i], codes[:, i : i + 1], codes[:, :i]].sum(axis=1, dtype=np.float64)
        return scores

    def effects(self, mutants: str | Iterable[str], strict: bool = True) -> Floats:
        """The change in score for each mutant of the focus (or the consensus), written like A23G or A23G:K45R.

        Unless `strict`, mutants with a stop or at a position outside the model are masked rather than refused.

        Raises:
            InputError: A mutant is misspelt, or its first letter is not the residue at that position.
        """
        owners, columns, new, is_modelled = substitutions(_listed(mutants), self.alignment, strict)
        effects = np.bincount(owners, self.mutations()[columns, new], len(is_modelled)).astype(np.float64)
        old = self.alignment.reference[columns]
        for shift in range(1, np.bincount(owners).max(initial=0)):
            a = np.flatnonzero(owners[shift:] == owners[:-shift])
            i, j, b = columns[a], columns[a + shift], a + shift
            epistasis = self.J[i, j, new[a], new[b]] - self.J[i, j, new[a], old[b]]
            epistasis -= self.J[i, j, old[a], new[b]] - self.J[i, j, old[a], old[b]]
            effects += np.bincount(owners[a], epistasis, len(effects))
        return effects if strict else np.ma.masked_array(effects, ~is_modelled)

    def sample(self, n: int, seed: int = 0, *, temperature: float = 1.0, sweeps: int = 100) -> list[str]:
        """New aligned sequences. Each starts as a random member of the family and takes `sweeps` Gibbs sweeps.

        A `temperature` below 1 gives sequences that score higher and vary less.
        """
        require_count(n, "n", 1, 10**7)
        require_count(seed, "seed")
        require_count(sweeps, "sweeps", 1, 10**6)
        require_number(temperature, "temperature", 0.01, 100)
        fields = np.where(letters_of(self.alignment), self.h, -np.inf)
        codes = drawn(self.J.transpose(0, 2, 1, 3), fields, self.alignment.codes, n, sweeps, temperature, seed)
        return [row.tobytes().decode() for row in np.frombuffer(self.alignment.alphabet.encode(), np.uint8)[codes]]

    def mutations(self, sequence: str | None = None) -> Floats:
        """The change in score for each kept column (rows) and letter: from `sequence`, the focus, or the consensus."""
        codes, sites = (
            self.alignment.reference if sequence is None else in_columns([sequence], self.alignment, None)[0],
            np.arange(len(self.h)),
        )
        fields = self.h + self.J[:, sites, :, codes].sum(axis=0, dtype=np.float64)
        return fields - fields[sites, codes][:, None]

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


def separations(family: Alignment) -> Floats:
    """Along the chain, between each two kept columns. Between chains it is infinite."""
    chains = np.repeat(np.arange(len(chains_of(family))), [len(chain.columns) for chain in chains_of(family)])
    return np.where(chains == chains[:, None], abs(family.positions - family.positions[:, None]), np.inf)


def _listed(items: Any) -> list[str]:
    """A mapping's values, and the sequences of Biopython's records."""
    if isinstance(items, str) or not np.iterable(items):
        return [items]
    return [
        str(each.seq) if hasattr(each, "seq") else each
        for each in (items.values() if isinstance(items, Mapping) else items)
    ]
