"""What every rule gives: a cure in words, and what it does to the step."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from warplens.analysis.advice.step import Step, Work
from warplens.model.steps import Cause, Idle


@dataclass(kw_only=True)
class Change:
    id: str
    message: str
    evidence: list[str]
    location: str | None = None
    cause: Cause | None = None
    times: dict[Work, float] = field(default_factory=dict)
    """What the work that it touches takes afterwards. At 0, the host's time for it goes too."""
    idle: list[Idle] = field(default_factory=list)
    """The idle time that it removes."""
    explains: Cause | None = None
    """A cause of idle time that may be only its symptom."""
    least_ns: float = 0
    """No step can be shorter than this afterwards."""
    saved_ns: float | None = None
    """Of a step, where the rule knows better than a replay of one process."""


Rule = Callable[[Step, list[Work]], Iterator[Change]]
"""It is given the work that no rule before it has changed, so that one cure is one entry."""


def by_line(work: Iterable[Work]) -> list[tuple[str, int]]:
    """The lines that launch it and their times, costliest first."""
    times: Counter[str] = Counter()
    for item in work:
        if item.location:
            times[item.location] += round(item.ns)
    return times.most_common()


def chief_line(work: Iterable[Work]) -> str | None:
    return next((line for line, _ in by_line(work)), None)


def matching(work: Iterable[Work], test: Callable[[str], object]) -> list[Work]:
    """The launches whose signature passes the test, which sees each signature once."""
    launches = [(item, item.kernel.signature) for item in work if item.kernel]
    passing = set(filter(test, {signature for _, signature in launches}))
    return [item for item, signature in launches if signature in passing]
