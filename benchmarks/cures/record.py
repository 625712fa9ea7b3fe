"""Record and time the cases that FOLDER lacks, for judge.py here and in ../planted.

    python record.py FOLDER [PATTERN]... [--jobs N] [--seconds S] [--awake]

A PATTERN is searched for in FILE:NAME, and cases run in the order of the patterns. Programs take
turns on the GPU. Further jobs only import their libraries and write their profiles meanwhile.
"""

import argparse
import ctypes
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from cases import HERE, Case, cases

# PyTorch's optimizers import its compiler when they are first made.
SLOW_IMPORTS = {"torch": "torch,torch._dynamo", "jax": "jax.numpy", "cupy": "cupy"}
VARIABLES = {"cured": {"FIX": "1"}}
LONGEST_RUN_S = 25
Word = str | Path


@cache
def building(source: Path, folder: Path) -> subprocess.Popen[bytes]:
    flags = ["-O2", "-g", "-lineinfo", "-arch=native"]
    return subprocess.Popen(["nvcc", *flags, source, "-o", folder / source.stem])


def in_turn(
    program: Path, words: list[Word], folder: Path, seconds: int, *script: Path
) -> list[Word]:
    """The command that waits for the GPU, and then has `seconds`."""
    lock = folder / "gpu.lock"
    if program.suffix == ".cu":
        building(program, folder).wait()
        return ["flock", lock, "timeout", "-k2", str(seconds), folder / program.stem, *words]
    modules = next(names for word, names in SLOW_IMPORTS.items() if word in program.stem)
    waiter = [sys.executable, HERE / "in_turn.py", lock, str(seconds), modules]
    return [*waiter, *(script or [program]), *words]


def is_done(output: Path) -> bool:
    return output.exists() and "step took" in output.read_text()


def call(command: list[Word], output: Path, deadline: float, **variables: str) -> None:
    if (began := time.monotonic()) > deadline:
        return
    with output.open("w") as file:
        status = subprocess.call(command, env=os.environ | variables, stdout=file, stderr=file)
    ending = f", EXIT STATUS {status}" if status else ""
    print(f"{output.stem}: {time.monotonic() - began:.0f} s{ending}", flush=True)


def run(case: Case, kind: str, folder: Path, deadline: float) -> None:
    if is_done(output := case.output(folder, kind)):
        return
    command = in_turn(case.source, [case.name], folder, LONGEST_RUN_S)
    if kind not in case.timings:
        profile = folder / f"{case.label}.warplens"
        command = [sys.executable, "-m", "warplens", "run", "-f", "-o", profile, "--", *command]
    call(command, output, deadline, **VARIABLES.get(kind, {}))


def time_together(program: Path, chosen: list[Case], folder: Path, deadline: float) -> None:
    names = [
        case.name
        for case in chosen
        if case.source == program and not all(is_done(case.output(folder, k)) for k in case.timings)
    ]
    if names:
        words: list[Word] = [folder, program, *names]
        seconds = LONGEST_RUN_S + 3 * len(names)
        command = in_turn(program, words, folder, seconds, HERE / "time_together.py")
        call(command, folder / f"{program.stem}.txt", deadline)


def tasks(chosen: list[Case], folder: Path) -> Iterator[Callable[[float], None]]:
    together = set(HERE.glob("*_torch.py"))
    waiting = set(together)
    for case in chosen:
        if case.source in waiting:
            waiting.remove(case.source)
            yield partial(time_together, case.source, chosen, folder)
        yield partial(run, case, "run", folder)
        for kind in () if case.source in together else case.timings:
            yield partial(run, case, kind, folder)


def keep_cores_awake() -> None:
    """A virtual machine halts an idle core, and a thread that wakes there starts up to 0.2 ms late.

    These spin on every core, and give way to anything else.
    """
    spin = f"import os\nwhile os.getppid() == {os.getpid()}: os.sched_yield()"
    for _ in os.sched_getaffinity(0):
        subprocess.Popen(["chrt", "--idle", "0", sys.executable, "-S", "-c", spin])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("patterns", nargs="*", default=[""])
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--seconds", type=float, default=1e9, help="start nothing after this")
    parser.add_argument("--awake", action="store_true", help="keep idle cores from halting")
    options = parser.parse_intermixed_args()
    if options.awake:
        keep_cores_awake()
    deadline = time.monotonic() + options.seconds
    folder = options.folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    chosen = dict.fromkeys(
        case
        for pattern in options.patterns
        for case in cases()
        if re.search(pattern, f"{case.source.name}:{case.name}")
    )
    # With no process left on it, the driver shuts the GPU down, and the next one waits seconds.
    ctypes.CDLL("libcuda.so.1").cuInit(0)
    for source in (case.source for case in chosen if case.source.suffix == ".cu"):
        building(source, folder)
    with ThreadPoolExecutor(options.jobs) as pool:
        runs = [pool.submit(task, deadline) for task in tasks([*chosen], folder)]
    for finished in runs:
        finished.result()


if __name__ == "__main__":
    main()
