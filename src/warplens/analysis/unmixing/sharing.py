"""Signs that something other than the traced process used the GPU."""

import numpy as np

from warplens.analysis.unmixing.terms import Terms
from warplens.model.intervals import covered, union
from warplens.model.profile import Warning
from warplens.model.samples import Samples
from warplens.model.units import format_time

SM_ACTIVE = "sm__cycles_active.avg.pct_of_peak_sustained_elapsed"
# Far more than the clocks differ by.
_MARGIN_NS = 20_000
# Another process's time on the SMs, as a share of this one's.
_NOTABLE, _HARMFUL = 0.01, 0.05
_LEAST_NS = 1_000_000
_DOUBT = "another process used the GPU too, and samples cannot tell whose work they saw"


def check_sharing(samples: Samples, terms: Terms) -> tuple[list[Warning], str | None]:
    """A warning if SMs worked while the process ran nothing, and a doubt if they worked much."""
    if SM_ACTIVE not in samples.series:
        return [], None
    near = union(terms.start - _MARGIN_NS, terms.end + _MARGIN_NS)
    active = samples.series[SM_ACTIVE].values / 100 * (samples.end - samples.start)
    during = (samples.end > terms.start[0]) & (samples.start < terms.end.max())
    during &= np.isfinite(active)
    own = covered(near, samples.start[during], samples.end[during])
    # A percentage can be a little over 100.
    foreign = float(np.maximum(active[during] - 1.02 * own, 0).sum())
    if foreign <= max(_NOTABLE * own.sum(), _LEAST_NS):
        return [], None
    message = (
        f"Another process used GPU {samples.device}: its SMs worked for at least "
        f"{format_time(foreign)} while this one ran nothing. Samples see the whole GPU, so "
        "sampled values may include that work. Sample again with the GPU to yourself."
    )
    doubt = _DOUBT if foreign > _HARMFUL * own.sum() else None
    return [Warning(id="gpu-shared", message=message)], doubt
