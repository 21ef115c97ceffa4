"""What `risk` and `track` share: their options, their files, and the report on the terminal."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from cavity.cli.terminal import print_table, warn
from cavity.text import printable

if TYPE_CHECKING:
    from cavity.epidemic import Posterior
    from cavity.formats.files import Content, PathLike

Learn = Annotated[
    list[str] | None,
    Option(metavar="NAME", help="Learn transmission, detection, seeds or outside. Without --disease, all are learned."),
]
Tolerance = Annotated[float | None, Option(help="Stop when a sweep moves no probability by more than this.")]
TransmissionsFile = Annotated[Path | None, Option(metavar="FILE", help="Write who infected whom: .csv or .json.")]
ChainsFile = Annotated[Path | None, Option(metavar="FILE", help="Draw the likely chains: .png, .svg or .pdf.")]

_MOST_NAMED, _LEAST_WRITTEN = 5, 1e-3
_ESTIMATES = {
    "transmission": ("fitted scale", "times the infectivity"),
    "detection": ("detection", "of infections end in a positive test"),
    "seeds": ("seeds", "of people were infected at the start"),
    "outside": ("outside", "of people are infected from outside each day"),
}


class RiskFiles:
    """Their names are checked at once, and their contents made later."""

    def __init__(
        self,
        output: list[Path] | None,
        plot: Path | None,
        transmissions: Path | None,
        chains: Path | None,
        inputs: list[Path | None],
    ) -> None:
        from cavity.cli.outputs import Outputs
        from cavity.epidemic.saving import risk_formatter_for, transmissions_formatter_for

        self._output, self._plot, self._transmissions, self._chains = output or [], plot, transmissions, chains
        self.are_traced = bool(transmissions or chains)
        Outputs(output, risk_formatter_for, plot, inputs)
        others = [*inputs, *self._output, plot]
        Outputs([transmissions] if transmissions else None, transmissions_formatter_for, chains, others)

    def contents(self, posterior: Posterior) -> dict[PathLike, Content]:
        import cavity
        from cavity.epidemic.saving import risk_formatter_for, transmissions_formatter_for
        from cavity.plots.pictures import picture_format, render

        files: dict[PathLike, Content] = {path: risk_formatter_for(path)(posterior) for path in self._output}
        if self._plot:
            files[self._plot] = render(cavity.plot_risk(posterior), picture_format(self._plot))
        table = posterior.transmissions(_LEAST_WRITTEN) if self.are_traced else None
        if self._transmissions and table is not None:
            files[self._transmissions] = transmissions_formatter_for(self._transmissions)(table)
        if self._chains:
            from cavity.plots.chains import plot_transmissions

            files[self._chains] = render(plot_transmissions(posterior, table), picture_format(self._chains))
        return files


def print_risks(posterior: Posterior, records: str, json: bool, is_traced: bool) -> None:
    from cavity.epidemic.saving import format_risk_json

    if not posterior.converged:
        warn("Warning: belief propagation did not converge. This is its last iterate, not an answer.")
    if strangers := posterior.without_contacts:
        names = ", ".join(printable(each, 30) for each in strangers[:_MOST_NAMED]) + ", ..." * (
            len(strangers) > _MOST_NAMED
        )
        warn(f"Note: {len(strangers):,} of the tested people have no contacts ({names}). Check how ids are spelled.")
    if json:
        return print(format_risk_json(posterior), end="")
    print_table(_summary(posterior, records, is_traced))
    print()
    rows = [
        [printable(person, 30), f"{score:.4f}", f"{infected:.4f}", why]
        for person, score, infected, why in posterior.whom_to_test().rows()
    ]
    print_table([["whom to test", "score", "infected", "why"], *rows])
    return print("Known positives are left out. Write everyone with -o FILE or --json.")


def _summary(posterior: Posterior, records: str, is_traced: bool) -> list[tuple[str, str]]:
    period, ever = posterior.period, 1 - posterior.susceptible[:, -1]
    since = f" from {period.start:%Y-%m-%d}" if period.start else ""
    rows = [("records", records), ("period", f"{period.days:,} {'days' if period.step == 1 else 'steps'}{since}")]
    rows += [("method", posterior.method)]
    rows += [] if posterior.log_likelihood is None else [("log P(tests)", f"{posterior.log_likelihood:.6g}")]
    for name, (value, low, high, determined) in posterior.estimates.items():
        label, unit = _ESTIMATES[name]
        doubt = "" if determined else "; the records do not determine it"
        rows.append((label, f"{value:.2g} {unit} (95%: {low:.2g} to {high:.2g}{doubt})"))
    rows += [("infected now", f"{posterior.state()[:, 1].sum():.1f} expected")]
    known = posterior.known_positive
    rows += [("hidden", f"{ever[~known].sum():.1f} infections expected, besides {known.sum():,} known")]
    if is_traced and not period.first_day:
        likeliest = [f"{printable(person, 30)} {chance:.2f}" for person, chance in posterior.patient_zero()[:3]]
        rows += [("patient zero", f"{', '.join(likeliest)}; nobody in the records {posterior.no_patient_zero():.2f}")]
    return rows
