"""A table of risks on the terminal."""

from typing import TYPE_CHECKING

from cavity.cli.terminal import print_table, warn
from cavity.text import printable

if TYPE_CHECKING:
    from cavity.epidemic import Posterior

_MOST_SHOWN = 20


def print_risks(posterior: Posterior, records: str, scale: float | None, json: bool) -> None:
    from cavity.epidemic.saving import format_risk_json

    if not posterior.converged:
        warn("Warning: belief propagation did not converge. This is its last iterate, not an answer.")
    if json:
        return print(format_risk_json(posterior, scale), end="")
    period = posterior.period
    since = f" from {period.start:%Y-%m-%d}" if period.start else ""
    rows = [("records", records), ("period", f"{period.days:,} {'days' if period.step == 1 else 'steps'}{since}")]
    rows += [("method", posterior.method)]
    rows += [] if posterior.log_likelihood is None else [("log P(tests)", f"{posterior.log_likelihood:.6g}")]
    rows += [("fitted scale", f"{scale:.3g} times the infectivity")] if scale else []
    print_table([*rows, ("infected now", f"{posterior.state()[:, 1].sum():.1f} expected")])
    print()
    table = posterior.to_polars().head(_MOST_SHOWN)
    print_table(
        [table.columns, *([printable(person, 30), *(f"{p:.4f}" for p in rest)] for person, *rest in table.rows())]
    )
    return print("Highest score first. Write everyone with -o FILE or --json.")
