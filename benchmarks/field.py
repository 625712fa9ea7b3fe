"""The field programs beside their plain runs: python benchmarks/field.py FOLDER [NAME]...

It runs what FOLDER lacks, so on a folder of earlier runs it needs no GPU. It prints each
program's step, its coverage, where the added time went, and the added memory.
"""

import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

from planted.judge import idle_by_cause

import warplens

PROGRAM = Path(__file__).parent / "workloads/field.py"
NAMES = ["resnet", "generate", "ragged", "gnn", "graph_decode", "flax", "compiled"]
Figures = dict[str, float]


def timed(output: Path, *command: str | Path) -> Figures:
    """The program's own figures, and the whole command's seconds."""
    if not output.exists():
        start = time.perf_counter()
        printed = subprocess.check_output(command, text=True, stderr=subprocess.STDOUT)
        output.write_text(f"{printed}command took {time.perf_counter() - start:.3f} s\n")
    return {name: float(x) for name, x in re.findall(r"(\w+) took ([\d.]+)", output.read_text())}


def coverage(profile: warplens.Profile) -> tuple[float, float]:
    """The shares of steady kernel time with a verdict, and with an unsuspected DRAM share."""
    total = judged = with_dram = 0.0
    for function in profile.functions:
        ns = (
            function.step_ns if profile.steps and profile.steps.kernel_ns else function.total_ns
        ) or 0
        dram = function.metrics.get("dram_pct")
        total += ns
        judged += ns * bool(function.bound)
        with_dram += ns * bool(dram and dram.value is not None and not dram.suspect)
    return judged / total, with_dram / total


def pauses(profile: warplens.Profile) -> tuple[float, str]:
    """Their seconds, and those by reason as text."""
    paused: Counter[str] = Counter()
    for pause in profile.to_arrow("pauses").to_pylist():
        paused[pause["reason"]] += pause["duration_ns"] / 1e9
    parts = ", ".join(f"{reason} {seconds:.2f}" for reason, seconds in paused.most_common())
    return paused.total(), f"paused {paused.total():.2f} s: {parts}"


def describe(folder: Path, plain: Figures, traced: Figures, own: Figures) -> None:
    profile = warplens.open(folder)
    judged, with_dram = coverage(profile)
    print(f"{folder.stem}: a verdict for {judged:.1%}, dram_pct for {with_dram:.1%}")
    if steps := profile.steps:
        idle = "".join(f", most of it {cause}" for cause, _ in idle_by_cause(steps).most_common(1))
        print(
            f"  step {steps.step_ns / 1e6:.2f} ms{', an estimate' * bool(steps.estimate)} "
            f"(plain: median {plain.get('step')}, mean {plain.get('mean')}), "
            f"{steps.idle_ns / steps.step_ns:.0%} idle{idle}"
        )
    paused, by_reason = pauses(profile)
    print(f"  {by_reason}")
    if "work" in plain and "work" in own:
        added = own["work"] - plain["work"]
        print(
            f"  whole run {own['command']:.1f} s (plain: {plain['command']:.1f}); "
            f"tracing {added - paused:+.2f} s, "
            f"start and report {own['command'] - plain['command'] - added:+.2f} s"
        )
    if all("memory" in figures for figures in (plain, traced, own)):
        print(
            f"  to a peak of {plain['memory']:.0f} MB, tracing adds "
            f"{traced['memory'] - plain['memory']:.0f} and counters "
            f"{own['memory'] - traced['memory']:.0f} more: "
            f"{own['memory'] - plain['memory']:.0f} in all"
        )


def main(folder: Path, names: list[str]) -> None:
    folder.mkdir(exist_ok=True)
    for name in names:
        command, profile = [sys.executable, PROGRAM, name], folder / f"{name}.warplens"
        run = [sys.executable, "-m", "warplens", "run", "-f", "-o"]
        only_tracing = [*run, folder / f"{name}.traced.warplens", "--set", "none", "--"]
        if not profile.exists():
            # A first run fills caches, such as torch.compile's, which takes time and memory.
            subprocess.run(command, check=True, capture_output=True)
        traced = timed(folder / f"{name}.traced.txt", *only_tracing, *command)
        plain = timed(folder / f"{name}.plain.txt", *command)
        own = timed(folder / f"{name}.txt", *run, profile, "--", *command)
        describe(profile, plain, traced, own)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or NAMES)
