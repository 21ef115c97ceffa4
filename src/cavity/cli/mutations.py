"""`cavity mutations`."""

from typing import Annotated

import cavity
from cavity.cli import options
from cavity.cli.terminal import print_table, showing_progress

_SHOWN_AT_EACH_END = 10


def mutations(
    path: options.Alignment,
    method: options.PottsMethod = "pseudolikelihood",
    focus: options.Focus = None,
    alphabet: options.Alphabet = "auto",
    identity: options.Identity = 0.8,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json")] = None,
    plot: options.Plot = None,
) -> None:
    """The predicted effect of every single substitution in the focus sequence, or else in the consensus."""
    from cavity.cli.outputs import Outputs
    from cavity.formats.records import Records, format_records_json, records_formatter_for

    outputs = Outputs(output, records_formatter_for, plot, [path])
    with showing_progress():
        fit = cavity.learn_potts(path, method, focus=focus, alphabet=alphabet, identity=identity)
        family, effects = fit.alignment, fit.mutations()
        # The gap's code also stands for an unknown residue.
        wild_type = family.spelled(family.reference).replace("-", "X")
        rows = [
            (f"{old}{position}{new}", position, old, new, effect)
            for position, old, row in zip(family.positions.tolist(), wild_type, effects.tolist(), strict=True)
            for new, effect in zip(family.alphabet, row, strict=True)
            if new not in ("-", old)
        ]
        records = Records("mutations", ("mutation", "position", "wild_type", "mutant", "effect"), rows, fit.summary)
        outputs.write(records, draw=lambda: cavity.plot_mutations(effects, family))
    if json:
        return print(format_records_json(records), end="")
    ranked = [(name, f"{effect:+.3f}") for name, *_, effect in sorted(rows, key=lambda row: row[-1])]
    ends = zip(ranked[:_SHOWN_AT_EACH_END], ranked[::-1], strict=False)
    print_table([("least tolerated", "effect", "best tolerated", "effect"), *(worst + best for worst, best in ends)])
    return print(f"Changes in log weight. Write all {len(rows):,} with -o FILE or --json.")
