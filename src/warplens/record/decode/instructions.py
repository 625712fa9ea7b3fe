"""From the collector's readings of machine instructions to the `instructions` table."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from warplens.model.arrays import Indices, groups, lookup, take
from warplens.model.instructions import STALL
from warplens.model.profile import Kernel, Warning
from warplens.model.units import count_of
from warplens.record.decode.launch_table import LaunchTable
from warplens.record.decode.losses import listing
from warplens.record.decode.spool import Records, Spool
from warplens.record.source import Readings, instruction_table

_NOTABLE_DROPPED = 0.05


def read_instructions(
    spool: Spool, table: LaunchTable, kernels: list[Kernel], kernel_of_row: Indices
) -> tuple[dict[str, Any], list[Warning]]:
    records = spool.read_new("instructions")
    spool.refresh()
    names = [event["text"] for event in spool.events["name"]]
    call = lookup(table.calls["correlation"], records["correlation"])
    owner = np.where(call < 0, -1, take(kernel_of_row, lookup(table.call, call), -1))
    is_stall = np.array([name.startswith(STALL) for name in names], bool)[records["metric"]]
    readings: list[Readings] = []
    complete = {kernel.id for kernel in kernels}
    for own_kind in (is_stall, ~is_stall):
        found = {n: rows for n, rows in groups(np.where(own_kind, owner, -1)) if n >= 0}
        for number in found.keys() & {kernel.id for kernel in kernels}:
            readings += _readings(spool, names, number, _one_launch(records[found[number]]))
        complete &= found.keys()
    columns, warnings = instruction_table(readings, kernels)
    return columns, [*warnings, *_losses(spool, kernels, complete, bool(is_stall.any()))]


def _one_launch(records: Records) -> Records:
    launches = [records[rows] for _, rows in groups(records["correlation"])]
    return sorted(launches, key=lambda launch: launch["value"].sum())[len(launches) // 2]


def _readings(spool: Spool, names: list[str], kernel: int, records: Records) -> Iterator[Readings]:
    for _, rows in groups(records["module"].astype(np.int64) << 24 | records["function"]):
        own = records[rows]
        function = names[own["function"][0]]
        cubin = _cubin(spool.folder, own["module"][0], function)
        fields = own[["offset", "metric", "value"]].tolist()
        yield Readings(kernel, cubin, function, [(at, names[m], value) for at, m, value in fields])


def _cubin(folder: Path, checksum: int, function: str) -> Path:
    """Modules with the same code share a checksum, so the function's name decides."""
    paths, symbol = sorted(folder.glob(f"{checksum}-*.cubin")), f"\0{function}\0".encode()
    holding = (path for path in paths if len(paths) == 1 or symbol in path.read_bytes())
    return next(holding, folder / f"{checksum}.cubin")


def _why_unread(spool: Spool, lacking: list[Kernel]) -> str:
    unplaced = sum(e["unplaced"] > e["taken"] / 2 for e in spool.events["stalls"])
    causes = []
    if spool.events["call"] and not all(kernel.in_graph for kernel in lacking):
        causes.append(
            "CUPTI could not place their stall samples, as it often cannot in a process "
            "that measures itself. warplens run --source gets them."
        )
    if any(kernel.in_graph for kernel in lacking):
        causes.append(
            "CUPTI cannot place the stall samples of a kernel inside a CUDA graph, which gets only "
            "counts. For stalls, run it once without the graph."
        )
    if unplaced and causes:
        return " ".join(causes)
    usual = (
        "They are read under the same rules as counters, in two more launches; "
        "and a very short kernel may end before any sample."
    )
    if unplaced:
        return f"CUPTI could not place the stall samples of {count_of(unplaced, 'kernel')}. {usual}"
    return usual


def _losses(
    spool: Spool, kernels: list[Kernel], complete: set[int], has_stalls: bool
) -> Iterator[Warning]:
    by_time = sorted(kernels, key=lambda kernel: -(kernel.total_ns or 0))
    if lacking := [kernel for kernel in by_time if kernel.id not in complete]:
        share = sum(k.total_ns or 0 for k in lacking) / (sum(k.total_ns or 0 for k in kernels) or 1)
        errors = [
            event["message"]
            for kind in ("stalls_error", "counter_error")
            for event in spool.events[kind]
        ]
        cause = f"CUPTI failed ({errors[0]})." if errors else _why_unread(spool, lacking)
        message = (
            f"Stalls or counts by instruction are missing for {count_of(len(lacking), 'kernel')} "
            f"({share:.1%} of the time): {listing([kernel.name for kernel in lacking])}. {cause}"
        )
        yield Warning(id="source-incomplete", message=message)
    taken, dropped = (sum(e[key] for e in spool.events["stalls"]) for key in ("taken", "dropped"))
    if has_stalls and dropped > _NOTABLE_DROPPED * taken:
        message = (
            f"The hardware dropped {dropped:,} of {taken:,} stall samples, so shares "
            "by line are rougher."
        )
        yield Warning(id="stall-samples-dropped", message=message)
