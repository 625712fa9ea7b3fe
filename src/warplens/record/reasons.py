"""Why a kernel has no counters, or not all of them, and what would collect them."""

from warplens.model.profile import Kernel
from warplens.record.options import Options, ReplayMode
from warplens.record.origins import is_collective
from warplens.record.scheduler import MEASURE_ALL_UP_TO

_WARM_UP_LAUNCHES = 3

# By the notes that the collector makes. The first that applies is given.
_NEVER_COUNTED = {
    "waits": "it did not finish while other GPU work was held back, so it may wait for another "
    "kernel or the host, and counting it could hang; if it is only long, raise --wait",
    "timed": "the program times it with events, as an autotuner does, and counting would change "
    "that time; --count-timed counts it anyway",
    "busy": "other GPU work did not drain, and it would have leaked into the counts; raise --wait",
    "capture": "it only ran while a stream was being captured, when counting is not possible",
}
_NOT_REPLAYED = {
    "side-effects": "it calls printf or the device heap, which a replay would repeat",
    "shared-memory": "the process shares memory with another process or device (IPC or peer)",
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
}


def why_uncounted(
    kernel: Kernel,
    unavailable: str | None,
    notes: list[str],
    received: int,
    passes: int,
    kernel_count: int,
    options: Options,
) -> tuple[str, str]:
    """A warning id, and the reason in words."""
    if unavailable:
        return "no-counters", unavailable
    if kernel.in_graph:
        return "in-graph", (
            "it runs inside a CUDA graph, where a single launch cannot be counted; "
            "profile a run with graphs turned off"
        )
    if is_collective(kernel.signature):
        return "collective", "it is a collective, which would hang if it were counted on its own"
    for note, reason in _NEVER_COUNTED.items():
        if note in notes and (note == "waits" or kernel_count <= MEASURE_ALL_UP_TO or received):
            return f"skipped-{note}", reason
    enough = kernel.launches >= passes + _WARM_UP_LAUNCHES
    if not received and enough and kernel_count > MEASURE_ALL_UP_TO and not options.all_kernels:
        if "timed" in notes:
            return "skipped-timed", _NEVER_COUNTED[
                "timed"
            ] + ", with --all-kernels if it is a minor one"
        return (
            "minor-kernel",
            "it is outside the kernels that take 95% of the time; --all-kernels counts it",
        )

    shortage = "it was launched too few times for rotation"
    if passes and not enough:
        shortage += f", which needs {passes + _WARM_UP_LAUNCHES} launches"
    if refusal := next((reason for note, reason in _NOT_REPLAYED.items() if note in notes), None):
        return (
            "too-few-launches",
            f"{shortage}, and not replayed because {refusal}; run it more often",
        )
    if declined := next((reason for note, reason in _AUTO_DECLINED.items() if note in notes), None):
        shortage += f", and not replayed because {declined}"
    remedy = (
        "run it more often" if options.replay is ReplayMode.KERNEL else "--replay kernel counts it"
    )
    return "too-few-launches", f"{shortage}; {remedy}"
