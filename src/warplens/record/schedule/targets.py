"""The work that rotation could count: a repeating shape's kinds, and pools of changing shapes."""

import functools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from warplens.analysis.advice.roles import role_of
from warplens.analysis.identity.features import PLACE, Features
from warplens.analysis.identity.kinds import Evidence, Places, split
from warplens.analysis.identity.likeness import is_uneven
from warplens.analysis.identity.rules import Condition, Rule, learn_rules, might_split, selects
from warplens.model.arrays import Indices, groups
from warplens.record.decode.spool import NONE
from warplens.record.schedule.families import Family, SizeClasses, threads
from warplens.record.schedule.gauges import Gauges
from warplens.record.schedule.history import Counted, Snapshot

MEASURE_ALL_UP_TO = 32
SPORADIC_STEPS = 1.3
"""Work with a longer gap is not in every step."""
_SHARE_TOO_SMALL_TO_SPLIT = 0.002
_KEPT_AT_EACH_END = 192
_LEAST_STEPS_OF_A_STEADY_SHAPE, _REGULAR, _EVEN = 3, 1.5, 1.1
_LEAST_CHANGING_SHAPES, _LEAST_LAUNCHES_OF_A_POOL = 3, 12
_LEAST_SHARE_OF_A_CLASS = 0.02
# A pool's error bars come from several launches in each pass that gives a bound.
_LAUNCHES_FOR_A_BAR = 3
_DRAWS_IN_A_STEP = 6
# A patched kernel runs up to 200 times as long (H200).
_LONGEST_PATCHED_NS = 400_000


def is_worth_patching(signature: str, duration_ns: float) -> bool:
    """Advice rests on SASS counters in the user's own kernels, and a step's FLOPs in products."""
    return duration_ns <= _LONGEST_PATCHED_NS or role_of(signature) in ("own", "product")


@dataclass(frozen=True)
class Passes:
    count: int = 0
    essential: int = 0
    patching: frozenset[int] = frozenset()
    in_place: frozenset[int] = frozenset()
    """Those that only a replay with a lead-in settles: restoring memory changes the cache."""
    gauges: Gauges | None = None


Saved = Mapping[int, bool]
"""The launches that await a replay, and whether each has a lead-in."""


@dataclass
class Target:
    key: Hashable
    """The same from plan to plan."""
    family: Family
    signature: str
    passes: Passes
    needs: list[int]
    begun: bool
    total_ns: float
    recent_ns: float
    duration_ns: float
    gap: int
    burst_gap: int
    """Between its launches in a step that has them."""
    since_seen: int
    replayed: bool = False
    rare: bool = False
    follows: bool = False
    in_bursts: bool = False
    shape: int = NONE
    rule: Rule = ()
    sizes: tuple[int, int] = (0, 0)
    other_shapes: list[int] = field(default_factory=list)
    chance: float = 1
    gauged_launch: int = NONE

    @property
    def is_live(self) -> bool:
        return self.since_seen <= 2 * self.gap

    @property
    def has_essentials(self) -> bool:
        return not any(self.needs[: self.passes.essential])

    def order(self) -> dict[str, object]:
        """As the collector's TargetOrder."""
        own = "shape needs gap since_seen other_shapes chance gauged_launch"
        own += " rare follows in_bursts replayed"
        return {
            **{name: getattr(self, name) for name in own.split()},
            **self.family._asdict(),
            "least_threads": self.sizes[0],
            "most_threads": self.sizes[1],
            "conditions": [vars(condition) for condition in self.rule],
            "duration": round(self.duration_ns),
        }


@dataclass
class _Learnt:
    rules: list[Rule] = field(default_factory=lambda: [()])
    at: int = 0


class Targets:
    def __init__(self, all_kernels: bool) -> None:
        self._all_kernels = all_kernels
        self._learnt: dict[int, _Learnt] = defaultdict(_Learnt)
        self._classes = SizeClasses()

    def find(
        self, seen: Snapshot, passes: Mapping[int, Passes], saved: Saved
    ) -> tuple[list[Target], list[float]]:
        """The targets, and the times of shapes that ran once."""
        self._seen, self._history, self._saved = seen, seen.history, saved
        self._passes = defaultdict(Passes, passes)
        self._in_a_model = seen.keeps_to_its_loop and len(seen.rows_of_shape) > MEASURE_ALL_UP_TO
        self._total_ns = float(seen.times.sum())
        events = self._history.spool.events
        barred = {
            e["shape"]
            for e in events["uncounted"]
            if e["reason"] in ("collective", "green-context")
        }
        by_family: dict[int, list[int]] = defaultdict(list)
        for shape in seen.rows_of_shape.keys() - barred:
            by_family[self._history.family_of_shape[shape]].append(shape)
        targets: list[Target] = []
        one_offs: list[float] = []
        for number, shapes in by_family.items():
            family = self._history.families[number]
            pooled = self._changing(shapes)
            pooled |= self._of_an_epoch(set(shapes) - pooled)
            for shape in sorted(set(shapes) - pooled):
                if len(rows := seen.rows_of_shape[shape]) == 1:
                    one_offs.append(float(seen.times[rows[0]]))
                elif (kinds := self._kinds(family, shape, rows)) is None:
                    pooled.add(shape)
                else:
                    targets += kinds
            if pooled:
                targets += self._pools(family, pooled, sorted(set(shapes) - pooled))
        return targets, one_offs

    def _changing(self, shapes: list[int]) -> set[int]:
        """Those that do not come back regularly, if the function has several such."""
        rows = self._seen.rows_of_shape
        if self._in_a_model:
            # Even one: a function that some sizes choose has another shape when it comes back.
            changing = {shape for shape in shapes if not self._is_in_every_step(rows[shape])}
            return changing if any(len(self._steady(rows[s])) for s in changing) else set()
        if len(shapes) < _LEAST_CHANGING_SHAPES:
            return set()
        steps = {shape: self._steps_with(rows[shape]) for shape in shapes}
        changing = {shape for shape in shapes if not _is_regular(steps[shape])}
        if len(changing) < _LEAST_CHANGING_SHAPES:
            return set()
        launches = sum(len(rows[shape]) for shape in changing)
        spread = len(np.unique(np.concatenate([steps[shape] for shape in changing])))
        # A few shapes in no order come back often enough for their own passes.
        recur = (
            np.median([len(steps[shape]) for shape in changing]) >= _LEAST_STEPS_OF_A_STEADY_SHAPE
        )
        few = (
            launches < _LEAST_LAUNCHES_OF_A_POOL
            and len(self._seen.rows_of_shape) <= MEASURE_ALL_UP_TO
        )
        if (
            few
            or spread < _LEAST_STEPS_OF_A_STEADY_SHAPE
            or (recur and len(self._seen.rows_of_shape) <= MEASURE_ALL_UP_TO)
        ):
            return set()
        return changing

    def _of_an_epoch(self, shapes: set[int]) -> set[int]:
        """Many that come back regularly but seldom, as when data is read in a fixed order."""
        if self._all_kernels or len(shapes) <= MEASURE_ALL_UP_TO:
            return set()
        positions, longest = self._history.positions, SPORADIC_STEPS * self._seen.period
        seldom = {
            shape
            for shape in shapes
            if np.ptp(positions[rows := self._seen.rows_of_shape[shape]])
            > longest * (len(rows) - 1)
        }
        return seldom if len(seldom) > MEASURE_ALL_UP_TO else set()

    def _steady(self, rows: Indices) -> Indices:
        return rows[self._history.positions[rows] >= self._seen.steady_start]

    def _is_in_every_step(self, rows: Indices) -> bool:
        """Or in every nth, as an optimizer is."""
        rows, seen = self._steady(rows), self._seen
        if not len(rows):
            return False
        positions, period = self._history.positions[rows], seen.period
        # The program waits for thousands of these, and most shapes come in a single step.
        edges = np.concatenate(([seen.steady_start], positions, [self._history.now]))
        gaps = edges[1:] - edges[:-1]
        if (longest := gaps[-_KEPT_AT_EACH_END:].max()) <= SPORADIC_STEPS * period:
            return True
        if positions[-1] - positions[0] <= period:
            return False
        turns = gaps[1:-1][gaps[1:-1] > period / 2]
        return bool(len(turns) > 2 and longest <= _EVEN * turns.min())

    def _steps_with(self, rows: Indices) -> Indices:
        """The numbers of the steps in which these launches lie."""
        positions = self._history.positions[rows]
        period = self._seen.period
        if positions[-1] - positions[0] < period:
            return positions[:1] // period
        steps = (positions - positions[0] + period // 8) // period
        return np.unique(steps + positions[0] // period)

    def _target(
        self, key: Hashable, family: Family, rows: Indices, counted: list[Counted], wanted: int = 1
    ) -> Target:
        """`wanted` is how many launches each essential pass is to get."""
        seen, history, passes = self._seen, self._history, self._passes[family.device]
        received = Counter(
            one.pass_index
            for one in counted
            if one.met_the_programs_cache or one.pass_index not in passes.in_place
        )
        usual = np.sort(history.durations[rows][~np.isnan(history.durations[rows])])
        gaps = np.diff(history.positions[rows[-_KEPT_AT_EACH_END:]])
        if len(own := gaps[history.positions[rows[-_KEPT_AT_EACH_END:-1]] >= seen.steady_start]):
            gaps = own
        near = np.sort(gaps[gaps < seen.period / 2])
        # One that has come only of late is not known to come in every step.
        is_new = seen.keeps_to_its_loop and len(self._steady(rows)) == len(rows)
        lateness = history.positions[rows[0]] - seen.steady_start if is_new else 0
        return Target(
            key,
            family,
            history.signature(family),
            passes,
            [
                max((wanted if i < passes.essential else 1) - received[i], 0)
                for i in range(passes.count)
            ],
            begun=bool(received),
            total_ns=float(seen.times[rows].sum()),
            recent_ns=float(seen.recent_times[rows].sum()),
            # A launch that the collector held up must not make its kernel look long.
            duration_ns=float(usual[(len(usual) - 1) // 2]) if len(usual) else 0,
            gap=int(max(gaps.max(initial=1), lateness)),
            burst_gap=int(near[3 * len(near) // 4]) if len(near) else 1,
            since_seen=history.now - int(history.positions[rows[-1]]),
            replayed=any(one.replayed for one in counted),
        )

    def _kinds(self, family: Family, shape: int, rows: Indices) -> list[Target] | None:
        """None if its work varies in a way that nothing tells apart."""
        history = self._history
        matters = self._all_kernels or len(self._seen.rows_of_shape) <= MEASURE_ALL_UP_TO
        matters |= self._seen.times[rows].sum() >= _SHARE_TOO_SMALL_TO_SPLIT * self._total_ns
        parts = self._by_place(rows) if family.in_graph else self._by_rules(shape, rows, matters)
        targets = []
        for rule, own in parts:
            clean = history.clean[_ends(own)]
            if matters and is_uneven(clean[~np.isnan(clean)]):
                return None
            # Such a rule has only learnt which sizes there have been.
            if (
                rule
                and self._in_a_model
                and len(self._steady(own))
                and not self._is_in_every_step(own)
            ):
                return None
            counted = history.counted[shape]
            if rule and counted:
                features = Features(np.array([one.launch for one in counted]), history.spool)
                counted = list(compress(counted, selects(rule, features)))
            target = self._target((shape, rule), family, own, counted)
            if family.in_graph:
                at_place = own[history.launches["place"][own] == rule[0].values[0]]
                pinned = self._target(target.key, family, at_place, counted)
                target.gap, target.since_seen = pinned.gap, pinned.since_seen
            _drop_needless(target, counted)
            if self._saved:
                self._leave_to_replay(target, own)
            target.shape, target.rule = shape, rule
            targets.append(target)
        return targets

    def _leave_to_replay(self, target: Target, rows: Indices) -> None:
        own = self._history.launches["correlation"][rows]
        if led_in := [self._saved[one] for one in own[np.isin(own, list(self._saved))].tolist()]:
            left = () if any(led_in) else target.passes.in_place
            target.needs = [n * (i in left) for i, n in enumerate(target.needs)]
            target.replayed = True

    def _by_place(self, rows: Indices) -> Iterator[tuple[Rule, Indices]]:
        """A kind's passes all go to one of its nodes: one that has begun, or else a recent one."""
        history = self._history
        places = history.launches["place"][rows].astype(np.intp)
        begun = Counter(
            int(one.launch["place"])
            for one in history.counted[int(history.launches["shape"][rows[0]])]
        )
        for kind in split(Evidence(history.durations[rows], Places(places, "graph"))):
            recent = Counter(places[kind.launches[-_KEPT_AT_EACH_END:]].tolist())
            place = max(recent, key=lambda place: (begun[place], recent[place]))
            yield (Condition(PLACE, (place,)),), rows[kind.launches]

    def _by_rules(self, shape: int, rows: Indices, matters: bool) -> Iterator[tuple[Rule, Indices]]:
        history, learnt, kept = self._history, self._learnt[shape], _ends(rows)
        durations = history.clean[kept]
        timed = ~np.isnan(durations)
        features = functools.cache(lambda: Features(history.launches[kept], history.spool))

        def unsettled(rule: Rule) -> bool:
            return might_split(durations[timed & (selects(rule, features()) if rule else True)])

        launches = int(history.launches["ordinal"][rows[-1]]) + 1 - len(history.counted[shape])
        if matters and (launches := max(launches, int(timed.sum()))) >= 1.5 * learnt.at:
            unplaced = (
                len(learnt.rules) > 1
                and not np.any([selects(rule, features()) for rule in learnt.rules], axis=0).all()
            )
            if unplaced or any(map(unsettled, learnt.rules)):
                learnt.rules, learnt.at = learn_rules(features(), durations), launches
        if learnt.rules == [()]:
            yield (), rows
            return
        every = Features(history.launches[rows], history.spool)
        for rule in learnt.rules:
            own = rows[selects(rule, every)]
            if not np.isnan(history.clean[own]).all():
                yield rule, own

    def _pools(self, family: Family, shapes: set[int], others: list[int]) -> Iterator[Target]:
        seen, history = self._seen, self._history
        members = np.array(sorted(shapes))
        sizes = np.array(
            [threads(history.spool.events["shape"][shape]) for shape in members], float
        )
        times = np.array([seen.times[seen.rows_of_shape[shape]].sum() for shape in members])
        if family not in self._classes:
            self._classes.settle(family, sizes, times)
            self._classes.write(history.spool.folder)
        for size_class, own in groups(sizes >= self._classes[family]):
            if times[own].sum() < _LEAST_SHARE_OF_A_CLASS * times.sum():
                continue
            rows = np.sort(np.concatenate([seen.rows_of_shape[shape] for shape in members[own]]))
            counted = [
                one for shape in members[own] for one in history.counted[shape] if not one.replayed
            ]
            steps = self._steps_with(rows)
            # One that few steps have must get its passes in few launches.
            in_bursts = self._in_a_model and not self._is_in_every_step(rows)
            wanted = 1 if in_bursts else _LAUNCHES_FOR_A_BAR
            target = self._target((family, size_class), family, rows, counted, wanted)
            target.sizes, target.other_shapes = self._classes.limits(family, size_class), others
            _drop_needless(target, counted, is_pool=True)
            if not in_bursts:
                target.chance = min(_DRAWS_IN_A_STEP * len(steps) / len(rows), 1)
            yield target


def _drop_needless(target: Target, counted: list[Counted], is_pool: bool = False) -> None:
    if not counted or not (gauges := target.passes.gauges):
        return
    for index in gauges.needless((one.correlation for one in counted), is_pool):
        target.needs[index] = 0
    target.gauged_launch = gauges.unread(counted)


def _is_regular(steps: Indices) -> bool:
    if len(steps) < _LEAST_STEPS_OF_A_STEADY_SHAPE:
        return False
    # One long gap may be the end of start-up.
    gaps = np.sort(np.diff(steps[-_KEPT_AT_EACH_END:]))
    return bool(gaps[-1 - (len(gaps) > 3)] <= max(_REGULAR * gaps[0], gaps[0] + (len(gaps) > 5)))


def _ends(rows: Indices) -> Indices:
    """The first rows stay because work that is counted at every launch gets no later times."""
    if len(rows) <= 2 * _KEPT_AT_EACH_END:
        return rows
    return np.concatenate([rows[:_KEPT_AT_EACH_END], rows[-_KEPT_AT_EACH_END:]])
