"""Packing NVIDIA metrics into single passes that each stand on their own.

A metric's counters stay in one pass wherever they fit, so that a ratio's two halves see the same
launch. A throughput that does not fit is the maximum of its constituents. What still does not
fit has its raw counters spread over several passes, whose data is joined afterwards.
Those that only `mma.sync` needs come last, in passes that most kernels skip.
"""

import functools
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from warplens.metrics.nvidia_names import split_name, unit_of
from warplens.metrics.packing import Bin, Counters, Packer, Piece
from warplens.metrics.tensor_ops import WITNESSES, wgmma_parts
from warplens.nvidia.chip import Chip, MetricType
from warplens.nvidia.config import CounterConfig, counter_data_prefix

# What each pass also counts, to show that the passes saw the same work. SASS counters patch the
# kernel and cannot share a pass with its duration.
DURATION = "gpu__time_duration.sum"
INSTRUCTIONS = "smsp__inst_executed.sum"
SASS_INSTRUCTIONS = "smsp__sass_inst_executed.sum"
# Every GPU has these units. Whether one has the others takes a slow question to the hardware.
_UNIVERSAL_UNITS = {"sm", "smsp", "tpc", "gpc", "gpu", "l1tex", "lts", "dram", "fbpa", "idc", "gr"}

# Stalls are divided by the instructions issued, which the same work repeats. Beside each of many
# stalls, that count would take a quarter of the room.
_FOR_EACH_ISSUE, _FEW_STALLS = "_per_issue_active.ratio", 6
# Cycles that are among another constituent's, against the same peak, cannot raise a throughput.
_TENSOR_CYCLES = "sm__pipe_tensor_cycles_active"
_AMONG_TENSOR_CYCLES = re.compile(r"sm__pipe_tensor_(op|type)_\w+_cycles_active")
_TRAFFIC = re.compile(r"(dram|fbpa|lts|ltc|gpu__dram)_(?!_cycles_elapsed|.*\.peak_sustained$)")


@dataclass
class Pass:
    config: bytes
    prefix: bytes
    metrics: list[str]
    counters: Counters = frozenset()

    @property
    def patches_kernels(self) -> bool:
        return DURATION not in self.metrics


@dataclass
class Plan:
    chip: Chip
    passes: list[Pass] = field(default_factory=list)
    essential: int = 0
    """How many leading passes give a kernel its bound. All, in a plan that is not for bounds."""
    parts: dict[str, list[str]] = field(default_factory=dict)
    """Each planned metric is the maximum of these; most are their own only part."""
    homes: dict[str, list[int]] = field(default_factory=dict)
    """The passes that each part needs."""
    join_prefix: bytes = b""
    units: dict[str, str] = field(default_factory=dict)
    unavailable: dict[str, str] = field(default_factory=dict)

    @functools.cached_property
    def cache_passes(self) -> set[int]:
        """Those that count L2 or DRAM traffic, which depends on what the cache holds."""
        return {i for part, homes in self.homes.items() if _TRAFFIC.match(part) for i in homes}

    @functools.cached_property
    def wgmma_parts(self) -> dict[str, str]:
        """What each of these parts equals in a kernel that runs no `mma.sync`."""
        if not self.homes.keys() >= set(WITNESSES):
            return {}
        found = wgmma_parts(self.chip, self.homes)
        return {part: own for part, own in found.items() if own in self.homes}

    @functools.cached_property
    def optional_passes(self) -> set[int]:
        """Those that such a kernel loses nothing by skipping."""
        needed = (homes for part, homes in self.homes.items() if part not in self.wgmma_parts)
        return set(range(len(self.passes))).difference(*needed)

    @property
    def witness_pass(self) -> int | None:
        """The one that shows whether a kernel is such."""
        return self.homes[WITNESSES[0]][0] if self.wgmma_parts else None

    @functools.cached_property
    def chain(self) -> bytes:
        """All passes as one config, for launches that take them in order. Empty if none fits."""
        if len(self.passes) < 2:
            return b""
        config = CounterConfig(self.chip, 0)
        for index, one in enumerate(self.passes):
            if index:
                config.next_pass()
            config.add(one.counters)
        image, count = config.finish()
        return image if count == len(self.passes) else b""


def needs_availability(metrics: Iterable[str]) -> bool:
    return any(metric.partition("__")[0] not in _UNIVERSAL_UNITS for metric in metrics)


def plan_passes(
    chip: Chip, metrics: list[str], availability: bytes = b"", essential: Iterable[str] = ()
) -> Plan:
    """Those of the metrics that are `essential` come in the first passes."""
    plan, packer = Plan(chip), Packer(chip, (DURATION, SASS_INSTRUCTIONS))
    hardware = CounterConfig(chip, 0, availability) if availability else None
    for metric in metrics:
        if hardware is None or hardware.fits(chip.raw_counters(metric)):
            plan.parts[metric] = _parts(chip, packer, metric)
            plan.units[metric] = unit_of(chip, metric)
        else:
            plan.unavailable[metric] = "this GPU does not have the unit that counts it"

    counters = {part: chip.raw_counters(part) for parts in plan.parts.values() for part in parts}
    first = [part for metric in essential for part in plan.parts.get(metric, ())]
    bins, pieces, leading = _pack(chip, packer, counters, first)
    plan.essential = leading or len(bins)
    # Going back from a SASS pass to another costs the collector a new session.
    bins.sort(key=lambda one: one.anchor != DURATION)
    home_of = {piece: index for index, one in enumerate(bins) for piece in one.pieces}
    plan.homes = {part: sorted({home_of[p] for p in own}) for part, own in pieces.items() if own}
    for metric in [m for m, parts in plan.parts.items() if not plan.homes.keys() >= set(parts)]:
        del plan.parts[metric]
        plan.unavailable[metric] = "it cannot be counted for a single kernel"

    for index, one in enumerate(bins):
        whole = [part for part, homes in plan.homes.items() if homes == [index]]
        plan.passes.append(_finished(chip, one, whole))
    if joined := [chip.raw_counters(part) for part, homes in plan.homes.items() if len(homes) > 1]:
        plan.join_prefix = counter_data_prefix(chip, frozenset().union(*joined))
    return plan


def _parts(chip: Chip, packer: Packer, metric: str) -> list[str]:
    base, ending = split_name(metric)
    is_throughput = chip.metric_type(base) is MetricType.THROUGHPUT
    if not is_throughput or packer.anchor(chip.raw_counters(metric)):
        return [metric]
    constituents = chip.constituents(base)
    if _TENSOR_CYCLES in constituents:
        constituents = [name for name in constituents if not _AMONG_TENSOR_CYCLES.fullmatch(name)]
    parts = (part for name in constituents for part in _parts(chip, packer, f"{name}.{ending}"))
    return list(dict.fromkeys(parts))


def _pack(
    chip: Chip, packer: Packer, counters: dict[str, Counters], essential: list[str]
) -> tuple[list[Bin], dict[str, list[Piece]], int]:
    """The passes, each part's pieces, and how many of the first passes hold the essential ones."""
    wgmma = wgmma_parts(chip, [part for part in counters if part not in essential])
    needed = {part: own for part, own in counters.items() if part not in wgmma}
    if wgmma:
        needed |= {own: chip.raw_counters(own) for own in wgmma.values()}
        needed |= dict.fromkeys(WITNESSES, frozenset().union(*map(chip.raw_counters, WITNESSES)))
    pieces = _pieces(packer, needed)
    head = packer.fewest([], (piece for part in essential for piece in pieces[part]))
    # Other metrics that share a counter join the first passes, unless that takes one more.
    alone = _pieces(packer, {part: needed[part] for part in essential})
    if alone != {part: pieces[part] for part in essential}:
        fewer = packer.fewest([], itertools.chain(*alone.values()))
        if len(fewer) < len(head):
            head = fewer
            pieces = alone | _pieces(packer, {p: c for p, c in needed.items() if p not in alone})
    # Passes that count traffic are slow to open and need a lead-in, so they are kept few.
    traffic = (piece for part in filter(_TRAFFIC.match, pieces) for piece in pieces[part])
    bins = packer.fewest(packer.fewest(head, traffic), itertools.chain(*pieces.values()))
    if wgmma:
        # Early, since what the witnesses show is known only a pass later.
        (witnesses,) = pieces[WITNESSES[0]]
        bins[len(head) :] = sorted(bins[len(head) :], key=lambda one: witnesses not in one.pieces)
        for part, own in wgmma.items():
            pieces[part] = pieces[own] + packer.one_by_one(counters[part] - chip.raw_counters(own))
        bins = packer.fewest(bins, itertools.chain(*pieces.values()))
    return bins, pieces, len(head)


def _pieces(packer: Packer, counters: dict[str, Counters]) -> dict[str, list[Piece]]:
    stalls = [part for part in counters if part.endswith(_FOR_EACH_ISSUE)]
    split = stalls if len(stalls) > _FEW_STALLS else []
    return {
        part: packer.one_by_one(own) if part in split else packer.pieces(own)
        for part, own in packer.united(counters).items()
    }


def _finished(chip: Chip, one: Bin, metrics: list[str]) -> Pass:
    checks, config, instructions = [one.anchor], one.config, chip.raw_counters(INSTRUCTIONS)
    if one.anchor == DURATION and config.fits(instructions):
        config.add(instructions)
        checks.append(INSTRUCTIONS)
    prefix = counter_data_prefix(chip, config.counters)
    names = list(dict.fromkeys(checks + metrics))
    return Pass(config.finish()[0], prefix, names, frozenset(config.counters))
