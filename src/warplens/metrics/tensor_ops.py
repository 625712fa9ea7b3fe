"""Tensor operations for a kernel that runs no `mma.sync`, from far fewer passes.

On Hopper, a format's operations are those of `wgmma` and those of the older `mma.sync`. The
counters of `mma.sync` fill many passes, yet most kernels run none, and libraries prefer `wgmma`.
Four counts of instructions show whether a kernel does.
"""

import re
from collections.abc import Iterable, Mapping

from warplens.nvidia.chip import Chip

_EXECUTED = "sm__inst_executed_pipe_tensor_op_{}.sum"
# The first two count every instruction for floats and for integers, the others included.
_FLOAT, _INTEGER, _WGMMA, _HFMA2 = WITNESSES = tuple(
    map(_EXECUTED.format, ("hmma", "imma", "gmma", "hmma_type_hfma2"))
)
_OPERATIONS = re.compile(r"(sm__ops_path_tensor)(_src_\w+\.(?:sum|avg))")
_INSTRUCTIONS = {"hmma": "hgmma", "imma": "igmma", "bmma": "bgmma"}
# One format's counters take no more passes than the witnesses do.
_LEAST_FORMATS = 2


def wgmma_parts(chip: Chip, metrics: Iterable[str]) -> dict[str, str]:
    """For each metric that has one, its share that `wgmma` does. Empty if that saves no pass."""
    found = {}
    for match in filter(None, map(_OPERATIONS.fullmatch, metrics)):
        for kinds in _INSTRUCTIONS.items():
            older, newer = (match.expand(rf"\1_op_{kind}\2") for kind in kinds)
            if (
                chip.has(older)
                and chip.has(newer)
                and chip.raw_counters(older) | chip.raw_counters(newer)
                == chip.raw_counters(match[0])
            ):
                found[match[0]] = newer
    return found if len(found) >= _LEAST_FORMATS and all(map(chip.has, WITNESSES)) else {}


def ran_no_mma_sync(values: Mapping[str, float]) -> bool:
    """By one launch's counts of the witnesses."""
    return values.keys() >= set(WITNESSES) and (
        values[_FLOAT] + values[_INTEGER] == values[_WGMMA] + values[_HFMA2]
    )
