"""Unmixing where kernels overlap, and where another process has the GPU too."""

import subprocess
from pathlib import Path

import pytest
from building import build
from conftest import cli

import warplens

pytestmark = pytest.mark.gpu


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(Path(__file__).with_name("two_streams.cu"), tmp_path_factory.mktemp("programs"))


def sampled(program, folder):
    done = cli("run", "--sample", "-o", folder / "out.warplens", "--", program)
    assert done.returncode == 0, done.stderr
    return warplens.open(folder / "out.warplens")


def test_overlapping_kernels_keep_their_counts_and_are_marked(program, tmp_path):
    profile = sampled(program, tmp_path)
    assert "gpu-shared" not in {warning.id for warning in profile.warnings}
    for name, size in (("sum", 1 << 28), ("multiply", 0)):
        kernel = next(k for k in profile.kernels if k.name == name)
        read = kernel.metrics["dram_read_bytes"]
        assert abs(read.value - size) <= read.error < 0.15 * (1 << 28)
        assert "overlapped" in read.estimate


def test_another_process_is_reported(program, tmp_path):
    with subprocess.Popen([program, "30000"], stdout=subprocess.PIPE) as other:
        try:
            assert other.stdout.readline() == b"started\n"
            profile = sampled(program, tmp_path)
        finally:
            other.kill()
    assert "gpu-shared" in {warning.id for warning in profile.warnings}
