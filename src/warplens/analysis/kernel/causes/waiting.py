"""Causes that leave SMs empty, or their warps waiting."""

import math

from warplens.analysis.kernel.causes.case import IN_THE_SM, Case, attempt, gain_without
from warplens.analysis.kernel.occupancy import limiter
from warplens.analysis.kernel.timing import fixed_ns, is_short
from warplens.model.profile import Finding

_LOW_OCCUPANCY_PCT = 35
_BUSY_DRAM_PCT = 70
_FULL_GRID_SHARE = 0.9
_THIN_WAVE = 0.5
_IMBALANCE = 1.3
_TENSOR_KERNEL_PCT = 10
_MEMORY_WAIT, _BARRIER_WAIT = 0.5, 0.3
# A thread's loads can be widened fourfold, from a float to a float4.
_MOST_GAIN_IN_FLIGHT = 4
# However many threads there are, each fetches its code and waits for a load or two.
_ROUND_TRIPS_NS = 2000


def _finding(case: Case, id: str, message: str, speedup: float, *evidence: str) -> Finding:
    most = case.ns / (fixed_ns(case.kernel) + _ROUND_TRIPS_NS)
    return case.finding(id, message, min(speedup, most), *evidence)


def _uses_tensor_cores(case: Case) -> bool:
    """Such kernels hide latency with asynchronous copies, and trade warps for tiles on purpose."""
    return case.get("tensor_active_pct", case.get("tensor_pct")) > _TENSOR_KERNEL_PCT


def _small_grid(case: Case) -> Finding | None:
    if not (blocks := math.prod(case.kernel.grid or (0,))):
        return None
    sms, waves, speedup, message = case.fact("sm_count"), case.get("waves", 1), 1.0, ""
    if case.kernel.bound == "latency" and 0 < waves < _THIN_WAVE and not _uses_tensor_cores(case):
        speedup = min(1 / waves, case.next_limit())
        message = f"Its grid is {waves:.0%} of what the GPU holds, too few warps to hide latency."
    if blocks < _FULL_GRID_SHARE * sms:
        speedup = max(speedup, min(sms / blocks, case.next_limit(IN_THE_SM)))
        message = f"Its grid leaves {sms - blocks} of {sms} SMs idle."
    if not message:
        return None
    message += (
        " Use more blocks with less work in each, split the reduction across blocks, or batch "
        "more work into one launch."
    )
    evidence = (f"blocks in the grid = {blocks}", "waves", "sm_active_pct")
    return _finding(case, "small-grid", message, speedup, *evidence)


def _tail_wave(case: Case) -> Finding | None:
    waves = case["waves"]
    # Blocks of a thin last wave may simply run faster, so idle SMs must have been seen too.
    speedup = min(math.ceil(waves) / waves, 100 / case["sm_active_pct"], case.next_limit(IN_THE_SM))
    if waves <= 1 or speedup < 1.2:
        return None
    message = (
        f"Its grid is {waves:.2f} waves, so most of the GPU waits for the last, partial one. Size "
        "the grid to whole waves and loop inside it, or use smaller blocks."
    )
    return _finding(case, "tail-wave", message, speedup, "waves", "sm_active_pct")


def _imbalance(case: Case) -> Finding | None:
    if (ratio := case["sm_imbalance"]) < _IMBALANCE:
        return None
    message = (
        f"The busiest SM works {ratio:.2g} times as long as the average one. Even out the work in "
        "each block, or let blocks take small items from a shared queue."
    )
    evidence = [f"sm_active_cycles_{rollup}" for rollup in ("min", "avg", "max")]
    return _finding(case, "imbalance", message, min(ratio, case.next_limit(IN_THE_SM)), *evidence)


def idle_sms(case: Case) -> Finding | None:
    """A small grid and a tail both show as imbalance, so only the most specific cause is given."""
    # In a short kernel, the time that SMs take to start looks like either of the last two.
    causes = [_small_grid] if is_short(case.kernel) else [_small_grid, _tail_wave, _imbalance]
    return next(filter(None, (attempt(cause, case) for cause in causes)), None)


_OCCUPANCY_CHANGES = {
    "shared": "shared memory. Use less of it in each block, or more threads for the same amount",
    "registers": (
        "registers. Cap them with __launch_bounds__ or -maxrregcount, or keep less per thread"
    ),
    "blocks": (
        "the number of blocks that an SM holds. Use larger blocks, such as 128 or 256 threads"
    ),
    "warps": "its block size. Choose one that divides the threads that an SM holds",
}


def low_occupancy(case: Case) -> Finding | None:
    allowed, resource = case["theoretical_occupancy_pct"], limiter(case.values)
    if allowed > _LOW_OCCUPANCY_PCT or not resource or _uses_tensor_cores(case):
        return None
    if case.get("waves", 1) < 1 or case.get("dram_pct") > _BUSY_DRAM_PCT:
        return None
    message = (
        f"Too few warps hide its latency: occupancy is held to {allowed:.3g}% by "
        f"{_OCCUPANCY_CHANGES[resource]}."
    )
    evidence = ("occupancy_pct", "theoretical_occupancy_pct", f"block_limit_{resource}")
    speedup = min(100 / allowed, case.next_limit())
    return _finding(case, "low-occupancy", message, speedup, *evidence)


def _waiting_share(case: Case, reason: str) -> float:
    """Of a warp's life. Its two halves can come from different launches."""
    return min(case[f"stalled_{reason}"] / case["warp_cycles_per_instruction"], 1)


def barrier_wait(case: Case) -> Finding | None:
    share, loading = (_waiting_share(case, reason) for reason in ("barrier", "long_scoreboard"))
    # Warps also gather at a barrier while the last of them waits for memory.
    if share < max(_BARRIER_WAIT, loading):
        return None
    if _uses_tensor_cores(case):
        return None
    message = (
        f"Its warps spend {share:.0%} of their time at barriers. Share the work between barriers "
        "evenly among the warps, reduce with shuffles, or use smaller blocks."
    )
    speedup = min(gain_without(share - loading), case.next_limit())
    evidence = ("stalled_barrier", "warp_cycles_per_instruction")
    return _finding(case, "barrier-wait", message, speedup, *evidence)


def memory_latency(case: Case) -> Finding | None:
    share = _waiting_share(case, "long_scoreboard")
    if share < _MEMORY_WAIT or _uses_tensor_cores(case):
        return None
    message = (
        f"Its warps spend {share:.0%} of their time waiting for loads, with too few bytes in "
        "flight to keep memory busy. Load wider values (float4), or start several independent "
        "loads in each thread before using the first."
    )
    speedup = min(gain_without(share), _MOST_GAIN_IN_FLIGHT, case.next_limit())
    evidence = ("stalled_long_scoreboard", "warp_cycles_per_instruction", "dram_pct")
    return _finding(case, "memory-latency", message, speedup, *evidence)
