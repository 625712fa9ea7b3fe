"""`warplens run`."""

import enum
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

from warplens.cli.options import KernelOption, MetricsOption, SectionOption, SetOption
from warplens.metrics.request import Request
from warplens.model.folder import SUFFIX, unused_name
from warplens.record.options import DEFAULT_WAIT_SECONDS, Filters, Options, ReplayMode


class Switch(enum.Enum):
    ON = "on"
    OFF = "off"


def run(
    command: Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND...")] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", help="The profile folder. [default: PROGRAM.warplens]"),
    ] = None,
    force: Annotated[
        bool, typer.Option("-f", "--force", help="Replace an existing profile.")
    ] = False,
    set_name: SetOption = None,
    sections: SectionOption = None,
    metrics: MetricsOption = None,
    kernels: KernelOption = None,
    nvtx: Annotated[
        list[str] | None,
        typer.Option(metavar="RANGE", help="Only launches inside this NVTX range."),
    ] = None,
    skip: Annotated[
        int,
        typer.Option(
            "-s",
            "--skip",
            min=0,
            max=2**62,
            metavar="N",
            help="Leave out the first N matching launches.",
        ),
    ] = 0,
    count: Annotated[
        int | None,
        typer.Option(
            "-c", "--count", min=1, max=2**62, metavar="N", help="Take at most N matching launches."
        ),
    ] = None,
    replay: Annotated[
        ReplayMode, typer.Option(help="How a kernel gets its passes.")
    ] = ReplayMode.AUTO,
    all_kernels: Annotated[
        bool,
        typer.Option(
            "--all-kernels", help="Count every kernel, not only those with 95% of the time."
        ),
    ] = False,
    profile_from_start: Annotated[
        Switch, typer.Option(help="'off' records only from cudaProfilerStart to cudaProfilerStop.")
    ] = Switch.ON,
    count_timed: Annotated[
        bool,
        typer.Option("--count-timed", help="Also count launches that an autotuner may be timing."),
    ] = False,
    wait: Annotated[
        float,
        typer.Option(
            min=0.01, max=3600, metavar="SECONDS", help="The longest wait for the GPU to drain."
        ),
    ] = DEFAULT_WAIT_SECONDS,
) -> None:
    """Profile a program, print its kernels by time, and save the profile."""
    options = Options(
        request=Request.of(set_name, sections or (), metrics or ()),
        replay=replay,
        filters=Filters(tuple(kernels or ()), tuple(nvtx or ()), skip, count),
        all_kernels=all_kernels,
        from_start=profile_from_start is Switch.ON,
        count_timed=count_timed,
        wait_seconds=wait,
    )
    status = profile_and_print(command or [], options, output, force)
    # Tearing down Arrow and NVIDIA's libraries would add a tenth of a second to every run.
    sys.stderr.flush()
    os._exit(status)


def profile_and_print(
    command: list[str], options: Options, output: Path | None, force: bool
) -> int:
    from warplens.record.run import record

    if output is None:
        output = Path(_stem(command) + SUFFIX) if force else unused_name(_stem(command))
    profile = record(
        command, options, output, force, lambda text: print(f"warplens: {text}", file=sys.stderr)
    )

    from warplens.report import terminal

    console = terminal.make_console(stderr=True)
    console.print()
    terminal.print_summary(console, profile)
    console.print(
        terminal.safe(
            f"Saved. To read it again: warplens report {shlex.quote(str(output))}", "dim"
        ),
        soft_wrap=True,
    )
    return profile.exit_status or 0


def _stem(command: list[str]) -> str:
    """The script's name for an interpreter, and otherwise the program's."""
    scripts = [word for word in command if word.endswith(".py")]
    return re.sub(r"[^\w.-]", "_", Path((scripts or command or [""])[0]).stem) or "profile"
