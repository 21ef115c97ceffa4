"""Alignments: which columns match, and how the focus numbers them."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.formats.files import PathLike, about, extension, read_text
from cavity.formats.sequences import parse_sequences
from cavity.model.alignment import PROTEIN, RNA, Alignment, Codes, encode
from cavity.model.checks import one_of
from cavity.numerics.arrays import Flags, Ints
from cavity.numerics.progress import report

_INSERTS = str.maketrans("", "", ".abcdefghijklmnopqrstuvwxyz")
_FOREIGN = re.compile(r"[^A-Za-z.~_?-]")
_RANGE = re.compile(r"/([0-9]{1,9})-([0-9]{1,9})$")
_NUCLEOTIDE_SHARE = 0.95


def read_alignment(
    source: PathLike | Iterable[str] | Mapping[str, str] | Alignment, focus: str | None = None, alphabet: str = "auto"
) -> Alignment:
    """From a file, or from sequences: a list, a mapping or pandas Series by name, or Biopython's records.

    A file is FASTA, A2M, A3M, Stockholm or Clustal. Insert columns are dropped.
    `focus` names a sequence: only the columns where it has a residue are kept, and they take its residue numbers.
    `alphabet` is "protein", "rna" or "auto".
    """
    if isinstance(source, Alignment):
        if focus is not None or alphabet != "auto":
            raise InputError("This alignment is already read. Give its focus and alphabet to read_alignment.")
        return source
    kind = one_of(alphabet, ("auto", "protein", "rna"), "alphabet")
    if not isinstance(source, str | os.PathLike):
        return _aligned(_records(source), None, False, focus, kind)
    report("Reading the alignment")
    with about(source):
        return _aligned(*parse_sequences(read_text(source)), extension(source) == ".a3m", focus, kind)


def read_sequences(path: PathLike) -> list[tuple[str, str]]:
    """The names and sequences of a file as they stand, aligned or not."""
    with about(path):
        return parse_sequences(read_text(path))[0]


def _records(source: Any) -> list[tuple[Any, str]]:
    if np.iterable(source) and not hasattr(source, "columns"):
        pairs = source.items() if hasattr(source, "items") else enumerate(source, 1)
        records = [(each.id, str(each.seq)) if hasattr(each, "seq") else (name, each) for name, each in pairs]
        if all(isinstance(sequence, str) for _, sequence in records):
            return records
    raise InputError(
        "An alignment is a file's path, a list of strings, or a mapping from names to strings. "
        "Of a data frame, pass the column of sequences."
    )


def _aligned(
    records: Sequence[tuple[Any, str]], marks: str | None, is_a3m: bool, focus: str | None, kind: str
) -> Alignment:
    if len(records) < 2:
        raise InputError(f"An alignment needs at least two sequences, and this has {len(records)}.")
    names, sequences = [str(name) for name, _ in records], [sequence for _, sequence in records]
    for name, sequence in zip(names, sequences, strict=True):
        if foreign := _FOREIGN.search(sequence):
            raise InputError(
                f"Sequence {name!r} has {foreign[0]!r} at position {foreign.start() + 1}, which is no residue or gap."
            )
    is_a3m = (is_a3m or len(set(map(len, sequences))) > 1) and not sequences[0].islower()
    letters = _as_array(names, [sequence.translate(_INSERTS) for sequence in sequences] if is_a3m else sequences)
    is_match = np.ones(letters.shape[1], np.bool_) if is_a3m else _match_columns(letters, marks)
    letters = letters[:, is_match]
    if kind == "auto":
        counts = np.bincount(letters[:: 1 + len(letters) // 2000].ravel() | 0x20, minlength=128)
        kind = (
            "rna"
            if counts[list(b"acgtun")].sum() >= _NUCLEOTIDE_SHARE * counts[ord("a") : ord("z") + 1].sum()
            else "protein"
        )

    row, columns = None, np.arange(letters.shape[1])
    positions = columns + 1
    if focus is not None:
        own = sequences[row := _find(names, sequences, str(focus))]
        matched = np.array([letter.isupper() or letter == "-" for letter in own], np.bool_) if is_a3m else is_match
        columns, positions = _residues(names[row], own, matched)
    if len(columns) < 2:
        raise InputError(f"There are {len(columns)} match columns, and learning needs at least two.")
    alphabet = RNA if kind == "rna" else PROTEIN
    return Alignment(
        names,
        np.ascontiguousarray(encode(letters[:, columns], alphabet)),
        alphabet,
        columns,
        letters.shape[1],
        positions,
        row,
    )


def _as_array(names: list[str], sequences: list[str]) -> Codes:
    for name, sequence in zip(names, sequences, strict=True):
        if len(sequence) != len(sequences[0]):
            raise InputError(
                f"Sequence {name!r} has {len(sequence):,} columns and {names[0]!r} has {len(sequences[0]):,}. "
                "The sequences must be aligned; or the file may be truncated."
            )
    return np.frombuffer("".join(sequences).encode(), np.uint8).reshape(len(sequences), len(sequences[0]))


def _match_columns(letters: Codes, marks: str | None) -> Flags:
    """Unless they are marked, insert columns are those with no upper case, in a file where case marks columns."""
    if marks is not None:
        if len(marks) != letters.shape[1]:
            raise InputError(f"The line #=GC RF has {len(marks):,} columns and the sequences {letters.shape[1]:,}.")
        return np.array([mark not in ".-~_" for mark in marks])
    upper, lower = (np.count_nonzero((letters >= a) & (letters <= z), axis=0) for a, z in (b"AZ", b"az"))
    has_upper = upper > 0
    # Where the cases share columns, they mark something else, such as a reference or an unsure letter.
    if not has_upper.any() or lower[has_upper].sum() > min(lower[~has_upper].sum(), upper.sum()):
        return ~(letters == ord(".")).all(axis=0)
    return has_upper | (letters == ord("-")).all(axis=0)


def _find(names: list[str], sequences: list[str], focus: str) -> int:
    """By its whole name, the name before its range, or a part of a name like sp|P62593|BLAT_ECOLX."""
    bare = [_RANGE.sub("", name).casefold() for name in names]
    for rows in (
        [row for row, name in enumerate(names) if name == focus],
        [row for row, name in enumerate(names) if focus.casefold() in (name.casefold(), bare[row])],
        [row for row, name in enumerate(bare) if focus.casefold() in name.split("|")],
    ):
        # A search of several databases lists its query once for each.
        for other in (row for row in rows if (names[row], sequences[row]) != (names[rows[0]], sequences[rows[0]])):
            raise InputError(
                f"The focus {focus!r} could be {names[rows[0]]!r} or {names[other]!r}. Give one whole, unique name."
            )
        if rows:
            return rows[0]
    raise InputError(f"No sequence is named {focus!r}. The first is {names[0]!r}.")


def _residues(name: str, sequence: str, is_match: Flags) -> tuple[Ints, Ints]:
    """The match columns where a sequence has residues, and their numbers: from 24 for X/24-180, down for X/180-24."""
    has_residue = np.array(list(map(str.isalpha, sequence)), np.bool_)
    count = int(has_residue.sum())
    first, last = map(int, span.groups()) if (span := _RANGE.search(name)) else (1, max(count, 1))
    if span and abs(last - first) + 1 != count:
        raise InputError(
            f"The focus {name!r} has {count:,} residues, and its range {abs(last - first) + 1:,}, so they cannot be "
            "numbered. Use the alignment with its inserts, or remove the range from the name to count from 1."
        )
    numbers = first + (np.cumsum(has_residue) - 1) * (1 if last >= first else -1)
    return np.flatnonzero(has_residue[is_match]), numbers[has_residue & is_match]
