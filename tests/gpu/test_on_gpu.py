"""Accuracy and harmlessness on real hardware. The right values are a Hopper GPU's."""

import csv
import functools
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median

import pyarrow.parquet as pq
import pytest
from building import build_all
from conftest import Run, cli, complete
from readings import check_known

from warplens.metrics.ceilings import PIPES
from warplens.metrics.loading import definitions

pytestmark = pytest.mark.gpu

HERE = Path(__file__).parent
WORKLOADS = HERE.parent.parent / "benchmarks/workloads"
METRICS = (WORKLOADS / "metrics.txt").read_text().split()
SECTORS = "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum"
# Rotation then has a hardware pass, a SASS pass and a metric that is joined from two passes.
FEW = ("--metrics", f"{SECTORS},flops_fp32,lts__t_sector_hit_rate.pct")
DURATION = "gpu__time_duration.sum"
SHARES = [metric for metric in METRICS if "pct_of_peak" in metric]
DETERMINISTIC = (
    "smsp__inst_executed.sum",
    SECTORS,
    "l1tex__t_requests_pipe_lsu_mem_global_op_ld.sum",
    "l1tex__t_bytes.sum",
    "sm__ops_path_tensor_src_fp16.sum",
    "sm__ops_path_tensor_src_bf16_dst_fp32.sum",
)


@pytest.fixture(scope="session")
def programs(tmp_path_factory):
    sources = [WORKLOADS / "known.cu", WORKLOADS / "same_grid.cu", HERE / "hazards.cu"]
    sources.append(HERE / "readers.cu")
    return build_all(sources, tmp_path_factory.mktemp("programs"), "-lcuda")


@pytest.fixture
def profile(tmp_path):
    def run(flags, *command):
        done = cli("run", "-f", "-o", tmp_path / "out", *flags, "--", *command)
        assert done.returncode == 0, done.stdout + done.stderr
        return Run(done.returncode, done.stdout, done.stderr, tmp_path / "out")

    return run


@functools.cache
def by_ncu(program, metrics, rounds, replay):
    """Medians of the rounds after the first."""
    flags = (
        f"--clock-control none --cache-control none --replay-mode {replay} --launch-skip 11 "
        "--csv --page raw --print-units base --metrics"
    )
    command = ["ncu", *flags.split(), ",".join(metrics), program, str(rounds + 1)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    return medians(
        (
            row["Kernel Name"].removeprefix("void ").partition("(")[0],
            {metric: float(row[metric].replace(",", "")) for metric in metrics},
        )
        for row in list(csv.DictReader(line for line in lines if line.startswith('"')))[1:]
    )


def medians(readings):
    """By kernel. Either tool's single launches of a 22 us copy are up to 4 points apart."""
    by_kernel = defaultdict(list)
    for name, values in readings:
        by_kernel[name].append(values)
    return {
        name: {m: median(values[m] for values in own) for m in own[0]}
        for name, own in by_kernel.items()
    }


@pytest.mark.parametrize(
    ("mode", "repeats"), [("rotate", 40), ("kernel", 40), ("auto", 40), ("auto", 1)]
)
def test_known_gives_its_right_readings(profile, programs, mode, repeats):
    run = profile(["--replay", mode], programs / "known", repeats)
    check_known(run.profile)
    assert {(kernel.launches, complete(kernel)) for kernel in run.kernels} == {(repeats, True)}
    assert run.warnings == {}
    assert not {"gpu-idle", "copies"} & {finding.id for finding in run.profile.advice}


def test_the_quick_set_skips_only_pipes_that_cannot_lead(profile, programs):
    quick = ["--set", "quick", "--replay", "rotate"]
    whole = profile([*quick, "--all-kernels"], programs / "known", 40)
    for kernel in whole.kernels:
        values = {name: m.value for name, m in kernel.metrics.items() if m.value is not None}
        assert all(values[name] <= pipe.ceiling_pct(values) + 1 for name, pipe in PIPES.items())
    bounds = {kernel.name: kernel.bound for kernel in whole.kernels}
    drilled = profile(quick, programs / "known", 40)
    skipped = {k.name for k in drilled.kernels if k.metrics["fp64_pct"].value is None}
    assert {"copy_float4", "tensor_fp16"} <= skipped and all(map(complete, drilled.kernels))
    for name in ("copy_float4", "tensor_fp16", "fma_chain<float>", "fma_chain<double>"):
        assert drilled.kernel(name).bound == bounds[name]


@pytest.mark.parametrize("mode", ["rotate", "kernel"])
def test_the_range_profiler_gives_the_right_readings(profile, programs, monkeypatch, mode):
    monkeypatch.setenv("WARPLENS_RANGE_PROFILER", "1")
    run = profile(["--replay", mode], programs / "known", 40)
    check_known(run.profile)
    assert all(map(complete, run.kernels)) and list(run.warnings) == ["slow-counters"]


def read_known(profile, programs, mode):
    run = profile(["--replay", mode, "--metrics", ",".join(METRICS)], programs / "known", 40)
    return [(k.name, {m: k.metrics[m].value for m in METRICS}) for k in run.kernels]


@pytest.mark.parametrize("mode", ["rotate", "kernel"])
def test_counts_agree_with_ncu(profile, programs, mode):
    theirs = by_ncu(programs / "known", DETERMINISTIC, 1, "kernel")
    ours = dict(read_known(profile, programs, mode))
    assert ours.keys() == theirs.keys()
    for name, values in ours.items():
        assert {m: values[m] for m in DETERMINISTIC} == pytest.approx(theirs[name], rel=0.001)


@pytest.mark.parametrize("mode", ["rotate", "kernel"])
def test_shares_agree_with_ncu(profile, programs, mode):
    # ncu's kernel replay would lose what earlier kernels left in the L2 cache, and so measure a
    # copy that is 15% faster.
    theirs = by_ncu(programs / "known", (DURATION, *SHARES), 5, "application")
    readings = [one for _ in range(3) for one in read_known(profile, programs, mode)]

    def widest_gap(readings):
        return max(
            (round(abs(ours[m] - theirs[name][m]), 2), name, m)
            for name, ours in readings
            for m in SHARES
            if theirs[name][DURATION] > 20_000
        )

    typical = widest_gap(medians(readings).items())
    print(f"\n{mode}: widest gap to ncu in points: {typical}; in one run: {widest_gap(readings)}")
    assert typical[0] <= 5


@pytest.mark.parametrize("mode", ["rotate", "kernel"])
def test_same_grid_is_two_kernels(profile, programs, mode):
    large, small = profile(["--replay", mode], programs / "same_grid").kernels
    sectors = [kernel.metrics[SECTORS] for kernel in (large, small)]
    assert [32 * m.value for m in sectors] == [268_435_456, 16_777_216]
    assert not sectors[0].suspect
    # On an H100 the small one takes 7 us after itself and 18 us after the large one.
    assert not sectors[1].suspect or "cache" in sectors[1].suspect
    assert large.launches + small.launches == 200
    assert complete(large) and complete(small)


@pytest.mark.parametrize("mode", ["rotate", "auto"])
@pytest.mark.parametrize(("megabytes", "kernels"), [(16, 1), (16, 12), (256, 12)])
def test_counting_leaves_no_traffic_of_its_own(profile, programs, mode, megabytes, kernels):
    run = profile(["--replay", mode], programs / "readers", megabytes, kernels)
    from_dram = 0 if megabytes == 16 else megabytes << 20
    assert len(run.kernels) == kernels and all(map(complete, run.kernels)) and not run.warnings
    for kernel in run.kernels:
        assert kernel.metrics["dram_read_bytes"].value == pytest.approx(from_dram, abs=1e6)
        assert kernel.metrics["dram_write_bytes"].value < 2e6


def test_a_step_argument_leaves_one_kernel(profile, programs):
    (kernel,) = profile([*FEW, "--replay", "rotate"], programs / "hazards", "step").kernels
    assert (kernel.launches, kernel.metrics[SECTORS].value, kernel.metrics[SECTORS].suspect) == (
        400,
        524_288,
        None,
    )


@pytest.mark.parametrize("mode", ["rotate", "auto"])
def test_data_dependent_work_is_marked(profile, programs, mode):
    (kernel,) = profile([*FEW, "--replay", mode], programs / "hazards", "data").kernels
    assert "depends on data" in kernel.metrics["flops_fp32"].suspect


@pytest.mark.parametrize("mode", ["rotate", "auto", "kernel"])
def test_kernels_that_wait_on_each_other_do_not_hang(profile, programs, mode):
    run = profile([*FEW, "--replay", mode, "--wait", "1"], programs / "hazards", "mutual")
    assert "handshake<0>" in run.warnings["skipped-waits"]
    assert run.kernel("add_step").metrics[SECTORS].value == 524_288


@pytest.mark.parametrize("mode", ["rotate", "auto"])
def test_another_threads_work_does_not_leak(profile, programs, mode):
    run = profile([*FEW, "--replay", mode], programs / "hazards", "threads")
    assert {k.name: k.metrics[SECTORS].value for k in run.kernels} == {
        "add_step": 524_288,
        "background": 2_097_152,
    }


def test_a_replay_restores_every_kind_of_memory(profile, programs):
    run = profile(FEW, programs / "hazards", "memory")
    assert [kernel.method for kernel in run.kernels] == ["replay"] * 3


def test_kernels_with_side_effects_are_not_replayed(profile, programs):
    run = profile([*FEW, "--replay", "kernel"], programs / "hazards", "side_effects")
    assert run.output.count("printed by the GPU") == 1
    assert [kernel.name for kernel in run.kernels if kernel.method] == ["add_step"]


def test_graphs_between_counted_launches(profile, programs):
    run = profile([*FEW, "--replay", "rotate"], programs / "hazards", "graphs")
    assert [(k.launches, k.metrics[SECTORS].value) for k in run.kernels] == [
        (80, 2_097_152),
        (80, 524_288),
        (80, 262_144),
    ]
    assert not run.warnings


def test_the_nvtx_filter(profile, programs):
    (kernel,) = profile([*FEW, "--nvtx", "second"], programs / "hazards", "graphs").kernels
    assert (kernel.launches, kernel.metrics[SECTORS].value) == (80, 262_144)


def test_contexts_that_come_and_go(profile, programs):
    run = profile(FEW, programs / "hazards", "contexts")
    assert [kernel.metrics[SECTORS].value for kernel in run.kernels] == [
        2_097_152,
        524_288,
        262_144,
    ]


def test_child_processes(profile, programs):
    known = programs / "known"
    run = profile(["--set", "none"], "sh", "-c", f"{known} 3 && {known} 5 graph")
    assert (
        sorted((k.launches, k.in_graph) for k in run.kernels)
        == [(3, False)] * 11 + [(5, True)] * 11
    )


def test_matrix_products_report_their_arithmetic_under_the_right_roof(profile):
    run = profile([], sys.executable, HERE / "products.py")
    work = 2 * 2048 * 4096 * 3072
    for kind in ("fp32", "tensor_tf32", "tensor_bf16", "tensor_fp16", "tensor_fp64"):
        kernel = max(run.kernels, key=lambda kernel: kernel.metrics[f"flops_{kind}"].value)
        flops, peak = (kernel.metrics[f"{name}_{kind}"].value for name in ("flops", "peak_flops"))
        share = flops / kernel.mean_ns * 1e9 / peak
        print(f"\n{kind}: {flops / work:.5f} of 2MNK, at {share:.0%} of its roof", end="")
        assert flops == pytest.approx(work, rel=0.01)
        assert 0.3 < share < 1


def convolution(run):
    """cuDNN's choice is the one of its matrix kernels that runs at every step."""
    kernel = next(k for k in run.kernels if "fprop" in k.name and k.launches >= 60)
    return kernel


def test_autotuners_choose_as_they_do_unprofiled(profile):
    command = [sys.executable, HERE / "autotune.py"]
    plain = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    # cuDNN times each candidate once, so several runs show what it chooses without counters.
    traced = [convolution(profile(["--set", "none"], *command)) for _ in range(3)]
    counted = profile([], *command)
    chosen = json.loads(counted.output)
    assert chosen["rounds"] == plain["rounds"]
    assert chosen["timings_ms"] == pytest.approx(plain["timings_ms"], rel=0.05)
    # A tie can fall either way.
    choice = convolution(counted)
    assert any(choice.name == k.name or choice.mean_ns < 1.01 * k.mean_ns for k in traced)
    assert complete(choice)


def test_the_profiler_range_of_a_training_step_can_be_replayed(profile):
    flags = ["--profile-from-start", "off", "--replay", "kernel", "--metrics", "flops_tensor_bf16"]
    run = profile(flags, sys.executable, WORKLOADS / "train.py", 3)
    unprofiled = subprocess.run(
        [sys.executable, WORKLOADS / "train.py", "3"], capture_output=True, text=True
    )
    assert float(run.output.split()[1]) == pytest.approx(
        float(unprofiled.stdout.split()[1]), rel=0.001
    )
    assert pq.read_table(run.folder / "ranges")["name"].to_pylist().count("step") == 3
    total = sum(kernel.total_ns for kernel in run.kernels)
    assert sum(kernel.total_ns for kernel in run.kernels if complete(kernel)) > 0.8 * total, (
        run.warnings
    )


def test_torch_profiler_in_the_same_process_is_named(profile):
    run = profile(["--set", "none"], sys.executable, HERE / "with_torch_profiler.py")
    assert sum(kernel.launches for kernel in run.kernels) == 101
    assert "torch.profiler" in run.warnings["profiler-conflict"]


def test_doctor_and_demo():
    assert "Counters work" in cli("doctor", check=True).stdout
    demo = cli("demo", check=True).stdout
    assert "live" in demo and "uncoalesced-store" in demo and "bank-conflicts" in demo


def test_nvprofs_metrics(profile, programs):
    names = [metric.name for metric in definitions().metrics.values() if metric.on_request]
    run = profile(["--metrics", ",".join(names)], programs / "known", 1)
    assert all(map(complete, run.kernels))
    right = {
        ("copy_stride8", "gld_efficiency"): 12.5,
        ("copy_coalesced", "gld_transactions"): 2_097_152,
        ("fma_chain<double>", "flop_count_dp"): 8_593_080_320,
        ("one_block_per_sm", "achieved_occupancy"): pytest.approx(0.125, abs=0.003),
        ("bank_conflict32", "shared_load_transactions_per_request"): pytest.approx(32, rel=0.01),
    }
    assert {key: run.kernel(key[0]).metrics[key[1]].value for key in right} == right
