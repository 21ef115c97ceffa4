"""Named sequences from FASTA, A2M, A3M, Stockholm and Clustal text."""

import io
import re
from collections.abc import Iterable

from cavity.errors import InputError

Records = list[tuple[str, str]]
# HH-suite stores these beside the sequences.
_ANNOTATIONS = re.compile(r"(ss|sa|aa)_(pred|conf|dssp|cons|astra)")
_CLUSTAL = re.compile(r"(CLUSTAL|MUSCLE|PROBCONS|MSAPROBS|Kalign|T-COFFEE).*", re.IGNORECASE)
_MARKS = re.compile(r"^#=GC[ \t]+RF[ \t]+(\S+)", re.MULTILINE)
_CHAINS = re.compile(r"[0-9]+(\t[0-9]+)+")


def parse_sequences(text: str) -> tuple[Records, str | None]:
    """Names and sequences, and Stockholm's line that marks the match columns."""
    # MMseqs2 ends each of its results with a NUL.
    text = text.replace("\0", "").strip()
    if text.startswith("# STOCKHOLM"):
        body, *rest = re.split(r"(?m)^[ \t]*//", text)
        if rest != [""]:
            raise InputError(
                "A Stockholm file has one //, at its end. This may be truncated, or hold several families."
            )
        rows = (line for line in body.split("\n") if not line.lstrip().startswith("#"))
        return _from_blocks(rows), "".join(_MARKS.findall(body)) or None
    if title := _CLUSTAL.match(text):
        # Lines that begin with a space mark conserved columns, and a row may end in a count of its residues.
        rows = (re.sub(r"\s[0-9]+\s*$", "", line) for line in text[title.end() :].split("\n") if line[:1].strip())
        return _from_blocks(rows), None
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    records = [
        (_name(title), sequence.replace("\t", "").removesuffix("*"))
        for title, sequence in SimpleFastaParser(io.StringIO(text))
    ]
    if not records:
        raise InputError(
            "No sequence was found. FASTA, A2M and A3M records begin with >, Stockholm with # STOCKHOLM, and Clustal "
            "with CLUSTAL."
        )
    return [record for record in records if not _ANNOTATIONS.fullmatch(record[0])], None


def _name(title: str) -> str:
    """ColabFold names the query of a complex by its chains."""
    return title.replace("\t", "+") if _CHAINS.fullmatch(title) else (title.split() or [""])[0]


def _from_blocks(lines: Iterable[str]) -> Records:
    """Biopython's readers of these would make - of every ., which marks an insert."""
    pieces: dict[str, list[str]] = {}
    for name, *piece in filter(None, map(str.split, lines)):
        pieces.setdefault(name, []).extend(piece)
    return [(name, "".join(each)) for name, each in pieces.items()]
