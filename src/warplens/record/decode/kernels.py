"""Grouping a process's launches into kernels, each with its times and its counters."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from warplens.analysis.identity.features import Features
from warplens.analysis.identity.kinds import Evidence, Places, split
from warplens.analysis.identity.likeness import is_uneven, work_varies
from warplens.analysis.kernel.timing import own_ns
from warplens.metrics.drilling import NEEDLESS
from warplens.model.arrays import Indices, Times, groups, lookup, take
from warplens.model.function import Pool
from warplens.model.names import kernel_name
from warplens.model.patterns import REGEX
from warplens.model.profile import Kernel, Measurement
from warplens.model.units import format_time
from warplens.record.decode import reasons
from warplens.record.decode.counts import (
    Count,
    choose_counts,
    doubts,
    holds_our_writes,
    is_whole,
    measure,
    needless_passes,
    slight_differences,
)
from warplens.record.decode.launch_table import LaunchTable
from warplens.record.decode.pools import Draw, Member, as_estimates, make_pools, threads_of
from warplens.record.decode.repetitions import Repetitions
from warplens.record.decode.spool import GRAPH, NODE, TIMED, Spool
from warplens.record.options import Options
from warplens.record.schedule.planning import ChipPlan
from warplens.record.schedule.targets import MEASURE_ALL_UP_TO


@dataclass
class KernelBuilder:
    process: str
    spool: Spool
    table: LaunchTable
    counts: list[Count]
    plans: Mapping[int, ChipPlan]
    no_counters: Mapping[int | None, str]
    options: Options
    repetitions: Repetitions | None = None
    sampled: bool = False

    def __post_init__(self) -> None:
        table = self.table
        self.kernel_of_row = np.full(len(table.call), -1)
        self.reason_ids: dict[int, str] = {}
        self.disturbed: list[Kernel] = []
        self.pools: list[Pool] = []
        self._blanks: dict[tuple[int, str], dict[str, Measurement]] = {}
        self._members: list[Member] = []
        self.counted_duration = np.full(len(table.call), np.nan)
        self.counts_of_row: dict[int, list[Count]] = defaultdict(list)
        calls = lookup(table.calls["correlation"], np.array([s.correlation for s in self.counts]))
        for count, call, row in zip(self.counts, calls, lookup(table.call, calls), strict=True):
            if call >= 0 and row >= 0:
                self.counts_of_row[int(row)].append(count)
                self.counted_duration[row] = count.duration or self.counted_duration[row]
        self._has_counts = np.isin(np.arange(len(table.call)), list(self.counts_of_row))
        self._guessed = np.zeros(len(table.call), bool)
        self._notes: dict[int, list[str]] = defaultdict(list)
        for event in self.spool.events["uncounted"]:
            self._notes[event["shape"]].append(event["reason"])
        self._untouchable = {e["graph"]: e["reason"] for e in self.spool.events["untouchable"]}
        self._call_flags = take(table.calls["flags"], table.call, 0)

    def build(self) -> list[Kernel]:
        table = self.table
        selected = np.flatnonzero(table.selected)
        keys = np.where(table.shape >= 0, table.shape, -1 - table.config)[selected]
        work = [part for _, rows in groups(keys) for part in self._kinds_of_work(selected[rows])]
        kernels = [self._timed_kernel(number, *part) for number, part in enumerate(work)]
        _fill_in_times(kernels)
        self._in_tiers = self.options.in_tiers and len(kernels) > MEASURE_ALL_UP_TO
        minor = (
            set()
            if self.options.all_kernels or self.options.each_launch
            else reasons.minor_kernels(kernels)
        )
        for kernel, (rows, _) in zip(kernels, work, strict=True):
            self.kernel_of_row[rows] = kernel.id
            if self.options.request:
                self._add_counters(kernel, rows, kernel.id in minor)
        self.pools = make_pools(self.spool, self._members, self.plans, len(kernels), self.options)
        for pool in self.pools:
            self.reason_ids[pool.id] = self.reason_ids.get(pool.members[0].id, "minor-kernel")
        return kernels

    def _clean_durations(self, rows: Indices) -> Times:
        return np.where(self.table.overlapped[rows], np.nan, self.table.duration[rows])

    def _kinds_of_work(self, rows: Indices) -> Iterator[tuple[Indices, str | None]]:
        table = self.table
        rows = rows[np.argsort(table.call[rows], kind="stable")]
        if len(rows) == 1:
            yield rows, None
            return
        places = None
        if self.repetitions and (numbers := self.repetitions.places(rows)) is not None:
            rows, numbers = rows[numbers >= 0], numbers[numbers >= 0]
            places = Places(numbers, "call", lambda own: self._instructions(rows[own]))
        elif self._call_flags[rows[0]] & NODE:
            places = Places(table.calls["place"][table.call[rows]].astype(np.intp), "graph")
        is_followed = table.shape[rows[0]] >= 0
        evidence = Evidence(
            # Branches of a graph always overlap, and their times still tell its nodes apart.
            table.duration[rows] if places else self._clean_durations(rows),
            places,
            (lambda: Features(table.calls[table.call[rows]], self.spool)) if is_followed else None,
            np.fmin(table.duration[rows], self.counted_duration[rows]),
            in_clusters=self.sampled,
        )
        for kind in split(evidence):
            if kind.guessed is not None:
                self._guessed[rows[kind.launches[kind.guessed]]] = True
            yield rows[kind.launches], kind.words

    def _counts_of(self, rows: Indices) -> list[Count]:
        """Those that surely saw the work of these launches."""
        rows = rows[self._has_counts[rows] & ~self._guessed[rows]]
        if len(rows) and self._call_flags[rows[0]] & NODE and not self.repetitions:
            # Nodes that take as long may still differ, so all passes come from one of them.
            places = self.table.calls["place"][self.table.call[rows]]
            rows = max((rows[own] for _, own in groups(places)), key=self._passes_of)
        return [count for row in rows for count in self.counts_of_row[row]]

    def _passes_of(self, rows: Indices) -> int:
        return len({count.pass_index for row in rows for count in self.counts_of_row[row]})

    def _instructions(self, rows: Indices) -> float | None:
        counts = (s for row in rows[self._has_counts[rows]] for s in self.counts_of_row[row])
        return min((s.instructions for s in counts if s.instructions), default=None)

    def replays(self) -> Iterator[tuple[int, dict[str, Measurement]]]:
        """Each launch that got every pass itself, by its row, with its own values."""
        for row, counts in sorted(self.counts_of_row.items()):
            plan = self.plans[self.table.configs[self.table.config[row]]["device"]].plan
            chosen = {count.pass_index: count for count in counts}
            if self.kernel_of_row[row] >= 0 and is_whole(plan, chosen):
                yield row, measure(plan, chosen, {}, "")

    def _timed_kernel(self, number: int, rows: Indices, variant: str | None) -> Kernel:
        config = dict(self.table.configs[self.table.config[rows[0]]])
        durations = self.table.duration[rows]
        durations = durations[~np.isnan(durations)]
        timed = len(durations)
        if not timed:
            counted = self.counted_duration[rows]
            durations = np.array([own_ns(ns) for ns in counted[~np.isnan(counted)]])
        signature, cluster = config.pop("name"), config.pop("cluster")
        shared_bytes = (config["static_shared_bytes"] or 0) + config["dynamic_shared_bytes"]
        # CUPTI gives 0 for some launches that do use shared memory.
        if (config["shared_carveout_bytes"] or 0) < shared_bytes:
            config["shared_carveout_bytes"] = None
        kernel = Kernel(
            id=number,
            process=self.process,
            name=kernel_name(signature),
            signature=signature,
            variant=variant,
            grid=tuple(config.pop("grid")),
            block=tuple(config.pop("block")),
            cluster=tuple(cluster) if any(cluster) else None,
            in_graph=bool(config.pop("in_graph")),
            **config,
            launches=len(rows),
            timed_launches=timed,
        )
        if len(durations):
            kernel.mean_ns = float(durations.mean())
            kernel.total_ns = round(kernel.mean_ns * len(rows))
        if timed:
            kernel.min_ns, kernel.max_ns = float(durations.min()), float(durations.max())
            kernel.stddev_ns = float(durations.std(ddof=1)) if timed > 1 else None
        return kernel

    def _notes_of(self, rows: Indices) -> set[str]:
        notes = set(self._notes[int(self.table.shape[rows[0]])])
        whole = rows[self._call_flags[rows] & GRAPH != 0]
        graphs = np.unique(self.table.calls["shape"][self.table.call[whole]]).tolist()
        return notes | {self._untouchable.get(graph, "graph-unreadable") for graph in graphs}

    def _offer_to_pools(self, kernel: Kernel, rows: Indices, is_exact: bool, uneven: bool) -> None:
        shape = int(self.table.shape[rows[0]])
        if shape < 0 or (is_exact and not uneven) or self.repetitions or self.options.each_launch:
            return
        # A shape's traced launches say best how long a counted one would have taken.
        traced_ns = kernel.mean_ns if kernel.timed_launches and not uneven else None
        counted = rows[self._has_counts[rows]]
        draws = [Draw(c, traced_ns) for row in counted for c in self.counts_of_row[row]]
        self._members.append(Member(kernel, shape, draws, is_exact))

    def _add_counters(self, kernel: Kernel, rows: Indices, is_minor: bool) -> None:
        chip_plan = self.plans.get(kernel.device)
        passes = len(chip_plan.plan.passes) if chip_plan else 0
        needed = reasons.launches_needed(chip_plan.plan if chip_plan else None)
        clean = self._clean_durations(rows)
        clean = clean[~np.isnan(clean)]
        usual = float(np.median(clean)) if len(clean) else None
        counts = self._counts_of(rows)
        typical = usual or kernel.mean_ns or 0
        chosen = choose_counts(counts, chip_plan.plan, typical) if chip_plan else {}
        if chosen:
            kernel.method = "replay" if any(s.replayed for s in chosen.values()) else "rotation"
        drilling = chip_plan.drilling if chip_plan and self.options.in_tiers else None
        needless = needless_passes(chip_plan.plan, counts, drilling) if chip_plan else set()
        settled = chosen.keys() | needless
        has_essentials = bool(chip_plan and settled >= set(range(chip_plan.plan.essential)))
        some_missed = self.options.each_launch and not self._has_counts[rows].all()
        if len(settled) < passes or not chip_plan or some_missed:
            unavailable = self.no_counters.get(kernel.device) or self.no_counters.get(None)
            notes = self._notes_of(rows)
            if (self._call_flags[rows] & TIMED == 0).sum() >= needed:
                notes.discard("timed")
            self.reason_ids[kernel.id], kernel.uncounted = reasons.why_uncounted(
                kernel, unavailable, notes, needed, is_minor, self._in_tiers, self.options
            )

        request, missing = self.options.request, kernel.uncounted or ""
        if chip_plan is None:
            names = (
                n for n in (*request.section_metrics, *request.named) if not n.startswith(REGEX)
            )
            kernel.metrics = {name: Measurement(value=None, missing=missing) for name in names}
            return
        self._offer_to_pools(kernel, rows, has_essentials, is_uneven(clean))
        if not chosen:
            kernel.metrics = dict(self._blank(kernel.device, missing))
            return
        differences = slight_differences(chosen, usual)
        suspect = {} if differences else doubts(chosen, usual)
        if work_varies(clean):
            suspect = dict.fromkeys(
                chosen,
                f"launches took {format_time(clean.min())} to {format_time(clean.max())}, and "
                "neither arguments nor position tell them apart, so its work depends on data or "
                "on what the cache holds, or another process shares the GPU",
            )
        kernel.metrics = measure(chip_plan.plan, chosen, suspect, missing)
        for index in needless - chosen.keys():
            for pipe in drilling.optional.get(index, ()) if drilling else ():
                kernel.metrics[pipe] = Measurement(value=None, unit="%", missing=NEEDLESS)
        if differences:
            kernel.metrics = as_estimates(kernel.metrics, *differences)
        if not self.options.cold_cache and holds_our_writes(kernel, chip_plan.plan, chosen):
            self.disturbed.append(kernel)
        kernel.metrics |= chip_plan.unavailable

    def _blank(self, device: int, missing: str) -> dict[str, Measurement]:
        """Thousands of kernels can lack everything for one reason."""
        if (device, missing) not in self._blanks:
            own = self.plans[device]
            self._blanks[device, missing] = measure(own.plan, {}, {}, missing) | own.unavailable
        return self._blanks[device, missing]


def _fill_in_times(kernels: list[Kernel]) -> None:
    """A shape that only ran untimed takes its function's time for the nearest number of threads."""
    untimed = [kernel for kernel in kernels if kernel.mean_ns is None]
    wanted = {kernel.signature for kernel in untimed}
    timed: dict[str, list[Kernel]] = defaultdict(list)
    for kernel in kernels:
        if kernel.signature in wanted and kernel.mean_ns is not None:
            timed[kernel.signature].append(kernel)
    for kernel in untimed:
        size = threads_of(kernel)
        if near := min(
            timed[kernel.signature], key=lambda k: abs(threads_of(k) - size), default=None
        ):
            kernel.mean_ns = near.mean_ns
            kernel.total_ns = round((near.mean_ns or 0) * kernel.launches)
