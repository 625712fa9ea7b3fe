"""Rules for the kernels that the user wrote, and for kernels that are too short."""

from collections import defaultdict
from collections.abc import Iterator

from warplens.analysis.advice.change import Change, chief_line
from warplens.analysis.advice.step import Step, Work
from warplens.analysis.kernel.trust import EMPTY_KERNEL_NS, SHORTEST_TRUSTED_NS
from warplens.model.profile import Finding
from warplens.model.units import count_of

_FAULTING_CYCLES = 5000
# The pages still have to move, which a prefetch does about twice as fast.
_PREFETCH_GAIN = 2
_IDLE_SMS = ("small-grid", "tail-wave", "imbalance")
_NOTABLE_SHARE = 0.2
_MANY_IN_A_STEP, _MANY_LAUNCHES = 20, 1000
# What fusing saves of a launch: filling the GPU, and draining it. Some work always stays.
_FIXED_COST_NS, _LEAST_WORK = 2 * EMPTY_KERNEL_NS, 0.1


def page_faults(step: Step, work: list[Work]) -> Iterator[Change]:
    """A run records no migrations, so they are inferred from waits that no DRAM access explains."""
    if not any(warning.id == "managed-memory" for warning in step.profile.warnings):
        return
    times = {}
    for item in work:
        cycles = step.values(item).get("warp_cycles_per_instruction", 0)
        if not item.kernel or item.kernel.bound != "latency" or cycles <= _FAULTING_CYCLES:
            continue
        # Atomics that contend wait as long.
        if all(finding.id == "memory-latency" for finding in item.kernel.findings):
            times[item] = item.ns / _PREFETCH_GAIN
    if times:
        yield Change(
            id="page-faults",
            message=(
                f"Kernels that seem to wait for managed memory take {step.takes(times)}. Call "
                "cudaMemPrefetchAsync before the launch, or keep the data on the GPU."
            ),
            evidence=[f"over {_FAULTING_CYCLES:,} cycles an instruction", *step.itemised(times)],
            location=chief_line(times),
            times=times,
            # The host faults the same pages back.
            explains="host-code",
        )


def own_kernels(step: Step, work: list[Work]) -> Iterator[Change]:
    """One entry for a function: its best finding, in all of the shapes that have it."""
    functions: dict[str, dict[str, dict[Work, Finding]]] = defaultdict(lambda: defaultdict(dict))
    for item in work:
        if item.kernel and item.role == "own":
            useful = (
                f for f in item.kernel.findings if not (step.side_by_side and f.id in _IDLE_SMS)
            )
            if finding := next(useful, None):
                functions[item.kernel.signature][finding.id][item] = finding
    for signature, by_id in functions.items():
        found = max(by_id.values(), key=lambda found: sum(map(_saving, found.items())))
        _, finding = max(found.items(), key=_saving)
        yield Change(
            id=finding.id,
            message=f"{step.names[signature]}: {finding.message}",
            evidence=finding.evidence,
            location=finding.location or chief_line(found),
            times={item: item.ns / own.speedup for item, own in found.items()},
        )


def _saving(found: tuple[Work, Finding]) -> float:
    return found[0].ns * (1 - 1 / found[1].speedup)


def short_kernels(step: Step, work: list[Work]) -> Iterator[Change]:
    short = [item for item in work if item.kernel and item.ns < item.count * SHORTEST_TRUSTED_NS]
    launches = sum(item.count for item in short) // step.steps
    # The GPU's own gaps go only with the kernels.
    idle = [p for p in step.idle if p.cause == "launching" and short and step.host_keeps_up]
    share = step.share(short) + sum(part.ns for part in idle) / step.ns
    if (
        launches >= (_MANY_IN_A_STEP if step.repeats else _MANY_LAUNCHES)
        and share >= _NOTABLE_SHARE
    ):
        yield Change(
            id="short-kernels",
            message=(
                f"Kernels under 10 us take {step.part(share)}. Fuse them, or give each more work"
                f"{'' if step.framework == 'cuda' else ' with a larger batch'}."
            ),
            evidence=[count_of(launches, "launch"), *step.itemised(short)],
            location=chief_line(short),
            times={
                item: max(item.ns - item.count * _FIXED_COST_NS, item.ns * _LEAST_WORK)
                for item in short
            },
            idle=idle,
        )
