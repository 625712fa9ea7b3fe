"""Choosing among CUPTI's installations, with NVIDIA's own 12.9 and 13.0."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import CUPTI_13, cli

from warplens import WarplensError
from warplens.metrics import chips
from warplens.metrics.request import Request, resolve
from warplens.nvidia import installs, releases
from warplens.nvidia.chip import Chip, supported_chips
from warplens.nvidia.installs import Cupti, best_install
from warplens.nvidia.machine import Driver, Gpu, Host
from warplens.nvidia.sampler_metrics import SamplerHost
from warplens.record import diagnosis
from warplens.record.checkup import inspect_machine
from warplens.record.supervise.stuck import stuck

OLD = next(one for one in installs.find_installs() if one.path.suffix == ".12")
NEW = Cupti(CUPTI_13.resolve() / "libcupti.so.13")


@pytest.fixture
def installed(monkeypatch):
    def install(*copies):
        for module in installs, chips:
            monkeypatch.setattr(module, "find_installs", lambda: list(copies))

    return install


def stand_in(folder, source):
    """A libcupti that does only what `source` does, beside the real host library."""
    path = folder / "libcupti.so.13"
    command = ["g++", "-shared", "-fPIC", "-xc++", "-", "-o", path]
    subprocess.run(command, input=f'extern "C" {{ {source} }}'.encode(), check=True)
    (folder / NEW.host_library.name).symlink_to(NEW.host_library)
    return Cupti(path)


@pytest.mark.parametrize("cupti", [OLD, NEW])
def test_the_table_of_releases_agrees_with_the_libraries(cupti):
    listed = {chip for chip in chips.products() if releases.knows(cupti.version, chip)}
    assert listed == set(supported_chips(cupti.host_library))


@pytest.mark.parametrize(
    ("capability", "cuda", "chosen"),
    [
        ((9, 0), (13, 0), OLD),
        ((10, 3), (13, 0), NEW),
        ((12, 0), (13, 0), NEW),
        ((12, 1), (13, 0), NEW),
        ((12, 0), (12, 9), OLD),
    ],
)
def test_a_run_chooses_by_chip_and_driver(installed, capability, cuda, chosen):
    installed(OLD, NEW)
    assert best_install(cuda, Gpu("", capability).possible_chips) == chosen


def test_volta_passes_over_a_cupti_that_has_dropped_it(installed, tmp_path):
    later = stand_in(tmp_path, "int cuptiGetVersion(int* v) { *v = 130101; return 0; }")
    installed(later, OLD)
    assert (best_install((13, 0), ["GH100"]), best_install((13, 0), ["GV100"])) == (later, OLD)
    assert "GV100 needs 12.4 to 13.0" in diagnosis.cupti_problem(later, (13, 0), chips=["GV100"])


INSTALL = "pip install --upgrade 'nvidia-cuda-cupti<13.1'"


@pytest.mark.parametrize(
    ("gpu", "cuda", "state", "words"),
    [
        (Gpu("NVIDIA B300 SXM6 AC", (10, 3)), (13, 0), "problem", INSTALL),
        (Gpu("NVIDIA B300 SXM6 AC", (10, 3)), (12, 9), "problem", "a driver for CUDA 13.0"),
        (Gpu("NVIDIA GeForce RTX 5050", (12, 0)), (13, 0), "note", INSTALL),
        (Gpu("NVIDIA GB10", (12, 1)), (13, 0), "note", "no L2 counters"),
    ],
)
def test_doctor_says_what_to_install_where_none_fits(installed, gpu, cuda, state, words):
    installed(OLD)
    (remark,) = (c for c in inspect_machine(Driver("", cuda, (gpu,)), Host()) if c.state != "ok")
    assert remark.state == state and words in remark.message


def test_gb10_has_its_l2_metrics_from_13_0_and_a_remedy_before(installed):
    request = Request.of(None, (), ["l2_hit_pct", "dram_pct"])
    installed(OLD, NEW)
    assert list(resolve(request, chips.load_chip("GB20B")).unavailable) == ["dram_pct"]
    reasons = resolve(request, Chip(OLD.host_library, "GB20B")).unavailable
    assert INSTALL in reasons["l2_hit_pct"] and INSTALL not in reasons["dram_pct"]


def test_an_unknown_chip_comes_with_what_to_install(installed):
    installed(OLD)
    with pytest.raises(WarplensError, match=f"does not know the chip GB207.*{INSTALL}"):
        chips.load_chip("GB207")


def test_the_sampler_is_planned_by_a_later_installation_beside_an_earlier(tmp_path, monkeypatch):
    (tmp_path / "lib64").symlink_to(CUPTI_13)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    # The toolkit comes after the wheels, of which only 12.9 is kept.
    script = (
        "from warplens.nvidia import installs as i; found = i.find_installs(); "
        "i.find_installs = lambda: sorted(found, key=lambda c: c.path.name); "
        "from warplens.cli.main import main; main()"
    )
    command = [sys.executable, "-c", script, "plan", "--sample", "--chip", "b300", "--json"]
    planned = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (planned["chip"], planned["passes"], planned["unavailable"]) == ("GB110", 1, {})


@pytest.mark.parametrize("body", ["__builtin_trap();", "return 999;"], ids=["13.2", "13.5"])
def test_a_cupti_that_needs_a_driver_is_passed_over_or_named(
    installed, tmp_path, monkeypatch, body
):
    later = stand_in(tmp_path, f"int cuptiGetVersion(int*) {{ {body} }}")
    installed(later, OLD)
    assert chips.load_sampler("GH100").cupti == OLD
    monkeypatch.setenv("WARPLENS_CUPTI", str(tmp_path))
    done = cli("plan", "--sample", "--chip", "b300")
    assert done.returncode == 2 and INSTALL in " ".join(done.stderr.split())
    assert "Unset WARPLENS_CUPTI" in done.stderr
    assert cli("plan", "--chip", "b300", "--metrics", "dram_read_bytes").returncode == 0


def test_a_cupti_that_crashes_later_takes_only_its_own_process(tmp_path):
    names = "Initialize Deinitialize GetBaseMetrics GetMetricProperties ConfigAddMetrics "
    names += "GetConfigImageSize GetConfigImage GetNumOfPasses"
    source = "int cuptiGetVersion(int* v) { *v = 130200; return 0; }" + "".join(
        f"void cuptiProfilerHost{name}() {{ __builtin_abort(); }}" for name in names.split()
    )
    with pytest.raises(WarplensError, match="no sampling on GH100: asking it ended with Abort"):
        SamplerHost(stand_in(tmp_path, source), "GH100").descriptions()


def test_only_a_cupti_before_13_0_update_1_is_blamed_for_a_deadlock():
    event = {"name": "k", "seconds": 10, "call": "cuptiActivityDisable"}
    assert "cuptiActivityDisable after 10 s" in stuck(event, OLD)
    assert "13.0.85" in stuck(event, OLD) and "13.0.85" not in stuck(event, NEW)


def test_a_version_can_be_asked_while_another_thread_changes_the_environment(tmp_path):
    """As importing NumPy does. A child that inherits it then fails to start, now and then."""
    cupti = stand_in(tmp_path, "int cuptiGetVersion(unsigned* v) { *v = 130001; return 0; }")
    names, done = [f"WARPLENS_TEST_{number}" for number in range(500)], threading.Event()

    def churn():
        while not done.is_set():
            for name in names:
                os.putenv(name, "1")
            for name in names:
                os.unsetenv(name)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(churn)
        try:
            answers = {installs._api_version.__wrapped__(cupti.path) for _ in range(40)}
        finally:
            done.set()
    assert answers == {130001}
