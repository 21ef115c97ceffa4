"""The marginal mode: max over some variables of the sum over the others, which must therefore be eliminated first."""

import math
from itertools import count

import numpy as np

from cavity.inference.buckets.bounds import MiniBuckets
from cavity.inference.buckets.greedy import LEAST_FILL, SMALLEST_TABLE, Rule, eliminate
from cavity.inference.buckets.numbers import Potentials, load, numbers_for
from cavity.inference.buckets.order import any_order
from cavity.inference.buckets.passes import bytes_needed, pass_up
from cavity.inference.buckets.tree import BucketTree, Structure
from cavity.inference.mode.incumbent import Found, Incumbent, anytime, start, typical_range, until
from cavity.inference.mode.mini_buckets import MaximumBound, tree_within
from cavity.inference.mode.neighbourhoods import Neighbourhoods, entries_for, restricted
from cavity.inference.mode.objective import objective_of, weigh
from cavity.inference.mode.solve import limits, solve
from cavity.model.factor_graph import FactorGraph
from cavity.model.mode import Mode
from cavity.model.variables import Variables
from cavity.numerics.arrays import Flags, Ints
from cavity.numerics.memory import fits_in_memory
from cavity.numerics.progress import quietly, report

# Above any score of a greedy order that could be afforded.
_AFTER_THE_SUMS = 1e6
_WORTH_ORDERING = 2.0**50
_BOUND_ENTRIES, _MOST_BOUND_ENTRIES, _MATCHING_PASSES = 2.0**21, 2.0**27, 4
# The sum over the others is done many times, and so gets this share of the limit of elimination.
_SHARE_OF_A_SUM = 2.0**-5
_PATIENCE, _SEARCH_ENTRIES = 20, 2.0**28
# Of the seconds.
_SHARE_OF_JOINT_MODE = 0.25
_NOT_SUMMED = " (its log weight is a lower bound)"


def marginal_mode(model: FactorGraph, chosen: Ints, variables: Variables, seconds: float | None, seed: int) -> Mode:
    # The variables that a wide noisy-MAX adds are summed out with the rest.
    whole = model.decomposed
    objective, flags = objective_of(whole), np.zeros(len(whole.variables), np.bool_)
    flags[chosen] = True
    potentials = objective.potentials
    is_maximised = objective.restrict(np.repeat(flags, whole.cardinalities))[potentials.fields.starts[:-1]]
    with anytime(potentials, seconds) as best:
        if seconds:
            # So far the state and the bound are those of the joint mode.
            log_terms = np.log(potentials.fields.lengths[~is_maximised]).sum()
            best.found = best.found._replace(source=best.found.source + _NOT_SUMMED)
            best.bound = best.bound._replace(value=best.bound.value + log_terms)
        most_entries = limits(seconds).max_entries
        order = _sums_first(potentials.structure, is_maximised, LEAST_FILL)
        if tree := _affordable(potentials.structure, order, most_entries):
            found = _eliminated(tree, potentials, is_maximised, "elimination")
            best.found, best.is_exact = found, True
            best.limit(found.log_weight, "elimination")
        else:
            _Search(best, is_maximised, most_entries * _SHARE_OF_A_SUM, seed).run(order, seconds)
    return best.as_mode(model, objective, variables, chosen)


def _sums_first(structure: Structure, is_maximised: Flags, score: int) -> Ints:
    rule = Rule(score, np.ones(len(structure.free)), _AFTER_THE_SUMS * is_maximised[structure.free])
    order = eliminate(*structure, rule, _WORTH_ORDERING)
    variables = order.variables if order.entries <= _WORTH_ORDERING else any_order(structure, _BOUND_ENTRIES)
    return variables[np.argsort(is_maximised[variables], kind="stable")]


def _affordable(structure: Structure, order: Ints, most_entries: float) -> BucketTree | None:
    # An unsplit tree of a wide order would itself be huge.
    tree = structure.tree(order, most_entries)
    return (
        tree
        if not tree.is_split and tree.entries.sum() <= most_entries and fits_in_memory(bytes_needed(tree))
        else None
    )


def _eliminated(tree: BucketTree, potentials: Potentials, is_maximised: Flags, source: str) -> Found:
    """The other variables take likely states."""
    exact = MaximumBound(tree, potentials, is_maximised)
    state = exact.decode()
    return Found(state, exact.bound, weigh(potentials, state)[1] + abs(exact.bound), source)


class _Search:
    """Candidates come from mini-buckets and from the joint mode, and are then improved exactly in narrow parts."""

    def __init__(self, best: Incumbent, is_maximised: Flags, most_entries: float, seed: int) -> None:
        self._best, self._is_maximised, self._seed = best, is_maximised, seed
        structure = self._given(best.found.state).structure
        self._order = any_order(structure, most_entries)
        self._sum = _affordable(structure, self._order, most_entries)
        self._sets = Neighbourhoods(best.potentials, np.random.default_rng(seed))

    def _given(self, state: Ints) -> Potentials:
        return restricted(self._best.potentials, state, ~self._is_maximised)

    def run(self, order: Ints, seconds: float | None) -> None:
        best, potentials, spread = self._best, self._best.potentials, typical_range(self._best.potentials)
        for doublings in count() if seconds else [0]:
            entries = min(max(_BOUND_ENTRIES, entries_for(potentials)) * 4.0 ** min(doublings, 9), _MOST_BOUND_ENTRIES)
            bound = MaximumBound(tree_within(potentials.structure, order, entries), potentials, self._is_maximised)
            best.limit(bound.bound, "mini-buckets")
            bound.cool(min(spread, 4.0) or 1.0, _MATCHING_PASSES)
            best.limit(bound.bound, "mini-buckets")
            self._offer(bound.decode(), "mini-buckets", entries)
            if not doublings and not best.is_proved:
                joint, share = Incumbent(potentials), seconds and _SHARE_OF_JOINT_MODE * seconds
                start(joint)
                with until(share):
                    solve(joint, share, self._seed)
                self._offer(joint.found.state, "the joint mode", entries)
            if self._sum and not best.is_proved:
                self._improve(self._sum.entries.sum())
            if best.is_proved:
                break

    def _offer(self, state: Ints, source: str, entries: float) -> None:
        given, (joint, magnitude) = self._given(state), weigh(self._best.potentials, state)
        if self._sum:
            numbers = numbers_for(self._sum, given.factors)
            log_weight = load(self._sum, numbers, given) + pass_up(self._sum, numbers)
        else:
            lower = MiniBuckets(tree_within(given.structure, self._order, entries), given, is_upper=False)
            lower.tighten(3 * _MATCHING_PASSES)
            log_weight, source = max(lower.bound, joint), source + _NOT_SUMMED
        self._best.record(Found(state, log_weight, magnitude if math.isfinite(magnitude) else 0.0, source))

    def _improve(self, entries_of_sum: float) -> None:
        best, idle, limit = self._best, 0, 4 * entries_of_sum + 4 * entries_for(self._best.potentials)
        rounds = int(np.clip(_SEARCH_ENTRIES / limit, 10, 20 * _PATIENCE))
        for number, is_free in zip(range(rounds), self._sets, strict=False):
            report("Re-optimising narrow parts", number / rounds)
            part = restricted(best.potentials, best.found.state, is_free | ~self._is_maximised)
            structure = part.structure
            with quietly():
                tree = _affordable(
                    structure, np.append(self._order, structure.free[self._is_maximised[structure.free]]), limit
                )
                tree = _affordable(structure, _sums_first(structure, self._is_maximised, SMALLEST_TABLE), limit) or tree
                self._sets.adapt(tree is not None)
                if tree:
                    is_better = best.record(_eliminated(tree, part, self._is_maximised, "re-optimisation"))
                    idle = 0 if is_better else idle + 1
            if idle == _PATIENCE or best.is_proved:
                break
