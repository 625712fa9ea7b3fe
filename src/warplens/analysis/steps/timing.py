"""Which steps show the program's own pace, and what each of them took."""

from dataclasses import dataclass

import numpy as np

from warplens.analysis.steps.boundaries import Boundaries
from warplens.analysis.steps.waits import Waits
from warplens.analysis.steps.work import Work
from warplens.model.arrays import Indices, Mask, Times
from warplens.model.intervals import Spans, covered, union
from warplens.model.units import format_time

# A step that was held up for less than this share of its time kept its pace.
_HARMLESS_PAUSE = 0.02
_PAUSE_THAT_FILLS_QUEUES = 0.1
# A loader's queue fills while the program is held, and drains by a fraction of a batch a step.
_LEAST_SETTLING, _MOST_SETTLING = 4, 100
STEPS_TO_BE_SURE = 2 * _LEAST_SETTLING
SLOW, _RECURRING = 2.5, 3
_DRIFTS = {4: 0.15, 16: 0.35}
"""By how much of a step the idle time may differ among this many stretches."""
CLEAN_RUN = "For undisturbed times, run with --set none."
_OBSERVED = "Observing operators slowed the host. Run for more steps, or without --operators."


@dataclass
class Timing:
    """Arrays have a value for each step."""

    kernel: Times
    copy: Times
    """In which no kernel ran."""
    idle: Times
    tracing: Times
    disturbed: Mask
    unsettled: Mask
    """Those, and the steps after them in which queues may still be draining."""
    held_up: Mask
    """Disturbed by enough for a loader to get ahead."""
    timed: Indices
    """Nearest to their mean first."""
    estimate: str | None

    @property
    def own(self) -> Times:
        return self.kernel + self.copy + self.idle


def time_steps(work: Work, steps: Boundaries, waits: Waits) -> Timing:
    launches, windows, count = work.launches, (steps.start, steps.end), len(steps.start)
    gaps, idle, tracing = (
        np.bincount(waits.step + 1, ns, count + 1)[1:].astype(float)
        for ns in (waits.end - waits.start, waits.own, waits.tracing)
    )
    length = steps.end - steps.start
    kernel = covered(union(launches.start, launches.end), *windows).astype(float)
    held = covered(work.pauses, *windows)
    counted = np.append(0, np.cumsum(launches.counted))
    has_counts = counted[steps.stop] > counted[steps.first]
    disturbed = (held > _HARMLESS_PAUSE * length) | has_counts
    # The host would have run ahead during the work that it was made to wait for.
    idle = np.where(disturbed, (idle - _busy_in_pauses(work, windows)).clip(0), idle)

    observed = np.append(0, np.cumsum(launches.slowed))
    slowed = observed[steps.stop] > observed[steps.first]
    if some_are_spared := not (disturbed | slowed)[1:].all():
        disturbed |= slowed
    timed, unsettled, estimate = _choose(disturbed, held, steps.has_start_up)
    if not some_are_spared and slowed[timed].any():
        estimate = _OBSERVED
    own = length - gaps + idle
    timed = _without_hiccups(timed, own, ~disturbed)
    estimate = estimate or _drift(own[timed], idle[timed])
    timed = typical_first(timed, own)
    copy = length - gaps - kernel
    held_up = (held > _PAUSE_THAT_FILLS_QUEUES * length) | has_counts | slowed
    return Timing(kernel, copy, idle, tracing, disturbed, unsettled, held_up, timed, estimate)


def typical_first(steps: Indices, ns: Times) -> Indices:
    return steps[np.argsort(abs(ns[steps] - ns[steps].mean()), kind="stable")]


def _busy_in_pauses(work: Work, windows: Spans) -> Times:
    if not len(work.pauses[0]):
        return np.zeros(len(windows[0]))
    start, end = union(work.launches.start, work.launches.end)
    sums = np.append(0, np.cumsum(covered(work.pauses, start, end)))
    opens, closes = (np.searchsorted(start, edge) for edge in windows)
    return np.asarray(sums[closes] - sums[opens], float)


def _choose(disturbed: Mask, held: Indices, has_start_up: bool) -> tuple[Indices, Mask, str | None]:
    """The steps to time, those that a pause unsettled, and why the times are an estimate."""
    number = np.arange(len(disturbed))
    # The first step sets libraries up, and holds the program as a pause does.
    warm = number[1:] if has_start_up and len(number) > 1 else number
    last_pause = np.maximum.accumulate(np.where(disturbed, number, -1))
    paused = last_pause >= 0
    since = number - np.maximum(last_pause, warm[0] - 1)
    if not (longest := int(since.max())):
        quietest = warm[held[warm] <= np.median(held[warm])]
        why = "Counting held up every step, so the GPU may well be idle for longer than this."
        return quietest, disturbed, f"{why} {CLEAN_RUN}"
    settling = np.minimum(np.where(paused, longest // 2, longest // 4), _MOST_SETTLING)
    settled = since > (settling if has_start_up else settling * paused)
    estimate = None
    if disturbed.any() and longest < STEPS_TO_BE_SURE:
        why = (
            f"No more than {longest} steps in a row ran undisturbed, too few for queues to settle."
        )
        estimate = f"{why.replace('1 steps in a row', '1 step')} {CLEAN_RUN}"
    return np.flatnonzero(settled), paused & ~settled, estimate


def _drift(ns: Times, idle: Times) -> str | None:
    """Why these steps have no one pace, as on a shared host. A wait that recurs is no drift."""
    if len(ns) < min(_DRIFTS) * _LEAST_SETTLING:
        return None
    for most, drift in _DRIFTS.items():
        count = min(most, len(ns) // _LEAST_SETTLING)
        stretches = np.array_split(idle, count)
        # A short stretch may hold one recurring wait more than another.
        measures = (np.mean, np.median) if most == min(_DRIFTS) else (np.mean, np.min)
        spread = min(np.ptp([measure(own) for own in stretches]) for measure in measures)
        if spread >= drift * ns.mean():
            times = [float(own.mean()) for own in np.array_split(ns, count)]
            return (
                f"The host's pace changed during the run: steps took {format_time(min(times))} in "
                f"one stretch and {format_time(max(times))} in another."
            )
    return None


def _without_hiccups(timed: Indices, ns: Times, undisturbed: Mask) -> Indices:
    """A slow step that recurs is the program's nature, as with a loader or a garbage collector."""
    slow = ns > SLOW * np.median(ns[timed])
    if not slow[timed].any():
        return timed
    recurs = max(slow[timed].sum(), (slow & undisturbed)[1:].sum()) >= _RECURRING
    if not recurs and slow[timed].mean() < 1 / (2 * _RECURRING):
        return timed[~slow[timed]]
    # Even then, one may dwarf the others.
    return timed[ns[timed] <= SLOW * SLOW * np.median(ns[timed][slow[timed]])]
