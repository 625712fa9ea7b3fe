"""Evaluating counter images, and joining one kernel's passes into its metrics."""

import contextlib
import functools
import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

from warplens.analysis.kernel.findings import SECTOR_BYTES
from warplens.analysis.kernel.trust import times_differ
from warplens.metrics.drilling import Drilling
from warplens.metrics.passes import DURATION, INSTRUCTIONS, SASS_INSTRUCTIONS, Plan
from warplens.metrics.tensor_ops import WITNESSES, ran_no_mma_sync
from warplens.model.profile import Kernel, Measurement
from warplens.model.units import format_time
from warplens.nvidia.calls import Buffer, NvidiaError
from warplens.nvidia.config import join_ranges
from warplens.record.decode.spool import DISTURBED, NONE, RANGE_PROFILER, REPLAYED, Image, Spool

# Kernels that spin on barriers execute a varying number of instructions for the same work: up to
# 1.4% more among cuBLAS's on an H200.
_INSTRUCTION_TOLERANCE = 1.05
_SHORT_NS, _SLIGHTLY_MORE_IF_SHORT, _SLIGHTLY_MORE = 10_000, 1.5, 1.15
_DRAM_WRITES = "dram__bytes_write.sum"
_STORE_SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum"
# Counting itself writes up to 4 MB, under ncu too (H200).
_STRAY_WRITE_BYTES = 5e6


@dataclass
class Count:
    """One launch under one pass."""

    correlation: int
    pass_index: int
    flags: int
    values: dict[str, float]
    read_image: Callable[[], Buffer]
    range_index: int

    @property
    def source(self) -> tuple[Buffer, int]:
        return self.read_image(), self.range_index

    @property
    def replayed(self) -> bool:
        return bool(self.flags & REPLAYED)

    @property
    def duration(self) -> float | None:
        return self.values.get(DURATION)

    @property
    def instructions(self) -> float | None:
        return self.values.get(INSTRUCTIONS, self.values.get(SASS_INSTRUCTIONS))


class CountReader:
    """Evaluates a process's images as they arrive."""

    def __init__(self, spool: Spool) -> None:
        self.counts: list[Count] = []
        self._spool = spool
        self._records: dict[int, list[tuple[int, int]]] = defaultdict(list)

    @property
    def unread(self) -> int:
        """How many launches were counted without a result."""
        return sum(map(len, self._records.values())) - len(self.counts)

    def read_new(self, plans: Mapping[int, Plan]) -> None:
        # In this order, because the collector writes an image's counts before the image.
        images = list(self._spool.new_images())
        for correlation, _, image_id, _, flags in self._spool.read_new("counts").tolist():
            if image_id != NONE:
                self._records[image_id].append((correlation, flags))
        # Records can be recovered on a machine that cannot evaluate their counters.
        for image in (image for image in images if image.device in plans):
            with contextlib.suppress(NvidiaError):
                self.counts += self._evaluate(image, plans[image.device])

    def _evaluate(self, image: Image, plan: Plan) -> list[Count]:
        records, metrics = self._records[image.id], plan.passes[image.pass_index].metrics
        read: Callable[[], Buffer] = image.read
        data = read()
        # Ranges have no identity but their order, so with one too few or too many none is safe.
        if plan.chip.range_count(data) != len(records):
            return []
        if records and records[0][1] & RANGE_PROFILER:
            read = functools.partial(_own_counters, image, plan)
            data = read()
        return [
            Count(
                records[index][0],
                image.pass_index,
                records[index][1],
                {m: v for m, v in zip(metrics, values, strict=True) if math.isfinite(v)},
                read,
                index,
            )
            for index, values in enumerate(plan.chip.evaluate(data, metrics))
        ]


def _own_counters(image: Image, plan: Plan) -> bytes:
    """Counters that it has room for but did not count would spoil a join with other passes."""
    return join_ranges(plan.chip, plan.passes[image.pass_index].prefix, [(image.read(), 0)])


def has_only_wgmma(plan: Plan, counts: Iterable[Count]) -> bool:
    """Whether a kernel's counts show that `wgmma` does whatever tensor work it has."""
    witnesses = [count.values for count in counts if count.pass_index == plan.witness_pass]
    return bool(witnesses) and all(map(ran_no_mma_sync, witnesses))


def needless_passes(
    plan: Plan, counts: Iterable[Count], drilling: Drilling | None = None
) -> set[int]:
    """Those that a kernel with these counts can do without."""
    counts = list(counts)
    needless = set(plan.optional_passes if has_only_wgmma(plan, counts) else ())
    if drilling:
        needless |= drilling.needless(*(c.values for c in counts if c.pass_index == drilling.gauge))
    return needless


def is_whole(plan: Plan, by_pass: Mapping[int, Count]) -> bool:
    return len(by_pass.keys() | needless_passes(plan, by_pass.values())) == len(plan.passes)


def choose_counts(counts: list[Count], plan: Plan, usual_ns: float) -> dict[int, Count]:
    """One count for each pass: a whole replay if there is one, else the most typical launches.

    Natural launches met the program's own cache contents, so they are preferred for traffic.
    """

    def oddness(count: Count) -> float:
        return abs((count.duration or usual_ns) - usual_ns)

    replays: dict[int, dict[int, Count]] = {}
    for count in counts:
        if count.replayed:
            replays.setdefault(count.correlation, {})[count.pass_index] = count
    typical_last = sorted(counts, key=oddness, reverse=True)
    whole = [replay for replay in replays.values() if is_whole(plan, replay)]
    if not whole:
        return {count.pass_index: count for count in typical_last}
    replay, traffic = min(whole, key=lambda replay: oddness(replay[0])), plan.cache_passes
    natural = {s.pass_index: s for s in typical_last if not s.replayed and s.pass_index in traffic}
    # All or none, since hits and misses are counted in different passes.
    return replay | natural if natural.keys() == traffic else replay


def doubts(chosen: Mapping[int, Count], usual_ns: float | None) -> dict[int, str]:
    """Why passes may not have seen the kernel's usual work.

    `usual_ns` is from uncounted launches.
    """
    durations = [s.duration for s in chosen.values() if s.duration is not None]
    executed = [s.instructions for s in chosen.values() if s.instructions is not None]
    if usual_ns is None and durations:
        usual_ns = statistics.median(durations)
    reasons = {}
    for index, count in chosen.items():
        if (
            count.duration is not None
            and usual_ns is not None
            and times_differ(count.duration, usual_ns)
        ):
            reasons[index] = (
                f"the counted launch took {format_time(count.duration)} and a usual one takes "
                f"{format_time(usual_ns)}, so it saw other work or other cache contents"
            )
        elif count.instructions is not None:
            low, high = sorted((count.instructions, statistics.median_low(executed)))
            if high > low * _INSTRUCTION_TOLERANCE:
                reasons[index] = (
                    f"passes saw different work: {low:,.0f} and {high:,.0f} instructions"
                )
    return reasons


def slight_differences(
    chosen: Mapping[int, Count], usual_ns: float | None
) -> tuple[str, float] | None:
    """How passes differed in work that its time cannot tell apart, and by what share."""
    executed = [s.instructions for s in chosen.values() if s.instructions]
    if not executed or usual_ns is None:
        return None
    low, high = min(executed), max(executed)
    most = _SLIGHTLY_MORE if usual_ns > _SHORT_NS else _SLIGHTLY_MORE_IF_SHORT
    if not _INSTRUCTION_TOLERANCE < high / low <= most or any(
        s.duration and times_differ(s.duration, usual_ns) for s in chosen.values()
    ):
        return None
    words = f"from launches that took as long but ran {low:,.0f} to {high:,.0f} instructions"
    return words, high / low - 1


def holds_our_writes(kernel: Kernel, plan: Plan, chosen: Mapping[int, Count]) -> bool:
    """Whether the kernel's DRAM writes seem to include what the collector had left in the cache.

    A kernel that is launched once follows the program's own set-up, which leaves as much.
    """
    written, stores = (
        (kernel.metrics[name].value if name in kernel.metrics else None) or 0
        for name in (_DRAM_WRITES, _STORE_SECTORS)
    )
    return (
        kernel.launches > 1
        and written > stores * SECTOR_BYTES + _STRAY_WRITE_BYTES
        and any(
            index in chosen and chosen[index].flags & DISTURBED
            for index in plan.homes[_DRAM_WRITES]
        )
    )


def measure(
    plan: Plan, chosen: Mapping[int, Count], suspect: Mapping[int, str], missing: str
) -> dict[str, Measurement]:
    """Every planned metric. `suspect` is by pass; `missing` says why a pass has no count."""
    complete = {part: homes for part, homes in plan.homes.items() if chosen.keys() >= set(homes)}
    values = {part: chosen[homes[0]].values.get(part) for part, homes in complete.items()}
    if spread := [part for part, homes in complete.items() if len(homes) > 1]:
        sources = [chosen[i].source for i in sorted({i for part in spread for i in complete[part]})]
        (joined,) = plan.chip.evaluate(join_ranges(plan.chip, plan.join_prefix, sources), spread)
        values |= {p: v if math.isfinite(v) else None for p, v in zip(spread, joined, strict=True)}
    if has_only_wgmma(plan, chosen.values()):
        for part, own in plan.wgmma_parts.items():
            if part not in complete and own in complete:
                values[part], complete[part] = values[own], complete[own] + plan.homes[WITNESSES[0]]

    def measured(greatest: str, parts: list[str], unit: str) -> Measurement:
        doubt = next((suspect[i] for part in parts for i in complete[part] if i in suspect), None)
        return Measurement(value=values[greatest], unit=unit, source="counted", suspect=doubt)

    return greatest_parts(plan, values, measured, missing)


def greatest_parts(
    plan: Plan,
    values: Mapping[str, float | None],
    measured: Callable[[str, list[str], str], Measurement],
    missing: str,
) -> dict[str, Measurement]:
    """Each planned metric. `measured` takes its greatest part, all its parts and its unit."""
    metrics = {}
    for metric, parts in plan.parts.items():
        unit, found = plan.units[metric], {p: v for p in parts if (v := values.get(p)) is not None}
        if len(found) == len(set(parts)):
            metrics[metric] = measured(max(found, key=found.__getitem__), parts, unit)
        else:
            reason = "the hardware gave no value" if values.keys() >= set(parts) else missing
            metrics[metric] = Measurement(value=None, unit=unit, missing=reason)
    return metrics
