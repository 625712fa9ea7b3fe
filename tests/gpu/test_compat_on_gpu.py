"""Command lines for ncu, nvprof and nsys on known.cu. The right values are a Hopper GPU's."""

import subprocess
from pathlib import Path

import pytest
from as_typed import csv_rows, ncu_values, reimported
from building import build
from conftest import cli
from pytest import approx

import warplens
from warplens.model.tables import timeline

pytestmark = pytest.mark.gpu

SOURCE = Path(__file__).parent.parent.parent / "benchmarks/workloads/known.cu"
FP64 = "regex:sm__.*fp64.*cycles_active.*,sm__cycles_elapsed,sm__cycles_active"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return build(SOURCE, tmp_path_factory.mktemp("known")).parent


def typed(line, folder):
    done = cli(*line.split(), cwd=folder)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_ncus_csv_parses_as_the_real_one_does_and_agrees_with_it(folder):
    line = f"ncu --csv --metrics {FP64} --target-processes all ./known"
    ours = typed(line, folder).stdout
    same_clocks = line.replace("ncu", "ncu --clock-control none").split()
    real = subprocess.run(same_clocks, cwd=folder, capture_output=True, text=True).stdout

    def frame(output):
        varying = ("Process ID", "Host Name", "Kernel Name", "Metric Value")
        # ncu also lists the sampler's copies of the metrics.
        rows = [row for row in csv_rows(output) if "Triage" not in row["Metric Name"]]
        return [[(k, v) for k, v in row.items() if k not in varying] for row in rows]

    assert frame(ours) == frame(real)
    double, by_ncu = (list(ncu_values(output).values())[6] for output in (ours, real))
    busy = double["sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_active"]
    assert busy == approx(98.8, abs=1)
    assert double == approx({name: by_ncu[name] for name in double}, rel=0.05)


def test_the_full_set_has_the_tensor_roofline(folder, tmp_path):
    output = typed("ncu --set full --print-details=all ./known", folder).stdout
    own = output.partition("  tensor_fp16(")[2].partition("Roofline Chart (Tensor Core)")[2]
    roofline = " ".join(own.partition("Section:")[0].split())
    assert "flops_tensor_fp16 Gflop 274.88" in roofline
    assert "tensor_fp16_roof_pct" in roofline
    kernels = reimported(output, tmp_path)
    assert len(kernels) == 11
    assert kernels["tensor_fp16"].metrics["sm_pct"].value == approx(96, abs=2)
    assert kernels["one_block_per_sm"].metrics["theoretical_occupancy_pct"].value == 12.5


def test_nvprofs_metrics(folder, tmp_path):
    metrics = "gld_efficiency,gld_throughput,achieved_occupancy,branch_efficiency"
    kernels = reimported(typed(f"nvprof --metrics {metrics} ./known", folder).stderr, tmp_path)
    value = {(k, m): own.metrics[m].value for k, own in kernels.items() for m in metrics.split(",")}
    assert (
        value["copy_coalesced", "gld_efficiency"] == value["copy_float4", "gld_efficiency"] == 100
    )
    assert value["copy_stride8", "gld_efficiency"] == 12.5
    assert value["copy_coalesced", "gld_throughput"] == approx(67.1e6 / 55e-6, rel=0.2)
    assert value["one_block_per_sm", "achieved_occupancy"] == approx(0.125, abs=0.003)
    assert value["divergent", "branch_efficiency"] == approx(97.2, abs=0.05)
    assert value["tiny", "branch_efficiency"] is None


def test_nsys_has_kernels_and_samples_together(folder):
    flags = "--gpu-metrics-device=0 --gpu-metrics-frequency=200000"
    typed(f"nsys profile {flags} ./known 200", folder)
    profile = warplens.open(folder / "report1.warplens")
    kernels = {kernel.name: kernel for kernel in profile.kernels}
    assert [kernel.launches for kernel in profile.kernels] == [200] * 11
    assert kernels["copy_coalesced"].metrics["dram_read_bytes"].value == approx(67.1e6, rel=0.15)
    assert kernels["tensor_fp16"].metrics["tensor_pct"].value == approx(96, abs=5)
    samples = timeline(profile, "samples", profile.processes[0].id)
    assert samples["duration_ns"].to_pandas().median() == approx(5000, rel=0.05)
