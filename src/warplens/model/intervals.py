"""Spans of time."""

import numpy as np
from numpy.typing import NDArray

Integers = NDArray[np.int64]
Spans = tuple[Integers, Integers]
"""Starts and ends."""


def union(start: Integers, end: Integers) -> Spans:
    """The stretches in which any span is open, in order."""
    if not len(start):
        return start, end
    order = np.argsort(start, kind="stable")
    start, reach = start[order], np.maximum.accumulate(end[order])
    breaks = start[1:] > reach[:-1]
    return start[np.append(True, breaks)], reach[np.append(breaks, True)]


def covered(stretches: Spans, start: Integers, end: Integers) -> Integers:
    """How much of each span lies in the stretches, which are in order and do not overlap."""
    opens, closes = stretches
    if not len(opens):
        return np.zeros(len(start), np.int64)
    sums = np.cumsum(closes - opens)

    def until(times: Integers) -> Integers:
        last = np.maximum(np.searchsorted(opens, times, "right") - 1, 0)
        return np.asarray(sums[last] - closes[last] + np.clip(times, opens[last], closes[last]))

    return until(end) - until(start)


def covered_ns(start: Integers, end: Integers) -> int:
    start, end = union(start, end)
    return int((end - start).sum())
