"""The catalogue in a terminal: lists of metrics, sets and passes."""

import re
from collections.abc import Iterable

from rich.console import Console

from warplens.metrics.catalogue import Group
from warplens.metrics.drilling import Drilling
from warplens.metrics.loading import definitions
from warplens.metrics.passes import Plan
from warplens.model.units import count_of
from warplens.report.text.console import paragraph, safe

_DESCRIPTION_COLUMN = 40


def print_groups(console: Console, groups: Iterable[Group]) -> None:
    for group in groups:
        console.print(f"{group.title}: {len(group.descriptions):,}", style="bold")
        # Thousands of lines would take rich seconds.
        lines = (_entry(*entry, console.width) for entry in group.descriptions.items())
        console.file.write("\n".join(lines) + "\n\n")


def _entry(name: str, description: str, width: int) -> str:
    text = description if description.isprintable() else safe(" ".join(description.split())).plain
    head = f"  {name}  ".ljust(_DESCRIPTION_COLUMN)
    if len(head) + len(text) <= width:
        return (head + text).rstrip()
    indent = " " * _DESCRIPTION_COLUMN
    if len(head) > len(indent):
        indent = " " * 6
        head = f"  {name}\n{indent}"
    # textwrap is too slow here as well.
    room = width - len(indent)
    lines = re.findall(rf"\S.{{0,{room - 1}}}(?!\S)|\S{{{room}}}", text)
    return head + f"\n{indent}".join(line.rstrip() for line in lines)


def print_sets(console: Console) -> None:
    known = definitions()
    width = max(map(len, [*known.sets, *known.sections])) + 2

    def entry(name: str, *texts: str) -> None:
        for number, text in enumerate(filter(None, texts)):
            lead = "" if number else safe(name).plain[:_DESCRIPTION_COLUMN]
            paragraph(console, f"  {lead}  ".ljust(min(width, _DESCRIPTION_COLUMN) + 2), text)

    console.print("Sets, for --set", style="bold")
    for name, metric_set in known.sets.items():
        sections = ", ".join(known.sections_of(name))
        entry(name, metric_set.about, f"Sections: {sections or 'none'}")
    console.print("\nSections, for --section", style="bold")
    for name, section in known.sections.items():
        aliases = f"Also called: {', '.join(section.aliases)}" if section.aliases else ""
        entry(name, f"{section.title}: {', '.join(section.metrics)}", aliases)


def pass_contents(plan: Plan) -> list[list[str]]:
    """What each pass counts for the request. A metric that is spread out is in several."""
    return [
        [part for part, homes in plan.homes.items() if index in homes]
        for index in range(len(plan.passes))
    ]


def print_plan(console: Console, plan: Plan, unavailable: dict[str, str]) -> None:
    console.print(
        f"{count_of(len(plan.passes), 'pass')} on {plan.chip.name}, for "
        f"{len(plan.parts):,} of NVIDIA's metrics",
        style="bold",
    )
    if plan.essential < len(plan.passes):
        console.print(f"The first {plan.essential} give a kernel its bound.")
    if drilling := Drilling.of(plan):
        for index in drilling.optional:
            console.print(f"A kernel skips pass {index + 1} unless its pipe may be the busiest.")
    if optional := plan.optional_passes:
        first, last = min(optional) + 1, max(optional) + 1
        which = f"pass {first}" if first == last else f"passes {first} to {last}"
        console.print(f"A kernel that runs no mma.sync skips {which}.")
    for number, names in enumerate(pass_contents(plan), 1):
        console.print(f"\nPass {number}", style="bold")
        for name in names:
            shared = len(plan.homes[name])
            paragraph(console, "  ", name + (f" (over {shared} passes)" if shared > 1 else ""))
    if unavailable:
        console.print("\nNot available", style="bold")
    for name, reason in unavailable.items():
        paragraph(console, "  ", f"{name}: {reason}")
