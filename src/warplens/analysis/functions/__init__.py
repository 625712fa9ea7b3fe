"""A profile's kernels by function."""

import dataclasses
from collections import defaultdict
from collections.abc import Container
from operator import attrgetter

from warplens.analysis.functions.mean_launch import LEAST_COVERED, MeanLaunch, time_of
from warplens.analysis.identity.merging import with_merged_kernels
from warplens.analysis.kernel.findings import SMALLEST_SPEEDUP
from warplens.model.function import Function, Pool
from warplens.model.labels import labels
from warplens.model.names import function_key, kernel_name
from warplens.model.profile import Bound, Finding, Kernel, Profile


def find_functions(profile: Profile) -> list[Function]:
    """By total time. The kernels and the pools must have their verdicts already."""
    for kernel in profile.kernels:
        # A stored name may be from a release that took a return type for a part of it.
        kernel.name = kernel_name(kernel.signature)
    kernels, parts = _by_key(profile.kernels), _by_key(measured_parts(profile))
    names = labels(own[0].signature for own in kernels.values())
    functions = [
        _function(names[own[0].signature], own, parts[key]) for key, own in kernels.items()
    ]
    return sorted(functions, key=lambda function: -(function.total_ns or 0))


def functions_of(profile: Profile) -> list[Function]:
    """Also of a profile that was put together by hand."""
    return profile.functions or find_functions(profile)


def by_weight(
    profile: Profile, among: Profile | None = None
) -> list[tuple[Function, float | None]]:
    """Each with its share of the kernels' time in a step, or in the run where there is none.

    `among` is the whole of which the profile is a part.
    """
    functions, every = functions_of(profile), functions_of(among or profile)
    time = attrgetter("step_ns" if any(function.step_ns for function in every) else "total_ns")
    times, whole = map(time, functions), sum(filter(None, map(time, every)))
    shares = [ns / whole if whole and ns is not None else None for ns in times]
    return sorted(zip(functions, shares, strict=True), key=lambda pair: -(pair[1] or 0))


def measured_parts(profile: Profile) -> list[Kernel]:
    """Every launch once: in its pool, or else in its kernel, which is merged over a job's ranks."""
    pooled = {(k.process, k.id) for pool in profile._pools for k in pool.members}
    rest = [kernel for kernel in profile.kernels if (kernel.process, kernel.id) not in pooled]
    shown = {kernel.signature for kernel in profile.kernels}
    pools = [pool for pool in profile._pools if pool.signature in shown]
    return [*pools, *with_merged_kernels(dataclasses.replace(profile, kernels=rest)).kernels]


def judge_by_steps(function: Function, process: str, in_steps: Container[int]) -> None:
    """Where an autotuner's trials take so long that they would leave it with no verdict."""
    if function.bound:
        return
    steady = [
        part
        for part in function._parts
        if part.method or isinstance(part, Pool) or part.process != process or part.id in in_steps
    ]
    if bound := _chief(bounds := _bounds(steady)):
        function.bound, function.bounds = bound, bounds
        function.findings, function.metrics = _findings(steady), MeanLaunch(steady)


def _by_key(kernels: list[Kernel]) -> dict[str, list[Kernel]]:
    groups = defaultdict(list)
    for kernel in kernels:
        groups[function_key(kernel.signature)].append(kernel)
    return groups


def _function(name: str, kernels: list[Kernel], parts: list[Kernel]) -> Function:
    timed = [kernel for kernel in kernels if kernel.total_ns is not None]
    total_ns = sum(kernel.total_ns or 0 for kernel in timed) if timed else None
    parts.sort(key=lambda part: -(part.total_ns or 0))
    bounds = _bounds(parts)
    return Function(
        key=function_key(kernels[0].signature),
        name=name,
        signature=kernels[0].signature,
        launches=sum(kernel.launches for kernel in kernels),
        total_ns=total_ns,
        mean_ns=total_ns and total_ns / max(sum(kernel.launches for kernel in timed), 1),
        bound=_chief(bounds),
        bounds=bounds,
        findings=_findings(parts),
        metrics=MeanLaunch(parts),
        kernels=kernels,
        _parts=parts,
    )


def _bounds(parts: list[Kernel]) -> dict[Bound, float]:
    weights = time_of(parts)
    held: dict[Bound, float] = defaultdict(float)
    for part, weight in zip(parts, weights, strict=True):
        if part.bound:
            held[part.bound] += weight
    whole = sum(weights)
    return {bound: held[bound] / whole for bound in sorted(held, key=lambda bound: -held[bound])}


def _chief(bounds: dict[Bound, float]) -> Bound | None:
    return next(iter(bounds)) if sum(bounds.values()) >= LEAST_COVERED else None


def _findings(parts: list[Kernel]) -> list[Finding]:
    """Each in the words of the shape that gains most, with the gain of the whole function."""
    if len(parts) == 1:
        return list(parts[0].findings)
    weights = time_of(parts)
    whole = sum(weights)
    cases: dict[str, list[tuple[float, Finding]]] = defaultdict(list)
    for part, weight in zip(parts, weights, strict=True):
        for finding in part.findings:
            cases[finding.id].append((weight / whole, finding))
    findings = []
    for own in cases.values():
        saved = [share * (1 - 1 / finding.speedup) for share, finding in own]
        chief_share, chief = own[saved.index(max(saved))]
        reach = f"found in {sum(share for share, _ in own):.0%} of the function's time"
        reach += f"; these figures are for {chief_share:.0%}" * (len(own) > 1)
        speedup = round(1 / (1 - sum(saved)), 2)
        if speedup >= SMALLEST_SPEEDUP:
            evidence = [*chief.evidence, reach]
            findings.append(dataclasses.replace(chief, speedup=speedup, evidence=evidence))
    return sorted(findings, key=lambda finding: -finding.speedup)
