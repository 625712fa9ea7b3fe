"""One process's records as a Process, its kernels and its timelines."""

import re
from collections import defaultdict
from collections.abc import Container
from pathlib import Path
from typing import Any

import numpy as np

from warplens.analysis import analyse
from warplens.model.arrays import Mask
from warplens.model.copies import COPY_KINDS
from warplens.model.function import Pool
from warplens.model.intervals import covered_ns
from warplens.model.profile import Device, Kernel, Process, Transfers, Warning
from warplens.nvidia.installs import dotted
from warplens.nvidia.machine import Driver
from warplens.record import diagnosis
from warplens.record.decode import columns, losses
from warplens.record.decode.counts import Count, CountReader
from warplens.record.decode.kernels import KernelBuilder
from warplens.record.decode.launch_table import read_launches
from warplens.record.decode.partitions import add_partitions
from warplens.record.decode.repetitions import Repetitions
from warplens.record.decode.spool import NO_ANSWER, Event, Records, Spool
from warplens.record.decode.timeline import finished
from warplens.record.host.tables import read_host
from warplens.record.options import Options
from warplens.record.outcome import Outcome, requested_names

Result = tuple[Process, list[Kernel], dict[str, Any]]

_TRANSFER_KINDS = COPY_KINDS | {100: "memset"}


class ProcessRecords:
    def __init__(self, folder: Path, outcome: Outcome) -> None:
        self._spool = Spool(folder)
        self._outcome = outcome
        self._counts = CountReader(self._spool)

    def read_images(self) -> None:
        self._counts.read_new({device: p.plan for device, p in self._outcome.plans.items()})

    def counts_in(self, passes: Container[int]) -> dict[int, list[Count]]:
        """By launch."""
        self.read_images()
        by_launch = defaultdict(list)
        for count in self._counts.counts:
            if count.pass_index in passes:
                by_launch[count.correlation].append(count)
        return dict(by_launch)

    def build(self, options: Options, driver: Driver | None, end: Event | None = None) -> Result:
        """`end` stands for the event that a process which is about to end has yet to write."""
        self.read_images()
        if end:
            self._spool.events["end"] = [end]
        return _build(self._spool, self._counts, self._outcome, options, driver)


def _build(
    spool: Spool, reader: CountReader, outcome: Outcome, options: Options, driver: Driver | None
) -> Result:
    table = read_launches(spool, options.filters)
    transfers, ranges = finished(spool.read_new("transfers")), spool.read_new("ranges")
    no_counters = outcome.no_counters | {
        event["device"]: diagnosis.counter_failure(event["message"], driver, outcome.machine)
        for event in spool.events["counter_error"]
        if NO_ANSWER not in event["message"]
    }
    if spool.lost_its_supervisor:
        no_counters.setdefault(None, "warplens was killed before it had them.")
    if spool.events["fault"]:
        no_counters.setdefault(None, "A kernel faulted first.")
    process_id = re.sub(r"[^\w.-]", "_", f"{outcome.host}-{spool.folder.name}")
    repetitions = Repetitions(spool, table) if options.by_repetitions else None
    sampling_notes = sorted(spool.folder.glob("sampling-*.json"))
    builder = KernelBuilder(
        process_id,
        spool,
        table,
        reader.counts,
        outcome.plans,
        no_counters,
        options,
        repetitions,
        bool(sampling_notes),
    )
    kernels = builder.build()
    shown: Mask = np.ones(len(table.call), bool)
    if repetitions:
        kernels, shown = (
            repetitions.one_call(kernels, builder.kernel_of_row),
            repetitions.shown_rows,
        )
        transfers, ranges = repetitions.shown(transfers), repetitions.shown(ranges)
    pauses = spool.read_new("pauses")
    kinds = np.array([_TRANSFER_KINDS.get(kind, "other") for kind in range(101)])[transfers["kind"]]

    process = _describe(
        builder, outcome, kernels, table.traced[shown[: len(table.traced)]], transfers, pauses
    )
    process.transfers = [_summarise(str(k), transfers[kinds == k]) for k in np.unique(kinds)]
    process.warnings = [
        *losses.of_the_recording(spool, table, outcome, reader.unread, options),
        *losses.of_the_filters(table, options),
        *losses.of_counters(
            [*_outside(builder.pools, kernels), *builder.pools],
            builder.reason_ids,
            process.complete,
        ),
        *losses.of_the_cache(builder.disturbed),
        *(
            repetitions.warnings()
            if repetitions
            else losses.of_the_programs_timing(table, reader.counts)
        ),
    ]
    rows = np.flatnonzero(shown & (builder.kernel_of_row >= 0))
    launches = columns.launch_columns(builder, rows)
    timelines: dict[str, Any] = {
        "launches": launches,
        "transfers": columns.transfer_columns(transfers, kinds),
        "ranges": columns.range_columns(spool, ranges),
        "marks": columns.mark_columns(spool, spool.read_new("marks")),
        "pauses": columns.pause_columns(pauses),
    }
    host_tables, notes = read_host(spool)
    timelines |= host_tables
    process.warnings += notes if kernels else []
    if reader.counts:
        timelines["counts"] = columns.count_columns(builder, rows)
    if options.each_launch:
        timelines["launch_metrics"] = columns.launch_metric_columns(builder, rows)
    if sampling_notes:
        from warplens.record.sampling.attribution import add_samples

        timelines |= add_samples(sampling_notes, builder, process, kernels, transfers)
    elif options.sampling and (problem := no_counters.get(None)):
        process.warnings.append(Warning(id="no-counters", message=f"No samples. {problem}"))
    add_partitions(spool, process, kernels, table.shape, builder.kernel_of_row)
    if options.source and outcome.plans:
        from warplens.record.decode.instructions import read_instructions

        timelines["instructions"], notes = read_instructions(
            spool, table, kernels, builder.kernel_of_row
        )
        process.warnings += notes
    if options.operators:
        from warplens.record.decode.operators import attribute

        timelines["operators"], notes = attribute(
            spool.folder.parent,
            process.pid,
            launches,
            process.host,
            {k.id: k.signature for k in kernels},
        )
        process.warnings += notes
    kernels = [*kernels, *builder.pools]
    analyse(
        kernels,
        process,
        requested_names([outcome], options),
    )
    return process, kernels, timelines


def _outside(pools: list[Pool], kernels: list[Kernel]) -> list[Kernel]:
    pooled = {member.id for pool in pools for member in pool.members}
    return [kernel for kernel in kernels if kernel.id not in pooled]


def _describe(
    builder: KernelBuilder,
    outcome: Outcome,
    kernels: list[Kernel],
    traced: Records,
    transfers: Records,
    pauses: Records,
) -> Process:
    spool, options = builder.spool, builder.options
    hello = spool.events["hello"][0] if spool.events["hello"] else {}
    starts, ends = (np.concatenate([traced[edge], transfers[edge]]) for edge in ("start", "end"))
    untimed_ns = sum(max(k.launches - k.timed_launches, 0) * (k.mean_ns or 0) for k in kernels)
    rank = hello.get("rank", "")
    # These leave out work, or take time on the host, which would read as the program's idleness.
    disturbed = options.filters or options.by_repetitions or not options.from_start
    version = outcome.cupti and outcome.cupti.version
    return Process(
        id=builder.process,
        pid=hello.get("pid", 0),
        host=outcome.host,
        program=hello.get("program", ""),
        cupti=dotted(version) if version else "unknown",
        complete=bool(spool.events["end"]),
        busy_ns=covered_ns(starts, ends) + round(untimed_ns),
        held_ns=covered_ns(pauses["start"], pauses["end"]),
        at_own_pace=not disturbed,
        rank=int(rank) if rank.isdecimal() else None,
        devices=_devices(spool),
    )


def _devices(spool: Spool) -> list[Device]:
    chips = {event["device"]: event["chip"] or None for event in spool.events["chip"]}
    return [
        Device(
            index=event["index"],
            name=event["name"],
            chip=chips.get(event["index"]),
            uuid=event.get("uuid"),
            attributes={k: v for k, v in event.items() if k not in ("index", "name", "uuid")},
        )
        for event in spool.events["device"]
    ]


def _summarise(kind: str, transfers: Records) -> Transfers:
    total_ns = int((transfers["end"] - transfers["start"]).sum())
    return Transfers(
        kind=kind, count=len(transfers), bytes=int(transfers["bytes"].sum()), total_ns=total_ns
    )
