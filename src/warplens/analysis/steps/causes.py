"""The cause and the line of every gap."""

import re
from collections.abc import Callable

import numpy as np

from warplens.analysis.steps.columns import ABSENT, holding
from warplens.analysis.steps.frames import BETWEEN_LAUNCHES
from warplens.analysis.steps.host import Host
from warplens.analysis.steps.sightings import seen_in, seen_waiting
from warplens.analysis.steps.waits import Waits
from warplens.analysis.steps.work import Work
from warplens.model.arrays import Indices, Mask, distinct, take
from warplens.model.intervals import Integers, Spans
from warplens.model.steps import Blame, Cause, Gaps, LaunchLines

# A framework takes up to the first of these from one launch to the next, and up to the second to
# start a compiled function or a backward pass.
_BRIEF_NS, _DISPATCH_NS = 100_000, 2_000_000
# Work that was launched this long before a gap began was waiting in the GPU's queue.
_IN_QUEUE_NS = 20_000
_MOST_CASES = np.iinfo(np.int64).max
_CALL_CAUSES: dict[str, Cause] = {
    "gc": "garbage-collection",
    "compile": "compiling",
    "allocation": "allocating",
    "sync": "host-sync",
    "copy": "host-sync",
    "launch": "launching",
    "other": "host-code",
}
_LOADING_RANGE = re.compile(
    r"DataLoader|IteratorGetNext|data[\W_]*load|load\w*[\W_]*(data|batch)", re.IGNORECASE
)
_PAUSE, _TRACING = (Blame(None, None, why) for why in ("held by warplens", "the cost of tracing"))
_NO_STACKS = "no CUDA call was running, and there are no stacks to say what was"


def explain(work: Work, waits: Waits, host: Host, lines: LaunchLines, exact: bool) -> Gaps:
    """`exact` says that the host's stacks have true spans, and were not sampled."""
    return _Inquiry(work, waits, host, lines).gaps(exact)


class _Inquiry:
    def __init__(self, work: Work, waits: Waits, host: Host, lines: LaunchLines) -> None:
        self.work, self.waits, self.host = work, waits, host
        self.blames: dict[Blame, int] = {}
        launches, copies, calls = work.launches, work.copies, host.calls
        copy_call = host.call_of(copies.correlation)

        def awaited(of_launches: Integers, of_copies: Integers, absent: int) -> Integers:
            return take(np.append(of_launches, of_copies), waits.after, absent)

        self.thread = awaited(launches.thread, take(calls.thread, copy_call, ABSENT), ABSENT)
        # Work is in the queue once its call has returned.
        returned = take(calls.end, host.call_of(launches.correlation), ABSENT)
        copy_returned = np.minimum(take(calls.end, copy_call, ABSENT), copies.start)
        self.called = awaited(np.maximum(launches.call, returned), copy_returned, ABSENT)
        functions = np.append(launches.function, -2 - copies.upload).astype(np.int64)
        self.function = take(functions, waits.after, -1)
        self.lines = [*host.stacks.lines, *lines.lines]
        launch_line = take(lines.line, launches.row, -1)
        launch_line = np.where(launch_line < 0, -1, launch_line + len(host.stacks.lines))
        # A graph is waited for where it is replayed, and not where it was captured.
        replay_line = take(host.line_of_call, host.call_of(launches.correlation), -1)
        copy_line = take(host.line_of_call, copy_call, -1)
        self.line = awaited(
            np.where(launches.in_graph & (replay_line >= 0), replay_line, launch_line),
            copy_line,
            -1,
        )
        download_line = np.append(
            np.full(len(launch_line), -1), np.where(copies.download, copy_line, -1)
        )
        before, after = (take(download_line, edge, -1) for edge in (waits.before, waits.after))
        self.download_line = np.where(before >= 0, before, after)
        threads = np.union1d(launches.thread[launches.leads], self.thread)
        self.feeding = np.isin(calls.thread, threads) | (threads == ABSENT).all()
        queued = (self.called != ABSENT) & (self.called < waits.start)
        self.sync, self.synced = self._syncs(copy_call, queued)
        self.load = self._loads()
        between = (self.function << 32) + take(functions, waits.before, -1)
        self.waited_in = seen_waiting(host, waits, between)
        self.synced |= (self.waited_in >= 0) & ~queued

    def _loads(self) -> Indices:
        """For each gap, the name of the first call in it that loads or compiles, or -1."""
        waits, calls = self.waits, self.host.calls
        rows = np.flatnonzero(self.host.of_kind("compile"))
        rows = rows[np.argsort(calls.start[rows])]
        first = take(rows, _or_none(np.searchsorted(calls.start[rows], waits.start), len(rows)), -1)
        return np.where(take(calls.start, first, 0) < waits.end, take(calls.name, first, -1), -1)

    def _syncs(self, copy_call: Indices, queued: Mask) -> tuple[Indices, Mask]:
        """For each gap, the call in which the host waited for the GPU to run dry, and whether any
        did: without calls, a download that nothing was queued behind shows it.
        """
        waits, calls, copies = self.waits, self.host.calls, self.work.copies
        blocking = self.host.of_kind("sync")
        # A graph's launch may also outlast its copies, and waits for nothing.
        known = take(self.host.of_kind("copy"), copy_call, False)
        blocking[copy_call[known & (take(calls.end, copy_call, 0) >= copies.end)]] = True
        rows = np.flatnonzero(blocking)
        rows = rows[np.argsort(calls.end[rows], kind="stable")]
        # The first to return in the gap. One that began in it found the GPU dry already.
        sync = take(rows, _or_none(np.searchsorted(calls.end[rows], waits.start), len(rows)), -1)
        download = np.append(np.zeros(len(self.work.launches.start), bool), copies.download)
        after_download = take(download, waits.before, False)
        waited = take(calls.start, sync, ABSENT) <= waits.start + _IN_QUEUE_NS
        sync = np.where(
            (waited | after_download) & (take(calls.end, sync, 0) <= waits.end), sync, -1
        )
        # The wait for a small download is part of the synchronisation that follows it.
        feeds = np.flatnonzero(take(download, waits.after, False)[:-1] & (sync[:-1] < 0))
        feeds = feeds[waits.before[feeds + 1] == waits.after[feeds]]
        sync[feeds] = sync[feeds + 1]
        synced = (sync >= 0) | (after_download & ~queued)
        synced[feeds] |= synced[feeds + 1]
        return sync, synced

    def gaps(self, exact: bool) -> Gaps:
        waits, host, calls = self.waits, self.host, self.host.calls
        long = np.flatnonzero(waits.end - waits.start - waits.tracing > _BRIEF_NS)
        seen, seen_stack = seen_in(
            host, waits.only(long), self.thread[long], self.function[long], exact
        )
        loading = [bool(_LOADING_RANGE.search(name)) for name in host.ranges.names]
        ranges = np.flatnonzero(np.array(loading, bool)[host.ranges.name])
        slow = self.feeding & (calls.end - calls.start > _BRIEF_NS)
        # A collection stops every thread, and compilers have threads of their own.
        by_kind = {
            "gc": host.of_kind("gc"),
            "compile": host.of_kind("compile"),
            "allocation": host.of_kind("allocation") & self.feeding,
            "sync": host.of_kind("sync") & self.feeding,
            "copy": host.of_kind("copy") & slow,
            "launch": host.of_kind("launch", "graph-launch") & slow,
            "other": host.of_kind("other") & slow,
        }
        rows = {kind: np.flatnonzero(mask) for kind, mask in by_kind.items()}
        traced = np.flatnonzero(waits.tracing)
        tracing = (waits.end - waits.tracing)[traced], waits.end[traced]
        layers = [self.work.pauses, tracing, seen, host.ranges.spans(ranges)]
        layers += [calls.spans(own) for own in rows.values()]
        cuts = distinct(np.concatenate([waits.start, waits.end, *(e for s in layers for e in s)]))
        gap = holding((waits.start, waits.end), cuts[:-1])
        start, end, gap = cuts[:-1][gap >= 0], cuts[1:][gap >= 0], gap[gap >= 0]

        blame = np.full(len(gap), -1)

        def settle(spans: Spans, judge: Callable[[Indices, Indices], Indices | int]) -> None:
            span = holding(spans, start)
            pieces = np.flatnonzero((span >= 0) & (blame < 0))
            blame[pieces] = judge(span[pieces], pieces)

        settle(self.work.pauses, lambda *_: self._number(_PAUSE))
        settle(tracing, lambda *_: self._number(_TRACING))
        for kind, own in rows.items():
            settle(calls.spans(own), lambda s, p, k=kind, o=own: self._in_calls(k, o[s], gap[p]))  # type: ignore[misc]
        stack = take(seen_stack, holding(seen, start), -1)
        settle(host.ranges.spans(ranges), lambda s, p: self._in_ranges(ranges[s], stack[p]))
        rest = np.flatnonzero(blame < 0)
        blame[rest] = self._between_calls(gap[rest], stack[rest])

        first = np.flatnonzero((np.diff(gap, prepend=-1) != 0) | (np.diff(blame, prepend=-1) != 0))
        last = np.append(first, len(gap))[1:] - 1
        return Gaps(start[first], end[last], waits.step[gap[first]], blame[first], [*self.blames])

    def _number(self, blame: Blame) -> int:
        return self.blames.setdefault(blame, len(self.blames))

    def _each(self, judge: Callable[..., Blame], *facts: Indices | Mask) -> Indices:
        """Judges each distinct combination of facts once."""
        case, count = np.zeros(len(facts[0]), np.int64), 1
        for fact in facts:
            least = int(fact.min(initial=0))
            values = int(fact.max(initial=0)) - least + 1
            if count * values > _MOST_CASES:
                case, count = np.unique(case, return_inverse=True)[1], len(case)
            case, count = case * values + (fact - least), count * values
        _, examples, case = np.unique(case, return_index=True, return_inverse=True)
        cases = zip(*(fact[examples].tolist() for fact in facts), strict=True)
        return np.array([self._number(judge(*own)) for own in cases], int)[case]

    def _location(self, stack: int, otherwise: int = -1) -> str | None:
        line = self.host.stacks.line_of(stack)
        return self.lines[line if line >= 0 else otherwise] if max(line, otherwise) >= 0 else None

    def _in_call(self, cause: Cause, name: int, stack: int, line: int) -> Blame:
        """A library that allocates and waits while it autotunes or loads data is doing that."""
        activity, frame, _ = self.host.stacks.read(stack)
        call, location = self.host.calls.names[name], self._location(stack, line)
        if activity is None or activity in BETWEEN_LAUNCHES or cause == "garbage-collection":
            return Blame(cause, location, call)
        return Blame(activity, location, f"{call} under {frame}")

    def _in_calls(self, kind: str, rows: Indices, gap: Indices) -> Indices:
        calls, cause = self.host.calls, _CALL_CAUSES[kind]
        # The next launch is a fair guess only for what a library does in order to make it.
        line = self.line[gap] if kind in ("compile", "allocation") else self.host.line_of_call[rows]
        # A module is loaded lazily, in the first launch of one of its kernels.
        loads = (self.load[gap] >= 0) & (kind == "launch")
        facts = loads, calls.name[rows], calls.stack[rows], line
        return self._each(
            lambda loads, *case: self._in_call("compiling" if loads else cause, *case), *facts
        )

    def _in_ranges(self, rows: Indices, stack: Indices) -> Indices:
        ranges = self.host.ranges
        return self._each(
            lambda name, stack: Blame("data-loading", self._location(stack), ranges.names[name]),
            ranges.name[rows],
            stack,
        )

    def _between_calls(self, gap: Indices, stack: Indices) -> Indices:
        waits, calls = self.waits, self.host.calls
        size = np.searchsorted([_BRIEF_NS, _DISPATCH_NS], waits.end - waits.start - waits.tracing)
        queued = (self.called != ABSENT) & (self.called < waits.start - _IN_QUEUE_NS)
        facts = (
            size,
            queued,
            self.line,
            np.where(self.synced, take(calls.name, self.sync, -2), -1),
            np.where(self.sync < 0, self.waited_in, take(calls.stack, self.sync, -1)),
            self.download_line,
            self.load,
        )
        return self._each(self._judge, stack, *(fact[gap] for fact in facts))

    def _judge(
        self,
        stack: int,
        size: int,
        queued: bool,
        line: int,
        sync: int,
        sync_stack: int,
        download_line: int,
        load: int,
    ) -> Blame:
        """`size` is 0 up to _BRIEF_NS, and 1 up to _DISPATCH_NS. `sync` and `load` name calls."""
        activity, frame, caller = self.host.stacks.read(stack)
        location, names = caller or self._location(stack, line), self.host.calls.names
        if queued and size == 0:
            return Blame("launching", None, "the GPU's own pause between queued launches")
        # To launch a collective is not to wait for it.
        if activity == "other-rank" and size < 2:
            activity = "dispatching"
        if activity and activity not in BETWEEN_LAUNCHES:
            return Blame(activity, location, frame)
        in_own_code = activity is None and self.host.stacks.has_own(stack)
        if load >= 0 and not in_own_code:
            return Blame("compiling", location, names[load])
        if queued:
            return Blame("unknown", None, "launched work waited for another stream or process")
        dispatching = size == 1 and not in_own_code and (activity or sync != -1)
        if size == 0 or dispatching or activity == "submitting":
            if sync >= 0:
                return self._in_call("host-sync", sync, sync_stack, -1)
            if sync == -2:
                frame = self.host.stacks.read(sync_stack).frame
                location = self._location(sync_stack, download_line)
                return Blame("host-sync", location, frame or "a copy to the host")
            return Blame("launching", self._location(-1, line), frame)
        if stack >= 0:
            return Blame("host-code", location, frame)
        if len(self.host.calls.start) and not len(self.host.sightings.start):
            return Blame("host-code", None, _NO_STACKS)
        return Blame("unknown")


def _or_none(places: Indices, count: int) -> Indices:
    return np.where(places < count, places, -1)
