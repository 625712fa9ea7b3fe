"""Times the catalogue's commands from start to exit: python benchmarks/catalogue.py

It needs no GPU. On a busy machine, CPU time is the better guide.
"""

import compileall
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import warplens

ROUNDS = 9
PROFILE = Path(__file__).parent.parent / "tests/data/format-1.warplens"
COMMANDS = (
    "sets",
    "metrics --chip h200",
    "metrics fp64 --chip a100",
    "metrics --chip h200 --sampling",
    "explain sm__pipe_fp64_cycles_active.avg --chip a100",
    "explain gld_efficiency --chip h200",
    "explain sm__throughput.avg.pct_of_peak_sustained_elapsed --chip h200",
    "explain gld_efficiency PROFILE",
    "plan --chip h200",
)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def wall_and_cpu_seconds(command: str) -> tuple[float, float]:
    words = [str(PROFILE) if word == "PROFILE" else word for word in command.split()]
    wall, cpu = time.perf_counter(), children_cpu_seconds()
    subprocess.run([sys.executable, "-m", "warplens", *words], check=True, capture_output=True)
    return time.perf_counter() - wall, children_cpu_seconds() - cpu


if __name__ == "__main__":
    # As pip does. An editable install may otherwise compile its sources on every start.
    compileall.compile_dir(Path(warplens.__file__).parent, quiet=1)
    print(f"Medians of {ROUNDS} runs, in seconds\n wall   CPU")
    for command in COMMANDS:
        walls, cpus = zip(*(wall_and_cpu_seconds(command) for _ in range(ROUNDS)), strict=True)
        print(f"{statistics.median(walls):5.2f} {statistics.median(cpus):5.2f}  {command}")
