"""`cavity contacts`."""

import math
from itertools import islice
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
    score: Annotated[str, Option(help="auto, frobenius, smoothed or di (direct information).")] = "auto",
    structure: Annotated[
        Path | None, Option(metavar="FILE", help="Known contacts: .pdb, .cif, or a table of i, j, distance.")
    ] = None,
    chain: Annotated[str | None, Option(help="The structure's chain.")] = None,
    column: options.Column = None,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json, or .npz for the fit itself")] = None,
    plot: options.Plot = None,
) -> None:
    """Pairs of residues that probably touch, from an alignment of a protein or RNA family, or its saved fit."""
    from cavity.cli.families import formatter_for, saved_fit
    from cavity.cli.outputs import Outputs
    from cavity.formats.families import read_family
    from cavity.formats.records import Records, format_records_json
    from cavity.learning.potts.fit import LEAST_SEPARATION, SCORES, Contact, separations
    from cavity.model.checks import one_of

    one_of(score, SCORES, "score")
    if (chain or column) and not structure:
        raise InputError("--chain and --column are about the --structure. Give that too.")
    outputs = Outputs(output, formatter_for, plot, [path, structure])
    with showing_progress():
        saved = saved_fit(path, method=method, focus=focus, alphabet=alphabet, identity=identity)
        family, headings = saved.alignment if saved else read_family(path, focus, alphabet), options.columns(column)
        distances = cavity.read_distances(structure, family, chain, columns=headings) if structure else None
        fit = saved or cavity.learn_potts(family, method, identity=identity)
        pairs, summary = fit.contacts(score), fit.summary
        if distances is not None:
            summary["precision"] = fit.precision(distances, score)
        records = Records("pairs", Contact._fields, pairs, summary)
        outputs.write(records, fit, draw=lambda: cavity.plot_contacts(pairs, family, distances))
    if json:
        return print(format_records_json(records), end="")
    print_table(
        (name.replace("_", " "), f"{value:.4g}" if isinstance(value, float) else value)
        for name, value in summary.items()
    )
    print()
    table = [["i", "j", "score", "" if distances is None else "distance"]]
    is_distant = separations(family) >= LEAST_SEPARATION
    for i, j, value in islice((pair for pair in pairs if is_distant[tuple(family.columns_at(pair[:2]))]), _MOST_SHOWN):
        known = math.nan if distances is None else distances[tuple(family.columns_at([i, j]))]
        table.append([str(i), str(j), f"{value:.3f}", "" if math.isnan(known) else f"{known:.1f}"])
    print_table(table)
    return print(f"The best pairs at least {LEAST_SEPARATION} apart. Write all {len(pairs):,} with -o FILE or --json.")
