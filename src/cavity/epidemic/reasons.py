"""Why someone may be infected, in words."""

from collections.abc import Callable

import numpy as np

from cavity.epidemic.ensemble import Ensemble
from cavity.epidemic.sources import sources_in
from cavity.epidemic.transmissions import OUTSIDE, tabulated
from cavity.model.tracing import NO_DAY
from cavity.numerics.arrays import Floats, Ints, group_by

_MOST_CONTACTS, _LEAST_SHARE = 2, 0.1


def reasons_for(
    ensemble: Ensemble, chosen: Ints, first_recent: int, ever_infected: Floats, name_day: Callable[[int], str]
) -> list[str]:
    """Their own records, and the recent transmissions to them and from them to a case, under the central rates.

    One to them comes with its share of their score, and one from them with its chance if they were infected.
    `first_recent` counts from the window's first day.
    """
    window, cases, run = ensemble.window, ensemble.window.all_cases(), ensemble.central()
    is_case = (cases.found != NO_DAY) | (cases.onsets != NO_DAY)
    sources = sources_in(run, np.union1d(chosen, np.flatnonzero(is_case)))
    sources.contacts[window.network.days < first_recent] = sources.outside[:, : max(first_recent + 1, 0)] = 0
    table = tabulated(ensemble, sources, 0.0)
    incoming, tests = group_by(table.infectees, window.people), group_by(window.tests.people, window.people)
    outgoing = group_by(np.where(is_case[table.infectees], table.sources + 1, 0), window.people + 1)

    def describe(other: int) -> str:
        if cases.found[other] != NO_DAY:
            return f"{ensemble.people[other]}, positive on {name_day(cases.found[other])}"
        if cases.onsets[other] != NO_DAY:
            return f"{ensemble.people[other]}, ill from {name_day(cases.onsets[other])}"
        return f"{ensemble.people[other]}, infected with probability {ever_infected[other]:.2g}"

    def link(person: int, row: int) -> str:
        source, day = table.sources[row], name_day(table.days[row])
        if source == person:
            return f"on {day} may have infected {describe(table.infectees[row])}"
        return "from outside the records" if source == OUTSIDE else f"on {day} met {describe(source)}"

    def explain(person: int) -> str:
        rows = np.append(incoming.row(person), outgoing.row(person + 1))
        recently = max(table.probabilities[incoming.row(person)].sum(), 1e-300)
        shares = table.probabilities[rows] / np.where(
            table.sources[rows] == person, ever_infected[person] + 1e-300, recently
        )
        top = np.argsort(-shares, kind="stable")[: np.clip(np.sum(shares >= _LEAST_SHARE), 1, _MOST_CONTACTS)]
        parts = [f"ill from {name_day(cases.onsets[person])}"] if cases.onsets[person] != NO_DAY else []
        parts += [f"{link(person, rows[k])} ({min(shares[k], 1):.0%})" for k in top]
        if len(own := window.tests.days[tests.row(person)]):
            parts.append(f"last negative on {name_day(own.max() + window.first_day)}")
        return "; ".join(parts)

    return list(map(explain, chosen))
