"""How far apart the times of launches may lie that do the same work."""

import math

import numpy as np

from warplens.analysis.kernel.trust import CACHE_EFFECT_NS, DIFFERENT_WORK_RATIO, times_differ
from warplens.model.arrays import Times

# With a reason to expect other work, such as an argument or a place, less of a difference will do.
REASONED_RATIO, UNREASONED_RATIO = 1.10, 1.25
TIMER_NOISE_NS = 1500
# With nothing but durations to go by, a few microseconds are only noise.
UNEXPLAINED_NOISE_NS = 10_000
SAME_INSTRUCTIONS = 1.02
_EVEN_SPREAD = 0.2


def scale(durations: Times) -> Times:
    return np.log(durations + CACHE_EFFECT_NS)


def unusual(scaled: Times, width: float) -> int:
    """How many durations lie outside the fullest window of this width."""
    ordered = np.sort(scaled)
    inside = np.searchsorted(ordered, ordered + width, "right") - np.arange(len(ordered))
    return len(ordered) - int(inside.max(initial=0))


def work_varies(durations: Times) -> bool:
    """Whether launches that nothing tells apart take too different times to do the same work."""
    if len(durations) < 2:
        return False
    lopsided = times_differ(float(durations.mean()), float(np.median(durations)))
    outside = unusual(scale(durations), math.log(DIFFERENT_WORK_RATIO))
    return lopsided or outside > max(0.1 * len(durations), len(durations) > 3)


def is_uneven(durations: Times) -> bool:
    """Whether one launch for each pass would say too little of the rest."""
    if len(durations) < 5:
        return False
    # As np.percentile, in a fraction of its time. Each plan asks this of every kernel.
    low, middle, high = np.interp(
        np.array([0.1, 0.5, 0.9]) * (len(durations) - 1),
        np.arange(len(durations)),
        np.sort(durations),
    )
    return bool(high - low > _EVEN_SPREAD * middle + UNEXPLAINED_NOISE_NS)
