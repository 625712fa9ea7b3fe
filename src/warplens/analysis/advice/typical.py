"""A few real steps, the most typical first, read from a profile's timeline."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warplens.analysis.advice.roles import is_a_packages
from warplens.analysis.advice.step import Step, Work, launch_of, total_ns
from warplens.analysis.advice.timing import Observed, at_best_pace, explain_starts
from warplens.analysis.advice.totals import MOST_WORK, SHARING_KERNELS, parts_by_id, whole_profile
from warplens.analysis.steps import launch_lines, main_stepping
from warplens.analysis.steps.calls import called_launches
from warplens.analysis.steps.columns import ABSENT, integers
from warplens.model.intervals import Spans, union
from warplens.model.profile import Profile
from warplens.model.steps import Stepping
from warplens.model.tables import timeline

# Steps are taken until they have this much work, so that changing shapes even out.
_ENOUGH_WORK, _MOST_STEPS = 1000, 8
_WAITING_KINDS = ("sync", "copy")
# A program with no loop has its counted launches off the timeline.
_LEAST_PLACED = 0.5


def typical_step(profile: Profile) -> Step:
    stepping = main_stepping(profile)
    if not stepping or not len(stepping.timed):
        return whole_profile(profile)
    typical, parts = stepping.typical, parts_by_id(profile)
    process = next(p for p in profile.processes if p.id == stepping.process)
    steps = _chosen(stepping)
    work = _Reader(profile, stepping).read(steps) if steps else []
    kernel_ns = sum(stepping.kernel_ns.values())
    placed_ns = total_ns(item for item in work if item.kernel)
    on_timeline = bool(work) and placed_ns >= _LEAST_PLACED * kernel_ns * len(steps)
    if not on_timeline:
        lines = {function.signature: function.location for function in profile.functions}
        kernels = {id: parts.get((process.id, id)) for id in stepping.kernel_ns}
        counts = {id: max(round(count), 1) for id, count in stepping.kernel_launches.items()}
        work = [
            launch_of(kernel, stepping.kernel_ns[id], lines.get(kernel.signature), counts[id])
            for id, kernel in kernels.items()
            if kernel and stepping.kernel_ns[id]
        ]
    # A graph that was traced as a whole is busy time with no launches.
    busy_ns = min(typical.kernel_ns, kernel_ns) + typical.copy_ns * on_timeline
    return Step(
        profile=profile,
        device=next((d for d in process.devices if d.index == stepping.device), None),
        work=work,
        ns=typical.step_ns,
        idle=typical.idle,
        scale=busy_ns / (total_ns(work) or 1),
        steps=len(steps) if on_timeline else 1,
        repeats=stepping.repeats,
        in_order=on_timeline,
        on_timeline=on_timeline,
        side_by_side=kernel_ns >= SHARING_KERNELS * typical.kernel_ns,
    )


def _chosen(stepping: Stepping) -> list[int]:
    steps, size = [], 0
    for step in stepping.timed[:_MOST_STEPS].tolist():
        size += int((stepping.launch_step == step).sum() + (stepping.transfer_step == step).sum())
        if size > MOST_WORK:
            break
        steps.append(step)
        if size >= _ENOUGH_WORK:
            break
    return steps


def _without_paging(seen: list[Observed]) -> Iterator[Observed]:
    """Pages that move while a kernel runs are part of its time, and go when its faults do."""
    busy_until_ns = 0.0
    for one in seen:
        if one.work.kernel:
            busy_until_ns = max(busy_until_ns, one.start_ns + one.work.ns)
        if one.work.direction != "migration" or one.start_ns >= busy_until_ns:
            yield one


class _Reader:
    def __init__(self, profile: Profile, stepping: Stepping) -> None:
        self._profile, self._stepping = profile, stepping
        self._launches = called_launches(profile, stepping.process)
        self._transfers, self._calls = (
            timeline(profile, name, stepping.process) for name in ("transfers", "calls")
        )
        self._parts, self._packaged = parts_by_id(profile), {-1: False}
        self._lines = launch_lines(profile, stepping.process)

    def read(self, steps: list[int]) -> list[Work]:
        work = []
        waits = self._waits()
        for step in steps:
            seen = sorted(self._kernels(step) + self._copies(step), key=lambda one: one.start_ns)
            seen = list(_without_paging(seen))
            begin_ns = int(self._stepping.start_ns[step])
            explain_starts(seen, begin_ns, self._last_call(step), waits, self._stepping.gaps)
            work.append([one.work for one in seen])
        at_best_pace(work, self._stepping.launch_tracing_ns)
        return [item for own in work for item in own]

    def _waits(self) -> Spans:
        calls = self._calls.filter(pc.is_in(self._calls["kind"], pa.array(_WAITING_KINDS)))
        spans = calls.select(["start_ns", "duration_ns"]).drop_null()
        start, duration = (column.to_numpy() for column in spans.columns)
        return union(start, start + duration)

    def _last_call(self, step: int) -> int | None:
        """When the host queued the last launch of the step before."""
        before = np.flatnonzero(self._stepping.launch_step == step - 1)
        if not step or not len(before):
            return None
        call, start, ns = (
            integers(self._launches, name)[before]
            for name in ("call_ns", "start_ns", "duration_ns")
        )
        if (last := call.max()) == ABSENT:
            return None
        timed = start != ABSENT
        if not (timed & (call == last)).any():
            return int(last)
        call, start, ns = call[timed], start[timed], ns[timed]
        # A graph that an idle GPU waits for is queued when it starts, long after its call.
        done_ns = (start + ns)[call < last].max(initial=self._stepping.start_ns[step - 1])
        return int(max(start[call == last].min(), last) if last >= done_ns else last)

    def _kernels(self, step: int) -> list[Observed]:
        rows, seen = np.flatnonzero(self._stepping.launch_step == step), []
        launches = self._launches.select(["kernel", "start_ns", "duration_ns", "stream", "call_ns"])
        for launch, row in zip(launches.take(rows).to_pylist(), rows.tolist(), strict=True):
            kernel = self._parts.get((self._stepping.process, launch["kernel"]))
            if kernel and launch["start_ns"] is not None and launch["duration_ns"]:
                item = launch_of(
                    kernel, launch["duration_ns"], self._location(self._lines.line[row])
                )
                item.stream = launch["stream"] or 0
                if item.role == "own" and not item.in_graph and self._is_a_packages(row):
                    item.role = "library"
                seen.append(Observed(item, launch["start_ns"], launch["call_ns"]))
        return seen

    def _is_a_packages(self, row: int) -> bool:
        if (stack := int(self._lines.stack[row])) not in self._packaged:
            stacks = timeline(self._profile, "stacks", self._stepping.process)
            frames = stacks.filter(pc.field("stack") == stack).sort_by("depth").to_pylist()
            self._packaged[stack] = is_a_packages((f["file"] or "", f["own"]) for f in frames)
        return self._packaged[stack]

    def _copies(self, step: int) -> list[Observed]:
        rows = np.flatnonzero(self._stepping.transfer_step == step)
        copies = self._transfers.take(rows)
        made = self._calls.filter(pc.is_in(self._calls["correlation"], copies["correlation"]))
        called = {c["correlation"]: c["start_ns"] for c in made.to_pylist() if c["correlation"]}
        return [
            Observed(self._copy(copy, line), copy["start_ns"], called.get(copy["correlation"]))
            for copy, line in zip(copies.to_pylist(), self._lines.transfer_line[rows], strict=True)
            if copy["start_ns"] is not None and copy["duration_ns"]
        ]

    def _copy(self, copy: dict[str, Any], line: int) -> Work:
        upload = copy["kind"] == "host-to-device"
        return Work(
            ns=copy["duration_ns"],
            direction=copy["kind"],
            bytes=copy["bytes"] or 0,
            stream=copy["stream"] or 0,
            host_memory=copy["source_memory" if upload else "target_memory"],
            location=self._location(line),
        )

    def _location(self, line: int) -> str | None:
        return self._lines.lines[line] if line >= 0 else None
