"""Writing HTML reports, reading their data back, and opening them in Chromium."""

import base64
import gzip
import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
from profiles import kernel, profile_of

from warplens.model import instructions, tables
from warplens.model.profile import Finding, Measurement, Warning
from warplens.report.html import linking, write_report

SCRIPTS = Path(linking.__file__).parent / "scripts"


def written(profile, folder):
    write_report(profile, [Path("run.warplens")], folder / "report.html")
    return folder / "report.html"


def full_of(text):
    """A profile with `text` wherever a program can put its own."""
    finding = Finding(
        id="divergence", message=text, evidence=[text], speedup=2, location=f"{text}:7"
    )
    metrics = {
        "flops_fp32": 1e9,
        "dram_bytes": 1e6,
        text: Measurement(value=1, unit=text, suspect=text),
    }
    own = kernel(text, launches=1, metrics=metrics, findings=[finding], variant=text)
    line = {
        "kernel": own.id,
        "offset": 0,
        "line": 7,
        "value": 5,
        "metric": instructions.STALL + "wait",
    }
    profile = profile_of(
        own,
        gpu=text,
        launches=[{"kernel": own.id, "start_ns": 10, "duration_ns": 80, "call_ns": 5, "thread": 1}],
        ranges=[{"name": text, "start_ns": 0, "duration_ns": 100, "thread": 1}],
        operators=[
            {"launch": 0, "line": 1} | dict.fromkeys(("operator", "shapes", "module", "file"), text)
        ],
        instructions=[line | dict.fromkeys(("function", "sass", "file", "text"), text)],
        samples=[
            {
                "device": 0,
                "metric": text,
                "time_ns": 100,
                "duration_ns": 100,
                "value": 1,
                "unit": text,
            }
        ],
    )
    profile.command, profile.advice = [text], [finding]
    profile.warnings, profile.processes[0].program = [Warning(id="w", message=text)], text
    return profile


def attach_columns(profile, name, /, process="p", **columns):
    rows, schema = len(next(iter(columns.values()))), tables.SCHEMAS[name]
    absent = {field.name: pa.nulls(rows, field.type) for field in schema}
    table = pa.table(absent | columns, schema)
    tables.attach(profile, name, process, lambda: table)
    return profile


def unpacked(path):
    """Each part's bytes, by its name."""
    found = re.findall(r'<script id="([\w-]+)" type="text/plain">(.*?)<', path.read_text("utf-8"))
    return {name: gzip.decompress(base64.b64decode(text)) for name, text in found}


def part(path, name):
    text, _, data = unpacked(path)[name].partition(b"\n")

    def with_array(fields):
        if "$array" not in fields:
            return fields
        kind, width, offset, length = fields["$array"]
        planes = np.frombuffer(data, np.uint8, width * length, offset).reshape(width, length)
        if kind == "float":
            return planes.T.copy().view(f"<f{width}").ravel()
        return 256 ** np.arange(width) @ planes.astype(np.int64)

    return json.loads(text, object_hook=with_array)


def spans_of(row):
    start = np.cumsum(row["step"])
    return start, start + row["duration"]


def names(page):
    return page.locator("tbody .kernel-name > :first-child").all_inner_texts()


def tooltip(page):
    return page.locator("#tooltip")


def nanoseconds(text):
    """The first time in a text."""
    number, unit = re.search(r"([\d.,]+) (ns|µs|ms|s)\b", text).groups()
    return float(number.replace(",", "")) * {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}[unit]


def window_ns(page):
    return nanoseconds(page.inner_text(".window"))


class Viewer:
    """A page that remembers every complaint and every request for another file."""

    def __init__(self, page):
        self.page, self.faults = page, []
        page.set_default_timeout(20_000)
        page.on("console", lambda message: self.faults.append(message.text))
        page.on("pageerror", lambda error: self.faults.append(error.stack))
        page.on("dialog", lambda dialog: (self.faults.append("dialog"), dialog.dismiss()))
        page.on("request", self._note)

    def _note(self, request):
        if not (request.is_navigation_request() and request.url.startswith("file:")):
            self.faults.append(f"request for {request.url}")

    def open(self, path, route=""):
        self.page.goto("about:blank")
        self.page.goto(f"{path.as_uri()}#{route}")
        self.page.wait_for_selector("main[data-view]")
        return self.page

    def go(self, route):
        """Another view of the open page. Returns its text."""
        self.page.evaluate(
            """(route) => {
                history.replaceState(null, "", `#${route}`);
                dispatchEvent(new HashChangeEvent("hashchange"));
            }""",
            route,
        )
        self.page.wait_for_selector("main[aria-busy=false]")
        self.drawn()
        return self.page.inner_text("main")

    def show_every_tooltip(self):
        self.page.evaluate(
            """document.querySelectorAll("main *").forEach(
                (one) => one.dispatchEvent(new Event("pointerover", { bubbles: true })))"""
        )

    def drawn(self):
        """Charts are measured in one frame, laid out in the next and painted in a third."""
        self.page.evaluate(
            "async () => { for (const _ of 'four') await new Promise(requestAnimationFrame); }"
        )


class Timeline:
    """The timeline of an open page, for moments that count from its start."""

    def __init__(self, viewer, path, start, end):
        self.viewer, self.start, self.end = viewer, start, end
        self.page = viewer.open(path, f"timeline?from={start}&to={end}")
        viewer.drawn()

    def point_at(self, title, time, row=0):
        """`row` counts down from the one that has the title."""
        titles = self.page.locator(".row:has(canvas)").all_inner_texts()
        at = next(n for n, text in enumerate(titles) if title in text) + row
        box = self.page.locator("canvas").nth(at).bounding_box()
        share = (time - self.start) / (self.end - self.start)
        self.page.mouse.move(box["x"] + share * box["width"], box["y"] + 10)

    def click(self, title, time):
        self.point_at(title, time)
        self.page.mouse.down()
        self.page.mouse.up()
        return self.page.locator(".selected")


def lanes(path, table):
    """Each row of this kind, with its starts and ends."""
    rows = [lane for lane in part(path, "spans-0")["lanes"] if lane["table"] == table]
    return [row | dict(zip(("start", "end"), spans_of(row), strict=True)) for row in rows]


def fact(element, name):
    return element.locator(f"dt:text-is('{name}') + dd").inner_text()
