"""Hopper's tensor instructions, whose operations follow from their shapes."""

from pathlib import Path

import pytest
from building import build
from conftest import Run, cli, complete

pytestmark = pytest.mark.gpu

BLOCKS, WARPS, TIMES = 528, 4, 2048
FORMATS = ("flops_tensor_fp16", "flops_tensor_bf16", "flops_tensor_tf32", "flops_tensor_fp8")
FORMATS += ("flops_tensor_int8", "flops_tensor_fp64")
FP16, BF16, TF32, FP8, INT8, FP64 = FORMATS


def by_warps(m, n, k):
    return 2 * m * n * k * BLOCKS * WARPS * TIMES


def by_groups(m, n, k):
    return 2 * m * n * k * BLOCKS * TIMES


WITH_MMA_SYNC = {
    "sync_fp16": {FP16: by_warps(16, 8, 16)},
    "sync_bf16": {BF16: by_warps(16, 8, 16)},
    "sync_tf32": {TF32: by_warps(16, 8, 8)},
    "sync_int8": {INT8: by_warps(16, 8, 32)},
    "sparse_fp16": {FP16: by_warps(16, 8, 32)},
    "both": {INT8: by_groups(64, 8, 32), FP16: by_warps(16, 8, 16)},
}
OTHERS = {
    "group_fp16": {FP16: by_groups(64, 8, 16)},
    "group_bf16": {BF16: by_groups(64, 8, 16)},
    "group_tf32": {TF32: by_groups(64, 8, 8)},
    "group_fp8": {FP8: by_groups(64, 8, 32)},
    "group_int8": {INT8: by_groups(64, 8, 32)},
    "packed_halves": {},
    # FP64 has a counter of its own.
    "sync_fp64": {FP64: by_warps(8, 8, 4)},
}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    source = Path(__file__).with_name("tensor_instructions.cu")
    return build(source, tmp_path_factory.mktemp("programs"), "-code=sm_90a", arch="compute_90a")


def profile(program, folder, *flags):
    done = cli("run", "-f", "-o", folder / "out", *flags, "--", program, 40)
    assert done.returncode == 0, done.stdout + done.stderr
    return Run(done.returncode, done.stdout, done.stderr, folder / "out")


@pytest.mark.parametrize("mode", ["rotate", "kernel"])
def test_every_instruction_gets_its_operations(program, tmp_path, mode):
    run = profile(program, tmp_path, "--replay", mode)
    assert all(map(complete, run.kernels))
    assert {
        kernel.name: {name: value for name in FORMATS if (value := kernel.metrics[name].value) != 0}
        for kernel in run.kernels
    } == WITH_MMA_SYNC | OTHERS
    if mode == "rotate":
        counted = {kernel.name: kernel.launches - kernel.timed_launches for kernel in run.kernels}
        assert max(map(counted.get, OTHERS)) < min(map(counted.get, WITH_MMA_SYNC))


def test_no_kind_of_tensor_cycles_exceeds_them_all(program, tmp_path):
    kinds = ("op_dmma", "type_hmma_hgmma_qgmma_imma_igmma_bmma_bgmma")
    name = "sm__pipe_tensor{}_cycles_active.avg.pct_of_peak_sustained_elapsed".format
    every, *parts = names = [name(""), *(name(f"_{kind}") for kind in kinds)]
    run = profile(program, tmp_path, "--replay", "rotate", "--metrics", ",".join(names))
    for kernel in run.kernels:
        assert max(kernel.metrics[part].value for part in parts) <= kernel.metrics[every].value + 1
    assert run.kernel("sync_fp64").metrics[parts[0]].value > 10
