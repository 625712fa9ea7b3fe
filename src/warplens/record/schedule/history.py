"""The launches that a running program has made, as far as the scheduler needs them."""

import functools
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from warplens.analysis.steps.loops import find_steps
from warplens.model.arrays import Indices, Times, groups, lookup, take
from warplens.record.decode.nodes import calls_of
from warplens.record.decode.spool import (
    CAPTURED,
    GRAPH,
    LAYOUTS,
    LED_IN,
    NODE,
    NONE,
    REPLAYED,
    SELECTED,
    Records,
    Spool,
)
from warplens.record.decode.timeline import finished, overlapped
from warplens.record.schedule.families import Family, family_of

_MOST_LAUNCHES = 100_000
_MOST_LAUNCHES_FOR_STEPS = 30_000
_RECENT_SHARE = 0.4
# Functions that begin later than those with this share of the recent time make no new phase.
_SETTLED_SHARE = 0.9
_STEPS_OF_LATE, _SHARE_OF_THE_SAME_LOOP = 4, 0.6
_SHARE_OF_AN_OUTER_LOOP = 0.1
_EARLY_STEPS, _STRETCHED, _SLOW = 3, 1.2, 2


class Counted(NamedTuple):
    launch: np.void
    pass_index: int
    flags: int

    @property
    def correlation(self) -> int:
        return int(self.launch["correlation"])

    @property
    def replayed(self) -> bool:
        return bool(self.flags & REPLAYED)

    @property
    def met_the_programs_cache(self) -> bool:
        return not self.replayed or bool(self.flags & LED_IN)


class Loop(NamedTuple):
    """The one that the program is in."""

    start: int
    """Of the second step since it was last interrupted, since a first step does more."""
    period: int
    """A step's launches."""
    families: Indices
    runs: int
    latest_run: int
    """The steps since it was last interrupted."""
    steps_between_breaks: Indices
    """A break is an interruption, or a step that does more, as a model's last layer does."""
    share_of_time: float
    """What its functions take of the time in the later half of all launches."""
    threads: list[int]


class History:
    """The columns are of the latest selected launches."""

    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self.now = 0
        """The position of the next launch."""
        self.counted: dict[int, list[Counted]] = defaultdict(list)
        """By shape."""
        self._rotated_passes: list[int] = []
        self.families: list[Family] = []
        self.family_of_shape: list[int] = []
        self.launches: Records = np.zeros(0, LAYOUTS["launches"])
        self.positions: Indices = np.zeros(0, np.intp)
        self.durations: Times = np.zeros(0)
        self.clean: Times = np.zeros(0)
        """NaN also where another kernel overlapped."""
        self.settled: Loop | None = None
        self.settled_at = 0
        self._family_numbers: dict[Family, int] = {}
        self._first_seen: dict[int, int] = {}

    def read_new(self) -> "Snapshot":
        spool = self.spool
        calls, counts = spool.read_new("launches"), spool.read_new("counts")
        kernels = finished(spool.read_new("kernels"))[-2 * _MOST_LAUNCHES :]
        spool.refresh()
        for shape in spool.events["shape"][len(self.family_of_shape) :]:
            family = family_of(shape)
            if family not in self._family_numbers:
                self._family_numbers[family] = len(self.families)
                self.families.append(family)
            self.family_of_shape.append(self._family_numbers[family])
        calls = calls[(calls["flags"] & (GRAPH | CAPTURED) == 0) & (calls["shape"] != NONE)]
        positions = self.now + np.arange(len(calls))
        self.now += len(calls)
        selected = calls["flags"] & SELECTED != 0
        calls, positions = calls[selected], positions[selected]
        self._note_firsts(calls, positions)
        self._note_counts(calls, counts)
        calls, positions = calls[-_MOST_LAUNCHES:], positions[-_MOST_LAUNCHES:]

        record = lookup(calls_of(spool, calls, kernels), np.arange(len(calls)))
        durations = take((kernels["end"] - kernels["start"]).astype(float), record, np.nan)
        clean = np.where(take(overlapped(kernels), record, False), np.nan, durations)
        self.launches = np.concatenate([self.launches, calls])[-_MOST_LAUNCHES:]
        self.positions = np.append(self.positions, positions)[-_MOST_LAUNCHES:]
        self.durations = np.append(self.durations, durations)[-_MOST_LAUNCHES:]
        self.clean = np.append(self.clean, clean)[-_MOST_LAUNCHES:]
        return Snapshot(self)

    def _note_firsts(self, calls: Records, positions: Indices) -> None:
        families = np.array(self.family_of_shape, np.intp)[calls["shape"]]
        for family, first in zip(*np.unique(families, return_index=True), strict=True):
            self._first_seen.setdefault(int(family), int(positions[first]))

    def _note_counts(self, calls: Records, counts: Records) -> None:
        if not len(counts):
            return
        # A replay comes some time after its launch.
        calls = np.concatenate([self.launches, calls])
        owners = lookup(calls["correlation"], counts["correlation"])
        for row, count in zip(owners[owners >= 0], counts[owners >= 0], strict=True):
            counted = Counted(calls[row].copy(), int(count["pass"]), int(count["flags"]))
            self.counted[int(counted.launch["shape"])].append(counted)
            if not counted.replayed:
                self._rotated_passes.append(counted.pass_index)

    @property
    def closed_passes(self) -> set[int]:
        """The latest may still be open."""
        return set(self._rotated_passes) - set(self._rotated_passes[-1:])

    def first_seen(self, family: int) -> int:
        return self._first_seen[family]

    def signature(self, family: Family) -> str:
        return str(self.spool.events["function"][family.function]["name"])

    def families_before(self, position: int) -> list[int]:
        return [family for family, first in self._first_seen.items() if first < position]


class Snapshot:
    """What follows from the history as it stands at one plan."""

    def __init__(self, history: History) -> None:
        self.history = history
        shape = history.launches["shape"].astype(np.intp)
        self.family = np.array(history.family_of_shape, np.intp)[shape]
        self.rows_of_shape = dict(groups(shape))
        # A counted launch has no time, and takes its shape's or else its function's.
        self.times = history.durations
        for owner in (shape, self.family):
            known = ~np.isnan(self.times)
            sums, counts = (np.bincount(owner, w) for w in (np.nan_to_num(self.times), known))
            self.times = np.where(
                known, self.times, (sums / np.where(counts, counts, np.nan))[owner]
            )
        self.times = np.nan_to_num(self.times)

    @functools.cached_property
    def phase_start(self) -> int:
        """The position from which on the program has done what it does now."""
        history = self.history
        recent = history.positions >= (1 - _RECENT_SHARE) * history.now
        weights = np.bincount(self.family[recent], self.times[recent])
        if not weights.any():
            return 0
        present = sorted(np.flatnonzero(weights).tolist(), key=history.first_seen)
        reach = np.cumsum(weights[present])
        return history.first_seen(present[np.searchsorted(reach, _SETTLED_SHARE * reach[-1])])

    def _share_of_time(self, families: Indices, since: int) -> float:
        recent = self.history.positions >= since
        own = self.times[recent & np.isin(self.family, families)]
        return float(own.sum() / (self.times[recent].sum() or 1))

    @functools.cached_property
    def keeps_to_its_loop(self) -> bool:
        """Whether the loop that counting began in still does most of the work."""
        history = self.history
        if (loop := history.settled) is None:
            return False
        late = history.now - _STEPS_OF_LATE * loop.period
        windows = late, min(history.settled_at, late)
        share = min(self._share_of_time(loop.families, since) for since in windows)
        # Where what ran before it comes back, it was a part of the first step, as layers are.
        earlier = np.setdiff1d(history.families_before(loop.start), loop.families)
        is_inner = self._share_of_time(earlier, history.settled_at) >= _SHARE_OF_AN_OUTER_LOOP
        if share < _SHARE_OF_THE_SAME_LOOP or is_inner:
            history.settled = None
        return history.settled is not None

    def settle(self) -> None:
        self.history.settled, self.history.settled_at = self.loop, self.history.now
        self.keeps_to_its_loop = self.loop is not None

    @functools.cached_property
    def loop(self) -> Loop | None:
        """An earlier phase's loop may be the larger one, so the present phase is searched too."""
        if self.keeps_to_its_loop:
            return self.history.settled
        return self._loop_since(0) or self._loop_since(self.phase_start)

    def _loop_since(self, position: int) -> Loop | None:
        history = self.history
        rows = np.flatnonzero(history.positions >= position)[-_MOST_LAUNCHES_FOR_STEPS:]
        if not len(rows):
            return None
        # A graph's launch is one event, named by its first node, or its layers would be steps.
        launches = history.launches[rows]
        goes_on = (launches["flags"][1:] & NODE != 0) & (np.diff(launches["parent"]) == 0)
        events = np.flatnonzero(np.append(True, ~goes_on))
        edges = np.append(events, len(rows))
        family, times = self.family[rows], np.add.reduceat(self.times[rows], events)
        starts, ends = (edges[i] for i in find_steps(family[events], times, (), np.diff(edges)))
        if not len(starts):
            return None
        positions = np.append(history.positions[rows], history.now)
        period = max(int(np.median(positions[ends] - positions[starts])), 1)
        if history.now - positions[ends[-1]] > 2 * period:
            return None
        firsts = np.flatnonzero(np.append(True, starts[1:] != ends[:-1]))
        # Steps are cut anywhere, so what the first does once may lie in the second or the third.
        lengths, spent = (
            (total[ends] - total[starts])[firsts[-1] :]
            for total in (positions, np.append(0, self.times[rows].cumsum()))
        )
        is_slow = (spent > _SLOW * np.median(spent)) & (lengths.max() > period)
        stretched = np.flatnonzero((lengths > _STRETCHED * period) | is_slow)
        second = firsts[-1] + 1 + stretched[stretched < _EARLY_STEPS].max(initial=0)
        breaks = np.append(firsts, firsts[-1] + 1 + stretched[stretched >= _EARLY_STEPS])
        start = starts[min(second, len(starts) - 1)]
        families = np.unique(family[start:])
        return Loop(
            int(positions[start]),
            period,
            families,
            runs=len(firsts),
            latest_run=len(starts) - int(firsts[-1]),
            steps_between_breaks=np.diff(breaks, append=len(starts)),
            share_of_time=self._share_of_time(families, history.now // 2),
            threads=np.unique(launches["thread"][start : ends[-1]]).tolist(),
        )

    @property
    def period(self) -> int:
        """The launches of a step, or of as much of the phase as there is if nothing repeats."""
        return self.loop.period if self.loop else max(self.history.now - self.phase_start, 1)

    @property
    def period_if_found(self) -> int:
        """Or 0. It does not look for the loop, which takes most of a plan's time."""
        loop: Loop | None = self.loop if self.keeps_to_its_loop else vars(self).get("loop")
        return loop.period if loop else 0

    @property
    def steady_start(self) -> int:
        return self.loop.start if self.loop and self.keeps_to_its_loop else self.phase_start

    @functools.cached_property
    def recent_times(self) -> Times:
        """Each launch's time, or 0 if it is from an earlier phase."""
        since = max(
            self.steady_start, self.history.now - max(self.history.now // 2, 64 * self.period)
        )
        return np.where(self.history.positions >= since, self.times, 0)
