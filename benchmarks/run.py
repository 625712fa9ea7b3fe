"""Measures warplens beside ncu and nsys on this machine's GPU: python benchmarks/run.py [PART...]

The parts are accuracy, training, transpose, once, storm, dormant, sampling and measuring.
It needs nvcc, ncu, nsys and PyTorch.
"""

import contextlib
import os
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

from field import pauses

import warplens
from warplens.nvidia.installs import find_installs
from warplens.nvidia.machine import query_driver
from warplens.record.supervise.descendants import living

ROOT = Path(__file__).parent.parent
WORKLOADS = ROOT / "benchmarks/workloads"
METRICS = ",".join((WORKLOADS / "metrics.txt").read_text().split())
NCU = ["ncu", "--clock-control", "none", "--cache-control", "none", "-f", "-o", "baseline"]
ROUNDS = int(os.environ.get("ROUNDS", 3))
# Prints the peak resident memory of the command after it, in MB.
PEAK_MEMORY = (
    "import os, sys; pid = os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]); "
    "print(os.wait4(pid, 0)[2].ru_maxrss * 1024 / 1e6)"
)


def profiled(*flags: str) -> list[str]:
    return [sys.executable, "-m", "warplens", "run", "-f", "-o", "out", *flags, "--"]


def output(command: list[str], **variables: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | variables)
    if done.returncode:
        sys.exit(f"{' '.join(command)[:200]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def seconds(command: list[str], **variables: str) -> float:
    start = time.perf_counter()
    output(command, **variables)
    return time.perf_counter() - start


def resident_mb(pid: int | str) -> float:
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def peak_mb(prefix: list[str], command: list[str]) -> float:
    return float(output([*prefix, sys.executable, "-S", "-c", PEAK_MEMORY, *command]).split()[-1])


def spread(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"


def counted_share(profile: warplens.Profile) -> float:
    kernels = profile.kernels
    whole = [kernel for kernel in kernels if kernel.method and not kernel.uncounted]
    return sum(k.total_ns or 0 for k in whole) / sum(k.total_ns or 0 for k in kernels)


def counted_metrics() -> str:
    """NVIDIA's names for what the last run collected, so that ncu can be asked for the same."""
    metrics = warplens.open("out").kernels[0].metrics
    return ",".join(name for name, m in metrics.items() if "__" in name and m.value is not None)


def build(name: str) -> str:
    if not Path(name).exists():
        output(
            ["nvcc", "-O3", "-lineinfo", "-arch=native", str(WORKLOADS / f"{name}.cu"), "-o", name]
        )
    return f"./{name}"


def accuracy() -> None:
    subprocess.run([sys.executable, "-m", "pytest", "-q", "-s", "-m", "gpu"], cwd=ROOT, check=True)


def last_run() -> str:
    profile = warplens.open("out")
    return f"{counted_share(profile):.1%} complete, {pauses(profile)[1]}"


def training() -> None:
    train = [sys.executable, str(WORKLOADS / "train.py"), "60"]
    requests = {
        "metrics.txt": ["--metrics", METRICS],
        "--set quick": ["--set", "quick"],
        "default set": [],
    }
    output(profiled("--set", "quick") + train)
    plain = [seconds(train)]
    added: dict[str, list[float]] = {name: [] for name in requests}
    order = deque(requests)
    for _ in range(ROUNDS):
        # No request is always first, and each begins after a rest as long as reading a profile.
        time.sleep(1)
        order.rotate()
        totals = {}
        for name in order:
            totals[name] = seconds(profiled(*requests[name]) + train)
            print(f"{name}: {totals[name]:.2f} s, {last_run()}")
        plain.append(seconds(train))
        # A shared host's speed drifts, so each round is set against the plain runs on either side.
        for name, total in totals.items():
            added[name].append(total - statistics.mean(plain[-2:]))
    once_each = "--profile-from-start off --filter-mode per-launch-config -c 1 --metrics"
    theirs = seconds([*NCU, *once_each.split(), METRICS, *train]) - statistics.median(plain)
    print(f"train.py 60: {spread(plain)} s alone; ncu adds {theirs:.1f} s for metrics.txt")
    for name, own in added.items():
        print(f"  {name}: warplens adds {spread(own)} s: {theirs / statistics.median(own):.1f}x")
    alone, traced, counted = (
        peak_mb(prefix, train) for prefix in ([], profiled("--set", "none"), profiled())
    )
    print(
        f"  to a peak of {alone:.0f} MB, tracing adds {traced - alone:.0f} "
        f"and the default set {counted - traced:.0f} more"
    )


def transpose() -> None:
    if not (samples := os.environ.get("CUDA_SAMPLES")):
        return print("transpose: skipped. Set CUDA_SAMPLES to a clone of NVIDIA's cuda-samples.")
    source = next(Path(samples).rglob("transpose.cu"))
    output(["nvcc", "-O3", "-arch=native", f"-I{samples}/Common", str(source), "-o", "transpose"])
    program = ["./transpose"]
    plain = [seconds(program) for _ in range(ROUNDS)]
    ours = [seconds(profiled() + program) for _ in range(ROUNDS)]
    print(f"transpose: {spread(plain)} s alone, {last_run()}")
    once_each = "--set detailed --filter-mode per-launch-config -c 1"
    theirs = seconds([*NCU, *once_each.split(), *program])
    ratio = theirs / statistics.median(ours)
    print(f"  whole commands: warplens {spread(ours)} s, ncu {theirs:.2f} s: {ratio:.1f}x")


def once() -> None:
    known = [build("known"), "1"]
    print(f"known 1: {seconds(known):.2f} s alone")
    folders = {cupti.version: cupti.path.parent for cupti in reversed(find_installs())}
    for name, flags in {"default set": [], "metrics.txt": ["--metrics", METRICS]}.items():
        for version, folder in folders.items():
            ours = [
                seconds(profiled(*flags) + known, WARPLENS_CUPTI=str(folder)) for _ in range(ROUNDS)
            ]
            print(f"  {name}, CUPTI {version}: warplens {spread(ours)} s, {last_run()}")
        print(f"  {name}: ncu {seconds([*NCU, '--metrics', counted_metrics(), *known]):.2f} s")


def launch_cost(command: list[str]) -> float:
    """Microseconds, as storm prints them. nsys's slow post-processing is not waited for."""
    mark = {"WARPLENS_SOCKET": f"benchmark-{os.getpid()}"} if "nsys" in command[0] else {}
    with subprocess.Popen(
        command,
        env=os.environ | mark,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        line = next(line for line in process.stdout or () if "us each" in line)
        # Its agent detaches itself, and would outlive the benchmark.
        for pid in living(mark) if mark else ():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    return float(line.split()[-3])


def storm() -> None:
    program = build("storm")
    bundled = sorted(Path("/opt/nvidia/nsight-compute").glob("*/host/target-linux-x64/nsys"))
    nsys = shutil.which("nsys") or str(bundled[-1])
    tools = {
        "alone": [],
        "warplens": profiled("--set", "none"),
        "nsys": [nsys, "profile", "-t", "cuda", "-f", "true", "-o", "trace"],
    }
    costs: dict[str, list[float]] = {name: [] for name in tools}
    recorded = []
    for _ in range(ROUNDS):
        for name, prefix in tools.items():
            costs[name].append(launch_cost([*prefix, program]))
        recorded.append(warplens.open("out").kernels[0].launches)
    alone, ours, theirs = map(statistics.median, costs.values())
    print(
        "storm, us a launch: " + ", ".join(f"{name} {spread(own)}" for name, own in costs.items())
    )
    print(
        f"  warplens adds {(ours - alone) / (theirs - alone):.2f} of what nsys adds; "
        f"recorded {recorded} of 501000"
    )

    base = peak_mb([], [program, "10000"])
    for name, flags in {"tracing": ["--set", "none"], "default set": []}.items():
        added = {
            n: round(peak_mb(profiled(*flags), [program, str(n)]) - base)
            for n in (100_000, 1_000_000)
        }
        print(f"  {name}: MB added to the program's peak memory, by launches: {added}")


def dormant() -> None:
    prefixes = {
        "alone": [],
        "--on-demand": [sys.executable, "-m", "warplens", "run", "--on-demand"],
    }
    program = build("storm")
    costs: dict[str, list[float]] = {name: [] for name in prefixes}
    for _ in range(3 * ROUNDS):
        for name, prefix in prefixes.items():
            costs[name].append(1000 * launch_cost([*prefix, program]))
    print("storm, ns a launch: " + ", ".join(f"{n} {spread(own)}" for n, own in costs.items()))


def sampling() -> None:
    subprocess.run([sys.executable, ROOT / "benchmarks/sampling.py"], check=True)


def measuring() -> None:
    subprocess.run([sys.executable, ROOT / "benchmarks/measuring.py"], check=True)


if __name__ == "__main__":
    every = (accuracy, training, transpose, once, storm, dormant, sampling, measuring)
    parts = {part.__name__: part for part in every}
    print(query_driver() or sys.exit("This needs an NVIDIA GPU."))
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for chosen in sys.argv[1:] or parts:
            parts[chosen]()
