"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cavity.errors import InputError

Model = Annotated[
    Path,
    Argument(
        metavar="MODEL",
        help=".uai, .fg, .cnf, .bif, .xmlbif or an Ising edge list (.csv), gzipped or not.",
    ),
]
Evidence = Annotated[Path | None, Option(metavar="FILE", help="A UAI evidence file.")]
Observe = Annotated[
    list[str] | None, Option(metavar="VARIABLE=STATE", help="Fix one variable, by its label. May be repeated.")
]
Beta = Annotated[float, Option(help="Raise every weight to this power.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object in place of the table.")]
Plot = Annotated[Path | None, Option(metavar="FILE", help="Draw a picture: .png, .svg or .pdf.")]
Seed = Annotated[int | None, Option(help="The seed of the random numbers; 0 by default.")]
Paths = list[Path] | None
Column = Annotated[
    list[str] | None,
    Option(
        metavar="HEADING=NAME",
        help="Read a table's column as NAME, or leave it out with HEADING=ignore ('*=ignore' for all that are not "
        "known). May be repeated.",
    ),
]


def columns(typed: list[str] | None) -> dict[str, str | None]:
    """What was typed for `Column`, as the library's `columns=`."""
    mapping: dict[str, str | None] = {}
    for each in typed or ():
        heading, equals, name = (part.strip() for part in each.rpartition("="))
        if not (heading and equals) or heading in mapping:
            raise InputError(f"--column takes HEADING=NAME or HEADING=ignore, once for a heading, not {each!r}.")
        mapping[heading] = None if name.lower() in ("ignore", "") else name
    return mapping


def output(formats: str) -> Any:
    return Option("--output", "-o", metavar="FILE", help=f"Write {formats}. May be repeated.")


Alignment = Annotated[Path, Argument(metavar="ALIGNMENT", help="FASTA, A2M, A3M, Stockholm or Clustal; also .gz.")]
PottsMethod = Annotated[str, Option(help="auto, mf, loop-corrected or pseudolikelihood.")]
Focus = Annotated[str | None, Option(metavar="NAME", help="Keep this sequence's columns, and use its residue numbers.")]
Alphabet = Annotated[str, Option(help="auto, protein or rna.")]
Identity = Annotated[float, Option(help="Sequences this alike share one unit of weight.")]

Disease = Annotated[Path | None, Option(metavar="FILE", help="The disease's curves and error rates, in TOML.")]
RiskStrict = Annotated[bool, Option(help="Fail rather than report an iterate that has not converged.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run the tasks on this Dask scheduler's workers.")]
