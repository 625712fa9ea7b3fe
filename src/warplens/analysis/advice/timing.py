"""Why each piece of a step's work started when it did: the host's pace, a wait, or the queue."""

import bisect
import statistics
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warplens.analysis.advice.step import Work
from warplens.model.intervals import Spans, covered
from warplens.model.steps import Blame, Gaps

# From a launch call to its kernel's start on an idle GPU, and between two kernels of a full queue.
_LAUNCH_LATENCY_NS, _QUEUED_GAP_NS = 10_000, 1000
# A host that is silent for this long, until the GPU is done, is taken to have waited for it.
_SILENCE_NS = 50_000
# With this much work queued, the driver holds each launch call until there is room.
_FULL_QUEUE = 500


class Observed(NamedTuple):
    work: Work
    start_ns: int
    call_ns: int | None


def explain_starts(
    seen: list[Observed], begin_ns: int, last_call_ns: int | None, waits: Spans, gaps: Gaps
) -> None:
    """Fill in one step's work so that a replay with no change gives its times again.

    `waits` are the host's calls that may block, and `begin_ns` is the end of the step before.
    """
    if not seen:
        return
    seen[0].work.opens_step = True
    _blame(seen, begin_ns, gaps)
    calls = [one.call_ns for one in seen if one.call_ns is not None]
    if calls:
        seen = list(_with_calls(seen, begin_ns))
    queued_ns = min([last_call_ns or begin_ns, *calls[:1]])
    marks = np.maximum.accumulate([queued_ns, *(one.call_ns or 0 for one in seen)])
    blocked = covered(waits, marks[:-1], marks[1:]).tolist()
    waits_known = any(blocked)
    usual_ns = _usual_interval(calls)
    # The host of a program that never waits may be several steps ahead.
    span_ns = max(seen[-1].start_ns + seen[-1].work.ns - begin_ns, 1)
    done_ns, last, ends = float(begin_ns), -1, list[tuple[float, int]]()
    tails: dict[int, tuple[float, int]] = {}
    for at, (item, start_ns, call_ns) in enumerate(seen):
        before = bisect.bisect_right(ends, (start_ns, at))
        ended_ns, followed = ends[before - 1] if before else (begin_ns, -1)
        # A kernel may start while the one before it on its stream drains.
        ended_ns, followed = max((ended_ns, followed), tails.get(item.stream, (0, -1)))
        item.follows, item.gap_ns = at - followed, start_ns - ended_ns
        tails[item.stream] = (start_ns + item.ns, at)
        if call_ns is not None and call_ns != last:
            starved = call_ns >= done_ns - _LAUNCH_LATENCY_NS and start_ns > done_ns
            item.was_queued = not starved
            until_ns = start_ns if starved else call_ns
            item.host_ns = max(until_ns - queued_ns - blocked[at], 0)
            ahead = (start_ns - call_ns) / span_ns * len(seen)
            if starved:
                item.gap_ns = min(item.gap_ns, _QUEUED_GAP_NS)
                # JAX waits for threads of its own, in no CUDA call.
                unseen = not waits_known or any(b.cause == "host-sync" for b in item.blamed)
                if blocked[at] or (unseen and done_ns - queued_ns > _SILENCE_NS):
                    early_ns = max(done_ns - queued_ns - blocked[at], 0) if blocked[at] else 0
                    item.waits, item.early_ns = True, early_ns
                    item.host_ns = start_ns - max(done_ns, queued_ns)
            elif ahead > _FULL_QUEUE or not waits_known:
                # The host was held up, or may have been, so this is not its own pace.
                item.host_ns = min(item.host_ns, usual_ns)
            queued_ns, last = max(queued_ns, until_ns), call_ns
        bisect.insort(ends, tails[item.stream])
        done_ns = max(done_ns, start_ns + item.ns)


def at_best_pace(steps: list[list[Work]], tracing_ns: int) -> None:
    """A host that is ahead of the GPU has time to spare, and whatever delays it goes unnoticed.

    So its pace there is the best of the steps that are alike, without the cost of tracing.
    """
    alike = defaultdict(list)
    for work in steps:
        alike[tuple(id(item.kernel) for item in work)].append(work)
    for same in (places for own in alike.values() for places in zip(*own, strict=True)):
        queued = [item for item in same if item.was_queued]
        host_ns = max(min((item.host_ns for item in queued), default=0) - tracing_ns, 0)
        for item in queued:
            item.host_ns = host_ns
        early_ns = min(item.early_ns for item in same)
        for item in same:
            item.early_ns = early_ns


def _with_calls(seen: list[Observed], done_ns: float) -> Iterator[Observed]:
    """Work that an idle GPU waited for was launched just then."""
    for one in seen:
        awaited = one.call_ns is None and one.start_ns - done_ns > _LAUNCH_LATENCY_NS
        yield one._replace(call_ns=one.start_ns) if awaited else one
        done_ns = max(done_ns, one.start_ns + one.work.ns)


def _usual_interval(calls: list[int]) -> float:
    intervals = np.diff(np.unique(calls)).tolist()
    return min(statistics.median(intervals or [0]), _SILENCE_NS)


def _blame(seen: list[Observed], begin_ns: int, gaps: Gaps) -> None:
    starts = [one.start_ns for one in seen]
    first, last = np.searchsorted(gaps.start_ns, [begin_ns, starts[-1]])
    blamed: dict[int, dict[Blame, float]] = defaultdict(lambda: defaultdict(float))
    pieces = (column[first:last].tolist() for column in (gaps.start_ns, gaps.end_ns, gaps.blame))
    for start_ns, end_ns, blame in zip(*pieces, strict=True):
        blamed[bisect.bisect_right(starts, start_ns)][gaps.blames[blame]] += end_ns - start_ns
    for at, times in blamed.items():
        seen[at].work.blamed = dict(times)
