"""Finding CUPTI installations, and which of them can count on a given driver and GPU."""

import functools
import os
import subprocess
import sys
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from warplens.nvidia.releases import OLDEST_FOR_COUNTERS, knows, knows_whole
from warplens.nvidia.releases import Version as Version
from warplens.nvidia.releases import cuda_release as cuda_release
from warplens.nvidia.releases import dotted as dotted

# Before 13.0 the API version is a serial number. 12.1 shares 12.0's.
_RELEASE_OF_API = {19: 0, 20: 2, 21: 3, 22: 4, 23: 5, 24: 6, 26: 8, 27: 9, 28: 9}
# A CUPTI newer than the driver can hang or crash when it counts. These (CUPTI, driver) pairs work.
_NEWER_BUT_WORKING = {((13, 1), (13, 0))}
# 13.0 Update 1, whose notes are the first to list a deadlock in cuptiActivityDisable as fixed.
_FIRST_API_WITHOUT_DEADLOCK = 130001
_ASK_VERSION = """
import ctypes, sys
number = ctypes.c_uint32()
if not ctypes.CDLL(sys.argv[1]).cuptiGetVersion(ctypes.byref(number)):
    print(number.value)
"""


@dataclass(frozen=True)
class Cupti:
    path: Path

    @property
    def host_library(self) -> Path:
        return self.path.with_name("libnvperf_host.so")

    @property
    def version(self) -> Version | None:
        """None when the library does not load, or will not answer on this driver."""
        number = _api_version(self.path)
        if number is None:
            return None
        if number >= 130000:
            return number // 10000, number // 100 % 100
        return (12, _RELEASE_OF_API[number]) if number in _RELEASE_OF_API else (11, 8)

    @property
    def may_deadlock(self) -> bool:
        """When kernel tracing is switched off, as it is for each counted launch."""
        number = _api_version(self.path)
        return number is not None and number < _FIRST_API_WITHOUT_DEADLOCK

    def counts_on(self, driver: Version) -> bool:
        version = self.version
        if version is None or version < OLDEST_FOR_COUNTERS or not self.host_library.exists():
            return False
        return version <= driver or (version, driver) in _NEWER_BUT_WORKING


@functools.cache
def _api_version(path: Path) -> int | None:
    """Asked in a process of its own, because CUPTI 13.2 crashes where there is no driver."""
    command = [sys.executable, "-I", "-S", "-c", _ASK_VERSION, str(path)]
    # A copy, since importing NumPy on another thread changes the environment under the new child.
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, env=os.environ.copy()
    )
    said = done.stdout.split()
    return int(said[-1]) if said and said[-1].isdigit() else None


def find_installs() -> list[Cupti]:
    """The one that WARPLENS_CUPTI names; otherwise NVIDIA's wheels, then CUDA toolkits."""
    if chosen := os.environ.get("WARPLENS_CUPTI"):
        folders = [Path(chosen)]
    else:
        wheels = ("nvidia/cu13/lib", "nvidia/cuda_cupti/lib")
        toolkits = filter(None, (os.environ.get("CUDA_HOME"), "/usr/local/cuda"))
        folders = [Path(entry, wheel) for wheel in wheels for entry in sys.path if entry]
        folders += [Path(root, lib) for root in toolkits for lib in ("extras/CUPTI/lib64", "lib64")]
    paths = (path.resolve() for folder in folders for path in folder.glob("libcupti.so.1[0-9]"))
    return [Cupti(path) for path in dict.fromkeys(paths)]


def best_install(driver: Version, chips: Collection[str] = ()) -> Cupti | None:
    """Of those that can count on this driver, the first that knows the most of these chips.

    If none can count, the first that might trace.
    """
    installs, counting = find_installs(), {}
    for cupti in installs:
        if cupti.counts_on(driver) and (release := cupti.version):
            if all(knows_whole(release, chip) for chip in chips):
                return cupti
            counting[cupti] = sum(knows(release, c) + knows_whole(release, c) for c in chips)
    if counting:
        return max(counting, key=counting.__getitem__)
    tracing = (cupti for cupti in installs if cupti.version and cupti.version[0] <= driver[0])
    return next(tracing, installs[0] if installs else None)
