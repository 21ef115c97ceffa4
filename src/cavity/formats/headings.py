"""Which column of a table is which. One that is neither known, mapped nor ignored is refused by name."""

import re
import unicodedata
from collections.abc import Collection, Hashable, Mapping, Sequence

from cavity.errors import InputError

Columns = Mapping[str, Sequence[str]]
"""Each column that a reader uses, and the headings that it may have, as `folded` spells them."""
Renames = Mapping[str, str | None]
"""A user's `columns=`: from a heading to the column that it is, or to None to ignore it. "*" is every unknown one."""

OTHERS = "*"
_REMARKS = re.compile(r"(note|remark|comment)s?")
_ROW_NUMBERS = re.compile(r"(unnamed_0|index|row|row_?id|row_?names)?")


def folded(heading: object) -> str:
    """Without case, line breaks or punctuation.

    >>> folded("Duration\\n(min)")
    'duration_min'
    """
    return "_".join(re.findall(r"[^\W_]+|%", unicodedata.normalize("NFKC", str(heading)).casefold()))


def renamed(headings: Sequence[Hashable], columns: Renames | None) -> dict[int, str | None]:
    """What `columns` says of each heading that it names, exactly or else once folded, by the heading's place."""
    if not isinstance(columns, Mapping | None):
        raise InputError("columns must map headings to columns, or to None to ignore them: {'hours': None}.")
    exact, found = list(map(str, headings)), dict[int, str | None]()
    for key, name in (columns or {}).items():
        spellings, wanted = (exact, str(key)) if str(key) in exact else (list(map(folded, exact)), folded(key))
        found |= {place: name for place, each in enumerate(spellings) if each == wanted and key != OTHERS}
    return found


def require_headings(columns: Renames | None, headings: Sequence[Hashable]) -> None:
    """A misspelt key would leave its column in use."""
    for key in columns or ():
        if key != OTHERS and not renamed(headings, {key: None}):
            raise InputError(f"There is no column {key!r} to map or ignore. The headings are {listed(headings)}.")


def recognised(headings: Sequence[Hashable], known: Columns, columns: Renames | None) -> dict[int, str | None]:
    """The column that each place holds, or None if it is to be ignored. Unknown headings are left out."""
    names = {spelling: name for name, spellings in known.items() for spelling in (name, *spellings)}
    found = {place: names[key] for place, key in enumerate(map(folded, headings)) if key in names}
    mapped = {place: name and names.get(folded(name), "") for place, name in renamed(headings, columns).items()}
    return found | {place: name for place, name in mapped.items() if name != ""}


def assigned(
    headings: Sequence[Hashable],
    filled: Sequence[bool],
    required: Columns,
    optional: Columns,
    columns: Renames | None,
    idle: Collection[str],
) -> dict[str, int]:
    """The place of each column that is used."""
    known, places = {**required, **optional}, dict[str, int]()
    found = recognised(headings, known, columns)
    for place in renamed(headings, columns).keys() - found.keys():
        raise InputError(f"The column {headings[place]!r} can be mapped only to one of {', '.join(known)}.")
    for place, name in found.items():
        if name and places.setdefault(name, place) != place:
            raise InputError(
                f"More than one column could be {name}: {listed([headings[places[name]], headings[place]])}. "
                f"Keep one. {_how_to_ignore(headings[place])}"
            )
    if missing := [name for name in required if name not in places]:
        raise InputError(
            f"The table needs the columns {', '.join(required)}, and its headings are {listed(headings)}. Say which "
            f"is {missing[0]} with columns={{'HEADING': {missing[0]!r}}} (--column HEADING={missing[0]}), or add a "
            "header if there is none."
        )
    for place, key in enumerate(map(folded, headings)):
        is_idle = key in idle or is_aside(key, place)
        if filled[place] and not (place in found or is_idle or OTHERS in (columns or ())):
            raise _unknown(headings[place] if key else None, place, [name for name in known if name not in places])
    return places


def is_for_remarks(heading: object) -> bool:
    return bool(_REMARKS.fullmatch(folded(heading)))


def is_aside(heading: object, place: int) -> bool:
    """Whether a column holds remarks, or the rows' numbers."""
    return is_for_remarks(heading) or (place == 0 and bool(_ROW_NUMBERS.fullmatch(folded(heading))))


def listed(headings: Sequence[Hashable]) -> str:
    return ", ".join(repr(str(heading)[:40]) for heading in headings[:12]) + ", ..." * (len(headings) > 12) or "none"


def _how_to_ignore(heading: Hashable) -> str:
    return f"Ignore it with columns={{{heading!r}: None}} (--column {f'{heading}=ignore'!r})."


def _unknown(heading: Hashable, place: int, free: list[str]) -> InputError:
    if heading is None:
        return InputError(f"Column {place + 1} has no heading. Give it one. Or: {_how_to_ignore(OTHERS)}")
    mapping = (
        f" Or map it with columns={{{heading!r}: NAME}} (--column {f'{heading}=NAME'!r}), where NAME is one of "
        f"{', '.join(free)}."
    )
    return InputError(
        f"The column {heading!r} is not known, and could change the answer. {_how_to_ignore(heading)}"
        + mapping * bool(free)
    )
