"""Writes metric-reference.md from the data files: python docs/make_metric_reference.py"""

import os
from collections.abc import Iterable
from pathlib import Path

from warplens.metrics.chips import products
from warplens.metrics.definitions import Definitions, Metric, lacks
from warplens.metrics.loading import load_definitions

PAGE = Path(__file__).with_name("metric-reference.md")
INTRODUCTION = """\
# Metric reference

`python docs/make_metric_reference.py` writes this page from the data files. Values are for one
launch. Where a metric has several formulas, the first whose inputs the chip has is used.
`warplens explain METRIC --chip CHIP` shows which one that is, and its cost. For NVIDIA's own
metrics, use [`warplens metrics`](catalogue.md).
"""


def table(title: str, headings: str, rows: Iterable[Iterable[str]]) -> str:
    names = headings.split(", ")
    lines = [names, ["---"] * len(names), *rows]
    cells = ([cell.replace("|", "\\|") for cell in line] for line in lines)
    return f"\n## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in cells)


def code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def metric_row(metric: Metric) -> list[str]:
    formulas = [
        f"`{way.formula.text}`"
        + (f" on `{way.chips}`" if way.chips else "")
        + (f" (an estimate: {way.estimate})" if way.estimate else "")
        for way in metric.ways
        if not way.imported
    ]
    about = metric.about
    if lacking := [chip for chip in products() if lacks(metric, chip)]:
        having = [chip for chip in products() if chip not in lacking]
        lead, chips = ("Only on", having) if len(having) < len(lacking) else ("Not on", lacking)
        about += f" {lead} {', '.join(chips)}."
    formula = "From the launch" if metric.from_launch else "<br>".join(formulas)
    return [code([metric.name]), metric.unit, about, formula]


def page(known: Definitions) -> str:
    sets = ([code([s.name]), s.about, code(known.sections_of(s.name))] for s in known.sets.values())
    sections = ([code([s.name]), code(s.aliases), code(s.metrics)] for s in known.sections.values())
    ours = [metric for metric in known.metrics.values() if not metric.on_request]
    nvprofs = [metric for metric in known.metrics.values() if metric.on_request]
    retired = ([code([name]), reason] for name, reason in known.retired.items())
    chips = ([chip, ", ".join(own)] for chip, own in products().items())
    return (
        INTRODUCTION
        + table("Sets", "Set, Purpose, Sections", sets)
        + table("Sections", "Section, Aliases, Metrics", sections)
        + table("Named metrics", "Metric, Unit, Meaning, Formula", map(metric_row, ours))
        + table("nvprof's metrics", "Metric, Unit, Meaning, Formula", map(metric_row, nvprofs))
        + table("nvprof's retired metrics", "Metric, Reason and substitute", retired)
        + table("Chips", "Chip, Products", chips)
    )


if __name__ == "__main__":
    os.environ.pop("WARPLENS_METRICS", None)
    PAGE.write_text(page(load_definitions()), encoding="utf-8")
