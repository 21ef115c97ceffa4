"""A fitted network, or a comparison of two, as a short table."""

import json
from collections import Counter
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np

from cavity.cli.outputs import Formatter, Outputs
from cavity.cli.terminal import print_table, showing_progress
from cavity.formats.files import for_extension
from cavity.formats.results import format_table, plain
from cavity.learning.networks.checking import MomentCheck
from cavity.learning.networks.fit import Intervals, NetworkFit
from cavity.learning.networks.groups import NetworkComparison, compare_networks
from cavity.text import printable

_MOST_EDGES = 15
_MOST_CODINGS = 6


def print_fit(fit: NetworkFit, intervals: Intervals | None, check: MomentCheck | None) -> None:
    assert fit.data is not None
    data, settings = fit.data, {name: getattr(fit.settings, name) for name in ("fdr", "l2", "l1", "pseudocount")}
    how = [fit.method, fit.details, *(f"{name} {value:.3g}" for name, value in settings.items() if value)]
    rows = [("data", f"{len(data.cells):,} rows of {len(fit.h):,} variables")]
    for (coding, is_ordered), count in Counter(zip(data.coding, data.ordered, strict=True)).most_common(_MOST_CODINGS):
        names = list(map(_shown, coding))
        text = (
            "{} is -1 and {} is +1".format(*names) if len(names) == 2 else (" < " if is_ordered else ", ").join(names)
        )
        rows.append(("coding", f"{printable(text, 80)}, in {count:,} column" + "s" * (count > 1)))
    if data.missing:
        rows.append(("missing", f"{data.missing:,} cells, taken to be missing at random"))
    rows.append(("method", ", ".join(filter(None, how))))
    if check:
        errors = f"means {check.mean_error:.2g}, covariances {check.covariance_error:.2g}"
        rows.append(("model - data", f"{errors} (sampling noise {check.noise:.2g})"))
    print_table(rows)
    print()

    pairs = np.argwhere(np.triu(fit.J))
    table = [["i", "j", "weight", *["error", "adjusted p"] * bool(fit.support), *["95% interval"] * bool(intervals)]]
    for i, j in pairs[np.argsort(-abs(fit.J[tuple(pairs.T)]), kind="stable")[:_MOST_EDGES]].tolist():
        table.append([printable(fit.variables[i], 30), printable(fit.variables[j], 30), f"{fit.J[i, j]:+.4f}"])
        if fit.support:
            p_value = fit.support.p_values[i, j]
            table[-1] += [f"{fit.support.errors[i, j]:.4f}", f"{p_value:.2g}" if p_value > 1e-16 else "< 1e-16"]
        if intervals:
            table[-1].append("{:+.4f} to {:+.4f}".format(*intervals.J[:, i, j]))
    if len(pairs):
        print_table(table)
    print(f"The strongest of {len(pairs):,} edges. Write all with -o FILE or --json." if len(pairs) else "No edges.")


def compare_groups(
    path: Path, by: str, options: dict[str, Any], output: list[Path] | None, plot: Path | None, as_json: bool
) -> None:
    formatters: dict[str, Formatter] = {".csv": format_table, ".json": _comparison_json}
    outputs = Outputs(output, lambda each: for_extension(each, formatters, "a comparison"), plot, [path])
    with showing_progress():
        comparison = compare_networks(path, by, **options)

        def draw() -> Any:
            from cavity.plots.networks import plot_groups

            return plot_groups(comparison)

        outputs.write(comparison, draw=draw)
    if as_json:
        return print(_comparison_json(comparison), end="")
    print(
        f"That the networks are the same: p = {comparison.p_value:.2g}, by {comparison.permutations:,} permutations\n"
    )
    pairs = list(zip(*comparison.columns().values(), strict=True))[:_MOST_EDGES]
    rows = [(printable(i, 30), printable(j, 30), f"{a:+.4f}", f"{b:+.4f}", f"{p:.2g}") for i, j, a, b, p in pairs]
    return print_table([("i", "j", *map(_shown, comparison.groups), "adjusted p"), *rows])


def _comparison_json(comparison: NetworkComparison) -> str:
    record = {name: getattr(comparison, name) for name in ("groups", "p_value", "permutations")}
    columns = {name: values.tolist() for name, values in comparison.columns().items()}
    record["pairs"] = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    return json.dumps(record, allow_nan=False, default=plain) + "\n"


def _shown(category: Hashable) -> str:
    return f"{category:g}" if isinstance(category, float) else printable(category, 20)
