"""Loading NVIDIA's host library while Python does something else."""

import threading

from warplens.nvidia.calls import open_without_gil
from warplens.nvidia.installs import find_installs


def preload_host_library() -> None:
    if installs := find_installs():
        threading.Thread(target=open_without_gil, args=[installs[0].host_library]).start()
