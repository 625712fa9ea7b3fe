"""A function's metrics, from those of its shapes."""

from collections.abc import Iterator, Mapping

from warplens.analysis.kernel.totals import is_count
from warplens.analysis.kernel.trust import duration_ns
from warplens.model.profile import Kernel, Measurement

LEAST_COVERED = 0.5
"""The share of a function's time that must be measured, to say anything of the whole."""
# Nearly every function of many shapes has a short one, whose values are suspect.
_NEGLIGIBLE = 0.05


def time_of(parts: list[Kernel]) -> list[float]:
    """Each one's total time; launches stand in where the source has no times."""
    times = [(duration_ns(part) or 0) * part.launches for part in parts]
    return times if any(times) else [max(part.launches, 1) for part in parts]


class MeanLaunch(Mapping[str, Measurement]):
    """Counts are averaged by launches, and all else by time. Each is worked out when asked for."""

    def __init__(self, parts: list[Kernel]) -> None:
        self._parts = parts
        self._weighted: list[tuple[Kernel, float]] = []
        self._known: dict[str, Measurement] = {}

    @property
    def ns(self) -> float:
        return sum(time_of(self._parts)) / max(sum(part.launches for part in self._parts), 1)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(name for part in self._parts for name in part.metrics))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __repr__(self) -> str:
        return repr(dict(self))

    def __getitem__(self, name: str) -> Measurement:
        if len(self._parts) == 1:
            return self._parts[0].metrics[name]
        if name not in self._known:
            self._known[name] = self._mean(name)
        return self._known[name]

    def _mean(self, name: str) -> Measurement:
        if not self._weighted:
            times = time_of(self._parts)
            whole = sum(times)
            shares = [(p, time / whole) for p, time in zip(self._parts, times, strict=True)]
            self._weighted = sorted(shares, key=lambda pair: -pair[1])
        found = [(part, share, part.metrics.get(name)) for part, share in self._weighted]
        unit = next((m.unit for _, _, m in found if m), None)
        if unit is None:
            raise KeyError(name)
        known = [(part, share, m) for part, share, m in found if m and m.value is not None]
        covered = sum(share for _, share, _ in known)
        if covered < LEAST_COVERED:
            reasons = (m.missing if m else part.uncounted for part, _, m in found)
            reason = next(filter(None, reasons), "the others were not counted")
            only = f"it is known for shapes that take only {covered:.0%} of the function's time; "
            return Measurement(value=None, unit=unit, missing=only * bool(known) + reason)
        partly = covered if len(known) < len(found) else None
        if not _is_per_launch(name, unit):
            return _mean_of([(m, share) for _, share, m in known], covered, unit, partly)
        # The shapes that were not counted are taken to do as much in a given time.
        launches = max(sum(part.launches for part in self._parts), 1) * (partly or 1)
        return _mean_of([(m, part.launches) for part, _, m in known], launches, unit, partly)


def _is_per_launch(name: str, unit: str) -> bool:
    return is_count(name, unit) or unit in ("cycle", "ns")


def _mean_of(
    terms: list[tuple[Measurement, float]], whole: float, unit: str, covered: float | None
) -> Measurement:
    """`covered` is the share of the time that the terms stand for, unless that is all of it."""
    values, weights = {m.value for m, _ in terms}, sum(weight for _, weight in terms)
    total = sum((m.value or 0) * weight for m, weight in terms)
    # Equal values must stay exactly equal.
    value = (values.pop() or 0) if len(values) == 1 and weights == whole else total / whole
    error = sum((m.error or 0) * weight for m, weight in terms) / whole
    estimate = next((m.estimate for m, _ in terms if m.estimate), None)
    if covered is not None:
        # The rest may do nothing, or twice as much.
        error += (1 - covered) * abs(value)
        share = f"{min(covered, 0.99):.0%}"
        scaled = f"from the shapes that were measured, which take {share} of the function's time"
        estimate = "; ".join(filter(None, (scaled, estimate)))
    doubted = [(m, weight) for m, weight in terms if m.suspect]
    tainted = sum(abs(m.value or 0) * w for m, w in doubted) > _NEGLIGIBLE * abs(total)
    tainted |= sum(weight for _, weight in doubted) > weights / 2
    sources = {m.source for m, _ in terms}
    return Measurement(
        value=value,
        unit=unit,
        source=sources.pop() if len(sources) == 1 else "derived",
        suspect=doubted[0][0].suspect if tainted else None,
        estimate=estimate,
        error=error if error or covered is not None else None,
    )
