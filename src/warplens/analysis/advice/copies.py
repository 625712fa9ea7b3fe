"""The rule for copies between the host and the GPU."""

from collections.abc import Iterator

from warplens.analysis.advice.change import Change, chief_line
from warplens.analysis.advice.step import Step, Work, total_ns
from warplens.model.units import format_time, format_value

ACROSS = ("host-to-device", "device-to-host")
_NOTABLE_SHARE = 0.1
_COPIES_OF_A_LOOP = 10
# A smaller copy's time is the fixed cost of any copy, which pinning does not change.
_LARGE_BYTES = 64 << 10
# Bytes a nanosecond over PCIe 5, 4 and 3, by the first compute capability that has each.
_PINNED_RATES = (((9, 0), 50), ((8, 0), 24), ((0, 0), 12))

_PIN = {
    "pytorch": "Use pinned tensors (pin_memory=True, in a DataLoader too) and non_blocking=True",
    "jax": 'Keep the data on the GPU, or in an array whose memory_kind is "pinned_host"',
    "cupy": "Allocate the host's array with cupyx.empty_pinned, once",
    "cuda": "Allocate the host's buffer with cudaMallocHost, once",
}
_OVERLAP = {
    "pytorch": "under torch.cuda.stream(side), with non_blocking=True",
    "jax": "with jax.device_put, a step ahead",
    "cupy": "on a cupy.cuda.Stream(non_blocking=True)",
    "cuda": "with cudaMemcpyAsync on a second stream",
}


def pinned(step: Step, copies: list[Work]) -> dict[Work, float]:
    """The times that the large pageable ones would take from pinned memory."""
    rate = next(rate for first, rate in _PINNED_RATES if (step.capability or (0, 0)) >= first)
    return {
        item: min(item.ns, item.bytes / rate)
        for item in copies
        if item.host_memory == "pageable" and item.bytes >= item.count * _LARGE_BYTES
    }


def _before_repeats(step: Step) -> Iterator[Work]:
    """The copies but for those that set up a function's first launch, or follow the last launch."""
    seen, pending = set[str](), list[Work]()
    for item in step.work:
        if not item.kernel:
            pending.append(item)
            continue
        if item.kernel.signature in seen:
            yield from pending
        seen.add(item.kernel.signature)
        pending = []


def copies(step: Step, work: list[Work]) -> Iterator[Change]:
    across = [item for item in work if item.direction in ACROSS]
    if step.on_timeline and not step.repeats:
        recurring = set(_before_repeats(step))
        across = [item for item in across if item in recurring]
    if not step.repeats and sum(item.count for item in across) < _COPIES_OF_A_LOOP:
        return
    if step.share(across) < _NOTABLE_SHARE:
        return
    least_ns, staging = 0.0, []
    if total_ns(times := pinned(step, across)) > total_ns(across) / 2:
        cure = f"The host's memory is pageable. {_PIN[step.framework]}"
        # The driver passes pageable memory through a buffer, before or after the GPU's part.
        lines = {item.location for item in times} - {None}
        staging = [p for p in step.idle if p.cause == "host-sync" and p.location in lines]
    elif all(item.host_memory for item in across):
        times = dict.fromkeys(across, 0.0)
        # Each direction has an engine of its own.
        least_ns = step.ns * max(step.share(i for i in across if i.direction == d) for d in ACROSS)
        cure = (
            "Copy less, in fewer pieces, or copy one step's data during another's kernels, "
            f"{_OVERLAP[step.framework]}"
        )
    else:
        times = dict.fromkeys(across, 0.0)
        cure = (
            "Keeping the data on the GPU gains this much. Otherwise overlap the copies with "
            "kernels, from pinned memory if they are not yet"
        )
    moved = format_value(sum(item.bytes for item in times) / step.steps, "byte")
    spent = format_time(total_ns(times) / step.steps)
    yield Change(
        id="copies",
        message=f"Copies between host and device take {step.takes(times)}. {cure}.",
        evidence=[f"{moved} in {spent}" if any(item.bytes for item in times) else spent],
        location=chief_line(times),
        times=times,
        idle=staging,
        least_ns=least_ns,
    )
