"""The few changes that are worth most to the whole program."""

from collections import defaultdict
from collections.abc import Iterator

from warplens.analysis.trust import is_short
from warplens.model.names import shorten
from warplens.model.profile import Finding, Kernel, Profile
from warplens.model.units import count_of, format_time, format_value

MOST_CHANGES = 3
_SMALLEST_SAVING = 0.02
# Any program idles and copies a little.
_NOTABLE_SHARE = 0.2
_NOTABLE_IDLE_NS = 50e6
_LAUNCHES_OF_A_LOOP, _MANY_LAUNCHES = 20, 1000

_Saving = tuple[float, str, str, list[str]]
"""Nanoseconds at most, then a finding's id, message and evidence."""


def program_advice(profile: Profile) -> list[Finding]:
    kernel_ns = sum(kernel.total_ns or 0 for kernel in profile.kernels)
    transfer_ns = sum(t.total_ns for process in profile.processes for t in process.transfers)
    busy_ns = sum(process.busy_ns or 0 for process in profile.processes) or kernel_ns + transfer_ns
    whole_ns = busy_ns + sum(process.idle_ns or 0 for process in profile.processes)
    if not whole_ns:
        return []
    savings = [
        *_in_kernels(profile),
        *_in_idling(profile, whole_ns),
        *_in_copies(profile, whole_ns),
    ]
    return [
        Finding(
            id=id,
            message=message,
            evidence=evidence,
            speedup=round(1 / max(1 - ns / whole_ns, 0.01), 2),
        )
        for ns, id, message, evidence in sorted(savings, reverse=True)[:MOST_CHANGES]
        if ns >= _SMALLEST_SAVING * whole_ns
    ]


def _in_kernels(profile: Profile) -> Iterator[_Saving]:
    # One change to a function helps all of its shapes, on every rank.
    by_change: dict[tuple[str, str], list[tuple[float, Kernel, Finding]]] = defaultdict(list)
    for kernel in profile.kernels:
        for finding in kernel.findings:
            saving = (kernel.total_ns or 0) * (1 - 1 / finding.speedup)
            by_change[kernel.name, finding.id].append((saving, kernel, finding))
    for entries in by_change.values():
        _, kernel, finding = max(entries, key=lambda entry: entry[0])
        message = f"{shorten(kernel.name, 60)}: {finding.message}"
        yield sum(entry[0] for entry in entries), finding.id, message, finding.evidence


def _in_idling(profile: Profile, whole_ns: float) -> Iterator[_Saving]:
    idle_ns = sum(process.idle_ns or 0 for process in profile.processes)
    launches = sum(kernel.launches for kernel in profile.kernels if not kernel.in_graph)
    short = [kernel for kernel in profile.kernels if is_short(kernel)]
    short_ns, short_launches = sum(k.total_ns or 0 for k in short), sum(k.launches for k in short)
    if (
        idle_ns >= max(_NOTABLE_SHARE * whole_ns, _NOTABLE_IDLE_NS)
        and launches >= _LAUNCHES_OF_A_LOOP
    ):
        message = (
            f"After start-up, the GPU is idle for {idle_ns / whole_ns:.0%} of the time. "
            "Look for host "
            "work, waits and data loading between launches; if the loop itself cannot launch fast "
            "enough, fuse kernels or use a CUDA graph."
        )
        yield (
            idle_ns,
            "gpu-idle",
            message,
            [f"idle for {format_time(idle_ns)}", count_of(launches, "launch")],
        )
    elif short_launches >= _MANY_LAUNCHES and short_ns >= _NOTABLE_SHARE * whole_ns:
        message = (
            f"Kernels under 10 us take {short_ns / whole_ns:.0%} of the time. Fuse them, or "
            "give each more work."
        )
        yield short_ns, "short-kernels", message, [count_of(short_launches, "launch")]


def _in_copies(profile: Profile, whole_ns: float) -> Iterator[_Saving]:
    across = ("host-to-device", "device-to-host")
    copies = [t for process in profile.processes for t in process.transfers if t.kind in across]
    copy_ns = sum(t.total_ns for t in copies)
    if copy_ns >= _NOTABLE_SHARE * whole_ns:
        message = (
            f"Copies between host and device take {copy_ns / whole_ns:.0%} of the time. "
            "Keep data on "
            "the GPU, use pinned memory, and overlap copies with kernels on another stream."
        )
        moved = format_value(sum(t.bytes for t in copies), "byte")
        yield copy_ns, "copies", message, [f"{moved} in {format_time(copy_ns)}"]
