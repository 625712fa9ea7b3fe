"""Which targets are worth their pauses, and how many of the passes each gets."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from warplens.record.schedule.targets import (
    MEASURE_ALL_UP_TO,
    SPORADIC_STEPS,
    Target,
    is_worth_patching,
)

# 95% is promised. One kernel more now costs a tenth of another round of passes when shares drift.
_SHARE_LEFT_OUT, _LEAST_LEFT_OUT = 0.04, 0.01
_SHARE_LEFT_OUT_IN_THE_END = 0.048
_RARE_GAP_FACTOR = 4

# What pauses cost (H100): a counted launch with its drain, a change of pass, a session with its
# plans, and patching a kernel.
_LAUNCH_SECONDS, _PASS_SECONDS, _SESSION_SECONDS, _PATCH_SECONDS = 0.0014, 0.03, 0.5, 0.01
_USUAL_BUDGET_SECONDS = 2.0
_ESSENTIAL_PART_OF_A_BUDGET = 0.55
_MOST_PATCHED = 24
# A function has a verdict once half of its time has.
_SHARE_OF_A_FUNCTION = 0.6
_ENOUGH, _ENOUGH_PAST_THE_BUDGET = 0.95, 0.93
_AIM = 0.97
_PLANS_FOR_VERDICTS = 2
_SHARE_OF_A_NEW_PHASE = 0.25
_SHARE_TO_OPEN_AGAIN = 0.05


def in_full(repeating: list[Target], one_offs: list[float], all_kernels: bool) -> list[Target]:
    """Every pass, for all kernels if they are few and otherwise for 95% of the time."""
    many = len(repeating) + len(one_offs) > MEASURE_ALL_UP_TO and not all_kernels
    targets = repeating
    if many:
        total = sum(target.total_ns for target in repeating) + sum(one_offs)
        targets = _largest(repeating, _SHARE_LEFT_OUT)
        # Shares shift a little with every step, which must not start another round of passes.
        counted = sum(t.total_ns for t in repeating if t.begun and (not any(t.needs) or t.is_live))
        if counted >= total * (1 - _SHARE_LEFT_OUT_IN_THE_END):
            targets = [target for target in _largest(repeating, _LEAST_LEFT_OUT) if target.begun]
        elif counted and not any(any(t.needs) and t.is_live for t in targets):
            # Work that has stopped cannot be counted any more, so other kernels make up for it.
            lost = sum(one_offs) + sum(target.total_ns for target in targets if any(target.needs))
            targets = _largest(repeating, max(_SHARE_LEFT_OUT - lost / total, _LEAST_LEFT_OUT))
    _mark_rare(targets)
    return targets


def _largest(targets: list[Target], left_out: float) -> list[Target]:
    ranked = sorted(targets, key=lambda target: -target.total_ns)
    covered = np.cumsum([0, *(target.total_ns for target in ranked)])
    return ranked[: np.searchsorted(covered, covered[-1] * (1 - left_out))]


def _mark_rare(targets: list[Target]) -> None:
    by_gap = sorted(targets, key=lambda target: target.gap)
    if by_gap:
        weights = np.cumsum([target.total_ns for target in by_gap])
        usual_gap = by_gap[int(np.searchsorted(weights, weights[-1] / 2))].gap
        for target in targets:
            target.rare = target.gap > _RARE_GAP_FACTOR * usual_gap


@dataclass(frozen=True)
class _Grant:
    beyond_essentials: bool
    patching: bool
    leads: bool = True


class Tiers:
    """Within a budget: a bound for nearly all of a step's time, and every pass for the largest.

    A round's targets are settled when it begins, since each latecomer would open the passes again.
    """

    def __init__(self, budget_seconds: float | None) -> None:
        self._is_strict = budget_seconds is not None
        self._budget = _USUAL_BUDGET_SECONDS if budget_seconds is None else budget_seconds
        self._grants: dict[Hashable, _Grant] = {}
        self._plans = 0

    def choose(
        self, targets: list[Target], period: int, paused_seconds: float, closed_passes: set[int]
    ) -> list[Target]:
        targets = sorted((t for t in targets if t.recent_ns), key=lambda t: -t.recent_ns)
        total = sum(target.recent_ns for target in targets)
        # A shape whose kinds of work are told apart anew keeps its place in the round.
        for target in targets:
            if target.key not in self._grants and (grant := self._grants.get(target.shape)):
                self._grants[target.key] = grant
        steady = [t for t in targets if t.gap <= SPORADIC_STEPS * period and t.is_live]
        new = sum(t.recent_ns for t in steady if t.key not in self._grants and any(t.needs))
        if new > _SHARE_OF_A_NEW_PHASE * total:
            # A phase of its own gets a budget of its own, unless the user has set one.
            self._begin_round(targets, steady, self._budget - paused_seconds * self._is_strict)
        regular = {target.key for target in steady}
        leaders = {t.key for t in steady if any(self._needs(t)) and self._grants[t.key].leads}
        past = paused_seconds > self._budget
        enough = total * (_ENOUGH_PAST_THE_BUDGET if past else _ENOUGH)
        lacks_verdicts = _judged(targets, leaders | _with_essentials(targets)) < enough
        if lacks_verdicts and not self._is_strict:
            # Shares shift as more sizes come by.
            for target in _for_verdicts(targets, leaders | _with_essentials(targets), _AIM, np.inf):
                self._grants.setdefault(target.key, _Grant(False, False, leads=False))

        self._plans += 1
        chosen = []
        for target in targets:
            target.needs = self._needs(target)
            if target.key not in leaders:
                # It takes the passes that it finds open, and opens them once the leaders are done.
                target.follows = True
                if target.key not in regular:
                    target.in_bursts, target.gap, target.chance = True, target.burst_gap, 1
            # Work that only some steps have needs many steps, so details wait for its verdicts.
            if target.follows or (lacks_verdicts and self._plans <= _PLANS_FOR_VERDICTS):
                target.needs[target.passes.essential :] = []
            if lacks_verdicts or not target.follows:
                chosen.append(target)
        if not self._is_strict:
            _leave_closed(chosen, closed_passes, _SHARE_TO_OPEN_AGAIN * total)
        return chosen

    def _needs(self, target: Target) -> list[int]:
        if (grant := self._grants.get(target.key)) is None:
            return []
        passes = target.passes
        return [
            launches
            * (
                index < passes.essential
                or (grant.patching if index in passes.patching else grant.beyond_essentials)
            )
            for index, launches in enumerate(target.needs)
        ]

    def _begin_round(self, targets: list[Target], steady: list[Target], seconds: float) -> None:
        passes, self._plans = targets[0].passes, 0
        seconds -= _SESSION_SECONDS + passes.essential * _PASS_SECONDS
        # Verdicts come first, so without a stated budget they may overdraw it.
        limit = max(seconds, 0) if self._is_strict else np.inf
        chosen = _for_verdicts(targets, _with_essentials(targets), 1 - _SHARE_LEFT_OUT, limit)
        taken = {target.key for target in chosen}
        spent = sum(map(_essential_seconds, chosen))
        room = seconds * (_ESSENTIAL_PART_OF_A_BUDGET if passes.essential < passes.count else 1)
        largest = _share(targets, 1 - _SHARE_LEFT_OUT)
        for target in largest:
            if target.key not in taken and spent + _essential_seconds(target) <= room:
                chosen.append(target)
                spent += _essential_seconds(target)
        self._grant(chosen, _Grant(False, False))

        others = passes.count - passes.essential
        seconds -= spent + others * _PASS_SECONDS
        each = max(others * _LAUNCH_SECONDS, 1e-9)
        patch = _PATCH_SECONDS * bool(passes.patching)
        count = int(max(seconds / (each + patch), (seconds - _MOST_PATCHED * patch) / each))
        if not self._is_strict:
            count = max(count, _MOST_PATCHED)
        regular = {target.key for target in steady} & {target.key for target in chosen}
        fuller = _one_of_each_first([t for t in targets if t.key in regular])[: max(count, 0)]
        self._grant(fuller, _Grant(True, False))
        patched = [t for t in fuller if is_worth_patching(t.signature, t.duration_ns)]
        self._grant(patched[:_MOST_PATCHED], _Grant(True, True))

    def _grant(self, targets: list[Target], grant: _Grant) -> None:
        for target in targets:
            self._grants[target.key] = grant
            if not target.sizes[1]:
                self._grants[target.shape] = grant


def _leave_closed(targets: list[Target], closed_passes: set[int], least_ns: float) -> None:
    """A small latecomer's details would cost as many changes of pass as all the others' did."""
    for index in closed_passes:
        takers = [
            target
            for target in targets
            if target.passes.essential <= index < len(target.needs) and target.needs[index]
        ]
        if sum(target.recent_ns for target in takers) < least_ns:
            for target in takers:
                target.needs[index] = 0


def _essential_seconds(target: Target) -> float:
    return sum(target.needs[: target.passes.essential]) * _LAUNCH_SECONDS


def _with_essentials(targets: list[Target]) -> set[Hashable]:
    return {target.key for target in targets if target.has_essentials}


def _share(ranked: list[Target], share: float) -> list[Target]:
    covered = np.cumsum([0, *(target.recent_ns for target in ranked)])
    return ranked[: np.searchsorted(covered, covered[-1] * share)]


def _functions(ranked: list[Target]) -> list[list[Target]]:
    by_function = defaultdict(list)
    for target in ranked:
        by_function[target.family.function].append(target)
    return sorted(by_function.values(), key=lambda own: -sum(t.recent_ns for t in own))


def _judged(targets: list[Target], done: set[Hashable]) -> float:
    """The time of the functions that have a verdict."""
    times = [
        (sum(t.recent_ns for t in own), sum(t.recent_ns for t in own if t.key in done))
        for own in _functions(targets)
    ]
    return sum(whole for whole, known in times if known >= _SHARE_OF_A_FUNCTION * whole)


def _for_verdicts(
    ranked: list[Target], done: set[Hashable], share: float, seconds: float
) -> list[Target]:
    """The fewest that give verdicts to functions with this share of the time."""
    left = share * sum(target.recent_ns for target in ranked) - _judged(ranked, done)
    chosen: list[Target] = []
    for own in _functions(ranked):
        whole = sum(target.recent_ns for target in own)
        lacking = _SHARE_OF_A_FUNCTION * whole - sum(t.recent_ns for t in own if t.key in done)
        if lacking <= 0 or left <= 0:
            continue
        left -= whole
        for target in (target for target in own if target.key not in done):
            if lacking > 0 and (seconds := seconds - _essential_seconds(target)) >= 0:
                chosen.append(target)
                lacking -= target.recent_ns
    return chosen


def _one_of_each_first(ranked: list[Target]) -> list[Target]:
    """A function's later shapes add less, so each counts for half as much as the one before."""
    worth = {
        target.key: sum(t.recent_ns for t in own[rank:]) / 2**rank
        for own in _functions(ranked)
        for rank, target in enumerate(own)
    }
    return sorted(ranked, key=lambda target: -worth[target.key])
