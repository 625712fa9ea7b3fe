"""A profiler for NVIDIA GPUs that reads real hardware counters."""

import os
from pathlib import Path

from warplens.errors import WarplensError
from warplens.model.profile import Kernel, Measurement, Profile

__all__ = ["Kernel", "Measurement", "Profile", "WarplensError", "open"]


def open(path: str | os.PathLike[str]) -> Profile:
    """Read a saved profile. This needs no GPU. Raises WarplensError if it cannot be read."""
    from warplens.model import store

    return store.read(Path(path))
