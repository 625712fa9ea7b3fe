"""Reports for a terminal: at most 100 columns, and plain when piped."""

import math
import re
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from warplens.metrics.definitions import Section, definitions
from warplens.model.names import shorten
from warplens.model.profile import Dimensions, Kernel, Measurement, Profile
from warplens.model.units import count_of, format_exact, format_time, format_value

WIDTH = 100
_NARROWEST = 80
TOP_KERNELS = 15
_MOST_REQUESTED_LINES = 200
_COLUMNS = {"SM": "sm_pct", "Mem": "memory_pct", "DRAM": "dram_pct", "Occ": "occupancy_pct"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def make_console(stderr: bool = False) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False)
    console.width = max(min(console.width, WIDTH), _NARROWEST) if console.is_terminal else WIDTH
    return console


def safe(text: str, style: str = "") -> Text:
    """Text from a profiled program, which must not be able to drive the terminal."""
    return Text(_CONTROL.sub("?", text), style)


def paragraph(console: Console, lead: str, text: str, style: str = "") -> None:
    """Wrapped text that hangs from its lead-in."""
    for number, line in enumerate(safe(text).wrap(console, console.width - len(lead))):
        line.rstrip()
        console.print(Text(lead if number == 0 else " " * len(lead), style), line, sep="")


def print_summary(console: Console, profile: Profile, every_kernel: bool = False) -> None:
    kernels = profile.kernels if every_kernel else profile.kernels[:TOP_KERNELS]
    if kernels:
        paragraph(console, "", _headline(profile))
        _print_advice(console, profile)
        console.print()
        _print_table(console, profile, kernels)
        counted = [k for k in kernels if any(m.value is not None for m in k.metrics.values())]
        if len(counted) * len(profile.requested) > _MOST_REQUESTED_LINES:
            paragraph(
                console, "", "For the metrics that you named, use report's -k, --metrics or --json."
            )
        elif profile.requested:
            for kernel in counted:
                _print_heading(console, kernel)
                _print_metrics(console, kernel, profile.requested)
    _print_warnings(console, profile)


def print_details(
    console: Console,
    profile: Profile,
    names: Sequence[str],
    sections: Sequence[Section],
    every_kernel: bool,
) -> None:
    """The named metrics and sections of each kernel; with neither, all that the kernel has."""
    for kernel in profile.kernels if every_kernel else profile.kernels[:TOP_KERNELS]:
        _print_heading(console, kernel)
        if not names and not sections:
            _print_everything(console, kernel, profile.requested)
        _print_metrics(console, kernel, names)
        for section in sections:
            _print_section(console, kernel, section)
    if not every_kernel and (hidden := len(profile.kernels) - TOP_KERNELS) > 0:
        console.print(f"\n{count_of(hidden, 'more kernel')}: add --all.")
    _print_warnings(console, profile)


def _headline(profile: Profile) -> str:
    used = {(kernel.process, kernel.device) for kernel in profile.kernels}
    gpus = dict.fromkeys(
        d.name for p in profile.processes for d in p.devices if (p.id, d.index) in used
    )
    launches = count_of(sum(kernel.launches for kernel in profile.kernels), "launch")
    parts = [f"{count_of(len(profile.kernels), 'kernel')}, {launches}"]
    if total := sum(kernel.total_ns or 0 for kernel in profile.kernels):
        parts.append(f"{format_time(total)} in kernels")
    if transfers := sum(t.total_ns for process in profile.processes for t in process.transfers):
        parts.append(f"{format_time(transfers)} in copies and memsets")
    if len(profile.processes) > 1:
        parts.append(count_of(len(profile.processes), "process"))
    return ", ".join(parts) + (f" on {', '.join(gpus)}" if gpus else "")


def _print_advice(console: Console, profile: Profile) -> None:
    if profile.advice:
        console.print(
            "\nWorth changing, with the most that the whole program could gain", style="bold"
        )
    for finding in profile.advice:
        paragraph(console, f"{finding.speedup:6.2f}x  ", finding.message, "green")


def _dimensions(dimensions: Dimensions) -> str:
    return "x".join(map(str, dimensions)).removesuffix("x1").removesuffix("x1")


def _time(ns: float | None) -> str:
    return "-" if ns is None else format_time(ns)


def _percent(measurement: Measurement | None) -> Text:
    if measurement is None or measurement.value is None:
        return Text("- ", "dim")
    mark, style = (
        ("?", "yellow") if measurement.suspect else ("~" if measurement.estimate else " ", "")
    )
    return Text(f"{measurement.value:.0f}{mark}", style)


def kernel_labels(profile: Profile, kernels: Sequence[Kernel], width: int) -> list[str]:
    """Short names, each with whatever tells it from others that shorten to the same."""
    pids = {process.id: process.pid for process in profile.processes}
    traits = (
        lambda k: f"pid {pids.get(k.process)}",
        lambda k: f"GPU {k.device}",
        lambda k: "graph" if k.in_graph else "",
        lambda k: f"grid {_dimensions(k.grid)}" if k.grid else "",
    )
    short, labels = [shorten(kernel.name, width) for kernel in kernels], []
    for kernel, own in zip(kernels, short, strict=True):
        twins = [other for other, name in zip(kernels, short, strict=True) if name == own]
        tag = next((trait(kernel) for trait in traits if len(set(map(trait, twins))) > 1), "")  # type: ignore[no-untyped-call]
        tag = f" [{tag}]" if tag and len(tag) < width // 2 else ""
        labels.append(shorten(kernel.name, width - len(tag)) + tag)
    return labels


def _print_table(console: Console, profile: Profile, kernels: Sequence[Kernel]) -> None:
    total = sum(kernel.total_ns or 0 for kernel in profile.kernels)
    columns = {
        h: n
        for h, n in _COLUMNS.items()
        if any(n in k.metrics and k.metrics[n].value is not None for k in kernels)
    }
    rows: list[dict[str, str | Text]] = [
        {
            "Time": f"{kernel.total_ns / total:.1%}"
            if total and kernel.total_ns is not None
            else "-",
            "Total": _time(kernel.total_ns),
            "Calls": f"{kernel.launches:,}",
            "Mean": _time(kernel.mean_ns),
            **{
                f"{heading}%": _percent(kernel.metrics.get(name))
                for heading, name in columns.items()
            },
            **({"Bound": kernel.bound or "-"} if any(k.bound for k in kernels) else {}),
        }
        for kernel in kernels
    ]
    widths = {
        heading: max(len(heading), *(len(row[heading]) for row in rows)) for heading in rows[0]
    }
    labels = kernel_labels(profile, kernels, console.width - sum(widths.values()) - len(widths) - 3)

    def line(cells: Iterable[str | Text], label: Text, style: str = "") -> None:
        padded = [
            Text.assemble("  ", cell, " " * (width - len(cell)))
            if heading == "Bound"
            else Text.assemble(" " * (width - len(cell)), cell)
            for (heading, width), cell in zip(widths.items(), cells, strict=True)
        ]
        console.print(*padded, label, style=style, no_wrap=True, overflow="ellipsis")

    line(widths, Text("Kernel"), "bold")
    for kernel, row, label in zip(kernels, rows, labels, strict=True):
        line(row.values(), safe(label))
        if kernel.findings:
            found = ", ".join(
                f"{finding.id} (up to {finding.speedup:.1f}x)" for finding in kernel.findings
            )
            console.print(
                Text(
                    f"^ {found}".rjust(
                        min(sum(widths.values()) + len(widths) + 4 + len(found), console.width)
                    ),
                    "green",
                )
            )
    if rest := profile.kernels[len(kernels) :]:
        share = f", {sum(k.total_ns or 0 for k in rest) / total:.1%} of the time" if total else ""
        console.print(
            f"{count_of(len(rest), 'more kernel')}{share}: report --all lists them.", style="dim"
        )
    if any(k.metrics[n].suspect for k in kernels for n in columns.values() if n in k.metrics):
        console.print("? marks a suspect value. report -k NAME gives the cause.", style="dim")


def _print_heading(console: Console, kernel: Kernel) -> None:
    console.print()
    console.print(safe(shorten(kernel.name, console.width), "bold"))
    facts = [
        count_of(kernel.launches, "launch")
        + (f" of {_time(kernel.mean_ns)}" if kernel.mean_ns else "")
    ]
    facts += [
        f"{n} {_dimensions(d)}" for n, d in (("grid", kernel.grid), ("block", kernel.block)) if d
    ]
    facts += [f"{kernel.registers} registers"] if kernel.registers else []
    if shared := (kernel.static_shared_bytes or 0) + (kernel.dynamic_shared_bytes or 0):
        facts.append(f"{format_value(shared, 'byte')} shared")
    facts += [f"told apart by {kernel.variant}"] if kernel.variant else []
    facts += [f"counted by {kernel.method}"] if kernel.method else []
    paragraph(console, "  ", ", ".join(facts))


def _print_everything(console: Console, kernel: Kernel, requested: Sequence[str]) -> None:
    if kernel.bound:
        console.print(f"  Bound: {kernel.bound}", style="bold")
    for finding in kernel.findings:
        console.print(f"  {finding.id}, up to {finding.speedup:.1f}x", style="green")
        paragraph(console, "    ", finding.message)
        paragraph(console, "    Evidence: ", "; ".join(finding.evidence), "dim")
    absent = []
    for section in definitions().sections.values():
        if any(
            name in kernel.metrics and kernel.metrics[name].value is not None
            for name in section.metrics
        ):
            _print_section(console, kernel, section)
        else:
            absent.append(section.name)
    if own := [name for name in requested if name in kernel.metrics]:
        console.print("  Named metrics", style="bold")
        _print_metrics(console, kernel, own)
    if kernel.uncounted:
        paragraph(console, "  Missing: ", kernel.uncounted, "yellow")
    elif absent:
        paragraph(
            console, "  Not collected: ", f"add --section {','.join(absent)} to the run.", "dim"
        )


def _print_section(console: Console, kernel: Kernel, section: Section) -> None:
    console.print(f"  {section.title}", style="bold")
    present = [name for name in section.metrics if name in kernel.metrics]
    _print_metrics(console, kernel, present)
    if len(present) < len(section.metrics):
        lead = "The rest of this section" if present else "This section"
        paragraph(console, "    ", f"{lead} was not collected. Run with --section {section.name}.")


def _print_metrics(console: Console, kernel: Kernel, names: Sequence[str]) -> None:
    notes: dict[str, int] = {}
    table = Table.grid(padding=(0, 2))
    table.add_column(overflow="fold", min_width=36)
    table.add_column(justify="right", no_wrap=True, min_width=12)
    table.add_column(no_wrap=True)
    for name in filter(kernel.metrics.__contains__, names):
        m = kernel.metrics[name]
        doubts = {"missing": m.missing, "suspect": m.suspect, "estimate": m.estimate}
        marks = [
            f"{kind} [{notes.setdefault(why, len(notes) + 1)}]"
            for kind, why in doubts.items()
            if why
        ]
        number, unit = _number_and_unit(m)
        table.add_row(
            safe("    " + name),
            number,
            Text.assemble(safe(unit), " " * bool(unit), (" ".join(marks), "yellow")),
        )
    for rendered in console.render_lines(table, pad=False) if table.rows else ():
        text = Text.assemble(*((segment.text, segment.style or "") for segment in rendered))
        text.rstrip()
        console.print(text)
    for why, number_of_note in notes.items():
        paragraph(console, f"    [{number_of_note}] ", why, "yellow")


def _number_and_unit(measurement: Measurement) -> tuple[str, str]:
    value, unit = measurement.value, measurement.unit
    if value is None or not math.isfinite(value):
        return "-", ""
    if unit.endswith("/s") or unit == "Hz":
        number, _, prefixed = format_value(value, unit).partition(" ")
        return number, prefixed
    return format_exact(value), unit


def _print_warnings(console: Console, profile: Profile) -> None:
    if profile.warnings and profile.kernels:
        console.print()
    for warning in profile.warnings:
        paragraph(console, "! ", warning.message, "yellow")
