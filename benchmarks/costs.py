"""What the benchmarks that need no GPU share."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import IO, NamedTuple

SEED = Path(__file__).parent.parent / "tests/data/format-1.warplens"
WARPLENS = (sys.executable, "-m", "warplens")


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


def cost_of(*command: object, **streams: int | IO[bytes]) -> Cost:
    """Runs a command, and exits if it fails."""
    words, start = list(map(str, command)), time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(words, **streams).pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(words)}")
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )
