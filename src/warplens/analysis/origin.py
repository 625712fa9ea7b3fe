"""Whether a profile was recorded by warplens or imported."""

from warplens.model.profile import Process


def is_imported(process: Process) -> bool:
    """Only warplens's own recordings know how long it held the GPU up, or which CUPTI ran."""
    return process.cupti is None and process.idle_ns is None
