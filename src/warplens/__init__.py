"""A profiler for NVIDIA GPUs that reads real hardware counters."""

import os
from pathlib import Path

from warplens.errors import WarplensError
from warplens.model.profile import Finding, Kernel, Measurement, Profile

__all__ = ["Finding", "Kernel", "Measurement", "Profile", "WarplensError", "open"]


def open(path: str | os.PathLike[str]) -> Profile:
    """Read a saved profile. This needs no GPU. Raises WarplensError if it cannot be read."""
    from warplens.opening import open_profile

    return open_profile([Path(path)])
