"""The typical step and the length of the run, for the overview."""

import pyarrow.compute as pc

from warplens.analysis.steps import main_stepping
from warplens.model.profile import Profile
from warplens.model.tables import timeline
from warplens.report.html.packing import Document, present

_SPANNED = ("launches", "transfers", "graph_spans", "calls", "host_stacks", "ranges", "pauses")


def _wall_ns(profile: Profile, process: str) -> int | None:
    """From the first thing that was recorded to the last."""
    starts, ends = [], []
    for name in _SPANNED:
        table = timeline(profile, name, process)
        starts.append(pc.min(table["start_ns"]).as_py())
        ends.append(pc.max(pc.add(table["start_ns"], table["duration_ns"])).as_py())
    last = max((end for end in ends if end is not None), default=None)
    return None if last is None else int(last - min(s for s in starts if s is not None))


def steps_document(profile: Profile) -> Document:
    """Of the process that `Profile.steps` describes. Idle time has causes where nothing repeats."""
    found = main_stepping(profile)
    # By id, since comparing processes would work out the idle time of each.
    ids = [process.id for process in profile.processes]
    own = [found.process] if found else ids[:1]
    document = {
        "steps": profile.steps,
        "once": found.typical if found and not found.repeats else None,
        "step_process": ids.index(own[0]) if own else None,
        "wall_ns": _wall_ns(profile, own[0]) if own else None,
    }
    return present(document)
