"""Warnings for everything that a process's recording dropped, skipped or disturbed."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from warplens.model.arrays import take
from warplens.model.names import function_name, kernel_name, shorten
from warplens.model.profile import Kernel, Process, Warning
from warplens.model.units import count_of, format_time
from warplens.record import diagnosis
from warplens.record.decode.counts import Count
from warplens.record.decode.launch_table import LaunchTable
from warplens.record.decode.spool import COUNTED, GRAPH, TIMED, WALKED, Spool
from warplens.record.options import Options
from warplens.record.outcome import Outcome
from warplens.record.supervise.stuck import stuck

_NAMES_LISTED = 3
_LAUNCHES_UNDER_WAY = 4
_HIDING_LAUNCHES = {
    "collector-error",
    "filtered",
    "gpu-fault",
    "incomplete",
    "launches-lost",
    "no-cupti",
    "profiler-conflict",
    "records-dropped",
    "stuck",
    "time-window",
}
_RAN_TWICE = Warning(
    id="graph-ran-twice",
    message="The driver ran a graph whose nodes warplens had already launched, although a trial "
    "had shown that it would not. Do not trust this run's own results, and please report this. "
    "--sample leaves graphs as they are.",
)
_MANAGED_MEMORY = Warning(
    id="managed-memory",
    message="The program uses managed memory, whose migrations are not listed as copies. A kernel "
    "that touches pages on the host waits for them, and its time includes that wait. "
    "cudaMemPrefetchAsync moves them before the launch.",
)


def is_empty(process: Process, kernels: list[Kernel], timelines: Mapping[str, object]) -> bool:
    """Such a process is left out of the profile."""
    return not (kernels or process.transfers or process.warnings or "samples" in timelines)


def may_lack_launches(process: Process) -> bool:
    """If so, a process with no kernels may still have launched some."""
    return any(warning.id in _HIDING_LAUNCHES for warning in process.warnings)


def listing(names: list[str]) -> str:
    distinct = list(dict.fromkeys(shorten(name, 40) for name in names))
    more = " and others" if len(distinct) > _NAMES_LISTED else ""
    return ", ".join(distinct[:_NAMES_LISTED]) + more


def of_the_recording(
    spool: Spool, table: LaunchTable, outcome: Outcome, unread: int, options: Options
) -> Iterator[Warning]:
    events = spool.events
    errors = list(
        dict.fromkeys([*outcome.errors, *(event["message"] for event in events["error"])])
    )
    yield from map(diagnosis.collector_error, errors)
    for event in events["slow_route"][:1]:
        yield Warning(
            id="slow-counters",
            message=f"CUPTI's fast way of counting was not used ({event['message']}). Its range "
            "profiler gave the same values, at about 20 ms for each counted launch instead of 1.",
        )
    if outcome.cupti is None and None in outcome.no_counters:
        yield Warning(id="no-cupti", message=outcome.no_counters[None])
    elif not events["end"] and not errors:
        yield Warning(
            id="incomplete",
            message="The process ended without running its exit handlers (a crash, a signal or "
            "os._exit) or is still running, so its last launches and counters may be missing.",
        )
    yield from (
        Warning(id="stuck", message=stuck(event, outcome.cupti)) for event in events["stuck"]
    )
    for event in events["fault"][:1]:
        message = (
            f"A kernel faulted ({event['error']}), so nothing after it was counted. "
            "compute-sanitizer finds the line."
        )
        yield Warning(id="gpu-fault", message=message)
    if events["torch_profiler"]:
        yield diagnosis.TORCH_PROFILER
    if events["managed_memory"]:
        yield _MANAGED_MEMORY
    faulted = bool(events["fault"])
    for end in events["end"][:1]:
        in_graph = take(
            np.array([config["in_graph"] for config in table.configs], bool), table.config, False
        )
        recorded = int((~in_graph).sum())
        # A launch that is under way when a time window opens is tallied and not traced.
        slack = (
            _LAUNCHES_UNDER_WAY
            if options.delay_seconds or options.attaches or options.enough
            else 0
        )
        if lost := max(end["launches"] - recorded - slack, table.unfinished):
            yield _naming_the_lost(
                diagnosis.lost_launches(lost, lost + recorded, faulted), spool, table
            )
        elif end["graph_launches"] and not len(table.call) and not spool.has_transfers():
            yield diagnosis.lost_launches(end["graph_launches"], end["graph_launches"], faulted)
    walked = table.calls["correlation"][table.calls["flags"] & (GRAPH | WALKED) == GRAPH | WALKED]
    if np.isin(walked, table.traced["correlation"]).any():
        yield _RAN_TWICE
    if dropped := sum(event["count"] for event in events["dropped"]):
        yield Warning(id="records-dropped", message=f"CUPTI dropped {count_of(dropped, 'record')}.")
    if unread:
        message = (
            f"The counter data of {count_of(unread, 'counted launch')} was lost or unreadable."
        )
        yield Warning(id="counters-lost", message=message)
    for event in events["too_many_shapes"]:
        message = (
            f"Only the first {event['limit']:,} launch shapes could be followed; the rest "
            "have times only."
        )
        yield Warning(id="too-many-shapes", message=message)
    for plan in {id(plan): plan for plan in outcome.plans.values()}.values():
        yield from (
            Warning(id="unknown-metric", message=str(error)) for error in plan.resolved.unknown
        )


def _naming_the_lost(warning: Warning, spool: Spool, table: LaunchTable) -> Warning:
    seen = {table.configs[config]["name"] for config in np.unique(table.config) if config >= 0}
    launched = (event["name"] for event in spool.events["first_launch"])
    if not (absent := [kernel_name(name) for name in launched if name not in seen]):
        return warning
    message = f"{warning.message} Wholly missing, in the order of launch: {listing(absent)}."
    return Warning(id=warning.id, message=message)


def of_the_filters(table: LaunchTable, options: Options) -> Iterator[Warning]:
    if options.delay_seconds or options.duration_seconds is not None:
        start, length = options.delay_seconds, options.duration_seconds
        until = "its end" if length is None else f"{start + length:g} s"
        message = f"Only the run from {start:g} s to {until} was recorded."
        yield Warning(id="time-window", message=message)
    if options.attaches and len(table.selected):
        yield Warning(id="time-window", message="This is a capture from the middle of a run.")
    left_out = ~table.selected
    if not options.filters or not left_out.any():
        return
    took = format_time(float(np.nansum(table.duration[left_out])))
    message = f"The filters left out {count_of(int(left_out.sum()), 'launch')} that took {took}."
    if not table.selected.any():
        names = [function_name(kernel_name(config["name"])) for config in table.configs]
        message = (
            f"No launch passed the filters. {message} The program's kernels: {listing(names)}."
        )
    yield Warning(id="filtered", message=message)


def of_counters(
    kernels: list[Kernel], reason_ids: Mapping[int, str], is_whole: bool
) -> Iterator[Warning]:
    by_reason: dict[tuple[str, str], list[Kernel]] = defaultdict(list)
    for kernel in sorted(kernels, key=lambda kernel: -(kernel.total_ns or 0)):
        if kernel.uncounted:
            by_reason[reason_ids[kernel.id], kernel.uncounted].append(kernel)
    total = sum(kernel.total_ns or 0 for kernel in kernels) or 1
    for (warning_id, reason), own in by_reason.items():
        share = sum(kernel.total_ns or 0 for kernel in own) / total
        subject = f"{count_of(len(own), 'kernel')} ({share:.1%} of the time)"
        if warning_id == "no-counters":
            message = f"No counters for {subject}. {reason}" + " Timings are complete." * is_whole
        else:
            names = listing([kernel.name for kernel in own])
            each = "For each, " if len(own) > 1 else ""
            message = (
                f"Counters are missing for {subject}: {names}. "
                f"{(each + reason)[0].upper()}{(each + reason)[1:]}."
            )
        yield Warning(id=warning_id, message=message)


def of_the_cache(disturbed: list[Kernel]) -> Iterator[Warning]:
    if disturbed:
        yield Warning(
            id="cache-disturbed",
            message=f"DRAM writes may be too high for {listing([k.name for k in disturbed])}: "
            "warplens had just written through the L2 cache, to restore memory or change counters. "
            "By default, a kernel that is launched often enough is counted clear of that.",
        )


def of_the_programs_timing(table: LaunchTable, counts: list[Count]) -> Iterator[Warning]:
    calls = table.calls[table.calls["flags"] & TIMED != 0]
    replayed = [count.correlation for count in counts if count.replayed]
    if (calls["flags"] & COUNTED).any() or np.isin(calls["correlation"], replayed).any():
        yield Warning(
            id="program-timing",
            message="Times that the program took with CUDA events include the cost of counting. "
            "The times in this report do not.",
        )
