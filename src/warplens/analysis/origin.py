"""Whether a profile was recorded by warplens or imported."""

from warplens.model.profile import Process


def is_imported(process: Process) -> bool:
    """Only warplens's own recordings say which CUPTI they used."""
    return process.cupti is None
