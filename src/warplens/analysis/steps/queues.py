"""Timing a loop whose loader has worked ahead, during start-up or a pause.

Until its queue runs empty the loop goes faster than the loader can feed it. From the end of one
wait for a batch to the end of a later one, it goes at the loader's pace.
"""

from dataclasses import replace

import numpy as np

from warplens.analysis.steps.timing import CLEAN_RUN, STEPS_TO_BE_SURE, Timing, typical_first
from warplens.model.arrays import Indices, Mask
from warplens.model.steps import Gaps

# Of a step. Taking a batch that is ready costs a little too.
_LEAST_WAIT, _MOST_IF_READY = 0.1, 0.25
_LEAST_STEPS = 4


def after_queues_emptied(timing: Timing, gaps: Gaps) -> Timing:
    """`gaps` are those of every step."""
    starved = _starved(timing, gaps)
    is_timed = np.isin(np.arange(len(starved)), timing.timed)
    # The first step holds the program as a pause does.
    free = np.flatnonzero(~timing.held_up[1:]) + 1
    fed_slowly: list[Indices] = []
    times_a_full_queue = False
    for run in np.split(free, np.flatnonzero(np.diff(free) > 1) + 1):
        waits = run[starved[run]]
        ahead = run[run < waits[0]] if len(waits) else run
        times_a_full_queue |= bool(is_timed[ahead].any())
        if len(waits) < 2:
            continue
        # Otherwise it is a wait that recurs, as for each epoch, or a slow spell that has passed.
        if not len(ahead) > np.diff(waits).max() >= run[-1] - waits[-1]:
            return timing
        fed_slowly.append(np.arange(waits[0], waits[-1]) + 1)
    if not times_a_full_queue or (count := sum(map(len, fed_slowly))) < _LEAST_STEPS:
        return timing
    few = f"Only {count} steps ran undisturbed after the loader's queue had emptied. {CLEAN_RUN}"
    timed = typical_first(np.concatenate(fed_slowly), timing.own)
    return replace(timing, timed=timed, estimate=few if count < STEPS_TO_BE_SURE else None)


def _starved(timing: Timing, gaps: Gaps) -> Mask:
    """The steps that waited for a batch, if others found theirs ready."""
    is_loading = np.array([cause == "data-loading" for cause, _, _ in gaps.blames], bool)
    own = is_loading[gaps.blame] & (gaps.step >= 0)
    loading = np.bincount(gaps.step[own], (gaps.end_ns - gaps.start_ns)[own], len(timing.idle))
    step_ns, if_ready = timing.own[timing.timed].min(), loading[timing.timed].min()
    some_are_ready = if_ready < _MOST_IF_READY * step_ns
    return np.asarray((loading > if_ready + _LEAST_WAIT * step_ns) & some_are_ready)
