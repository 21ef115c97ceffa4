"""Which residue of a chain belongs to which column of an alignment."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cavity.model.alignment import Alignment, encode
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.memory import require_memory

# In nats, like the scores. Where residues are known to be missing a gap is nearly free, and their count breaks ties.
_OPEN, _EXTEND, _AT_A_BREAK = 3.5, 0.3, 0.01
_BACKGROUND_SHARE, _SHUFFLES, _MOST_ROWS = 0.2, 40, 2000


class Profile(NamedTuple):
    scores: Floats
    """The log odds of each letter at each place. Letter 0 is unknown, and scores 0."""
    filled: Floats
    """The share of sequences with a residue at each place, which is the share of a gap's cost there."""
    columns: Ints
    """The alignment's column at each place, or -1 for a residue of the focus that is an insert."""


class Match(NamedTuple):
    columns: Ints
    residues: Ints
    significance: float
    """The standard deviations by which the best local score passes those of the chain's shuffles."""


def profile_of(alignment: Alignment, favourite: int | None) -> Profile:
    """The sequence in the row `favourite` has half the weight."""
    codes, letters = alignment.codes[:: 1 + len(alignment.codes) // _MOST_ROWS], np.arange(len(alignment.alphabet))
    shares = np.array([(codes == letter).mean(axis=0) for letter in letters])
    if favourite is not None:
        shares = (shares + (alignment.codes[favourite] == letters[:, None])) / 2
    filled = 1 - shares[0]
    odds = ((len(letters) - 1) * shares + 1e-9) / (filled + 1e-9)
    places = abs(alignment.positions - alignment.positions[0])
    profile = Profile(np.zeros((len(letters), places[-1] + 1)), np.ones(places[-1] + 1), np.full(places[-1] + 1, -1))
    profile.scores[1:, places] = np.log(_BACKGROUND_SHARE + (1 - _BACKGROUND_SHARE) * odds[1:]) - (1 - filled)
    profile.filled[places], profile.columns[places] = filled, np.arange(len(places))
    return profile


def match(letters: str, alignment: Alignment) -> Match:
    """A space in `letters` is a residue that the structure lacks."""
    profile, spelled = profile_of(alignment, alignment.focus), np.frombuffer(letters.encode(), np.uint8)
    codes, is_missing = encode(spelled, alignment.alphabet), spelled == ord(" ")
    require_memory(40.0 * len(codes) * len(profile.filled), "Aligning this chain", "Use a shorter one.")
    columns, residues = _paired(profile, codes, is_missing)
    if alignment.focus is None:
        # The sequence most like the chain, often its own, knows best where the variable stretches lie.
        nearest = int((alignment.codes[:, columns] == codes[residues]).sum(axis=1).argmax())
        columns, residues = _paired(profile_of(alignment, nearest), codes, is_missing)

    shuffles = np.tile(codes, (1 + _SHUFFLES, 1))
    shuffles[1:, ~is_missing] = np.random.default_rng(0).permuted(shuffles[1:, ~is_missing], axis=1)
    own, *others = np.max([row.best.max(axis=1) for row in _rows(profile, shuffles, is_missing, 0.0)], axis=0)
    return Match(columns, residues, (own - np.mean(others)) / (np.std(others) + 1e-9))


def _paired(profile: Profile, codes: Ints, is_missing: Ints) -> tuple[Ints, Ints]:
    places, residues = _trace(list(_rows(profile, codes[None], is_missing, -np.inf)), profile, is_missing)
    kept = (profile.columns[places] >= 0) & ~is_missing[residues]
    return profile.columns[places[kept]], residues[kept]


class _Row(NamedTuple):
    """The best scores of a chain up to one residue, against the profile up to each place."""

    paired: Floats
    inserted: Floats
    """Among those that leave this residue without a place."""
    best: Floats


def _gap_costs(profile: Profile, is_missing: bool) -> tuple[float, float, Floats, Floats]:
    """To open and to extend a gap in the profile; to open one in the chain after each place, and extend it from 0."""
    if is_missing:
        steps = np.arange(len(profile.filled) + 1)
        return _AT_A_BREAK, _AT_A_BREAK, 0.0 * steps, _AT_A_BREAK * steps
    return _OPEN, _EXTEND, _OPEN * np.append(profile.filled, 1), _EXTEND * np.append(0, profile.filled.cumsum())


def _rows(profile: Profile, chains: Ints, is_missing: Ints, floor: float) -> Iterator[_Row]:
    """Gotoh's recursion for several chains at once, with free ends. A floor of 0 makes it local."""
    best = np.zeros((len(chains), len(profile.filled) + 1))
    inserted, costs = best - np.inf, [_gap_costs(profile, flag) for flag in (False, True)]
    for letters, flag in zip(chains.T, is_missing.tolist(), strict=True):
        opening, extending, openings, extents = costs[flag]
        paired = np.zeros_like(best)
        paired[:, 1:] = np.maximum(best[:, :-1] + profile.scores[letters], floor)
        inserted = np.maximum(best - opening, inserted - extending)
        best = np.maximum(paired, inserted)
        best = np.maximum(best, np.maximum.accumulate(best - openings + extents, axis=1) - extents)
        yield _Row(paired, inserted, best)


def _trace(rows: list[_Row], profile: Profile, is_missing: Ints) -> tuple[Ints, Ints]:
    paired, inserted, best = np.array(rows)[:, :, 0].swapaxes(0, 1)
    residue, place = int(paired[:, -1].argmax()), len(profile.filled)
    if paired[-1].max() > paired[residue, place]:
        residue, place = len(rows) - 1, int(paired[-1].argmax())
    pairs, is_inserted = [], False
    while residue >= 0 and place > 0:
        opening, _, openings, extents = _gap_costs(profile, is_missing[residue])
        if not is_inserted:
            direct = np.maximum(paired[residue], inserted[residue])
            if best[residue, place] > direct[place] + 1e-9:
                place = int((direct - openings + extents)[:place].argmax())
            is_inserted = inserted[residue, place] > paired[residue, place]
        if is_inserted:
            is_inserted = inserted[residue, place] > best[residue - 1, place] - opening
        elif place:
            pairs.append((place := place - 1, residue))
        residue -= 1
    places, residues = np.array(pairs[::-1], np.int64).reshape(-1, 2).T
    return places, residues
