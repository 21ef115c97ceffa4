"""`cavity score`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from cavity.cli import options
from cavity.cli.terminal import print_table, showing_progress, warn
from cavity.errors import InputError
from cavity.text import printable

_MOST_SHOWN = 20


def score(
    path: Annotated[Path, Argument(metavar="FIT", help="A .npz file that `contacts` or `mutations` saved.")],
    variants: Annotated[
        Path | None,
        Argument(metavar="VARIANTS", help="FASTA; a sequence or mutant a line; or a table with such a column."),
    ] = None,
    mutant: Annotated[list[str] | None, Option(help="Such as A23G or A23G:K45R. May be repeated.")] = None,
    aligned: Annotated[
        bool | None, Option(help="Whether the sequences are aligned to the family; by default, if all have its length.")
    ] = None,
    strict: Annotated[bool, Option(help="Fail rather than give no value to a mutant outside the model.")] = True,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json")] = None,
) -> None:
    """Score sequences or mutants with a saved fit of their family."""
    from cavity.cli.families import required_fit
    from cavity.cli.outputs import Formatter, Outputs
    from cavity.formats.files import for_extension
    from cavity.formats.records import Records, format_records_json
    from cavity.formats.results import format_table
    from cavity.formats.variants import read_variants
    from cavity.learning.potts.variants import is_mutant

    if bool(variants) == bool(mutant):
        raise InputError("Give either a file of sequences or mutants, or --mutant.")
    formatters: dict[str, Formatter] = {
        # Names are the user's text, which this guards.
        ".csv": lambda found: format_table(dict(zip(found.columns, zip(*found.rows, strict=True), strict=True))),
        ".json": format_records_json,
    }
    outputs = Outputs(output, lambda each: for_extension(each, formatters, "this output"), None, [path, variants])
    with showing_progress():
        fit = required_fit(path)
        names, items = read_variants(variants) if variants else (mutant or [], mutant or [])
        wild_type = float(fit.score("WT")[0])
        effects: list[Any]
        if mutant or is_mutant(items[0]):
            effects = fit.effects(items, strict).tolist()
        else:
            effects = (fit.score(items, aligned) - wild_type).tolist()
        scores = [None if effect is None else wild_type + effect for effect in effects]
        records = Records(
            "variants", ("name", "score", "effect"), list(zip(names, scores, effects, strict=True)), fit.summary
        )
        outputs.write(records)
    if unscored := effects.count(None):
        warn(f"Warning: {unscored:,} mutants have a stop or lie outside the model's columns, and get no value.")
    if json:
        return print(format_records_json(records), end="")
    rows = [
        (printable(name, 40), *(("", "") if value is None else (f"{value:.3f}", f"{effect:+.3f}")))
        for name, value, effect in records.rows[:_MOST_SHOWN]
    ]
    print_table([records.columns, *rows])
    reference = "consensus" if fit.alignment.focus is None else "focus"
    return print(f"An effect is a score less that of the {reference}. Write all {len(items):,} with -o FILE or --json.")
