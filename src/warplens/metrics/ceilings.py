"""How busy a pipe that was not counted can have been: as busy as if every instruction were its."""

from collections.abc import Mapping
from typing import NamedTuple

_INSTRUCTIONS, _ACTIVE_CYCLES = "smsp__inst_executed.sum", "sm__cycles_active.avg"
_LANES = "sm__sass_thread_inst_executed_op_{}_pred_on.sum.peak_sustained"
_WARP = 32


class Pipe(NamedTuple):
    lanes: str
    """The metric for those of all SMs."""
    most_turns: int
    """That one instruction takes on them."""

    @property
    def inputs(self) -> set[str]:
        return {_INSTRUCTIONS, _ACTIVE_CYCLES, self.lanes}

    def ceiling_pct(self, values: Mapping[str, float]) -> float:
        if not self.inputs <= values.keys():
            return 100
        # Over active cycles, so that it holds for a short kernel's own time too.
        room = values[_ACTIVE_CYCLES] * values[self.lanes]
        return min(100 * values[_INSTRUCTIONS] * _WARP * self.most_turns / room, 100) if room else 0


PIPES = {
    # It also multiplies integers, and a 64-bit product takes two turns.
    "sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_elapsed": Pipe(_LANES.format("ffma"), 2),
    "sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_elapsed": Pipe(_LANES.format("dfma"), 1),
}
"""By NVIDIA's name for their use."""
