"""`cavity generate`."""

from json import dumps
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from cavity.cli import options
from cavity.cli.terminal import print_table, showing_progress
from cavity.text import printable

_MOST_SHOWN = 10


def generate(
    path: Annotated[Path, Argument(metavar="FIT", help="A .npz file that `contacts` or `mutations` saved.")],
    n: Annotated[int, Option("-n", "--sequences", help="How many sequences to draw.")] = 100,
    temperature: Annotated[float, Option(help="Below 1, sequences score higher and vary less.")] = 1.0,
    sweeps: Annotated[int, Option(help="Gibbs sweeps that take each away from a member of the family.")] = 100,
    seed: options.Seed = None,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".fasta or .json")] = None,
) -> None:
    """Draw new aligned sequences from a saved fit of a family."""
    from cavity.cli.families import required_fit
    from cavity.cli.outputs import Formatter, Outputs
    from cavity.formats.files import for_extension

    formatters: dict[str, Formatter] = {".fasta": _fasta, ".fa": _fasta, ".json": _json}
    outputs = Outputs(output, lambda each: for_extension(each, formatters, "the sequences"), None, [path])
    with showing_progress():
        fit = required_fit(path)
        sequences = fit.sample(n, seed or 0, temperature=temperature, sweeps=sweeps)
        outputs.write(sequences, scores := fit.score(sequences).tolist())
    if json:
        return print(_json(sequences, scores), end="")
    shown = zip(sequences[:_MOST_SHOWN], scores, strict=False)
    print_table([("score", "sequence"), *((f"{score:.3f}", printable(sequence, 100)) for sequence, score in shown)])
    return print(f"Write all {n:,} with -o FILE or --json.")


def _fasta(sequences: list[str], scores: list[float]) -> str:
    return "".join(f">draw{k} score={scores[k - 1]:.3f}\n{sequence}\n" for k, sequence in enumerate(sequences, 1))


def _json(sequences: list[str], scores: list[float]) -> str:
    return dumps({"sequences": sequences, "scores": scores}, allow_nan=False) + "\n"
