"""How much of each gap is the cost of tracing."""

import numpy as np

from warplens.analysis.steps.columns import ABSENT
from warplens.analysis.steps.work import Launches, Work
from warplens.model.arrays import Indices, take
from warplens.model.intervals import Integers, Spans

# Measured on an H200. Tracing adds this to a launch call, and so to a gap that waits for one.
LAUNCH_NS = 1800
# A run with counters also reads each launch's arguments. With what CUPTI does around a call, that
# costs a call's time less this (H200s, C++ and PyTorch). Beyond the limit, it waited for the queue.
_REST_OF_A_CALL_NS, _MOST_LAUNCH_NS = 2500, 10_000
_QUEUED_GAP_NS, _IN_QUEUE_NS = 1500, 50_000
# A traced graph starts 1.9 us later for each node. The bound allows for slower hosts.
_NODE_NS, _PLAIN_GRAPH_NS = 4000, 10_000


def tracing_ns(work: Work, gaps: Spans, after: Indices) -> Integers:
    """`after` is the work that ends each gap, as in Waits."""
    launches, length = work.launches, gaps[1] - gaps[0]
    launch = np.where(after < len(launches.start), after, -1)
    call = take(launches.call, launch, ABSENT)
    queued = (call != ABSENT) & (call < gaps[0] - _IN_QUEUE_NS)
    spare = np.where(queued, 0, (length - _QUEUED_GAP_NS).clip(0))
    cost = _launch_delay(work, gaps[1], spare) if len(work.syncs) else spare.clip(0, LAUNCH_NS)
    graphed = np.flatnonzero(take(launches.in_graph, launch, False))
    if len(graphed):
        cost[graphed] = _graph_delay(launches, launch[graphed], length[graphed])
    return cost


def launch_tracing_ns(work: Work) -> int:
    if work.launch_call_ns is None or not work.launches.counted.any():
        return LAUNCH_NS
    return round(min(max(work.launch_call_ns - _REST_OF_A_CALL_NS, LAUNCH_NS), _MOST_LAUNCH_NS))


def _launch_delay(work: Work, ends: Integers, spare: Integers) -> Integers:
    """Each call puts the host further behind, until it waits for the GPU. The gaps in between show
    that delay as soon as they have time to `spare`.
    """
    launches, copies = work.launches, work.copies
    called = launches.call[launches.leads]
    called = np.where(called == ABSENT, launches.start[launches.leads], called)
    # A copy that the host waits for is traced as a launch is.
    called = np.sort(np.append(called, copies.start[copies.download]))
    waited = np.sort(np.append(work.syncs, copies.end[copies.download]))
    since = take(waited, np.searchsorted(waited, ends) - 1, ABSENT)
    calls = np.searchsorted(called, ends, "right") - np.searchsorted(called, since, "right")
    owed = launch_tracing_ns(work) * calls
    spare = np.minimum(spare, owed)
    opens = np.ones(len(ends), bool)
    opens[1:] = since[1:] != since[:-1]
    stretch, spared = np.cumsum(opens) - 1, np.cumsum(spare)
    spared -= (spared - spare)[opens][stretch]
    # A running minimum that starts again in each stretch, since each lies lower than the last.
    lower = stretch * (spared.max(initial=0) + 1)
    shown = spared + np.minimum.accumulate(np.minimum(owed - spared, 0) - lower) + lower
    return np.asarray(np.where(opens, shown, np.diff(shown, prepend=0)), np.int64)


def _graph_delay(launches: Launches, launch: Indices, length: Integers) -> Integers:
    """From a graph's call to its first kernel, beyond what an untraced graph takes."""
    firsts = np.flatnonzero(launches.leads)
    nodes = np.diff(firsts, append=len(launches.start))[
        np.searchsorted(firsts, launch, "right") - 1
    ]
    call = launches.call[launch]
    in_call = np.where(call == ABSENT, length, launches.start[launch] - call)
    late = (np.minimum(in_call, length) - _PLAIN_GRAPH_NS).clip(0)
    return np.asarray(np.minimum(late, nodes * _NODE_NS))
