"""The rule for idle time: each cause has its own cure."""

import re
from collections.abc import Iterator
from pathlib import PurePath

from warplens.analysis.advice.change import Change
from warplens.analysis.advice.copies import pinned
from warplens.analysis.advice.roles import Framework
from warplens.analysis.advice.step import Step, Work
from warplens.model.steps import Cause, Idle
from warplens.model.units import format_time

# Any program idles a little.
_NOTABLE_SHARE = 0.1
_FEWEST_LAUNCHES, _LEAST_IDLE_NS = 10, 1e6

_WHILE: dict[Cause, str] = {
    "data-loading": "while the host waits for data",
    "host-sync": "because the host waits for it, and only then queues more",
    "launching": "because the host cannot launch kernels as fast as they run",
    "allocating": "while the host allocates and frees memory",
    "compiling": "while the host compiles or plans kernels, step after step",
    "garbage-collection": "while Python collects garbage",
    "host-code": "while the host runs code that launches nothing",
    "other-rank": "while the host waits for another rank",
    "unknown": "and the profile does not show why",
}
# Under None is the cure for every other framework.
CURES: dict[Cause, dict[Framework | None, str]] = {
    "data-loading": {
        "pytorch": "Give the DataLoader more num_workers and pin_memory=True, or less to do",
        None: "Read and prepare the next batches in other threads or processes, ahead of their use",
    },
    "host-sync": {
        "pytorch": "Keep values on the GPU (no .item(), .cpu() or `if tensor`), and read them "
        "together, or once in many steps",
        "jax": "Keep values as arrays (no float(), np.asarray or print), and fetch them together, "
        "or once in many steps",
        None: "Drop the wait, or gather the results on the GPU and copy them back together",
    },
    "launching": {
        "pytorch": "Batch the small operations (torch._foreach_*, a larger batch), or capture them "
        'with torch.cuda.graph or torch.compile(mode="reduce-overhead")',
        "jax": "Put the whole step under one jax.jit, with lax.scan or vmap for its loops",
        "cupy": "Work on whole arrays, fuse with cupy.fuse, or capture with Stream.begin_capture",
        None: "Give each launch more work, or capture the launches in a CUDA graph",
    },
    "allocating": {
        "pytorch": "Drop any torch.cuda.empty_cache(), and reuse pinned buffers. If sizes keep "
        "changing, set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True",
        "cupy": "Leave the memory pool on, and drop any free_all_blocks()",
        None: "Allocate once, before the loop, or use cudaMallocAsync with a release threshold",
    },
    "compiling": {
        "pytorch": "Pad inputs to a few shapes. While shapes change, leave cudnn.benchmark off, "
        "and give torch.compile dynamic=True",
        "jax": "Call jax.jit once, pad inputs to a few shapes, and pass changing values as arrays, "
        "not as static arguments. JAX_EXPLAIN_CACHE_MISSES=1 names what changed",
        None: "Build each kernel, module and plan once, and pad inputs to a few shapes",
    },
    "garbage-collection": {
        None: "Drop any gc.collect() from the loop, and call gc.freeze() after the set-up"
    },
    "host-code": {
        None: "Make that code faster, move it to the GPU, or run it after the step's launches and "
        "before the wait for them"
    },
    "other-rank": {None: "Even out the ranks' work, or meet less often"},
    "unknown": {
        None: "Look for host work, waits and data loading between launches: removing all of it "
        "gains this much"
    },
}
_CUDNN_ATTENTION = (
    "cuDNN prepares its attention anew for each length. Call "
    "torch.backends.cuda.enable_cudnn_sdp(False), or pad inputs to a few lengths"
)


def _cure(step: Step, cause: Cause, parts: list[Idle]) -> str:
    if cause == "compiling" and step.framework == "pytorch":
        attention = [f for f in step.profile.functions if re.match(r"cudnn_\w*sdpa", f.name)]
        in_cudnn = "cudnn" in (parts[0].evidence or "")
        if any(in_cudnn or len(function.kernels) > 1 for function in attention):
            return _CUDNN_ATTENTION
    return CURES[cause].get(step.framework, CURES[cause][None])


def _evidence(part: Idle) -> str:
    where = f" at {PurePath(part.location).name}" if part.location else ""
    return f"idle for {format_time(part.ns)}{where}" + (f": {part.evidence}" * bool(part.evidence))


def gpu_idle(step: Step, work: list[Work]) -> Iterator[Change]:
    launches = [item for item in step.work if item.kernel]
    if not step.repeats and sum(item.count for item in launches) < _FEWEST_LAUNCHES:
        return
    if (step.ns - step.busy_ns) * (
        step.profile.steps.count if step.profile.steps else 1
    ) < _LEAST_IDLE_NS:
        return
    for cause in dict.fromkeys(part.cause for part in step.idle):
        if cause == "launching" and step.host_keeps_up:
            continue
        if cause == "other-rank" and any(rank.straggler for rank in step.profile.ranks):
            continue
        parts = [part for part in step.idle if part.cause == cause]
        if cause == "host-sync":
            # Each wait is a cure of its own, and a loop usually has to keep one.
            parts = [part for part in parts if part.location == parts[0].location]
        if (share := sum(part.ns for part in parts) / step.ns) < _NOTABLE_SHARE:
            continue
        # A DataLoader's cure pins its batches too.
        pins = cause == "data-loading" and step.framework == "pytorch"
        cure = _cure(step, cause, parts)
        yield Change(
            id="gpu-idle",
            cause=cause,
            message=f"The GPU is idle for {step.part(share)}, {_WHILE[cause]}. {cure}.",
            evidence=[_evidence(part) for part in parts[:3]],
            location=next((part.location for part in parts if part.location), None),
            idle=parts,
            times=pinned(step, [i for i in work if pins and i.direction == "host-to-device"]),
        )
