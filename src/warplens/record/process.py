"""One process's records as a Process, its kernels and its timelines."""

import re
import socket
import threading
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from warplens.analysis import analyse
from warplens.model.profile import Device, Kernel, Process, Transfers
from warplens.nvidia.installs import dotted
from warplens.nvidia.machine import Driver
from warplens.record import diagnosis, losses
from warplens.record.kernels import KernelBuilder
from warplens.record.launch_table import read_launches
from warplens.record.options import Options
from warplens.record.outcome import Outcome
from warplens.record.samples import SampleReader
from warplens.record.spool import Records, Spool
from warplens.record.timeline import covered_ns, finished, take

Columns = dict[str, Any]
Result = tuple[Process, list[Kernel], dict[str, Columns]]

# Processes on one kind of chip share an evaluator, which serves one thread at a time.
_HOST_LIBRARY = threading.Lock()

_MAJOR_SHARE = 0.005

# By CUpti_ActivityMemcpyKind; arrays count as device memory.
_TRANSFER_KINDS = {
    **dict.fromkeys((1, 3), "host-to-device"),
    **dict.fromkeys((2, 4), "device-to-host"),
    **dict.fromkeys((5, 6, 7, 8), "device-to-device"),
    9: "host-to-host",
    10: "peer-to-peer",
    100: "memset",
}


class ProcessRecords:
    def __init__(self, folder: Path, outcome: Outcome) -> None:
        self._spool = Spool(folder)
        self._outcome = outcome
        self._samples = SampleReader(self._spool)

    def read_images(self) -> None:
        with _HOST_LIBRARY:
            self._samples.read_new({device: p.plan for device, p in self._outcome.plans.items()})

    def build(self, options: Options, driver: Driver | None) -> Result:
        self.read_images()
        with _HOST_LIBRARY:
            return _build(self._spool, self._samples, self._outcome, options, driver)


def _build(
    spool: Spool, reader: SampleReader, outcome: Outcome, options: Options, driver: Driver | None
) -> Result:
    host, samples = socket.gethostname(), reader.samples
    table = read_launches(spool, options.filters)
    transfers, ranges = finished(spool.read_new("transfers")), spool.read_new("ranges")
    no_counters = outcome.no_counters | {
        event["device"]: diagnosis.counter_failure(event["message"], driver)
        for event in spool.events["counter_error"]
    }
    process_id = re.sub(r"[^\w.-]", "_", f"{host}-{spool.folder.name}")
    builder = KernelBuilder(process_id, spool, table, samples, outcome.plans, no_counters, options)
    kernels = builder.build()

    hello = spool.events["hello"][0] if spool.events["hello"] else {}
    starts = np.concatenate([table.traced["start"], transfers["start"]])
    ends = np.concatenate([table.traced["end"], transfers["end"]])
    kinds = np.array([_TRANSFER_KINDS.get(kind, "other") for kind in range(101)])[transfers["kind"]]
    process = Process(
        id=process_id,
        pid=hello.get("pid", 0),
        host=host,
        program=hello.get("program", ""),
        cupti=dotted(outcome.cupti.version)
        if outcome.cupti and outcome.cupti.version
        else "unknown",
        complete=bool(spool.events["end"]),
        busy_ns=covered_ns(starts, ends)
        + round(sum((k.launches - k.timed_launches) * (k.mean_ns or 0) for k in kernels)),
        idle_ns=None
        if options.filters or not options.from_start
        else _idle_ns(builder, kernels, transfers, spool.read_new("pauses")),
        devices=_devices(spool),
        transfers=[_summarise(str(kind), transfers[kinds == kind]) for kind in np.unique(kinds)],
        warnings=[
            *losses.of_the_recording(spool, table, outcome, reader.unread),
            *losses.of_the_filters(table, options),
            *losses.of_counters(kernels, builder.reason_ids),
            *losses.of_the_programs_timing(table, samples),
        ],
    )
    analyse(kernels, process, options.request.named)
    timelines = {
        "launches": _launch_columns(builder),
        "transfers": {
            "kind": kinds,
            **_span(transfers),
            **_integers(transfers, "bytes device context stream"),
        },
        "ranges": _range_columns(spool, ranges),
    }
    return process, kernels, timelines


def _idle_ns(builder: KernelBuilder, kernels: list[Kernel], *other_work: Records) -> int | None:
    """Idle time after start-up, which ends when the last kernel that matters has first run."""
    traced = builder.table.traced
    owner = builder.kernel_of_row[: len(traced)]
    total = sum(kernel.total_ns or 0 for kernel in kernels)
    major = [k.id for k in kernels if (k.total_ns or 0) >= _MAJOR_SHARE * total]
    if not major:
        return None
    first, last = max(traced["end"][owner == number].min() for number in major), traced["end"].max()
    starts, ends = (
        np.concatenate([records[edge] for records in (traced, *other_work)]).clip(first, last)
        for edge in ("start", "end")
    )
    return int(last - first) - covered_ns(starts, ends)


def _devices(spool: Spool) -> list[Device]:
    chips = {event["device"]: event["chip"] or None for event in spool.events["chip"]}
    return [
        Device(
            index=event["index"],
            name=event["name"],
            chip=chips.get(event["index"]),
            attributes={k: v for k, v in event.items() if k not in ("index", "name")},
        )
        for event in spool.events["device"]
    ]


def _summarise(kind: str, transfers: Records) -> Transfers:
    total_ns = int((transfers["end"] - transfers["start"]).sum())
    return Transfers(
        kind=kind, count=len(transfers), bytes=int(transfers["bytes"].sum()), total_ns=total_ns
    )


def _span(records: Records) -> Columns:
    return {"start_ns": records["start"].copy(), "duration_ns": records["end"] - records["start"]}


def _integers(records: Records, names: str) -> Columns:
    return {name: records[name].astype(np.int64) for name in names.split()}


def _range_columns(spool: Spool, ranges: Records) -> Columns:
    texts = np.array([event["text"] for event in spool.events["text"]], object)
    ranges = ranges[ranges["text"] < len(texts)]
    return {"name": texts[ranges["text"]], **_span(ranges), **_integers(ranges, "thread")}


def _launch_columns(builder: KernelBuilder) -> Columns:
    table = builder.table
    rows = np.flatnonzero(builder.kernel_of_row >= 0)
    record = np.where(table.counted[rows], -1, rows)

    def optional(records: Records, field: str, indices: Any) -> pa.Array:
        return pa.array(take(records[field], indices, 0).astype(np.int64), mask=indices < 0)

    duration = np.where(table.counted, builder.counted_duration, table.duration)[rows]
    return {
        "kernel": builder.kernel_of_row[rows],
        "start_ns": optional(table.traced, "start", record),
        "duration_ns": pa.array(
            np.nan_to_num(duration).round().astype(np.int64), mask=np.isnan(duration)
        ),
        "context": optional(table.traced, "context", record),
        "stream": optional(table.traced, "stream", record),
        "call_ns": optional(table.calls, "time", table.call[rows]),
        "thread": optional(table.calls, "thread", table.call[rows]),
        "counted": table.counted[rows],
    }
