"""How far the samples' clock is from the launches'.

No SM works while nothing runs, and that shows an offset without any model of the kernels. To fit
the offset along with the counts would mistake work that comes early in its kernels for one.
"""

import numpy as np

from warplens.analysis.unmixing.sharing import SM_ACTIVE
from warplens.analysis.unmixing.terms import Terms
from warplens.model.intervals import Integers, Spans, covered, union
from warplens.model.samples import Samples

# What samples can show at best, and what is assumed where they show nothing.
_LEAST_DOUBT_NS, _USUAL_DOUBT_NS = 1000, 3000
_STEP = 1.2
_STEPS_NS = np.rint(1000 * _STEP ** np.arange(23)).astype(np.int64)
_TRIED_NS = np.append(0, np.column_stack([_STEPS_NS, -_STEPS_NS]))
_STRETCHES, _SAMPLES_OF_A_STRETCH = 4, 2000
# Shares of the SMs' activity: its noise in one sample, and how much may lack a launch in all.
_NOISE, _NEGLIGIBLE = 0.02, 1e-5


def clock_offset(samples: Samples, terms: Terms) -> tuple[int, int]:
    """How far the samples' clock is ahead, and how far off that may be at any time in the run."""
    if SM_ACTIVE not in samples.series:
        return 0, _USUAL_DOUBT_NS
    busy, active = union(terms.start, terms.end), samples.series[SM_ACTIVE].values
    rows = np.flatnonzero((active > 0) & (samples.end > busy[0][0]) & (samples.start < busy[1][-1]))
    offsets, doubts = np.transpose(
        [
            _offset_in(samples, stretch[:: len(stretch) // _SAMPLES_OF_A_STRETCH + 1], busy)
            for stretch in np.array_split(rows, _STRETCHES)
        ]
    )
    offset = int(np.median(offsets))
    return offset, int(np.median(doubts) + np.abs(offsets - offset).max())


def _offset_in(samples: Samples, rows: Integers, busy: Spans) -> tuple[int, int]:
    start, end = samples.start[rows], samples.end[rows]
    working = (1 - _NOISE) * samples.series[SM_ACTIVE].values[rows] / 100 * (end - start)
    unowned = np.array(
        [np.maximum(working - covered(busy, start - ns, end - ns), 0).sum() for ns in _TRIED_NS]
    )
    possible = _TRIED_NS[unowned <= 3 * unowned.min() + _NEGLIGIBLE * working.sum()]
    nearest, width = int(possible[0]), int(np.abs(possible - possible[0]).max())
    if not nearest:
        return 0, min(max(width, _LEAST_DOUBT_NS), _USUAL_DOUBT_NS)
    return nearest, max(width, _LEAST_DOUBT_NS) + int(abs(nearest) * (_STEP - 1))
