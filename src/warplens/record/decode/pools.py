"""Counters for functions whose launches keep changing, from passes that saw different launches.

Each pass's counts are taken as rates, for each thread where that predicts the time and otherwise
for each nanosecond, and scaled to the pool's mean launch.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from warplens.analysis.kernel.timing import own_ns
from warplens.metrics.passes import INSTRUCTIONS, Plan
from warplens.model.arrays import Times
from warplens.model.function import Pool
from warplens.model.profile import Kernel, Measurement
from warplens.model.units import count_of
from warplens.nvidia.config import join_ranges, scaled_range
from warplens.record.decode.counts import Count, greatest_parts, has_only_wgmma, needless_passes
from warplens.record.decode.reasons import why_pooled
from warplens.record.decode.spool import Spool
from warplens.record.options import Options
from warplens.record.schedule.families import Family, SizeClasses, family_of, threads
from warplens.record.schedule.planning import ChipPlan

_TOTAL = re.compile(r"\.(sum|avg|min|max)$")
_OF_THE_DEVICE = re.compile(r"\.peak_sustained$|__cycles_elapsed\.avg\.per_second$")
_TIME = re.compile(r"gpu__time_|__cycles_(elapsed|active)\.")
# Student's t for 95%, by the number of launches.
_T = {2: 12.7, 3: 4.3, 4: 3.2, 5: 2.8, 6: 2.6}
_T_OF_MANY = 2.4
# A launch with no others in its pass is taken to lie within this many of the pool's deviations.
_DEVIATIONS_OF_ONE = 3
# What scaling itself misses. A counted launch's time is within 7% of a traced one's (H200).
_LEAST_ERROR_BY_THREADS, _LEAST_ERROR_BY_TIME = 0.02, 0.08
_THREADS_PREDICT_WITHIN = 0.2
_SHARED_FIELDS = (
    "block cluster registers local_bytes "
    "static_shared_bytes dynamic_shared_bytes shared_carveout_bytes"
)


@dataclass(frozen=True)
class Draw:
    count: Count
    traced_ns: float | None


class Member(NamedTuple):
    kernel: Kernel
    shape: int
    draws: list[Draw]
    has_own_values: bool


def threads_of(kernel: Kernel) -> int:
    return math.prod(kernel.grid or ()) * math.prod(kernel.block or ())


def as_estimates(
    metrics: Mapping[str, Measurement], how: str, share: float
) -> dict[str, Measurement]:
    """With error bars of this share of each value."""
    return {
        name: m
        if m.value is None or _OF_THE_DEVICE.search(name)
        else replace(m, estimate=how, error=share * abs(m.value))
        for name, m in metrics.items()
    }


def make_pools(
    spool: Spool,
    members: list[Member],
    plans: Mapping[int, ChipPlan],
    first_id: int,
    options: Options,
) -> list[Pool]:
    """Of the members that the scheduler pooled, if they got the passes that give a bound."""
    classes, shapes = SizeClasses.read(spool.folder), spool.events["shape"]
    by_class: dict[tuple[Family, int], list[Member]] = defaultdict(list)
    for member in members if classes else ():
        shape = shapes[member.shape]
        if (family := family_of(shape)) in classes:
            by_class[family, classes.of(family, threads(shape))].append(member)
    pools: list[Pool] = []
    for (family, _), own in by_class.items():
        own.sort(key=lambda member: -(member.kernel.total_ns or 0))
        chip_plan = plans[family.device]
        plan, counts = chip_plan.plan, [draw.count for member in own for draw in member.draws]
        settled = {count.pass_index for count in counts} | needless_passes(plan, counts)
        if settled >= set(range(plan.essential)) and own[0].kernel.total_ns:
            pools.append(_pool(own, chip_plan, first_id + len(pools), settled, why_pooled(options)))
    return pools


def _pool(members: list[Member], chip_plan: ChipPlan, id: int, settled: set[int], why: str) -> Pool:
    kernels = [member.kernel for member in members]
    chief, launches = kernels[0], sum(kernel.launches for kernel in kernels)
    total_ns = sum(kernel.total_ns or 0 for kernel in kernels)
    # Waves and occupancy need one launch shape: that of the middle of its time.
    by_size = sorted(kernels, key=threads_of)
    middle = by_size[np.searchsorted(np.cumsum([k.total_ns or 0 for k in by_size]), total_ns / 2)]
    shared: dict[str, Any] = {name: getattr(middle, name) for name in _SHARED_FIELDS.split()}
    pool = Pool(
        **shared,
        name=chief.name,
        signature=chief.signature,
        process=chief.process,
        device=chief.device,
        id=id,
        grid=middle.grid,
        in_graph=chief.in_graph,
        launches=launches,
        timed_launches=sum(kernel.timed_launches for kernel in kernels),
        total_ns=total_ns,
        mean_ns=total_ns / launches,
        min_ns=min((k.min_ns for k in kernels if k.min_ns is not None), default=None),
        max_ns=max((k.max_ns for k in kernels if k.max_ns is not None), default=None),
        method="rotation",
        members=kernels,
    )
    estimator = _Estimator(pool, members, chip_plan.plan)
    if len(settled) < len(chip_plan.plan.passes):
        pool.uncounted = (
            "its shapes keep changing, and only the passes that give a bound reached them; "
            "--all-kernels counts the rest"
        )
    pool.metrics = estimator.metrics(pool.uncounted or "") | chip_plan.unavailable
    # A shape's few passes, each from one launch, say less than the pool does.
    blank = {
        name: Measurement(value=None, unit=m.unit, missing=why) for name, m in pool.metrics.items()
    }
    for member in members:
        if not member.has_own_values:
            member.kernel.method, member.kernel.uncounted = None, why
            member.kernel.metrics = blank | chip_plan.unavailable
    return pool


@dataclass
class _Pass:
    counts: list[Count]
    threads: Times
    times: Times
    """Its launches' own; NaN in a pass that patches kernels."""


class _Estimator:
    def __init__(self, pool: Pool, members: list[Member], plan: Plan) -> None:
        self._plan, self._mean_ns = plan, pool.mean_ns or 0
        sizes = np.array([threads_of(kernel) for kernel in pool.members], float)
        launches = np.array([kernel.launches for kernel in pool.members])
        totals = np.array([kernel.total_ns or 0 for kernel in pool.members])
        self._mean_threads = float(np.average(sizes, weights=launches))
        misses = np.abs(totals - sizes * launches * self._mean_ns / self._mean_threads).sum()
        misses += sum((kernel.stddev_ns or 0) * kernel.launches for kernel in pool.members)
        self._by_threads = len(set(sizes)) > 1 and misses < _THREADS_PREDICT_WITHIN * totals.sum()

        draws: dict[int, list[tuple[Count, float, float]]] = defaultdict(list)
        for member, size in zip(members, sizes, strict=True):
            for draw in member.draws:
                count = draw.count
                time = (draw.traced_ns or own_ns(count.duration)) if count.duration else math.nan
                draws[count.pass_index].append((count, size, time))
        self.by_pass = {
            index: _Pass([s[0] for s in own], *np.array([s[1:] for s in own]).T)
            for index, own in draws.items()
        }
        self._how = (
            f"from {count_of(sum(map(len, draws.values())), 'counted launch')} of "
            f"{pool.launches:,} that differ, "
            f"scaled by their {'threads' if self._by_threads else 'time'}"
        )
        self._instructions, self._spread = self._yardstick()

    def _yardstick(self) -> tuple[float, float]:
        """A mean launch's instructions, and how far one launch's rates stray from the mean."""
        found = [
            (instructions, size, time)
            for own in self.by_pass.values()
            for count, size, time in zip(own.counts, own.threads, own.times, strict=True)
            if (instructions := count.values.get(INSTRUCTIONS))
        ]
        timed = [own for own in self.by_pass.values() if not np.isnan(own.times).any()]
        rates = (
            [np.concatenate([own.times / own.threads for own in timed])]
            if timed and self._by_threads
            else []
        )
        mean = math.nan
        if found:
            executed, sizes, times = np.array(found).T
            mean = float(executed.sum() / self._shares(sizes, times).sum())
            rates.append(executed / times)
        spreads = [float(r.std(ddof=1) / r.mean()) for r in rates if len(r) > 1]
        return mean, max(spreads, default=_THREADS_PREDICT_WITHIN)

    def _shares(self, sizes: Times, times: Times) -> Times:
        """How many mean launches each is worth."""
        return sizes / self._mean_threads if self._by_threads else times / self._mean_ns

    def _weights(self, own: _Pass, part: str) -> Times:
        if np.isnan(own.times).any():
            executed = np.array([count.instructions or math.nan for count in own.counts])
            return self._shares(own.threads, executed / self._instructions * self._mean_ns)
        if _TIME.search(part) or not _TOTAL.search(part):
            return own.times / self._mean_ns
        return self._shares(own.threads, own.times)

    def _estimate(self, part: str, values: Times, weights: Times) -> tuple[float, float] | None:
        """The value for a mean launch, and its error."""
        known = np.isfinite(values) & np.isfinite(weights)
        if not (n := int(known.sum())):
            return None
        weights = weights[known]
        amounts = values[known] if _TOTAL.search(part) else values[known] * weights
        value = float(amounts.sum() / weights.sum())
        least = _LEAST_ERROR_BY_THREADS if self._by_threads else _LEAST_ERROR_BY_TIME
        if n < 3:
            return value, abs(value) * max(least, _DEVIATIONS_OF_ONE * self._spread / math.sqrt(n))
        deviation = (
            math.sqrt(((amounts - value * weights) ** 2).sum() / (n - 1) / n) / weights.mean()
        )
        return value, max(least * abs(value), _T.get(n, _T_OF_MANY) * deviation)

    def _spread_parts(
        self, parts: list[str], homes: set[int]
    ) -> dict[str, tuple[float, float] | None]:
        """Those whose counters lie in several passes, from launches scaled to one size."""
        plan, joined = self._plan, []
        for turn in range(min(len(self.by_pass[index].counts) for index in homes)):
            sources = []
            for index in sorted(homes):
                own = self.by_pass[index]
                factor = 1 / self._weights(own, INSTRUCTIONS)[turn]
                if not math.isfinite(factor):
                    return dict.fromkeys(parts)
                prefix = plan.passes[index].prefix
                sources.append(
                    (scaled_range(plan.chip, prefix, own.counts[turn].source, factor), 0)
                )
            joined += plan.chip.evaluate(join_ranges(plan.chip, plan.join_prefix, sources), parts)
        columns = np.array(joined).T
        return {
            p: self._estimate(p, v, np.ones(len(v))) for p, v in zip(parts, columns, strict=True)
        }

    def metrics(self, missing: str) -> dict[str, Measurement]:
        found: dict[str, tuple[float, float] | None] = {}
        spread: dict[frozenset[int], list[str]] = defaultdict(list)
        for part, homes in self._plan.homes.items():
            if not self.by_pass.keys() >= set(homes):
                continue
            if len(homes) > 1:
                spread[frozenset(homes)].append(part)
                continue
            own = self.by_pass[homes[0]]
            values = np.array([count.values.get(part, math.nan) for count in own.counts])
            found[part] = self._estimate(part, values, self._weights(own, part))
        for passes, parts in spread.items():
            found |= self._spread_parts(parts, set(passes))
        if has_only_wgmma(self._plan, (c for own in self.by_pass.values() for c in own.counts)):
            found |= {p: found[own] for p, own in self._plan.wgmma_parts.items() if own in found}

        def measured(part: str, unit: str) -> Measurement:
            value, error = found[part] or (0, 0)
            if _OF_THE_DEVICE.search(part):
                return Measurement(value=value, unit=unit, source="counted")
            return Measurement(
                value=value, error=error, unit=unit, source="counted", estimate=self._how
            )

        values_alone = {part: estimate and estimate[0] for part, estimate in found.items()}
        return greatest_parts(
            self._plan, values_alone, lambda part, _, unit: measured(part, unit), missing
        )
