"""The grammar of NVIDIA's metric names: base name, roll-up and suffix."""

import re

from warplens.nvidia.chip import Chip, MetricType

ROLLUPS = ("avg", "max", "min", "sum")
_SHARES_OF_PEAK = ("pct_of_peak_sustained_active", "pct_of_peak_sustained_elapsed")
_COUNTER_SUFFIXES = (
    *_SHARES_OF_PEAK,
    "per_second",
    "per_cycle_active",
    "per_cycle_elapsed",
    "peak_sustained",
    "peak_sustained_active",
    "peak_sustained_active.per_second",
    "peak_sustained_elapsed",
    "peak_sustained_elapsed.per_second",
)
_USUAL_ENDINGS = {
    MetricType.COUNTER: ROLLUPS,
    MetricType.RATIO: ("max_rate", "pct", "ratio"),
    MetricType.THROUGHPUT: tuple(f"{r}.{s}" for r in ROLLUPS for s in _SHARES_OF_PEAK),
}
_UNIT_ENDINGS = ("cycle", "sector", "request", "wavefront", "conflict", "access", "tag", "line")
_UNIT_NAMES = {"percent": "%", "nanosecond": "ns", "math_op": "op", "cta": "block"}


def split_name(metric: str) -> tuple[str, str]:
    """The base name, which can itself hold dots before its unit, and the ending after it."""
    match = re.fullmatch(r"(.*?__[^.]*)\.?(.*)", metric)
    return (match[1], match[2]) if match else (metric, "")


def usual_forms(chip: Chip, base: str) -> list[str]:
    """What a base name stands for."""
    kind = chip.metric_type(base)
    return [] if kind is None else [f"{base}.{ending}" for ending in _USUAL_ENDINGS[kind]]


def all_forms(base: str, kind: MetricType) -> list[str]:
    forms = [f"{base}.{ending}" for ending in _USUAL_ENDINGS[kind]]
    if kind is MetricType.COUNTER:
        forms += [f"{base}.{rollup}.{suffix}" for rollup in ROLLUPS for suffix in _COUNTER_SUFFIXES]
    return forms


def unit_of(chip: Chip, metric: str) -> str:
    def plain(name: str) -> str:
        last = name.rpartition("_")[2]
        return _UNIT_NAMES.get(name, last if last in _UNIT_ENDINGS else name)

    # NVIDIA labels these quotients of warps by issues as instructions.
    if metric.endswith("_per_issue_active.ratio"):
        return "warp"
    factors = [
        (plain(name), power) for name, power in chip.unit_factors(metric) if name != "unitless"
    ]
    above = "*".join(name for name, power in factors if power > 0)
    unit = "/".join([above, *(name for name, power in factors if power < 0)])
    return {"cycle/second": "Hz"}.get(unit, unit.replace("/second", "/s"))
