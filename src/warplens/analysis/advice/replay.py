"""What changes would save: the step is replayed on paper with them and without."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from warplens.analysis.advice.change import Change
from warplens.analysis.advice.step import Step, Work, total_ns
from warplens.analysis.kernel.timing import EMPTY_KERNEL_NS
from warplens.model.steps import Cause

# What the host spends on a wait, beyond waiting: the call, the copy back, and waking up.
_WAIT_COST_NS = 12_000
# JAX passes each result between threads, which takes all but this of the host's time after a wait.
_JAX_LAUNCH_NS = 80_000
_SMALL_BYTES = 4096
# A launch that is batched or captured loses the gap before it, and half of a tiny kernel's time.
_TINY_NS = 2 * EMPTY_KERNEL_NS
_MOST_SPEEDUP = 100


_Place = tuple[Cause | None, str | None]
"""A cause of idle time, and its line."""


class _Timing(NamedTuple):
    ns: float
    waits: bool
    early_ns: float
    host_ns: float
    gap_ns: float
    follows: int
    stream: int


def _period_ns(timings: list[_Timing], repeats: bool) -> float:
    """The host queues work at its own pace, and each stream runs what it was given in turn.

    A loop is timed on its second round, when the host is as far ahead as it gets.
    """
    host_ns = done_ns = begin_ns = 0.0
    ends: list[float] = []
    streams: dict[int, float] = {}
    for _ in range(1 + repeats):
        begin_ns, host_begin_ns = done_ns, host_ns
        for ns, waits, early_ns, own_ns, gap_ns, follows, stream in timings:
            host_ns = (max(host_ns + early_ns, done_ns) if waits else host_ns + early_ns) + own_ns
            followed_ns = ends[-follows] if follows <= len(ends) else 0
            free_ns = streams.get(stream, 0)
            start_ns = max(host_ns, followed_ns + gap_ns, free_ns + min(gap_ns, 0))
            streams[stream] = end_ns = max(start_ns + ns, free_ns)
            ends.append(end_ns)
            done_ns = max(done_ns, end_ns)
    return max(done_ns - begin_ns, host_ns - host_begin_ns)


class Replay:
    def __init__(self, step: Step) -> None:
        self._step = step
        if step.on_timeline:
            self._usual_host_ns = statistics.median(item.host_ns for item in step.work)
            self._usual_gap_ns = max(statistics.median(item.gap_ns for item in step.work), 0)
            self._plain = [self._timing(item, item.ns, set(), False) for item in step.work]
            self._plain_ns = _period_ns(self._plain, step.repeats)

    def after_ns(self, changes: Sequence[Change]) -> float:
        """The step's time with all of these made."""
        step = self._step
        times = {item: ns for change in changes for item, ns in change.times.items()}
        idle = {part for change in changes for part in change.idle}
        idle_ns = sum(part.ns for part in idle)
        if step.on_timeline:
            cured: set[_Place] = {(part.cause, part.location) for part in idle}
            drops_waits = any(change.cause == "host-sync" for change in changes)
            saved_ns = self._replayed_saving_ns(times, cured, drops_waits, idle_ns)
        else:
            saved_ns = self._summed_saving_ns(times, idle_ns)
        saved_ns += sum(change.saved_ns or 0 for change in changes)
        least_ns = max(step.ns / _MOST_SPEEDUP, *(change.least_ns for change in changes))
        return float(min(max(step.ns - saved_ns, least_ns), step.ns))

    def _summed_saving_ns(self, times: dict[Work, float], idle_ns: float) -> float:
        step = self._step
        saved_ns = sum(item.ns - ns for item, ns in times.items()) * step.scale
        # Copies that kernels hide cost nothing.
        kernels_ns = sum(times.get(item, item.ns) for item in step.work if item.kernel) * step.scale
        return max(min(saved_ns, step.busy_ns - kernels_ns), 0) + idle_ns

    def _replayed_saving_ns(
        self, times: dict[Work, float], cured: set[_Place], drops_waits: bool, idle_ns: float
    ) -> float:
        step = self._step
        timings = [
            self._timing(item, times.get(item, item.ns), cured, drops_waits)
            if item in times or (cured and any(blame[:2] in cured for blame in item.blamed))
            else plain
            for item, plain in zip(step.work, self._plain, strict=True)
        ]
        saved_ns = (self._plain_ns - _period_ns(timings, step.repeats)) / step.steps
        seen_ns = sum(ns for i in step.work for b, ns in i.blamed.items() if b[:2] in cured)
        # These steps may have had more of a cause than the mean step has, or none of it.
        return saved_ns + idle_ns - seen_ns / step.steps

    def _timing(self, item: Work, ns: float, cured: set[_Place], drops_waits: bool) -> _Timing:
        waits, host_ns, gap_ns = item.waits, item.host_ns, item.gap_ns
        causes = {blame.cause for blame in item.blamed if blame[:2] in cured}
        drops_wait = drops_waits and waits and "host-sync" in causes
        gone_ns = sum(
            lost_ns
            for blame, lost_ns in item.blamed.items()
            if not blame.cause
            or (blame[:2] in cured and not (drops_wait and blame.cause == "host-sync"))
        )
        if drops_wait:
            # The host's work after the wait stays, but now runs beside the GPU's.
            waits, gone_ns = False, gone_ns + _WAIT_COST_NS
            if self._step.framework == "jax":
                gone_ns = max(gone_ns, host_ns - _JAX_LAUNCH_NS)
        if drops_waits and "host-sync" in causes and item.direction and item.bytes <= _SMALL_BYTES:
            ns = 0
        if "launching" in causes and not item.was_queued and item.ns < _TINY_NS:
            ns, gap_ns = ns / 2, 0
        from_host_ns = min(gone_ns, host_ns)
        host_ns -= from_host_ns
        gap_ns -= min(gone_ns - from_host_ns, max(gap_ns, 0))
        if not ns:
            host_ns = max(host_ns - self._usual_host_ns, 0)
            gap_ns = max(gap_ns - self._usual_gap_ns, 0)
        return _Timing(ns, waits, item.early_ns, host_ns, gap_ns, item.follows, item.stream)


def unhindered_saving_ns(step: Step, change: Change) -> float:
    """What it would save if no other limit stood behind it."""
    work_ns = (total_ns(change.times) - sum(change.times.values())) * step.scale
    return work_ns + sum(part.ns for part in change.idle) + (change.saved_ns or 0)
