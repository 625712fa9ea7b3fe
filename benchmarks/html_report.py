"""The HTML report of large profiles: the file's size, and how soon it can be used. Needs no GPU.

It needs `chromium` on PATH. Names of cases narrow it: python benchmarks/html_report.py launches
"""

import dataclasses
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from costs import SEED, WARPLENS, cost_of
from playwright.sync_api import Browser, sync_playwright

import warplens
from warplens.model import tables

# Launches, distinct kernels and samples.
CASES = {
    "launches": (1_000_000, 200, 0),
    "thinned": (5_000_000, 200, 0),
    "everything": (1_000_000, 2000, 10_000_000),
}
SERIES, STREAMS, REPEATS = 10, 4, 3
FRAMES = "for (const _ of 'four') await new Promise(requestAnimationFrame);"


def attach(profile: warplens.Profile, name: str, /, **columns: object) -> None:
    rows, schema = len(next(iter(columns.values()))), tables.SCHEMAS[name]
    table = pa.table({field.name: pa.nulls(rows, field.type) for field in schema} | columns, schema)
    tables.attach(profile, name, profile.processes[0].id, lambda: table)


def write_profile(folder: Path, launches: int, kernels: int, samples: int) -> None:
    """Recorded counters, with a random order, times and values, which compress worst."""
    profile, random = warplens.open(SEED), np.random.default_rng(0)
    which = random.integers(kernels, size=launches)
    counts, recorded = np.bincount(which).tolist(), profile.kernels
    profile.kernels = []
    for id, count in enumerate(counts):
        seed = recorded[id % len(recorded)]
        metrics = {
            name: dataclasses.replace(m, value=m.value and m.value * random.uniform(0.9, 1))
            for name, m in seed.metrics.items()
            if "__" in name
        }
        own = {"id": id, "name": f"{seed.name}_{id}", "total_ns": seed.mean_ns * count}
        own |= {"launches": count, "timed_launches": count, "metrics": metrics}
        profile.kernels.append(dataclasses.replace(seed, **own))
    duration = random.lognormal(10, 1.5, launches).astype(np.int64)
    start = np.cumsum(duration + random.integers(500, 20_000, launches)) - duration
    ones = np.ones(launches, np.int64)
    stream = random.integers(STREAMS, size=launches)
    attach(
        profile, "launches", kernel=which, start_ns=start, duration_ns=duration, call_ns=start,
        stream=stream, context=ones, thread=ones, counted=ones == 0,
    )  # fmt: skip
    # The recorded copies are on another clock.
    attach(profile, "transfers", start_ns=start[:0])
    steps = start[::1000]
    attach(
        profile, "ranges", name=["step"] * len(steps[1:]), start_ns=steps[:-1],
        duration_ns=np.diff(steps) - 1, thread=ones[: len(steps) - 1],
    )  # fmt: skip
    if each := samples // SERIES:
        period = int(start[-1]) // each
        # A hundred samples are lost in every ten thousand.
        end = period * (np.arange(each) + 100 * (np.arange(each) // 10_000) + 1)
        names = pa.array([f"unit__series_{n}.avg.pct" for n in range(SERIES)])
        attach(
            profile, "samples", metric=names.take(np.repeat(np.arange(SERIES), each)),
            time_ns=np.tile(end, SERIES), duration_ns=np.full(samples, period),
            value=random.uniform(0, 100, samples), unit=pa.repeat("%", samples),
            device=np.zeros(samples, np.int64),
        )  # fmt: skip
    profile.save(folder)


def write_page(folder: Path, page: Path) -> str:
    cost = cost_of(*WARPLENS, "report", folder, "--html", page)
    return (
        f"{page.stat().st_size / 1e6:.1f} MB, "
        f"written in {cost.cpu_seconds:.1f} s of CPU and {cost.peak_mib:.0f} MiB"
    )


def seconds_to_draw(browser: Browser, path: Path, view: str) -> dict[str, float]:
    """From asking for the file until the view is painted, and the CPU time of its process."""
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable")
    page.goto(f"{path.as_uri()}#{view}")
    page.wait_for_selector("main[data-view]")
    times = {view: page.evaluate(f"async () => {{ {FRAMES} return performance.now(); }}") / 1000}
    metrics = {m["name"]: m["value"] for m in session.send("Performance.getMetrics")["metrics"]}
    times["  of CPU"] = metrics["ProcessTime"]
    if view == "timeline":
        began = time.perf_counter()
        for key in "ws" * 5:
            page.keyboard.press(key)
            page.evaluate("new Promise(requestAnimationFrame)")
        times["a zoom step"] = (time.perf_counter() - began) / 10
    page.close()
    return times


def run_case(name: str, browser: Browser, scratch: Path) -> None:
    folder, page = scratch / f"{name}.warplens", scratch / f"{name}.html"
    # In a process of its own, or its memory would count towards the next child's peak.
    subprocess.run([sys.executable, __file__, "--write", name, str(folder)], check=True)
    print("{:,} launches of {:,} kernels, {:,} samples".format(*CASES[name]))
    print(f"  {write_page(folder, page)}")
    for view in ("overview", "kernels", "kernel/0-0", "roofline", "timeline"):
        runs = [seconds_to_draw(browser, page, view) for _ in range(REPEATS)]
        for what in runs[0]:
            print(f"  {what:12} {statistics.median(run[what] for run in runs):.2f} s")


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_profile(Path(sys.argv[3]), *CASES[sys.argv[2]])
        sys.exit()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name in sys.argv[1:] or CASES:
            run_case(name, browser, Path(scratch))
