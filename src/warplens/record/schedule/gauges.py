"""Which passes a target can do without, as those that it has had show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from warplens.metrics.drilling import Drilling
from warplens.metrics.passes import Plan
from warplens.record.decode.counts import Count, needless_passes
from warplens.record.decode.spool import NONE
from warplens.record.schedule.history import Counted


@dataclass(frozen=True)
class Gauges:
    plan: Plan
    drilling: Drilling | None
    passes: set[int]
    counts: Mapping[int, list[Count]]
    """Of those passes, by launch."""
    first: int
    """The collector's number for the plan's first pass."""

    def needless(self, launches: Iterable[int], is_pool: bool = False) -> set[int]:
        """By the collector's numbers. A few launches do not show a pool's busiest unit."""
        counts = (count for launch in launches for count in self.counts.get(launch, ()))
        needless = needless_passes(self.plan, counts, None if is_pool else self.drilling)
        return {self.first + index for index in needless}

    def unread(self, counted: Iterable[Counted]) -> int:
        """A launch of such a pass that is still open, or NONE."""
        gauged = (one.correlation for one in counted if one.pass_index - self.first in self.passes)
        return next((launch for launch in gauged if launch not in self.counts), NONE)
