"""Judge the profiles of the planted programs: the step's time, the largest cause and its line.

python judge.py FOLDER

Beside NAME.warplens, NAME.plain.txt may hold what the same command printed with no profiler.
It prints the manual's table.
"""

import re
import sys
from collections import Counter
from pathlib import Path

import warplens
from warplens.model.steps import CAUSES

PROGRAMS = {path.stem: path for path in Path(__file__).parent.glob("*_loop.*")}
HEALTHY_IDLE = MOST_UNKNOWN = 0.1
GPU_LIMITED_ERROR, HOST_LIMITED_ERROR = 0.1, 0.15


def planted_in(profile):
    """The cause that the command asks for, and the lines that are guilty of it."""
    words = " ".join(profile.command).split()
    source = next((PROGRAMS[Path(w).stem] for w in words if Path(w).stem in PROGRAMS), None)
    if source is None:
        return None, set()
    cause = next((word for word in words if word in CAUSES), "healthy")
    lines = enumerate(source.read_text().splitlines(), 1)
    return cause, {f"{source.name}:{n}" for n, line in lines if line.endswith(f"cause: {cause}")}


def idle_by_cause(steps):
    by_cause = Counter()
    for idle in steps.idle:
        by_cause[idle.cause] += idle.ns
    return by_cause


def faults_of(profile, plain_ns):
    steps, (planted, guilty) = profile.steps, planted_in(profile)
    by_cause = idle_by_cause(steps)
    healthy = steps.idle_ns < HEALTHY_IDLE * steps.step_ns
    allowed = GPU_LIMITED_ERROR if healthy else HOST_LIMITED_ERROR
    if plain_ns and abs(steps.step_ns / plain_ns - 1) > allowed:
        yield "step time"
    if not healthy and by_cause["unknown"] >= MOST_UNKNOWN * steps.idle_ns:
        yield "unknown"
    if planted == "healthy" and not healthy:
        yield "idle"
    if guilty and max(by_cause, key=by_cause.get, default=None) != planted:
        yield "cause"
    elif guilty:
        location = next(idle.location for idle in steps.idle if idle.cause == planted)
        if Path(location or "").name not in guilty:
            yield "line"


def judge(folder):
    profile, plain = warplens.open(folder), folder.with_suffix(".plain.txt")
    if not (steps := profile.steps):
        print(f"| `{folder.stem}` | | | | | | **no steps** |")
        return False
    # A program whose steps differ prints their mean, after the median.
    text = plain.read_text() if plain.exists() else ""
    plain_ms = [float(ms) for ms in re.findall(r"(?:step took|mean step) (\S+) ms", text)][-1:]
    faults = list(faults_of(profile, plain_ms and plain_ms[0] * 1e6))
    by_cause = idle_by_cause(steps)
    cells = [
        f"`{folder.stem}`",
        "".join(f"{ms:.2f}" for ms in plain_ms),
        f"{steps.step_ns / 1e6:.2f}",
        f"{steps.idle_ns / steps.step_ns:.0%}",
        "".join(f"`{cause}`" for cause, _ in by_cause.most_common(1)),
        f"{by_cause['unknown'] / (steps.idle_ns or 1):.0%}",
        f"**{', '.join(faults)}**" if faults else "",
    ]
    print(f"| {' | '.join(cells)} |")
    return not faults


if __name__ == "__main__":
    print("| Program | Plain, ms | `step_ns`, ms | Idle | Cause | Unknown | Wrong |")
    print("| --- | ---: | ---: | ---: | --- | ---: | --- |")
    verdicts = [judge(folder) for folder in sorted(Path(sys.argv[1]).glob("*.warplens"))]
    print(f"\n{sum(verdicts)} of {len(verdicts)} right")
    sys.exit(not verdicts or not all(verdicts))
