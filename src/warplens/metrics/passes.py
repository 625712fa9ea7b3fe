"""Packing NVIDIA metrics into single passes that each stand on their own.

A metric's counters stay in one pass wherever they fit, so that a ratio's two halves see the same
launch. A throughput that does not fit is the maximum of its constituents. What still does not
fit has its raw counters spread over several passes, whose data is joined afterwards.
"""

import functools
import re
from collections import defaultdict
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
_Piece = tuple[Counters, str]
"""Counters that go into one pass together, and the check that the pass must have."""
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


@dataclass
class _Bin:
    config: CounterConfig
    anchor: str
    pieces: list[_Piece] = field(default_factory=list)


def needs_availability(metrics: Iterable[str]) -> bool:
    return any(metric.partition("__")[0] not in _UNIVERSAL_UNITS for metric in metrics)


class _Packer:
    def __init__(self, chip: Chip, availability: bytes) -> None:
        self.chip = chip
        self._anchors = {
            m: chip.raw_counters(m) for m in (DURATION, SASS_INSTRUCTIONS) if chip.has(m)
        }
        self._empty = CounterConfig(chip)
        self._hardware = CounterConfig(chip, 0, availability) if availability else None
        self._refusals: dict[Counters, list[Counters]] = defaultdict(list)

    def exists(self, counters: Counters) -> bool:
        return self._hardware is None or self._hardware.fits(counters)

    def anchor(self, counters: Counters) -> str | None:
        """The check that these counters can share one pass with."""
        return next(
            (m for m, own in self._anchors.items() if self._empty.fits(counters | own)), None
        )

    def parts(self, metric: str) -> list[str]:
        base, ending = split_name(metric)
        is_throughput = self.chip.metric_type(base) is MetricType.THROUGHPUT
        if not is_throughput or self.anchor(self.chip.raw_counters(metric)):
            return [metric]
        names = (f"{constituent}.{ending}" for constituent in self.chip.constituents(base))
        return list(dict.fromkeys(part for name in names for part in self.parts(name)))

    def pieces(self, counters: Counters) -> list[_Piece]:
        """The counters whole if they fit a pass, otherwise one by one. Empty if even one cannot."""
        if anchor := self.anchor(counters):
            return [(counters, anchor)]
        singles = [frozenset([counter]) for counter in sorted(counters)]
        pieces = [(single, anchor) for single in singles if (anchor := self.anchor(single))]
        return pieces if len(pieces) == len(singles) else []

    def pack(self, essential: list[_Piece], others: list[_Piece]) -> tuple[list[_Bin], int]:
        """The passes, and how many of the first hold the essential pieces."""
        head = self._fewest([], essential, tries=2)
        return self._fewest(head, others, tries=3 if head else 2), len(head)

    def _fewest(self, head: list[_Bin], pieces: list[_Piece], tries: int) -> list[_Bin]:
        packings = [self._fill(head, pieces)]
        while len(packings) < tries:
            # What opened the last passes was hardest to place; starting with it saves a seventh.
            hardest_first = (piece for one in reversed(packings[-1]) for piece in one.pieces)
            packings.append(self._fill(head, hardest_first))
        return min(reversed(packings), key=len)

    def _fill(self, head: list[_Bin], pieces: Iterable[_Piece]) -> list[_Bin]:
        """Put each piece in the pass that already has most of it, or else in a new pass."""
        bins = [_Bin(CounterConfig(self.chip), one.anchor) for one in head]
        for copy, one in zip(bins, head, strict=True):
            for piece in one.pieces:
                self._put(piece, copy)
        placed = {piece for one in head for piece in one.pieces}
        for counters, anchor in (piece for piece in pieces if piece not in placed):
            candidates = [one for one in bins if one.anchor == anchor]
            candidates.sort(key=lambda one: len(counters - one.config.counters))
            home = next((one for one in candidates if self._takes(one, counters)), None)
            if home is None:
                bins.append(home := _Bin(CounterConfig(self.chip), anchor))
            self._put((counters, anchor), home)
        return bins

    def _takes(self, home: _Bin, counters: Counters) -> bool:
        """Asking is slow, and what does not fit beside some counters does not fit beside more."""
        if any(held <= home.config.counters for held in self._refusals[counters]):
            return False
        if not (fits := home.config.fits(counters)):
            self._refusals[counters].append(frozenset(home.config.counters))
        return fits

    def _put(self, piece: _Piece, home: _Bin) -> None:
        home.config.add(piece[0] | self._anchors[home.anchor])
        home.pieces.append(piece)

    def checks(self, one: _Bin) -> list[str]:
        instructions = self.chip.raw_counters(INSTRUCTIONS)
        if one.anchor != DURATION or not one.config.fits(instructions):
            return [one.anchor]
        one.config.add(instructions)
        return [DURATION, INSTRUCTIONS]


def plan_passes(
    chip: Chip, metrics: list[str], availability: bytes = b"", essential: Iterable[str] = ()
) -> Plan:
    """Those of the metrics that are `essential` come in the first passes."""
    plan, packer = Plan(chip), _Packer(chip, availability)
    for metric in metrics:
        if packer.exists(chip.raw_counters(metric)):
            plan.parts[metric] = packer.parts(metric)
            plan.units[metric] = unit_of(chip, metric)
        else:
            plan.unavailable[metric] = "this GPU does not have the unit that counts it"

    counters = {part: chip.raw_counters(part) for parts in plan.parts.values() for part in parts}
    pieces = {part: packer.pieces(own) for part, own in counters.items()}

    def spread_first(parts: Iterable[str]) -> list[_Piece]:
        ordered = sorted(parts, key=lambda part: (len(pieces[part]) == 1, -len(counters[part])))
        return list(dict.fromkeys(piece for part in ordered for piece in pieces[part]))

    first = (part for metric in essential for part in plan.parts.get(metric, ()))
    bins, leading = packer.pack(spread_first(first), spread_first(pieces))
    plan.essential = leading or len(bins)
    # Going back from a SASS pass to another costs the collector a new session.
    bins.sort(key=lambda one: one.anchor != DURATION)
    home_of = {piece: index for index, one in enumerate(bins) for piece in one.pieces}
    plan.homes = {part: sorted({home_of[p] for p in own}) for part, own in pieces.items() if own}
    for metric in [m for m, parts in plan.parts.items() if not plan.homes.keys() >= set(parts)]:
        del plan.parts[metric]
        plan.unavailable[metric] = "it cannot be counted for a single kernel"

    for index, one in enumerate(bins):
        own = packer.checks(one) + [p for p, homes in plan.homes.items() if homes == [index]]
        prefix = counter_data_prefix(chip, one.config.counters)
        plan.passes.append(
            Pass(
                one.config.finish()[0],
                prefix,
                list(dict.fromkeys(own)),
                frozenset(one.config.counters),
            )
        )
    if joined := [counters[part] for part, homes in plan.homes.items() if len(homes) > 1]:
        plan.join_prefix = counter_data_prefix(chip, frozenset().union(*joined))
    return plan
