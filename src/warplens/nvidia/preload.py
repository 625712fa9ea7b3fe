"""Loading NVIDIA's host library while Python does something else."""

import ctypes
import os
import threading

from warplens.nvidia.installs import find_installs


def preload_host_library() -> None:
    """A failure is left for the real load to report."""
    if not (installs := find_installs()):
        return
    # ctypes.CDLL(path) holds the GIL while the library initialises itself. A foreign call does not.
    if dlopen := getattr(ctypes.CDLL(None), "dlopen", None):
        arguments = (os.fsencode(installs[0].host_library), os.RTLD_NOW)
        threading.Thread(target=dlopen, args=arguments).start()
