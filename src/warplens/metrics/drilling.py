"""Which of the quick set's passes a kernel can do without, as its first pass shows.

On some chips the FP32 and FP64 pipes each take a pass of their own, and most kernels keep DRAM or
the tensor cores busier than those pipes can be.
"""

from collections.abc import Mapping
from dataclasses import dataclass

from warplens.metrics.ceilings import PIPES
from warplens.metrics.passes import DURATION, INSTRUCTIONS, Plan

NEEDLESS = (
    "too few instructions ran for this pipe to be the busiest unit, so the quick set passed it "
    "over; --all-kernels counts it"
)
_RIVALS = (
    "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed",
    "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
)


@dataclass(frozen=True)
class Drilling:
    gauge: int
    """The pass that decides."""
    optional: Mapping[int, list[str]]
    """The passes that count nothing but these pipes."""

    @staticmethod
    def of(plan: Plan) -> "Drilling | None":
        """None if no pass could go, or no earlier one has all that the decision needs."""
        counted = ([m for m in p.metrics if m not in (DURATION, INSTRUCTIONS)] for p in plan.passes)
        spread = {index for homes in plan.homes.values() if len(homes) > 1 for index in homes}
        optional = {
            index: own
            for index, own in enumerate(counted)
            if own and index not in spread and PIPES.keys() >= set(own)
        }
        inputs = {name for own in optional.values() for pipe in own for name in PIPES[pipe].inputs}
        for index, one in enumerate(plan.passes[: min(optional, default=0)]):
            if inputs <= set(one.metrics) and set(_RIVALS) & set(one.metrics):
                return Drilling(index, optional)
        return None

    def needless(self, *gauged: Mapping[str, float]) -> set[int]:
        """The passes that can go, by the values of each of these launches in the deciding pass."""
        return {
            index
            for index, pipes in self.optional.items()
            if gauged and all(_is_behind(pipe, values) for pipe in pipes for values in gauged)
        }


def _is_behind(pipe: str, values: Mapping[str, float]) -> bool:
    return PIPES[pipe].ceiling_pct(values) < max(values.get(rival, 0) for rival in _RIVALS)
