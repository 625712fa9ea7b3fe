"""`warplens report`."""

from pathlib import Path
from typing import Annotated

import typer

from warplens.cli.options import KernelOption, MetricsOption, SectionOption


def report(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    as_json: Annotated[bool, typer.Option("--json", help="Print everything as JSON.")] = False,
    metrics: MetricsOption = None,
    sections: SectionOption = None,
    kernels: KernelOption = None,
    every_kernel: Annotated[
        bool, typer.Option("--all", help="List every kernel, not the first 15.")
    ] = False,
) -> None:
    """Print a profile: its kernels by time, what limits them, and what to change."""
    from warplens.metrics.definitions import definitions
    from warplens.metrics.request import split_list
    from warplens.opening import open_profile
    from warplens.report.selection import select_kernels, select_metrics

    asked = split_list(metrics or ())
    shown = [definitions().section(name) for name in split_list(sections or ())]
    profile = select_kernels(open_profile(files, asked), kernels or ())
    names = select_metrics(profile, asked)
    if as_json:
        from warplens.report.as_json import to_json

        print(to_json(profile))
        return

    from warplens.report import terminal

    console = terminal.make_console()
    if names or shown or kernels:
        terminal.print_details(console, profile, names, shown, every_kernel)
    else:
        terminal.print_summary(console, profile, every_kernel)
