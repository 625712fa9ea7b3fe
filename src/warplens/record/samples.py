"""Evaluating counter images, and joining one kernel's passes into its metrics."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass

from warplens.metrics.passes import DURATION, INSTRUCTIONS, SASS_INSTRUCTIONS, Plan
from warplens.model.profile import Measurement
from warplens.model.units import format_time
from warplens.nvidia.calls import NvidiaError
from warplens.nvidia.config import join_ranges
from warplens.record.identity import differs
from warplens.record.spool import Spool
from warplens.record.timeline import groups

# Kernels that spin on barriers execute a varying number of instructions for the same work.
_INSTRUCTION_TOLERANCE = 1.25


@dataclass
class Sample:
    """One launch under one pass."""

    correlation: int
    pass_index: int
    replayed: bool
    values: dict[str, float]
    joinable: bytes
    """The launch's share of the counters that are spread over passes."""

    @property
    def duration(self) -> float | None:
        return self.values.get(DURATION)

    @property
    def instructions(self) -> float | None:
        return self.values.get(INSTRUCTIONS, self.values.get(SASS_INSTRUCTIONS))


def read_samples(spool: Spool, plans: Mapping[int, Plan]) -> tuple[list[Sample], int]:
    """The samples, and how many more were taken but cannot be read."""
    records = spool.read_new("samples")
    by_image = {image: records[rows] for image, rows in groups(records["image"])}
    samples = []
    for image in spool.images():
        own, plan = by_image.get(image.id), plans.get(image.device)
        if own is None or plan is None:
            continue
        metrics = plan.passes[image.pass_index].metrics
        joins = any(len(homes) > 1 and image.pass_index in homes for homes in plan.homes.values())
        try:
            # Ranges carry no identity but their order, so with one too few or too many none is safe.
            if not plan.chip.range_count(image.data) == image.ranges == len(own):
                continue
            for record, values in zip(own, plan.chip.evaluate(image.data, metrics), strict=True):
                source = [(image.data, int(record["range"]))]
                samples.append(
                    Sample(
                        int(record["correlation"]),
                        image.pass_index,
                        bool(record["replayed"]),
                        {m: v for m, v in zip(metrics, values, strict=True) if math.isfinite(v)},
                        join_ranges(plan.chip, plan.join_prefix, source) if joins else b"",
                    )
                )
        except NvidiaError:
            continue
    return samples, len(records) - len(samples)


def choose_samples(samples: list[Sample], passes: int, usual_ns: float) -> dict[int, Sample]:
    """One sample for each pass: a whole replay if there is one, else the most typical launches."""

    def oddness(sample: Sample) -> float:
        return abs((sample.duration or usual_ns) - usual_ns)

    replays: dict[int, dict[int, Sample]] = {}
    for sample in samples:
        if sample.replayed:
            replays.setdefault(sample.correlation, {})[sample.pass_index] = sample
    if whole := [replay for replay in replays.values() if len(replay) == passes]:
        return min(whole, key=lambda replay: oddness(replay[0]))
    return {sample.pass_index: sample for sample in sorted(samples, key=oddness, reverse=True)}


def doubts(chosen: Mapping[int, Sample], usual_ns: float | None) -> dict[int, str]:
    """Why passes may not have seen the kernel's usual work. `usual_ns` is from uncounted launches."""
    durations = [s.duration for s in chosen.values() if s.duration is not None]
    counts = [s.instructions for s in chosen.values() if s.instructions is not None]
    if usual_ns is None and durations:
        usual_ns = statistics.median(durations)
    reasons = {}
    for index, sample in chosen.items():
        if sample.duration is not None and usual_ns is not None and differs(sample.duration, usual_ns):
            reasons[index] = (
                f"the counted launch took {format_time(sample.duration)} and a usual one takes "
                f"{format_time(usual_ns)}, so it saw other work or other cache contents"
            )
        elif sample.instructions is not None:
            low, high = sorted((sample.instructions, statistics.median_low(counts)))
            if high > low * _INSTRUCTION_TOLERANCE:
                reasons[index] = f"passes saw different work: {low:,.0f} and {high:,.0f} instructions"
    return reasons


def measure(
    plan: Plan, chosen: Mapping[int, Sample], suspect: Mapping[int, str], missing: str
) -> dict[str, Measurement]:
    """Every planned metric. `suspect` is by pass; `missing` says why a pass has no sample."""
    complete = {part: homes for part, homes in plan.homes.items() if chosen.keys() >= set(homes)}
    values = {part: chosen[homes[0]].values.get(part) for part, homes in complete.items()}
    for part, homes in complete.items():
        if len(homes) > 1:
            image = join_ranges(plan.chip, plan.join_prefix, [(chosen[i].joinable, 0) for i in homes])
            value = plan.chip.evaluate(image, [part])[0][0]
            values[part] = value if math.isfinite(value) else None

    metrics = {}
    for metric, parts in plan.parts.items():
        unit, found = plan.units[metric], [v for p in parts if (v := values.get(p)) is not None]
        if len(found) < len(parts):
            reason = "the hardware gave no value" if complete.keys() >= set(parts) else missing
            metrics[metric] = Measurement(value=None, unit=unit, missing=reason)
            continue
        doubt = next((suspect[i] for part in parts for i in complete[part] if i in suspect), None)
        metrics[metric] = Measurement(value=max(found), unit=unit, source="counted", suspect=doubt)
    return metrics
