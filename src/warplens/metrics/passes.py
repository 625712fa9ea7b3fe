"""Packing NVIDIA metrics into single passes that each stand on their own.

A metric's counters stay in one pass wherever they fit, so that a ratio's two halves see the same
launch. A throughput that does not fit is the maximum of its constituents. What still does not
fit has its raw counters spread over several passes, whose data is joined afterwards.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from warplens.metrics.nvidia_names import split_name, unit_of
from warplens.nvidia.chip import Chip, MetricType
from warplens.nvidia.config import CounterConfig, counter_data_prefix

# What each pass also counts, to show that the passes saw the same work. SASS counters patch the
# kernel and cannot share a pass with its duration.
DURATION = "gpu__time_duration.sum"
INSTRUCTIONS = "smsp__inst_executed.sum"
SASS_INSTRUCTIONS = "smsp__sass_inst_executed.sum"
# Every GPU has these units. Whether one has the others takes a slow question to the hardware.
_UNIVERSAL_UNITS = {"sm", "smsp", "tpc", "gpc", "gpu", "l1tex", "lts", "dram", "fbpa", "idc", "gr"}

Counters = frozenset[bytes]


@dataclass
class Pass:
    config: bytes
    prefix: bytes
    metrics: list[str]


@dataclass
class Plan:
    chip: Chip
    passes: list[Pass] = field(default_factory=list)
    parts: dict[str, list[str]] = field(default_factory=dict)
    """Each planned metric is the maximum of these; most are their own only part."""
    homes: dict[str, list[int]] = field(default_factory=dict)
    """The passes that each part needs."""
    join_prefix: bytes = b""
    units: dict[str, str] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)


def needs_availability(metrics: Iterable[str]) -> bool:
    return any(metric.partition("__")[0] not in _UNIVERSAL_UNITS for metric in metrics)


class _Packer:
    def __init__(self, chip: Chip, availability: bytes) -> None:
        self.chip = chip
        self.configs: list[CounterConfig] = []
        self._anchor_of: list[str] = []
        self._anchors = {m: chip.raw_counters(m) for m in (DURATION, SASS_INSTRUCTIONS) if chip.has(m)}
        self._empty = CounterConfig(chip)
        self._hardware = CounterConfig(chip, 0, availability) if availability else None

    def exists(self, counters: Counters) -> bool:
        return self._hardware is None or self._hardware.fits(counters)

    def anchor(self, counters: Counters) -> str | None:
        """The check that these counters can share one pass with."""
        return next((m for m, own in self._anchors.items() if self._empty.fits(counters | own)), None)

    def parts(self, metric: str) -> list[str]:
        base, ending = split_name(metric)
        is_throughput = self.chip.metric_type(base) is MetricType.THROUGHPUT
        if not is_throughput or self.anchor(self.chip.raw_counters(metric)):
            return [metric]
        names = (f"{constituent}.{ending}" for constituent in self.chip.constituents(base))
        return list(dict.fromkeys(part for name in names for part in self.parts(name)))

    def place(self, counters: Counters, anchor: str) -> int:
        """Add counters to the pass that already has most of them, or else to a new pass."""
        candidates = [i for i, own in enumerate(self._anchor_of) if own == anchor]
        candidates.sort(key=lambda i: len(counters - self.configs[i].counters))
        index = next((i for i in candidates if self.configs[i].fits(counters)), None)
        if index is None:
            index = len(self.configs)
            self.configs.append(CounterConfig(self.chip))
            self._anchor_of.append(anchor)
            counters |= self._anchors[anchor]
        self.configs[index].add(counters)
        return index

    def checks(self, index: int) -> list[str]:
        config, instructions = self.configs[index], self.chip.raw_counters(INSTRUCTIONS)
        if self._anchor_of[index] != DURATION or not config.fits(instructions):
            return [self._anchor_of[index]]
        config.add(instructions)
        return [DURATION, INSTRUCTIONS]


def plan_passes(chip: Chip, metrics: list[str], availability: bytes = b"") -> Plan:
    plan, packer = Plan(chip), _Packer(chip, availability)
    for metric in metrics:
        if packer.exists(chip.raw_counters(metric)):
            plan.parts[metric] = packer.parts(metric)
            plan.units[metric] = unit_of(chip, metric)
        else:
            plan.unavailable[metric] = "this GPU does not have the unit that counts it"

    counters = {part: chip.raw_counters(part) for parts in plan.parts.values() for part in parts}
    spread = []
    for part in sorted(counters, key=lambda part: -len(counters[part])):
        if anchor := packer.anchor(counters[part]):
            plan.homes[part] = [packer.place(counters[part], anchor)]
        else:
            spread.append(part)
    for part in spread:
        singles = [frozenset([counter]) for counter in sorted(counters[part])]
        anchors = [anchor for single in singles if (anchor := packer.anchor(single))]
        if len(anchors) == len(singles):
            plan.homes[part] = sorted(set(map(packer.place, singles, anchors)))
    for metric in [m for m, parts in plan.parts.items() if not plan.homes.keys() >= set(parts)]:
        del plan.parts[metric]
        plan.unavailable[metric] = "it cannot be counted for a single kernel"

    for index, config in enumerate(packer.configs):
        own = packer.checks(index) + [p for p, homes in plan.homes.items() if homes == [index]]
        prefix = counter_data_prefix(chip, config.counters)
        plan.passes.append(Pass(config.finish()[0], prefix, list(dict.fromkeys(own))))
    if joined := [counters[part] for part, homes in plan.homes.items() if len(homes) > 1]:
        plan.join_prefix = counter_data_prefix(chip, frozenset().union(*joined))
    return plan
