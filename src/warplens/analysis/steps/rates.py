"""How fast a typical step computes, and at what clock."""

import dataclasses
from collections import Counter

from warplens.analysis.advice.roles import role_of
from warplens.analysis.functions.mean_launch import MeanLaunch, time_of
from warplens.analysis.kernel.trust import is_short
from warplens.model.function import Function
from warplens.model.profile import Kernel
from warplens.model.steps import Steps

_NEARLY_ALL = 0.95
_IDLE_PIPE_PCT = 1
_FALLEN = 0.9


def with_rates(steps: Steps, functions: list[Function]) -> Steps:
    """The functions have their `step_ns`."""
    working = [function for function in functions if function.step_ns and function.total_ns]
    return _with_clock(_with_flops(steps, working), working)


def _value(owner: Function | Kernel, name: str) -> float | None:
    found = owner.metrics.get(name)
    return found.value if found else None


def _with_flops(steps: Steps, functions: list[Function]) -> Steps:
    flops = tensor_flops = peak_seconds = 0.0
    all_peaks = True
    # By whether a function's operations are known, the time of those that may have any.
    any_ns, tensor_ns = Counter[bool](), Counter[bool]()
    for function in functions:
        assert function.step_ns
        assert isinstance(function.metrics, MeanLaunch)
        launches = function.step_ns / function.metrics.ns
        names = [n for n in function.metrics if n.startswith("flops_") and _is_precision(n)]
        amounts = {name: value for name in names if (value := _value(function, name)) is not None}
        tensor = sum(value for name, value in amounts.items() if "tensor" in name)
        has_none = not tensor and _has_no_tensor_work(function, names)
        any_ns[bool(tensor) or (has_none and "flops_fp32" in amounts)] += round(function.step_ns)
        tensor_ns[bool(tensor)] += 0 if has_none else round(function.step_ns)
        flops += launches * sum(amounts.values())
        tensor_flops += launches * tensor
        peaks = {name: _value(function, f"peak_{name}") for name in amounts if amounts[name]}
        all_peaks &= all(peaks.values())
        times = [amounts[name] / peak for name, peak in peaks.items() if peak]
        peak_seconds += launches * max(times, default=0)
    # Tensor work dwarfs the rest, which then need not have been counted.
    ns = tensor_ns if tensor_flops > _NEARLY_ALL * flops else any_ns
    if not flops or ns[True] < ns[False]:
        return steps
    seconds = steps.step_ns / 1e9
    return dataclasses.replace(
        steps,
        flops_per_second=flops / seconds,
        peak_flops_pct=100 * peak_seconds / seconds if all_peaks else None,
        flops_are_partial=ns[True] < _NEARLY_ALL * ns.total(),
    )


def _has_no_tensor_work(function: Function, names: list[str]) -> bool:
    counts = [_value(function, name) for name in names if "tensor" in name]
    pipe = _value(function, "tensor_active_pct")
    if (counts and None not in counts) or (pipe is not None and pipe < _IDLE_PIPE_PCT):
        return True
    return role_of(function.signature) not in ("product", "library", "own")


def _is_precision(name: str) -> bool:
    return name.removeprefix("flops_").removeprefix("tensor_")[:2] in ("fp", "tf", "bf", "in")


def _with_clock(steps: Steps, functions: list[Function]) -> Steps:
    """Against the highest clock that any kernel saw. A short kernel's reading is too rough."""
    readings = []
    for function in functions:
        shares = time_of(function._parts)
        for kernel, share in zip(function._parts, shares, strict=True):
            if share and not is_short(kernel) and (hz := _value(kernel, "sm_clock_hz")):
                readings.append((hz, (function.step_ns or 0) * share / sum(shares)))
    if not readings:
        return steps
    full = max(hz for hz, _ in readings)
    usual = sum(hz * ns for hz, ns in readings) / sum(ns for _, ns in readings)
    if usual > _FALLEN * full:
        return steps
    return dataclasses.replace(steps, clock_hz=usual, full_clock_hz=full)
