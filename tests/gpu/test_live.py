"""`top` and `serve` beside programs of known load, on a Hopper GPU that nothing else uses."""

import contextlib
import json
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest
from building import build
from conftest import DURATIONS, cli
from prometheus_client.parser import text_string_to_metric_families

import warplens

pytestmark = pytest.mark.gpu

HERE = Path(__file__).parent
WARPLENS = (sys.executable, "-m", "warplens")
ROUND_NS = sum(DURATIONS.values())
# One kernel of the round keeps each pipe busy, for 96% of its time.
TENSOR_PCT = 96 * DURATIONS["tensor_fp16"] / ROUND_NS
FP64_PCT = 96 * DURATIONS["fma_chain<double>"] / ROUND_NS
BUFFER_BYTES = 4 << 24


@contextlib.contextmanager
def running(*command):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as child:
        try:
            yield child
        finally:
            child.terminate()


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return build(HERE.parents[1] / "benchmarks/workloads/known.cu", tmp_path_factory.mktemp("live"))


@contextlib.contextmanager
def looping(known):
    with running(known, "60000", "graph") as program:
        with running(*WARPLENS, "top", "--json", "-i", "0.2", "-n", "100") as watcher:
            assert any(values(first_gpu(line))["busy_pct"] > 95 for line in watcher.stdout)
        yield program


def first_gpu(line):
    return json.loads(line)["gpus"][0]


def values(gpu):
    return {name: metric["value"] for name, metric in gpu["metrics"].items()}


def read(source):
    done = cli("top", "--json", "-d", 0, "-n", 1, "--source", source)
    assert done.returncode == 0, done.stderr
    print(done.stdout)
    return first_gpu(done.stdout)


def check_known(found):
    assert found["sm_active_pct"] > 90
    assert found["tensor_pct"] == pytest.approx(TENSOR_PCT, abs=3)
    assert found["fp64_pct"] == pytest.approx(FP64_PCT, abs=3)
    assert 3 < found["dram_pct"] < 15


def test_both_sources_read_known_while_cupti_holds_the_counters(known):
    with looping(known), running(*WARPLENS, "top", "--json", "--source", "cupti") as holder:
        sampled = first_gpu(holder.stdout.readline())
        second = read("cupti")
    assert sampled["source"] == "cupti", sampled
    assert second["source"] == "gpm" and "stands in" in second["notes"][0]
    for gpu in (sampled, second):
        found = values(gpu)
        check_known(found)
        assert 1e9 < found["sm_hz"] < 2.1e9 and 100 < found["power_watts"] < 800
        assert 3 * BUFFER_BYTES < gpu["processes"][0]["memory_bytes"] <= found["memory_used_bytes"]
    expected = 4 * BUFFER_BYTES / ROUND_NS * 1e9
    assert values(sampled)["dram_read_bytes_per_second"] == pytest.approx(expected, rel=0.2)


def test_an_upload_is_pcie_traffic_into_the_gpu():
    with running(sys.executable, HERE / "uploads.py") as program:
        rate = float(program.stdout.readline())
        readings = {source: read(source) for source in ("gpm", "cupti")}
    for source, gpu in readings.items():
        found = values(gpu)
        assert gpu["source"] == source and found["sm_active_pct"] < 1
        # The link also carries each packet's header.
        assert 0.9 * rate < found["pcie_read_bytes_per_second"] < 1.35 * rate
        assert found["pcie_write_bytes_per_second"] < 0.3 * rate


def test_the_default_source_lets_a_profiler_count_and_serves_right_values(known, tmp_path):
    with running(*WARPLENS, "serve", "--port", "0", "-i", "0.3") as server:
        url = server.stdout.readline().split()[1]
        done = cli("run", "-o", tmp_path / "out", "--metrics", "flops_fp64", "--", known, 10)
        assert done.returncode == 0, done.stderr
        with looping(known):
            read("gpm")
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            page = direct.open(url, timeout=10).read().decode()
    kernels = {kernel.name: kernel for kernel in warplens.open(tmp_path / "out").kernels}
    assert kernels["fma_chain<double>"].metrics["flops_fp64"].value == 8_593_080_320
    served = {f.name: f.samples[0].value for f in text_string_to_metric_families(page)}
    assert served["warplens_gpu_tensor_ratio"] == pytest.approx(TENSOR_PCT / 100, abs=0.03)
