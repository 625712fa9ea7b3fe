"""The unknowns: a term for each kernel and kind of copy."""

from dataclasses import dataclass

import numpy as np

from warplens.analysis.unmixing.work import Reals, Work
from warplens.model.intervals import Integers, covered, union

# The fit works on dense matrices with a few rows for each.
MOST_TERMS = 1000


@dataclass(frozen=True)
class Terms:
    """Launches and copies in order of their starts. Idle time is the term after the last."""

    start: Integers
    end: Integers
    term: Integers
    count: int
    of_kernel: dict[int, int]
    """By `Kernel.id`."""
    pooled: set[int]
    """The kernels past MOST_TERMS, which take least time and share one term."""

    def summed(self, values: Integers | Reals | None = None) -> Reals:
        return np.bincount(self.term, values, self.count).astype(float)

    def overlapped(self) -> Reals:
        """The share of each term's time in which something else ran too."""
        reach = np.maximum.accumulate(self.end)[:-1]
        late = self.start[1:] < reach
        crowded = union(self.start[1:][late], np.minimum(self.end[1:], reach)[late])
        shared = self.summed(covered(crowded, self.start, self.end))
        return shared / self.summed(self.end - self.start)


def terms_of(work: Work) -> Terms:
    named = work.kernel >= 0
    family = np.append(np.where(named, 0, 1), np.full(len(work.copy_kind), 2))
    keys = np.append(np.where(named, work.kernel, work.key), work.copy_kind)
    start, end = np.append(work.start, work.copy_start), np.append(work.end, work.copy_end)
    timed = np.flatnonzero(end > start)
    timed = timed[np.argsort(start[timed], kind="stable")]
    start, end = start[timed], end[timed]
    keys, key = np.unique(keys[timed], return_inverse=True)
    kinds, kind = np.unique(3 * key + family[timed], return_inverse=True)
    by_time = np.argsort(-np.bincount(kind, end - start), kind="stable")
    term_of_kind = np.minimum(np.argsort(by_time), MOST_TERMS)
    of_kernel = {
        int(keys[own // 3]): int(term)
        for own, term in zip(kinds, term_of_kind, strict=True)
        if own % 3 == 0
    }
    pooled = {id for id, term in of_kernel.items() if term == MOST_TERMS}
    of_kernel = {id: term for id, term in of_kernel.items() if id not in pooled}
    return Terms(start, end, term_of_kind[kind], min(len(kinds), MOST_TERMS + 1), of_kernel, pooled)
