"""Where the thread that feeds the GPU was during each of its long gaps."""

import numpy as np

from warplens.analysis.steps.columns import holding
from warplens.analysis.steps.frames import BETWEEN_LAUNCHES
from warplens.analysis.steps.host import Host
from warplens.analysis.steps.waits import Waits
from warplens.model.arrays import Indices, groups, take
from warplens.model.intervals import Integers, Spans

# Exact spans are looked at this often in a gap.
_PROBES = 16
_SHORTEST_WAKING_NS = 20_000


def seen_in(
    host: Host, waits: Waits, thread: Integers, function: Integers, exact: bool
) -> tuple[Spans, Indices]:
    """Spans that tile the gaps, and their stacks. `thread` ended each gap, with `function`."""
    time, seen_thread, stack = _probed(host, waits) if exact else _sighted(host)
    gap = holding((waits.start, waits.end), time)
    time, seen_thread, stack, gap = (a[gap >= 0] for a in (time, seen_thread, stack, gap))
    if not len(gap):
        return (time, time), stack

    # A library's thread that idles tells nothing, and the user's thread that it serves does.
    distinct, place = np.unique(stack, return_inverse=True)
    own = np.array([host.stacks.has_own(s) for s in distinct.tolist()])[place]
    activities = [host.stacks.read(s).activity for s in distinct.tolist()]
    busy = np.array(
        [activity not in (None, "host-sync", *BETWEEN_LAUNCHES) for activity in activities]
    )[place]
    feeds = seen_thread == thread[gap]
    rank = np.select(
        [feeds & (own | busy), own & np.isin(seen_thread, thread), own, feeds], [4, 3, 2, 1]
    )
    best = np.ones(len(waits.start), int)
    np.maximum.at(best, gap, rank)
    kept = np.flatnonzero(rank == best[gap])
    time, stack, gap = time[kept], stack[kept], gap[kept]

    # A gap shorter than the sampling period is seen in only some steps, which speak for the rest.
    unseen = np.setdiff1d(np.arange(len(waits.start)), gap)
    scale = np.log2(waits.end - waits.start).astype(np.int64) // 2
    likeness = (function.astype(np.int64) << 8) + scale
    witnesses = dict(groups(likeness[gap]))
    lent = np.full(len(unseen), -1)
    for key, rows in groups(likeness[unseen]):
        if key in witnesses:
            lent[rows] = stack[witnesses[key][np.arange(len(rows)) % len(witnesses[key])]]
    time = np.append(time, waits.start[unseen])
    order = np.argsort(time, kind="stable")
    time, stack, gap = time[order], np.append(stack, lent)[order], np.append(gap, unseen)[order]

    halfway, same = time[:-1] + np.diff(time) // 2, gap[1:] == gap[:-1]
    start, end = waits.start[gap], waits.end[gap]
    start[1:][same] = end[:-1][same] = halfway[same]
    return (start, end), stack


def seen_waiting(host: Host, waits: Waits, between: Integers) -> Indices:
    """For each gap, the stack in which the user's thread waited for the GPU with no call, or -1.

    A wait is seen in only some steps, which speak for the gaps `between` the same two functions.
    """
    seen, found = host.sightings, np.full(len(waits.start), -1)
    distinct, place = np.unique(seen.stack, return_inverse=True)
    own = np.array([host.stacks.has_own(s) for s in distinct.tolist()], bool)[place]
    readings = [host.stacks.read(s).activity == "host-sync" for s in distinct.tolist()]
    waiting = np.array(readings, bool)[place]
    long = np.flatnonzero(waits.end - waits.start - waits.tracing > _SHORTEST_WAKING_NS)
    if not (own & waiting).any() or not len(long):
        return found
    rows = np.flatnonzero(own & np.isin(seen.thread, seen.thread[own & waiting]))
    ahead = np.searchsorted(waits.end[long], seen.start[rows])
    rows, gap = rows[ahead < len(long)], long[ahead[ahead < len(long)]]
    # It went to sleep while the GPU was busy, or for as short a time as it takes to wake.
    telling = waiting[rows] | (seen.start[rows] < waits.start[gap])
    rows, gap, alike = rows[telling], gap[telling], dict(groups(between[long]))
    for key, like in groups(between[gap]):
        stacks = seen.stack[rows[like]][waiting[rows[like]]]
        if 2 * len(stacks) > len(like):
            found[long[alike[key]]] = np.bincount(stacks).argmax()
    return found


def _sighted(host: Host) -> tuple[Integers, Integers, Indices]:
    return host.sightings.start, host.sightings.thread, host.sightings.stack


def _probed(host: Host, waits: Waits) -> tuple[Integers, Integers, Indices]:
    shares = (np.arange(_PROBES) + 0.5) / _PROBES
    probes = (waits.start[:, None] + np.outer(waits.end - waits.start, shares).astype(int)).ravel()
    seen = [np.zeros((3, 0), np.int64)]
    for thread, rows in groups(host.sightings.thread):
        stack = take(host.sightings.stack[rows], holding(host.sightings.spans(rows), probes), -1)
        seen.append(np.stack([probes, np.full(len(probes), thread), stack])[:, stack >= 0])
    time, threads, stack = np.hstack(seen)
    return time, threads, stack
