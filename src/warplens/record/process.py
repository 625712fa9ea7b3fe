"""One process's records as a Process, its kernels and its timelines."""

import re
import socket
from typing import Any

import numpy as np
import pyarrow as pa

from warplens.model.profile import Device, Kernel, Process, Transfers
from warplens.nvidia.installs import dotted
from warplens.nvidia.machine import Driver
from warplens.record import diagnosis, losses
from warplens.record.conversation import Outcome
from warplens.record.kernels import KernelBuilder
from warplens.record.launch_table import read_launches
from warplens.record.options import Options
from warplens.record.samples import read_samples
from warplens.record.spool import Records, Spool
from warplens.record.timeline import covered_ns, finished, take

Columns = dict[str, Any]

# By CUpti_ActivityMemcpyKind; arrays count as device memory.
_TRANSFER_KINDS = {
    **dict.fromkeys((1, 3), "host-to-device"),
    **dict.fromkeys((2, 4), "device-to-host"),
    **dict.fromkeys((5, 6, 7, 8), "device-to-device"),
    9: "host-to-host",
    10: "peer-to-peer",
    100: "memset",
}


def build_process(
    outcome: Outcome, options: Options, driver: Driver | None
) -> tuple[Process, list[Kernel], dict[str, Columns]]:
    assert outcome.folder
    spool, host = Spool(outcome.folder), socket.gethostname()
    table = read_launches(spool, options.filters)
    transfers, ranges = finished(spool.read_new("transfers")), spool.read_new("ranges")
    samples, unread = read_samples(spool, {d: p.plan for d, p in outcome.plans.items()})
    no_counters = outcome.no_counters | {
        event["device"]: diagnosis.counter_failure(event["message"], driver)
        for event in spool.events["counter_error"]
    }
    process_id = re.sub(r"[^\w.-]", "_", f"{host}-{outcome.folder.name}")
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
        cupti=dotted(outcome.cupti.version) if outcome.cupti and outcome.cupti.version else None,
        complete=bool(spool.events["end"]),
        span_ns=int(ends.max() - starts.min()) if len(starts) else 0,
        busy_ns=covered_ns(starts, ends),
        devices=_devices(spool),
        transfers=[_summarise(str(kind), transfers[kinds == kind]) for kind in np.unique(kinds)],
        warnings=[
            *losses.of_the_recording(spool, table, outcome, unread),
            *losses.of_the_filters(table, options),
            *losses.of_counters(kernels, builder.reason_ids),
            *losses.of_the_programs_timing(table, samples),
        ],
    )
    timelines = {
        "launches": _launch_columns(builder),
        "transfers": {"kind": kinds, **_span(transfers), **_integers(transfers, "bytes device context stream")},
        "ranges": _range_columns(spool, ranges),
    }
    return process, kernels, timelines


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
    return Transfers(kind=kind, count=len(transfers), bytes=int(transfers["bytes"].sum()), total_ns=total_ns)


def _span(records: Records) -> Columns:
    return {"start_ns": records["start"].copy(), "duration_ns": records["end"] - records["start"]}


def _integers(records: Records, names: str) -> Columns:
    return {name: records[name].astype(np.int64) for name in names.split()}


def _range_columns(spool: Spool, ranges: Records) -> Columns:
    texts = pa.array([event["text"] for event in spool.events["text"]], pa.string())
    ranges = ranges[ranges["text"] < len(texts)]
    return {"name": texts.take(ranges["text"].copy()), **_span(ranges), **_integers(ranges, "thread")}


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
        "duration_ns": pa.array(np.nan_to_num(duration).round().astype(np.int64), mask=np.isnan(duration)),
        "context": optional(table.traced, "context", record),
        "stream": optional(table.traced, "stream", record),
        "call_ns": optional(table.calls, "time", table.call[rows]),
        "thread": optional(table.calls, "thread", table.call[rows]),
        "counted": table.counted[rows],
    }
