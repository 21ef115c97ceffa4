"""`cavity mutations`."""

from itertools import compress
from typing import Annotated

import cavity
from cavity.cli import options
from cavity.cli.terminal import print_table, showing_progress

_SHOWN_AT_EACH_END = 10


def mutations(
    path: options.Alignment,
    method: options.PottsMethod = "auto",
    focus: options.Focus = None,
    alphabet: options.Alphabet = "auto",
    identity: options.Identity = 0.8,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json, or .npz for the fit itself")] = None,
    plot: options.Plot = None,
) -> None:
    """The predicted effect of every single substitution in the focus sequence, or else in the consensus."""
    from cavity.cli.families import formatter_for, saved_fit
    from cavity.cli.outputs import Outputs
    from cavity.formats.families import letters_of
    from cavity.formats.records import Records, format_records_json

    outputs = Outputs(output, formatter_for, plot, [path])
    with showing_progress():
        fit = saved_fit(path, method=method, focus=focus, alphabet=alphabet, identity=identity)
        fit = fit or cavity.learn_potts(path, method, focus=focus, alphabet=alphabet, identity=identity)
        family, effects = fit.alignment, fit.mutations()
        # The gap's code also stands for an unknown residue.
        wild_type = family.spelled(family.reference).replace("-", "X")
        rows = [
            (f"{old}{position}{new}", position, old, new, effect)
            for position, old, row, allowed in zip(
                family.positions.tolist(), wild_type, effects.tolist(), letters_of(family), strict=True
            )
            for new, effect in compress(zip(family.alphabet, row, strict=True), allowed)
            if new not in ("-", old)
        ]
        records = Records("mutations", ("mutation", "position", "wild_type", "mutant", "effect"), rows, fit.summary)
        outputs.write(records, fit, draw=lambda: cavity.plot_mutations(effects, family))
    if json:
        return print(format_records_json(records), end="")
    ranked = [(name, f"{effect:+.3f}") for name, *_, effect in sorted(rows, key=lambda row: row[-1])]
    ends = zip(ranked[:_SHOWN_AT_EACH_END], ranked[::-1], strict=False)
    print_table([("least tolerated", "effect", "best tolerated", "effect"), *(worst + best for worst, best in ends)])
    return print(f"Changes in log weight. Write all {len(rows):,} with -o FILE or --json.")
