"""`cavity contacts`."""

import math
from pathlib import Path
from typing import Annotated

from typer import Option

import cavity
from cavity.cli import options
from cavity.cli.terminal import print_table, showing_progress
from cavity.errors import InputError

_MOST_SHOWN = 20


def contacts(
    path: options.Alignment,
    method: options.PottsMethod = "auto",
    focus: options.Focus = None,
    alphabet: options.Alphabet = "auto",
    identity: options.Identity = 0.8,
    score: Annotated[str, Option(help="auto, frobenius or di (direct information).")] = "auto",
    structure: Annotated[
        Path | None, Option(metavar="FILE", help="Known contacts: .pdb, .cif, or a table of i, j, distance.")
    ] = None,
    chain: Annotated[str | None, Option(help="The structure's chain.")] = None,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json")] = None,
    plot: options.Plot = None,
) -> None:
    """Pairs of residues that probably touch, from an alignment of a protein or RNA family."""
    from cavity.cli.outputs import Outputs
    from cavity.formats.records import Records, format_records_json, records_formatter_for
    from cavity.learning.potts.fit import LEAST_SEPARATION, SCORES, Contact
    from cavity.model.checks import one_of

    one_of(score, SCORES, "score")
    if chain and not structure:
        raise InputError("--chain names a chain of the --structure. Give that too.")
    outputs = Outputs(output, records_formatter_for, plot, [path, structure])
    with showing_progress():
        family = cavity.read_alignment(path, focus, alphabet)
        distances = cavity.read_distances(structure, family, chain) if structure else None
        fit = cavity.learn_potts(family, method, identity=identity)
        pairs, summary = fit.contacts(score), fit.summary
        if distances is not None:
            summary["precision"] = fit.precision(distances, score)
        records = Records("pairs", Contact._fields, pairs, summary)
        outputs.write(records, draw=lambda: cavity.plot_contacts(pairs, family, distances))
    if json:
        return print(format_records_json(records), end="")
    print_table(
        (name.replace("_", " "), f"{value:.4g}" if isinstance(value, float) else value)
        for name, value in summary.items()
    )
    print()
    table = [["i", "j", "score", "" if distances is None else "distance"]]
    for i, j, value in [pair for pair in pairs if pair.j - pair.i >= LEAST_SEPARATION][:_MOST_SHOWN]:
        known = math.nan if distances is None else distances[tuple(family.positions.searchsorted([i, j]))]
        table.append([str(i), str(j), f"{value:.3f}", "" if math.isnan(known) else f"{known:.1f}"])
    print_table(table)
    return print(f"The best pairs at least {LEAST_SEPARATION} apart. Write all {len(pairs):,} with -o FILE or --json.")
