"""A family of one chain or of several, such as a protein and the RNA that it binds."""

import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

from cavity.errors import InputError
from cavity.formats.alignments import read_alignment
from cavity.model.alignment import PROTEIN, RNA, Alignment, Codes, encode
from cavity.numerics.arrays import Flags

MIXED = PROTEIN + "U"
"""A, C and G are nucleotides in the columns of an RNA chain."""
_NAMES = re.compile(r"(seq(uence)?_?)?(name|id|header|accession|label)s?|species|organism")
# In sequences that are already joined, an RNA is a run of this many columns of A, C, G and U, with this share of U.
_LEAST_RUN, _LEAST_U, _MOST_STRAY = 4, 0.03, 0.02


class Chain(NamedTuple):
    name: str
    kind: str
    """"protein" or "rna"."""
    columns: range
    """Among the kept columns, from 0."""


@dataclass(frozen=True, eq=False)
class Complex(Alignment):
    """Chains end to end. Their positions count on from one to the next."""

    chains: tuple[Chain, ...] = ()


def chains_of(family: Alignment) -> tuple[Chain, ...]:
    if isinstance(family, Complex):
        return family.chains
    return (Chain("", "rna" if family.alphabet == RNA else "protein", range(len(family.columns))),)


def letters_of(family: Alignment) -> Flags:
    """Which letters of the alphabet each column can hold."""
    own = [np.isin(list(family.alphabet), list(RNA if chain.kind == "rna" else PROTEIN)) for chain in chains_of(family)]
    return np.repeat(own, [len(chain.columns) for chain in chains_of(family)], axis=0)


def encoded(letters: Codes, family: Alignment) -> Codes:
    """From ASCII, with a column for each kept column."""
    codes = np.empty_like(letters)
    for chain in chains_of(family):
        span, own = slice(chain.columns.start, chain.columns.stop), RNA if chain.kind == "rna" else PROTEIN
        codes[:, span] = _recoded(encode(letters[:, span], own), own, family.alphabet)
    return codes


def read_family(source: Any, focus: str | None = None, alphabet: str = "auto") -> Alignment:
    """What `read_alignment` takes, or a frame with a column for each chain or for each position."""
    is_frame = hasattr(source, "collect") or (hasattr(source, "columns") and not isinstance(source, Alignment))
    if is_frame or (isinstance(source, Mapping) and all(isinstance(each, list | tuple) for each in source.values())):
        return _from_frame(source, focus, alphabet)
    if np.iterable(source) and iter(source) is source:
        source = list(source)
    family = read_alignment(source, focus, alphabet)
    if isinstance(source, Alignment) or alphabet != "auto" or family.alphabet != PROTEIN:
        return family
    # As a protein's, an RNA's U would be read as a gap.
    others = ~np.isin(family.codes[:: 1 + len(family.codes) // 1000], [PROTEIN.index(letter) for letter in "-ACG"])
    ends = np.flatnonzero(np.diff(others.mean(axis=0) <= _MOST_STRAY, prepend=False, append=False)).reshape(-1, 2)
    if not (runs := [range(*run) for run in ends.tolist() if run[1] - run[0] >= _LEAST_RUN]):
        return family
    nucleotides = read_alignment(source, focus, "rna").codes
    is_u = (nucleotides == RNA.index("U")) & (family.codes == 0)
    if not (runs := [run for run in runs if is_u[:, run].mean() >= _LEAST_U]):
        return family
    cuts, codes = (
        sorted({0, len(family.columns), *(end for run in runs for end in (run.start, run.stop))}),
        family.codes.copy(),
    )
    for run in runs:
        codes[:, run] = _recoded(nucleotides[:, run], RNA, MIXED)
    spans = starmap(range, pairwise(cuts))
    chains = tuple(Chain(str(k), "rna" if span in runs else "protein", span) for k, span in enumerate(spans, 1))
    return Complex(
        family.names, codes, MIXED, family.columns, family.match_columns, family.positions, family.focus, chains
    )


def _from_frame(source: Any, focus: str | None, alphabet: str) -> Alignment:
    import polars as pl

    from cavity.formats.frames import columns_of
    from cavity.formats.headings import folded

    names: Sequence[Hashable] | None = list(source.index) if hasattr(source, "loc") else None
    texts, name_columns = dict[str, list[str]](), []
    for heading, column in columns_of(source):
        if _NAMES.fullmatch(folded(heading)):
            name_columns.append(column.to_list())
        elif not isinstance(column.dtype, pl.String | pl.Categorical | pl.Enum) or column.has_nulls():
            raise InputError(
                f"Column {heading!r} must have aligned letters in every row. Drop it, or fill it with gaps."
            )
        else:
            texts[str(heading)] = column.to_list()
    if not texts:
        raise InputError("The frame has no column of sequences.")
    labels = list(map(str, name_columns[0] if name_columns else names or range(len(next(iter(texts.values()))))))
    if all(len(cell) == 1 for column in texts.values() for cell in column):
        texts = {"": list(map("".join, zip(*texts.values(), strict=True)))}
    parts = {}
    for heading, sequences in texts.items():
        try:
            parts[heading] = read_family(list(map(_Record, labels, sequences, strict=True)), focus, alphabet)
        except InputError as error:
            raise InputError(f"Column {heading!r}: {error}" if heading else str(error)) from None
    return _joined(parts) if len(parts) > 1 else next(iter(parts.values()))


class _Record(NamedTuple):
    """Like Biopython's, so that names may repeat."""

    id: str
    seq: str


def _joined(parts: Mapping[str, Alignment]) -> Complex:
    first, alphabets = next(iter(parts.values())), {part.alphabet for part in parts.values()}
    alphabet = alphabets.pop() if len(alphabets) == 1 else MIXED
    chains, columns, positions, width = list[Chain](), list[int](), list[int](), 0
    for name, part in parts.items():
        for chain in chains_of(part):
            span = range(len(columns) + chain.columns.start, len(columns) + chain.columns.stop)
            chains.append(Chain(name + chain.name, chain.kind, span))
        columns += (width + part.columns).tolist()
        positions += (max(positions, default=0) + part.positions).tolist()
        width += part.match_columns
    codes = np.hstack([_recoded(part.codes, part.alphabet, alphabet) for part in parts.values()])
    return Complex(
        first.names, codes, alphabet, np.array(columns), width, np.array(positions), first.focus, tuple(chains)
    )


def _recoded(codes: Codes, old: str, new: str) -> Codes:
    return codes if old == new else np.array(list(map(new.index, old)), np.uint8)[codes]
