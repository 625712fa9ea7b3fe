"""Recording a stretch of a program that `warplens run --on-demand` started."""

import contextlib
import os
import select
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from warplens.errors import WarplensError
from warplens.model.profile import Profile, Warning
from warplens.record.enough import POLL_SECONDS
from warplens.record.late_imports import load_analysis
from warplens.record.options import LONGEST_CAPTURE_SECONDS, Options, ReplayMode
from warplens.record.run import Recording, prepare, recording
from warplens.record.sufficiency import Sufficiency
from warplens.record.supervise import remote


def command_of(pid: int) -> list[str]:
    try:
        words = Path(f"/proc/{pid}/cmdline").read_bytes().rstrip(b"\0").split(b"\0")
    except OSError:
        raise WarplensError(f"There is no process {pid} on this machine.") from None
    return [os.fsdecode(word) for word in words]


def capture(
    pid: int,
    options: Options,
    seconds: float | None,
    output: Path,
    overwrite: bool,
    progress: Callable[[str], None],
    numbered: bool = False,
    told_to_end: Callable[[], bool] = lambda: False,
) -> tuple[Recording, Profile]:
    """For that long, or else until there is enough."""
    command = command_of(pid)
    # A replay must restore all memory, and the allocations so far were not seen.
    shared = prepare(replace(options, replay=ReplayMode.ROTATE, attaches=True), progress)
    with (
        recording(command, output, overwrite, shared, numbered=numbered) as run,
        contextlib.ExitStack() as stack,
    ):
        remotes = _start(pid, run, stack)
        run.keep()
        began = time.monotonic()
        progress(f"capturing process {pid}. Ctrl-C ends that early, and saves")
        _wait(run, remotes, seconds, told_to_end)
        took = time.monotonic() - began
        for one in remotes:
            one.ask_to_end_the_capture()
        for one in remotes:
            one.wait()
    shared.planner.close()
    folders = filter(None, (outcome.folder for outcome in run.outcomes()))
    has_run = any((folder / "kernels.bin").stat().st_size for folder in folders)
    idle = Warning(id="no-kernels", message=f"No kernel was recorded in those {took:.0f} s.")
    return run, run.save(left=None if has_run else idle)


def _start(pid: int, run: Recording, stack: contextlib.ExitStack) -> list[remote.Remote]:
    if not (remotes := remote.connect(remote.family(pid), stack)):
        raise WarplensError(
            f"Process {pid} cannot be captured: it has not started CUDA yet, or it was not "
            "started with: warplens run --on-demand -- COMMAND"
        )
    # The program is already launching, and would be held at its first plan for this.
    load_analysis()
    for one in remotes:
        one.ask_to_capture(run.variables)
    for one in remotes:
        one.check_reply()
    return remotes


def _wait(
    run: Recording,
    remotes: list[remote.Remote],
    seconds: float | None,
    told_to_end: Callable[[], bool],
) -> None:
    clock = run.shared.clock
    end = clock.seconds() + (seconds or LONGEST_CAPTURE_SECONDS)
    sufficiency = Sufficiency(run.shared.options, run.outcomes)
    while remotes and not told_to_end() and (left := end - clock.seconds()) > 0:
        ended, _, _ = select.select(remotes, [], [], min(left, POLL_SECONDS))
        remotes = [one for one in remotes if one not in ended]
        failed = all(outcome.errors or not outcome.cupti for outcome in run.outcomes())
        if failed or (not seconds and sufficiency.reached()):
            return
