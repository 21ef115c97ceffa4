"""New sequences and mutants, in the columns of a family."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cavity.errors import InputError
from cavity.formats.families import chains_of, encoded, letters_of
from cavity.model.alignment import RNA, Alignment, Codes
from cavity.numerics.arrays import Flags, Ints
from cavity.numerics.progress import report

_SEQUENCE = re.compile(r"[A-Za-z.-]+")
_INSERTS = str.maketrans("", "", ".abcdefghijklmnopqrstuvwxyz")
_SUBSTITUTION = re.compile(r"([A-Z])([0-9]{1,9})([A-Z*-])")
_WILD_TYPE = ("WT", "WILD-TYPE", "WILDTYPE", "_WT")
# A sequence is of the family if its alignment to the reference scores this share of the reference's own.
_LEAST_SCORE = 0.05
_LONGEST = 50_000


class Substitutions(NamedTuple):
    mutants: Ints
    """Which mutant each belongs to, in rising order."""
    columns: Ints
    letters: Ints
    is_modelled: Flags
    """For each mutant."""


def is_mutant(text: Any) -> bool:
    return isinstance(text, str) and (any(map(str.isdigit, text)) or text.strip().upper() in _WILD_TYPE)


def substitutions(mutants: Sequence[str], family: Alignment, strict: bool) -> Substitutions:
    """Of mutants like A23G:K45R. Unless `strict`, one with a stop or a position outside the model is let through."""
    places, allowed = {position: k for k, position in enumerate(family.positions.tolist())}, letters_of(family)
    wild_type, found, is_modelled = family.spelled(family.reference), [], np.ones(len(mutants), np.bool_)
    is_rna = allowed.sum(axis=1) == len(RNA)
    for number, mutant in enumerate(mutants):
        text = mutant.strip().upper() if isinstance(mutant, str) else "?"
        parts = [] if text in _WILD_TYPE else [_SUBSTITUTION.fullmatch(part) for part in re.split(r"[\s:,;/+]+", text)]
        changes = {int(part[2]): (part[1], part[3]) for part in parts if part}
        subject = f"Mutant {number + 1}, {str(mutant)[:40]!r},"
        if len(changes) != len(parts):
            raise InputError(f"{subject} must be written like A23G or A23G:K45R, with each position once.")
        for position, (old, new) in changes.items():
            if (column := places.get(position)) is None or new == "*":
                if strict:
                    cause = "has a stop" if new == "*" else f"is at {position}, which is no column of the model"
                    raise InputError(f"{subject} {cause}. With strict=False (--no-strict) such mutants get no value.")
                is_modelled[number] = False
                continue
            old, new = (letter.replace("T", "U") if is_rna[column] else letter for letter in (old, new))
            if old != wild_type[column].replace("-", "X"):
                whose = "the focus" if family.focus is not None else "the consensus (no focus was given)"
                raise InputError(f"{subject} changes {old}{position}, but {whose} has {wild_type[column]} there.")
            if new not in family.alphabet or not allowed[column, family.alphabet.index(new)]:
                raise InputError(f"{subject} has {new}, which is no residue there.")
            found.append((number, column, family.alphabet.index(new)))
    return Substitutions._make([*np.array(found, np.int64).reshape(-1, 3).T, is_modelled])


def in_columns(sequences: Sequence[str], family: Alignment, aligned: bool | None) -> Codes:
    """By default they count as aligned if all have the model's length, and otherwise if they have a gap."""
    lengths, rows = (len(family.columns), family.match_columns), []
    for number, sequence in enumerate(sequences, 1):
        if not (isinstance(sequence, str) and _SEQUENCE.fullmatch(sequence.strip().removesuffix("*"))):
            raise InputError(f"Sequence {number} must be letters and gaps, or a mutant like A23G.")
        rows.append(sequence.strip().removesuffix("*"))
    # In A2M and A3M, lower case beside upper case marks inserts.
    bare = [row.translate(_INSERTS) if len(row.translate(_INSERTS)) in lengths else row for row in rows]
    all_fit, aligner = all(len(row) in lengths for row in bare), None
    letters = np.empty((len(rows), lengths[0]), np.uint8)
    for number, (row, matched) in enumerate(zip(rows, bare, strict=True)):
        if aligned or (aligned is None and (all_fit or row != matched or not row.isalpha())):
            if len(matched) not in lengths:
                raise InputError(
                    f"Sequence {number + 1} has {len(matched):,} columns and the model {lengths[0]:,}. Align it to the "
                    "family, or give it with no gaps to have that done."
                )
            own = np.frombuffer(matched.encode(), np.uint8)
            letters[number] = own if len(own) == lengths[0] else own[family.columns]
        else:
            report("Aligning the sequences", number / len(rows))
            letters[number] = (aligner := aligner or _Aligner(family)).letters(row, number + 1)
    return encoded(letters, family)


class _Aligner:
    """To the focus, with an unknown letter for each of its inserts, or else to the consensus."""

    def __init__(self, family: Alignment) -> None:
        from Bio.Align import PairwiseAligner, substitution_matrices

        if len(chains_of(family)) > 1:
            raise InputError("Sequences of several chains must be aligned already, and joined end to end.")
        self._is_rna = family.alphabet == RNA
        self._places = (
            np.arange(len(family.columns)) if family.focus is None else abs(family.positions - family.positions[0])
        )
        template = np.full(self._places[-1] + 1, "X")
        template[self._places] = list(family.spelled(family.reference).replace("-", "X"))
        self._template, scores = "".join(template), substitution_matrices.load("BLOSUM62")
        if self._is_rna:
            scores = substitution_matrices.Array("ACGUX", 2, np.pad(7.0 * np.eye(4) - 3, (0, 1)))
        self._foreign = re.compile("[^ACGU]" if self._is_rna else "[^ACDEFGHIKLMNPQRSTVWY]")
        self._aligner = PairwiseAligner(substitution_matrix=scores, open_gap_score=-11, extend_gap_score=-1)
        # Whatever lies beyond the family's domain costs nothing.
        self._aligner.end_insertion_score, self._aligner.extend_end_deletion_score = 0, -0.3
        self._least = _LEAST_SCORE * self._aligner.score(self._template, self._template)

    def letters(self, sequence: str, number: int) -> Codes:
        sequence = re.sub("[.-]", "", sequence.upper())
        sequence = self._foreign.sub("X", sequence.replace("T", "U") if self._is_rna else sequence)
        best = self._aligner.align(self._template, sequence)[0] if 0 < len(sequence) <= _LONGEST else None
        if best is None or best.score < self._least:
            raise InputError(
                f"Sequence {number} is too unlike the family's reference to be aligned to it. Align it first."
            )
        letters, own = np.full(len(self._template), ord("-"), np.uint8), np.frombuffer(sequence.encode(), np.uint8)
        for (first, stop), (start, end) in zip(*best.aligned, strict=True):
            letters[first:stop] = own[start:end]
        return letters[self._places]
