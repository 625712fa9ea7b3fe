"""Why a kernel has no counters, or not all of them, and what would collect them."""

import itertools

from warplens.metrics.passes import Plan
from warplens.model.names import is_collective
from warplens.model.profile import Kernel
from warplens.record.options import Options, ReplayMode
from warplens.record.schedule.targets import MEASURE_ALL_UP_TO, is_worth_patching

_WARM_UP_LAUNCHES = 3
_MINOR_SHARE = 0.05

# By the notes that the collector makes. The first that applies is given.
_NEVER_COUNTED = {
    "green-context": "it runs in a green context, and counters give shares of all of the GPU's "
    "SMs; run it once in an ordinary stream to count it",
    "waits": "it did not finish while other GPU work was held back, so it may wait for another "
    "kernel or the host, and counting it could hang; if it is only long, raise --wait",
    "timed": "an autotuner may have been timing it, and counting would change "
    "that time; --count-timed counts it anyway",
    "busy": "other GPU work did not drain, and it would have leaked into the counts; raise --wait",
    "capture": "it only ran while a stream was being captured, when counting is not possible",
}
# Why a graph's nodes are not launched one by one, which is how they are counted.
_UNTOUCHABLE = {
    "graph-conditional": "has a conditional node",
    "graph-allocates": "allocates or frees memory",
    "graph-signals": "has event, semaphore or memory-operation nodes",
    "graph-host": "calls a host function",
    "graph-device-updated": "may be changed or launched from the device",
    "graph-collective": "has a collective, which could hang if it ran alone",
    "graph-branches-wait": "has branches that must run at once",
    "graph-contexts": "spans contexts",
    "graph-unknown": "may depend on a call, a node or an attribute that warplens does not know",
    "graph-unfollowed": "was updated in a way that warplens cannot follow",
    "graph-unreadable": "could not be read",
    "graph-refused": "has a node that the driver would not launch on its own",
    "graph-older": "was instantiated before the recording began",
    "graph-old-driver": "cannot be read from a driver older than CUDA 12.4",
    "graph-no-swap": "this driver would have run twice",
}
_NOT_REPLAYED = {
    "pageable-copy": "its graph copies pageable memory, which cannot be restored",
    "side-effects": "it calls printf or the device heap, which a replay would repeat",
    "module-unseen": "CUPTI did not show its code, which may call printf or the device heap",
    "shared-memory": "the process shares memory with another process or device (IPC or peer), or "
    "has pinned a shared or read-only mapping",
    "host-memory": "an argument points into host-mapped memory",
    "host-threads": "restoring pinned or managed memory could undo another thread's writes",
    "no-room": "two copies of the program's memory do not fit in free device memory",
    "no-checkpoint-library": "this CUPTI has no libcheckpoint.so beside it",
    "old-driver": "the driver is older than CUDA 12.4",
    "replay-failed": "its replay failed",
}
_AUTO_DECLINED = {
    "framework": "it is a framework's kernel",
    "memory-in-use": "the program held over 4 GiB of device memory",
    "budget": "the 20 s for replays would not cover it",
    "many-shapes": "its function has many shapes",
}


def minor_kernels(kernels: list[Kernel]) -> set[int]:
    """The ids of those that a default run need not count."""
    if len(kernels) <= MEASURE_ALL_UP_TO:
        return set()
    smallest_first = sorted(kernels, key=lambda kernel: kernel.total_ns or 0)
    sums = list(itertools.accumulate(kernel.total_ns or 0 for kernel in smallest_first))
    return {
        k.id
        for k, so_far in zip(smallest_first, sums, strict=True)
        if so_far <= _MINOR_SHARE * sums[-1]
    }


def launches_needed(plan: Plan | None) -> int:
    """By rotation, which lets a round go by before each pass that sees the cache."""
    return _WARM_UP_LAUNCHES + (len(plan.passes) + len(plan.cache_passes) if plan else 0)


def _where_run_options_apply(options: Options) -> str:
    return " under warplens run" if options.attaches else ""


def _replaying_counts(what: str, options: Options) -> str:
    """The remedy for what rotation missed. A recording that ends early cannot replay."""
    where = " without --enough" if options.enough else _where_run_options_apply(options)
    return f"--replay kernel counts {what}{where}"


def why_pooled(options: Options) -> str:
    return (
        "it was counted together with its function's other shapes, so the function has the "
        f"estimates; {_replaying_counts('each shape', options)}"
    )


def why_uncounted(
    kernel: Kernel,
    unavailable: str | None,
    notes: set[str],
    needed: int,
    is_minor: bool,
    is_many: bool,
    options: Options,
) -> tuple[str, str]:
    """A warning id, and the reason in words."""
    if unavailable:
        return "no-counters", unavailable
    if why := next((words for note, words in _UNTOUCHABLE.items() if note in notes), None):
        return "in-graph", (
            f"it runs inside a CUDA graph that {why}, so a single launch cannot be counted; "
            "--sample gets its counters"
        )
    if is_collective(kernel.signature):
        return (
            "collective",
            "it is a collective, and counting it alone could hang; --sample gets its counters",
        )
    if (
        options.budget_seconds is not None
        and "waits" not in notes
        and not (is_minor and "over-budget" not in notes)
    ):
        return "over-budget", (
            f"the {options.budget_seconds:g} s for pauses went to larger kernels; "
            "a higher --budget counts it"
        )
    enough = kernel.launches >= needed
    if is_minor and "waits" not in notes:
        remedy = "--all-kernels counts it" if enough else _replaying_counts("it", options)
        return "minor-kernel", f"it is outside the kernels that take 95% of the time; {remedy}"
    for note, reason in _NEVER_COUNTED.items():
        if note in notes:
            names_an_option = "--" in reason
            return f"skipped-{note}", reason + _where_run_options_apply(options) * names_an_option

    if is_many and enough:
        rule = "gets every pass only for its largest"
        if kernel.method and not is_worth_patching(kernel.signature, kernel.mean_ns or 0):
            rule = "does not wait for a library's long kernels to run patched for SASS counters"
        return "lesser-kernel", f"a program with many kernels {rule}; --all-kernels counts it"

    shortage = "it was launched too few times for rotation"
    if enough:
        what = "recording" if options.attaches or options.enough else "program"
        shortage = f"the {what} ended before rotation had given it every pass"
    elif needed > _WARM_UP_LAUNCHES:
        shortage += f", which needs {needed} launches"
    if options.attaches:
        return "too-few-launches", f"{shortage}; capture for longer, with -d"
    if refusal := next((reason for note, reason in _NOT_REPLAYED.items() if note in notes), None):
        if options.each_launch:
            return "not-replayed", f"a launch was not replayed because {refusal}"
        return (
            "too-few-launches",
            f"{shortage}, and not replayed because {refusal}; run it more often",
        )
    if declined := next((reason for note, reason in _AUTO_DECLINED.items() if note in notes), None):
        shortage += f", and not replayed because {declined}"
    has_replayed = options.replay is ReplayMode.KERNEL
    remedy = "run it more often" if has_replayed else _replaying_counts("it", options)
    return "too-few-launches", f"{shortage}; {remedy}"
