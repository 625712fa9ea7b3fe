"""A process's typical step."""

from collections import Counter, defaultdict

import numpy as np

from warplens.analysis.steps.causes import explain
from warplens.analysis.steps.columns import ABSENT
from warplens.analysis.steps.host import Host
from warplens.analysis.steps.pace import Pace
from warplens.analysis.steps.queues import after_queues_emptied
from warplens.analysis.steps.tracing import launch_tracing_ns
from warplens.analysis.steps.waits import step_at
from warplens.model.arrays import Indices, Mask, Times
from warplens.model.intervals import covered
from warplens.model.steps import Cause, Gaps, Idle, LaunchLines, Stepping, Steps

_MOST_GAPS = 200_000
# A line with less than this share of its cause's time is summed with the others like it.
_MINOR_LINE = 0.05
_NOTABLE_IDLE = 0.1
_FOREIGN = "The times include what the profiler that recorded them added on the host."


def describe(pace: Pace, host: Host, lines: LaunchLines, imported: bool) -> Stepping:
    work, steps, timing = pace.work, pace.steps, pace.timing
    timed, chosen = _explained(pace)
    gaps = explain(work, pace.waits.only(np.flatnonzero(chosen)), host, lines, imported)
    if steps.repeats and chosen.all():
        timing = after_queues_emptied(timing, gaps)
        timed = timing.timed
    kernel_ns, copy_ns, idle_ns, tracing_ns = (
        float(ns[timing.timed].mean())
        for ns in (timing.kernel, timing.copy, timing.idle, timing.tracing)
    )
    step_ns = kernel_ns + copy_ns + idle_ns
    typical = Steps(
        count=len(steps.start),
        startup_ns=_startup_ns(pace, host, step_ns),
        step_ns=step_ns,
        kernel_ns=kernel_ns,
        copy_ns=copy_ns,
        idle_ns=idle_ns,
        idle=_by_cause(gaps, timed, idle_ns),
        estimate=timing.estimate
        or (_FOREIGN if imported and idle_ns > _NOTABLE_IDLE * step_ns else None),
        tracing_ns=tracing_ns,
    )
    launches, copies = work.launches, work.copies
    places = np.arange(len(launches.row))
    step = np.searchsorted(steps.first, places, "right") - 1
    step[places >= steps.stop[step]] = -1
    own = np.isin(step, timing.timed, kind="table") & (launches.kernel >= 0)
    kernel, count = launches.kernel[own], len(timing.timed)
    return Stepping(
        process=work.process,
        device=work.device,
        repeats=steps.repeats,
        start_ns=steps.start,
        end_ns=steps.end,
        disturbed=timing.disturbed,
        timed=timed,
        launch_step=_by_row(step, launches.row, work.rows[0]),
        transfer_step=_by_row(step_at(steps, copies.start), copies.row, work.rows[1]),
        lines=lines,
        gaps=gaps,
        kernel_ns=_by_kernel(np.bincount(kernel, (launches.end - launches.start)[own]) / count),
        kernel_launches=_by_kernel(np.bincount(kernel) / count),
        typical=typical,
        launch_tracing_ns=0 if imported else launch_tracing_ns(work),
    )


def _explained(pace: Pace) -> tuple[Indices, Mask]:
    """The timed steps whose gaps get a cause, and all the gaps that do."""
    waits, timed = pace.waits, pace.timing.timed
    chosen = ~pace.setting_up | pace.steps.repeats
    if len(waits.start) > _MOST_GAPS:
        # The last in a row, so that what happens in only some steps keeps its share.
        latest = np.sort(timed)[::-1]
        sizes = np.bincount(waits.step + 1, minlength=len(pace.steps.start) + 1)[latest + 1]
        timed = timed[timed >= latest[max(int((sizes.cumsum() < _MOST_GAPS).sum()), 1) - 1]]
        chosen &= np.isin(waits.step, timed, kind="table")
    return timed, chosen


def _by_row(step: Indices, row: Indices, rows: int) -> Indices:
    # The spare place takes the row -1.
    placed = np.full(rows + 1, -1)
    placed[row] = step
    return placed[:-1]


def _by_kernel(values: Times) -> dict[int, float]:
    return {id: float(values[id]) for id in np.flatnonzero(values).tolist()}


def _startup_ns(pace: Pace, host: Host, step_ns: float) -> float | None:
    """From the first thing recorded, with whatever made the first step slow."""
    steps, work = pace.steps, pace.work
    if not steps.has_start_up:
        return None
    known = (host.calls.start, work.launches.call, work.launches.start, work.copies.start)
    first = min(times[times != ABSENT].min(initial=steps.start[0]) for times in known)
    edges = np.array([first, max(steps.start[0], steps.end[0] - round(step_ns))])
    if not steps.repeats:
        edges[1] = steps.start[0]
    return float(edges[1] - first - covered(work.pauses, edges[:1], edges[1:])[0])


def _by_cause(gaps: Gaps, timed: Indices, idle_ns: float) -> list[Idle]:
    """Shares out `idle_ns` as the timed steps' gaps are."""
    own = np.isin(gaps.step, timed)
    sums = np.bincount(gaps.blame[own], (gaps.end_ns - gaps.start_ns)[own], len(gaps.blames))
    found: dict[Cause, dict[str | None, Counter[str | None]]] = defaultdict(dict)
    for (cause, location, evidence), ns in zip(gaps.blames, sums.tolist(), strict=True):
        if cause and ns:
            found[cause].setdefault(location, Counter())[evidence] += ns
    rows = []
    for cause, lines in found.items():
        times = {location: evidence.total() for location, evidence in lines.items()}
        least = min(_MINOR_LINE * sum(times.values()), max(times.values()))
        for location in [place for place, ns in times.items() if place and ns < least]:
            lines.setdefault(None, Counter()).update(lines.pop(location))
        rows += [(evidence.total(), cause, at, evidence) for at, evidence in lines.items()]
    scale = idle_ns / (sum(row[0] for row in rows) or 1)
    return [
        Idle(cause=cause, ns=ns * scale, location=at, evidence=evidence.most_common(1)[0][0])
        for ns, cause, at, evidence in sorted(rows, key=lambda row: -row[0])
        if scale
    ]
