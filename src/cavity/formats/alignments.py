"""Alignments in FASTA, A2M, A3M and Stockholm."""

import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.formats.files import PathLike, about, extension, read_text
from cavity.model.alignment import PROTEIN, RNA, Alignment, Codes, encode
from cavity.model.checks import one_of
from cavity.numerics.arrays import Flags, Ints
from cavity.numerics.progress import report

_INSERTS = str.maketrans("", "", ".abcdefghijklmnopqrstuvwxyz")
_FOREIGN = re.compile(r"[^A-Za-z.~?-]")
_RANGE = re.compile(r"/(\d{1,9})-\d+$")
# HH-suite stores these beside the sequences.
_ANNOTATIONS = ("ss_pred", "ss_conf", "ss_dssp", "sa_dssp")
_NUCLEOTIDE_SHARE = 0.95


def read_alignment(
    source: PathLike | Iterable[str] | Mapping[str, str] | Alignment, focus: str | None = None, alphabet: str = "auto"
) -> Alignment:
    """From a file, a list of aligned sequences, or a mapping from their names. Insert columns are dropped.

    `focus` names a sequence: only the columns where it has a residue are kept, and they take its residue numbers.
    `alphabet` is "protein", "rna" or "auto".
    """
    if isinstance(source, Alignment):
        if focus is not None or alphabet != "auto":
            raise InputError("This alignment is already read. Give its focus and alphabet to read_alignment.")
        return source
    kind = one_of(alphabet, ("auto", "protein", "rna"), "alphabet")
    if not isinstance(source, str | os.PathLike):
        records = list(
            source.items() if isinstance(source, Mapping) else ((str(k), s) for k, s in enumerate(source, 1))
        )
        if not all(isinstance(sequence, str) for _, sequence in records):
            raise InputError("An alignment is a file's path, a list of strings, or a mapping from names to strings.")
        return _aligned(records, None, False, focus, kind)
    report("Reading the alignment")
    with about(source):
        return _aligned(*_records(read_text(source)), extension(source) == ".a3m", focus, kind)


def _records(text: str) -> tuple[list[tuple[str, str]], str | None]:
    """Names and sequences, and Stockholm's line that marks the match columns."""
    if text.lstrip().startswith("# STOCKHOLM"):
        from Bio import AlignIO

        if not text.rstrip().endswith("//"):
            raise InputError("A Stockholm file ends with //. This one may be truncated.")
        try:
            alignment = AlignIO.read(io.StringIO(text.lstrip()), "stockholm")
        except (ValueError, AssertionError) as error:
            raise InputError(f"This is not one whole Stockholm alignment: {error}.") from None
        return [(record.id, str(record.seq)) for record in alignment], alignment.column_annotations.get(
            "reference_annotation"
        )
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    records = [
        ((title.split() or [""])[0], sequence.replace("\t", "").removesuffix("*"))
        for title, sequence in SimpleFastaParser(io.StringIO(text.lstrip()))
    ]
    if not records:
        raise InputError(
            "No sequence was found. FASTA, A2M and A3M records begin with >, and Stockholm with # STOCKHOLM."
        )
    return [record for record in records if record[0] not in _ANNOTATIONS], None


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
        own = sequences[row := _find(names, focus)]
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
    """Unless they are marked, insert columns are those with no upper case, in a file that has some."""
    if marks is not None and len(marks) == letters.shape[1]:
        return np.array([mark not in ".-~_" for mark in marks])
    has_upper = ((letters >= ord("A")) & (letters <= ord("Z"))).any(axis=0)
    return has_upper | (letters == ord("-")).all(axis=0) | (not has_upper.any())


def _find(names: list[str], focus: str) -> int:
    """By its whole name, or the name before its range."""
    for spell in (str, lambda name: _RANGE.sub("", name).casefold()):
        rows = [row for row, name in enumerate(names) if spell(name) == spell(focus)]
        if len(rows) > 1:
            raise InputError(
                f"The focus {focus!r} could be {names[rows[0]]!r} or {names[rows[1]]!r}. Give one whole, unique name."
            )
        if rows:
            return rows[0]
    raise InputError(f"No sequence is named {focus!r}. The first is {names[0]!r}.")


def _residues(name: str, sequence: str, is_match: Flags) -> tuple[Ints, Ints]:
    """The match columns where a sequence has residues, and their numbers. A name like X/24-180 starts them at 24."""
    has_residue, start = np.array(list(map(str.isalpha, sequence)), np.bool_), _RANGE.search(name)
    numbers = np.cumsum(has_residue) + (int(start[1]) - 1 if start else 0)
    return np.flatnonzero(has_residue[is_match]), numbers[has_residue & is_match]
