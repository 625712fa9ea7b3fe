"""Doing what is slow in NVIDIA's libraries while Python does something else."""

import threading

from warplens.nvidia.calls import open_without_gil
from warplens.nvidia.installs import find_installs


def preload_host_library() -> None:
    if installs := find_installs():
        threading.Thread(target=open_without_gil, args=[installs[0].host_library]).start()


def learn_cupti_version() -> None:
    """Of the likeliest installation. It is kept for whoever asks next."""
    for cupti in find_installs()[:1]:
        _ = cupti.version


def ask_the_machine_meanwhile() -> None:
    """Only the first answers are slow: CUPTI's version is kept, and NVML stays loaded."""
    from warplens.nvidia.machine import query_driver

    threading.Thread(target=learn_cupti_version).start()
    threading.Thread(target=query_driver).start()
