"""The few changes that are worth most to the whole program."""

from warplens.analysis.advice import copies, fusion, idle, job, kernels, products
from warplens.analysis.advice.change import Change, Rule
from warplens.analysis.advice.replay import Replay, unhindered_saving_ns
from warplens.analysis.advice.step import Step
from warplens.analysis.advice.typical import typical_step
from warplens.model.advice import Advice
from warplens.model.names import function_key
from warplens.model.profile import Profile
from warplens.model.units import format_time

MOST_CHANGES = 3
_SMALLEST_SAVING = 0.02
# A change that saves less than this share of what it removes has met another limit.
_HINDERED = 0.7
_MOSTLY = 0.5
# A change that saves this much of what the cure of its symptom does is the more exact advice.
_EXPLAINING = {"launching": 0.3, "host-code": 0.15}

# Where two rules would change the same work, the earlier has the more exact cure.
_RULES: tuple[Rule, ...] = (
    job.ranks,
    idle.gpu_idle,
    copies.copies,
    products.tensor_cores_unused,
    products.memory_layout,
    products.shape_alignment,
    fusion.unfused_optimizer,
    fusion.gather_scatter,
    fusion.casts,
    fusion.fusible_kernels,
    kernels.page_faults,
    kernels.own_kernels,
    kernels.short_kernels,
)


def program_advice(profile: Profile) -> list[Advice]:
    """The change that gains most or is its cause, and then those that gain most once it is made."""
    step = typical_step(profile)
    if step.ns <= 0 or not (changes := _changes(step)):
        return []
    replay = Replay(step)
    alone = [(replay.after_ns([change]), change) for change in changes]
    first_ns, first = min(alone, key=lambda pair: pair[0])
    if first_ns > (1 - _SMALLEST_SAVING) * step.ns:
        return []
    causes = [
        (ns, change)
        for ns, change in alone
        if change.explains
        and change.explains == first.cause
        and step.ns - ns >= _EXPLAINING[change.explains] * (step.ns - first_ns)
    ]
    first_ns, first = min(causes, key=lambda pair: pair[0], default=(first_ns, first))
    advice = [_advice(step, first, first_ns, _next_limit(step, first, first_ns))]
    others = [(replay.after_ns([first, c]), ns, c) for ns, c in alone if c is not first]
    for both_ns, alone_ns, change in sorted(others, key=lambda other: other[:2]):
        then = first_ns / both_ns
        if min(1 / then, alone_ns / step.ns) <= 1 - _SMALLEST_SAVING:
            waits = step.ns / alone_ns - 1 < _MOSTLY * (then - 1)
            later = f" Once the first change is made, this gains {then:.2f}x." * waits
            advice.append(_advice(step, change, alone_ns, later))
    return advice[:MOST_CHANGES]


def _changes(step: Step) -> list[Change]:
    """Those that could matter, even if only once the GPU has stopped idling."""
    changes, work = [], step.work
    for rule in _RULES:
        for change in list(rule(step, work)):
            gone = (item for item, ns in change.times.items() if not ns and not item.was_queued)
            most_ns = unhindered_saving_ns(step, change) + sum(i.host_ns for i in gone) / step.steps
            if most_ns > _SMALLEST_SAVING * step.busy_ns:
                changes.append(change)
                work = [item for item in work if item not in change.times]
    return changes


def _next_limit(step: Step, change: Change, after_ns: float) -> str:
    if not step.on_timeline:
        return ""
    if after_ns <= change.least_ns:
        return " The copies themselves are then the limit."
    if step.ns - after_ns < _HINDERED * unhindered_saving_ns(step, change):
        hidden = step.side_by_side and not change.idle
        return f" {'Work on other streams' if hidden else 'The host'} is then the limit."
    left = [part for part in step.idle if part not in change.idle]
    if left and left[0].ns > _MOSTLY * after_ns:
        return f" Next comes {format_time(left[0].ns)} of idle time ({left[0].cause})."
    return ""


def _advice(step: Step, change: Change, after_ns: float, outlook: str) -> Advice:
    costliest = sorted(change.times, key=lambda item: -item.ns)
    signatures = dict.fromkeys(item.kernel.signature for item in costliest if item.kernel)
    work_ns, saved_ns = step.share(change.times) * step.ns, step.ns - after_ns
    if change.times and not change.idle and not change.saved_ns and work_ns < _MOSTLY * saved_ns:
        outlook = f" Most of the gain is the host's time to launch them.{outlook}"
    return Advice(
        id=change.id,
        message=change.message + outlook,
        evidence=change.evidence,
        speedup=round(step.ns / after_ns, 2),
        location=change.location,
        cause=change.cause,
        functions=[function_key(signature) for signature in signatures],
        figures={
            "work_ns": work_ns,
            "launches": sum(item.count for item in change.times) / step.steps,
            "idle_ns": sum(part.ns for part in change.idle),
            "saved_ns": saved_ns,
        },
    )


def unexamined(profile: Profile) -> str | None:
    """Why little or no advice is no proof of health, if most of the time could not be judged."""
    times = [
        (f.total_ns or 0 if f.step_ns is None else f.step_ns, sum(f.bounds.values()))
        for f in profile.functions
    ]
    whole_ns = sum(ns for ns, _ in times)
    share = sum(ns * (1 - judged) for ns, judged in times) / whole_ns if whole_ns else 0
    if share <= _MOSTLY:
        return None
    return (
        f"{share:.0%} of the kernels' time has no verdict from counters, so faults inside those "
        "kernels were not looked for."
    )
