"""A fitted Ising model as a short table."""

from collections import Counter

import numpy as np

from cavity.cli.terminal import print_table
from cavity.learning.ising.fit import Intervals, IsingFit, MomentCheck
from cavity.text import printable

_MOST_COUPLINGS = 15
_MOST_CODINGS = 4


def print_fit(fit: IsingFit, intervals: Intervals | None, check: MomentCheck | None) -> None:
    assert fit.data is not None
    data, penalties = fit.data, {name: getattr(fit.settings, name) for name in ("l2", "l1", "pseudocount")}
    how = [fit.method, fit.details, *(f"{name} {value:.3g}" for name, value in penalties.items() if value)]
    rows = [("data", f"{len(data.cells):,} rows of {len(fit.h):,} variables")]
    for (down, up), count in Counter(data.coding).most_common(_MOST_CODINGS):
        down, up = (f"{value:g}" if isinstance(value, float) else printable(value, 20) for value in (down, up))
        rows.append(("coding", f"{down} is -1 and {up} is +1, in {count:,} columns"))
    if data.missing:
        rows.append(("missing", f"{data.missing:,} cells; the rest of their rows is used"))
    rows.append(("method", ", ".join(filter(None, how))))
    if check:
        errors = (
            f"means {check.mean_error:.2g}, covariances {check.covariance_error:.2g} (sampling noise {check.noise:.2g})"
        )
        rows.append(("model - data", errors))
    print_table(rows)
    print()

    pairs = np.argwhere(np.triu(fit.J))
    table = [["i", "j", "coupling", "95% interval" if intervals else ""]]
    for i, j in pairs[np.argsort(-abs(fit.J[tuple(pairs.T)]), kind="stable")[:_MOST_COUPLINGS]].tolist():
        span = "{:+.4f} to {:+.4f}".format(*intervals.J[:, i, j]) if intervals else ""
        table.append([printable(fit.variables[i], 30), printable(fit.variables[j], 30), f"{fit.J[i, j]:+.4f}", span])
    print_table(table)
    print(
        f"The strongest of {len(pairs):,} couplings that are not 0. Write all, and the fields, with -o FILE or --json."
    )
