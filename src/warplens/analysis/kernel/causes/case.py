"""What is known about one kernel, and how much it can gain."""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cached_property

from warplens.analysis.kernel.bound import unit_loads
from warplens.analysis.kernel.occupancy import WARP
from warplens.analysis.kernel.timing import duration_ns, fixed_ns
from warplens.model.profile import Bound, Device, Finding, Kernel
from warplens.model.units import format_value

SMALLEST_SPEEDUP = 1.1
CACHES: tuple[Bound, ...] = ("l2", "l1", "shared")
IN_THE_SM: tuple[Bound, ...] = ("l1", "shared", "tensor", "fp64", "fp32", "fp16", "issue")
# Well-tuned kernels get this much of a unit's peak.
_ATTAINABLE_PCT = 90
_MOST_SPEEDUP = 100
# A block's start, a load from DRAM and a store (H200).
_WAVE_NS = 750


@dataclass
class Case:
    """Asking for a value that it lacks ends that line of inquiry."""

    kernel: Kernel
    values: dict[str, float]
    device: Device | None

    def __getitem__(self, name: str) -> float:
        # NumPy's numbers would divide by zero with a warning, and go on.
        return float(self.values[name])

    def get(self, name: str, default: float = 0) -> float:
        return float(self.values.get(name, default))

    def fact(self, name: str) -> int:
        """One of the device's attributes."""
        return (self.device.attributes if self.device else {})[name]

    @cached_property
    def loads(self) -> dict[Bound, float]:
        return unit_loads(self.values)

    @property
    def ns(self) -> float:
        return duration_ns(self.kernel) or math.inf

    @property
    def sm_cycles(self) -> float:
        """Of all SMs together, in one launch. 0 where that is unknown."""
        sms = self.device.attributes.get("sm_count", 0) if self.device else 0
        return sms * self.get("sm_clock_hz") * (duration_ns(self.kernel) or 0) / 1e9

    @property
    def turnover_ns(self) -> float:
        """What its threads take to come and go, if each only waits for one load. 0 if unknown."""
        facts = self.device.attributes if self.device else {}
        resident = facts.get("sm_count", 0) * facts.get("threads_per_sm", 0)
        threads = math.prod(self.kernel.grid or (0,)) * math.prod(self.kernel.block or (0,))
        return threads / resident * _WAVE_NS if resident else 0

    def next_limit(self, relieved: Collection[str] = ()) -> float:
        """The speed-up at which a unit that the cure does not relieve would be saturated."""
        others = (load for unit, load in self.loads.items() if unit not in relieved)
        return max(_ATTAINABLE_PCT / max([*others, 0.01]), 1)

    def _quoted(self, name: str) -> str:
        m = self.kernel.metrics[name]
        how = "sampled" if m.source == "sampled" else "estimated"
        doubt = "" if m.error is None else f" ± {format_value(m.error, m.unit)} ({how})"
        return f"{name} = {format_value(self[name], m.unit)}{doubt}"

    def finding(self, id: str, message: str, speedup: float, *evidence: str) -> Finding:
        """`evidence` has names of metrics, of which absent ones are left out, and phrases."""
        lines = [
            self._quoted(name) if name in self.values else name
            for name in evidence
            if name in self.values or " " in name
        ]
        speedup = min(speedup, self.ns / fixed_ns(self.kernel), _MOST_SPEEDUP)
        return Finding(id=id, message=message, evidence=lines, speedup=round(speedup, 2))


Cause = Callable[[Case], Finding | None]


def gain_without(share: float) -> float:
    """Of taking this share of the time away."""
    return 1 / max(1 - share, 1 / WARP)


def attempt(cause: Cause, case: Case) -> Finding | None:
    try:
        return cause(case)
    except (KeyError, ZeroDivisionError):
        return None
