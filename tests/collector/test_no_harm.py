"""The program behaves as it does unprofiled. The fake GPU aborts on a leak or a deadlock."""

import os
import subprocess

import pyarrow.parquet as pq
import pytest
from conftest import complete

from warplens.record.decode.spool import PAUSE_REASONS, Spool

MODES = ["auto", "rotate", "kernel"]


@pytest.mark.parametrize("mode", MODES)
def test_kernels_that_wait_on_each_other_finish_and_others_are_counted(profile, mode):
    run = profile(
        """
        waiter, partner = Kernel("waiter", role=WAITS_FOR_PARTNER), Kernel("partner", role=PARTNER)
        alone = Kernel("alone")
        for _ in range(20):
            waiter(), partner(stream=STREAM), alone()
        print(partner.runs())
        """,
        *("--replay", mode, "--wait", "0.5"),
    )
    assert run.output == "20\n"
    assert "may wait for another kernel" in run.kernel("waiter").uncounted
    assert "did not drain" in run.kernel("partner").uncounted
    assert complete(run.kernel("alone"))


def test_a_kernel_that_never_ends_does_not_hang_the_exit(profile):
    source = "Kernel('endless', role=WAITS_FOR_PARTNER)()\nother = Kernel('other')\nfor _ in range(50): other()"
    run = profile(source, "--wait", "0.2")
    assert run.kernel("other").launches == 50
    assert run.warnings["launches-lost"].startswith("1 of 51 launches")


@pytest.mark.parametrize("in_step", [True, False])
@pytest.mark.parametrize("mode", MODES)
def test_other_threads_stay_out_of_a_count(profile, mode, in_step):
    run = profile(
        f"""
        from concurrent.futures import ThreadPoolExecutor
        from threading import Barrier
        kernels = [Kernel(f"k{{i}}", "fma_chain<double>" if i else "copy_coalesced") for i in range(4)]
        step = Barrier({4 if in_step else 1})
        def work(kernel):
            cuda.cuCtxSetCurrent(context)
            for _ in range(300):
                step.wait()
                kernel()
                kernel.runs()
            return kernel.runs()
        print(list(ThreadPoolExecutor(4).map(work, kernels)))
        """,
        *("--replay", mode),
    )
    assert run.output == "[300, 300, 300, 300]\n"
    for name, right in {"k0": 0, **dict.fromkeys(("k1", "k2", "k3"), 8_593_080_320)}.items():
        flops = run.kernel(name).metrics["flops_fp64"]
        # A thread that runs ahead can use up its launches while a pass waits for another's.
        if flops.value is None and mode == "rotate" and not in_step:
            assert name in run.warnings["too-few-launches"]
        else:
            assert flops.value == right


@pytest.mark.parametrize("mode", MODES)
def test_a_capture_is_left_alone_and_its_graph_is_counted(profile, mode):
    run = profile(
        """
        node, eager = Kernel("node"), Kernel("eager")
        for _ in range(5): eager()
        with Graph() as graph:
            for _ in range(6): graph.add(node), eager()
        for _ in range(10): graph(), eager()
        """,
        *("--replay", mode),
    )
    assert (run.kernel("node").launches, run.kernel("node").in_graph) == (60, True)
    assert run.warnings == {}
    assert all(map(complete, run.kernels))


@pytest.mark.parametrize("name", ["ncclDevKernel_AllReduce_Sum_f32", "oneRankReduce<float>"])
def test_a_collective_is_never_counted(profile, name):
    run = profile(f"k = Kernel({name!r})\nfor _ in range(20): k()", "--replay", "kernel")
    assert name in run.warnings["collective"]


TIMED = """
    kernel, pairs = Kernel("candidate"), [(timing_event(), timing_event()) for _ in range(20)]
    for begin, end in pairs:
        cuda.cuEventRecord(begin, None), kernel(), cuda.cuEventRecord(end, None)
    for pair in pairs:
        cuda.cuEventElapsedTime_v2(None, *pair)
"""
WITH_TRITON = """
    import shutil
    library = os.path.dirname(__file__) + "/libtriton.so"
    ctypes.CDLL(shutil.copy(os.environ["LD_LIBRARY_PATH"].split(":")[1] + "/libnvtx_client.so", library))
"""


@pytest.mark.parametrize("mode", MODES)
def test_an_autotuners_timed_launches_are_not_counted(profile, mode):
    run = profile(WITH_TRITON + TIMED + "    for _ in range(10): kernel()", "--replay", mode)
    assert complete(run.kernel("candidate"))
    assert not any(
        pq.read_table(run.folder / "launches").sort_by("call_ns")["counted"].to_pylist()[:20]
    )
    assert run.warnings == {}


def test_cudnns_search_is_never_held_up_and_its_choice_is_counted_afterwards(profile):
    run = profile(
        """
        import time
        cudnn, begin, end = ctypes.CDLL("libcudnn.so"), timing_event(), timing_event()
        candidates = [ctypes.CFUNCTYPE(ctypes.c_int)(Kernel(f"engine{i}")) for i in range(12)]
        for candidate in candidates:
            cudnn.execute(candidate)
            cuda.cuEventRecord(begin, None), cudnn.execute(candidate), cuda.cuEventRecord(end, None)
            cuda.cuEventElapsedTime_v2(None, begin, end)
        print(time.time_ns())
        for _ in range(30): cudnn.execute(candidates[3])
        """,
        WARPLENS_KEEP_RECORDS="1",
    )
    pauses = Spool(next(run.folder.glob("records/*"))).read_new("pauses")
    # The others are the moments in which the collector learns a new function.
    assert pauses["start"][pauses["reason"] != PAUSE_REASONS.index("other")].min() > int(run.output)
    assert [kernel.name for kernel in run.kernels if complete(kernel)] == ["engine3"]


def test_a_kernel_that_is_only_ever_timed_names_the_flag(profile):
    assert "--count-timed" in profile(WITH_TRITON + TIMED).warnings["skipped-timed"]
    assert complete(profile(WITH_TRITON + TIMED, "--count-timed").kernel("candidate"))


def test_events_that_are_never_read_time_nothing(profile):
    source = "    k, event = Kernel('k'), timing_event()\n    for _ in range(200): cuda.cuEventRecord(event, None), k()"
    assert complete(profile(WITH_TRITON + source).kernel("k"))


def test_without_an_autotuner_timed_launches_are_counted_with_a_warning(profile):
    run = profile(TIMED)
    assert complete(run.kernel("candidate"))
    assert "program-timing" in run.warnings


@pytest.mark.parametrize("mode", ["auto", "rotate"])
@pytest.mark.parametrize(
    ("failure", "diagnosis"),
    [
        ("cuptiProfilerInitialize 35", "only administrators"),
        ("cuptiProfilerBeginSession 26", "holds the counters"),
        ("cuptiProfilerEnableProfiling 999", "cuptiProfilerEnableProfiling"),
        ("cuptiProfilerEndPass 999", "cuptiProfilerEndPass"),
    ],
)
def test_a_cupti_error_costs_the_counters_and_nothing_else(profile, mode, failure, diagnosis):
    source = "k = Kernel('k')\nfor _ in range(20): k()\nprint(k.runs())"
    run = profile(source, "--replay", mode, FAKE_FAIL=failure)
    assert run.output == "20\n"
    assert run.kernel("k").launches == 20
    assert diagnosis in run.warnings["no-counters"]
    assert diagnosis in run.kernel("k").metrics["flops_fp64"].missing


def test_a_failed_launch_is_no_launch(profile):
    run = profile("k = Kernel('k')\nfor _ in range(12): print(k(grid=0), k(), end=' ')")
    assert run.output == "1 0 " * 12
    assert (run.kernel("k").launches, run.warnings) == (12, {})


def test_a_full_disk_stops_the_recording_and_not_the_program(profile):
    run = profile(
        """
        import resource
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
        kernel = Kernel("k")
        for _ in range(20_000): kernel()
        print(kernel.runs())
        """,
        *("--set", "none"),
    )
    assert run.output == "20000\n"
    assert "File too large" in run.warnings["collector-error"]


def test_a_counted_launch_that_does_not_return_is_named(profile):
    source = """
        kernel = Kernel("sleeper", role=HANGS_WHEN_COUNTED)
        kernel()
    """
    run = profile(source, "--wait", "0.2", metrics="dram_read_bytes")
    assert "sleeper had not returned" in run.warnings["stuck"]
    assert run.summary.index("warplens: A counted launch of sleeper") < run.summary.index("Time")


def test_after_a_kernel_faults_nothing_is_replayed_and_the_program_ends_its_own_way(profile):
    source = """
        for kernel in [Kernel("good"), Kernel("bad", role=FAULTS), Kernel("later")]:
            kernel()
        raise SystemExit(4)
    """
    run = profile(source, status=4)
    assert "faulted" in run.warnings["gpu-fault"] and "faulted" in run.kernel("good").uncounted
    assert "fault also loses" in run.warnings["launches-lost"]


# ThreadSanitizer fails any program that exits inside dlopen.
@pytest.mark.parametrize("status", [0] if os.environ.get("SANITIZER") == "thread" else [0, 3])
def test_a_library_that_launches_or_exits_as_it_loads_does_not_hang(profile, tmp_path, status):
    """Its thread holds the loader's lock, which the collector's own thread is waiting for."""
    library = tmp_path / "libeager.so"
    source = """#include <cstdlib>
        __attribute__((constructor)) void load() { ((void (*)())atol(getenv("ON_LOAD")))(); }"""
    build = ["g++", "-shared", "-fPIC", "-x", "c++", "-", "-o", library]
    subprocess.run(build, input=source, text=True, check=True)
    run = profile(
        f"""
        import signal
        signal.alarm(60)
        @ctypes.CFUNCTYPE(None)
        def on_load():
            kernel = Kernel("early")
            for _ in range(40): kernel()
            if {status}: ctypes.CDLL(None).exit({status})
        os.environ["ON_LOAD"] = str(ctypes.cast(on_load, c_void_p).value)
        ctypes.CDLL({str(library)!r})
        """,
        *("--replay", "rotate"),
        status=status,
    )
    assert complete(run.kernel("early"))
