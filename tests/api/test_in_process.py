"""`measure` and `profile`, with the real collector attached to a running process."""

import subprocess
import sys
import textwrap

import pytest
from conftest import DATA, FEW_METRICS


@pytest.fixture
def script(fake_environment, tmp_path):
    def run(source, **variables):
        prelude = f"import pytest, warplens\nfrom gpu import *\nstart()\nFEW = {FEW_METRICS!r}\n"
        done = subprocess.run(
            [sys.executable, "-c", prelude + textwrap.dedent(source) + "\nprint('end')"],
            env=fake_environment | variables | {"TMPDIR": str(tmp_path)},
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert (done.returncode, done.stdout) == (0, "end\n"), done.stderr

    return run


def test_a_function_is_measured_as_one_call_again_and_again(script):
    script("""
        fma, copy = Kernel("fma", "fma_chain<double>"), Kernel("copy")
        def step():
            fma()
            copy()
            copy()
        descriptors = []
        for _ in range(4):
            before = fma.runs()
            profile = warplens.measure(step, metrics=["flops_fp64", "dram_read_bytes"])
            assert fma.runs() - before == 1 + 7 + 1 + 2  # a lead-in before the DRAM pass
            first, second = profile.kernels
            assert (first.name, first.launches, second.launches) == ("fma", 1, 2)
            assert first.total_ns == DURATIONS["fma_chain<double>"] and first.timed_launches == 7
            assert first.metrics["flops_fp64"].value == 8_593_080_320
            assert second.metrics["dram_read_bytes"].value == pytest.approx(67.1e6, rel=0.01)
            assert not profile.warnings and profile.command == ["step"]
            descriptors.append(len(os.listdir("/proc/self/fd")))
        assert len(set(descriptors)) == 1
        assert len(profile.to_arrow("launches")) == 3
    """)


def test_a_graph_is_measured_and_profiled(script):
    script("""
        fma = Kernel("fma", "fma_chain<double>")
        def step():
            with Graph() as graph: graph.add(fma), graph.add(Kernel("copy"))
            graph()
        assert warplens.measure(step, FEW).kernels[0].metrics["flops_fp64"].value == 8_593_080_320
        before = fma.runs()
        with warplens.profile(FEW) as block:
            with Graph() as graph: graph.add(fma)
            for _ in range(30): graph()
        assert block.kernels[0].metrics["flops_fp64"].value == 8_593_080_320
        assert fma.runs() - before == 30
    """)


def test_launches_of_one_shape_are_told_apart_by_their_place(script):
    script("""
        kernel = Kernel("same")
        def step():
            kernel(DURATIONS["fma_chain<double>"])
            for _ in range(70):
                kernel(DURATIONS["copy_float4"])
        profile = warplens.measure(step, FEW)
        found = {k.launches: k.metrics["flops_fp64"].value for k in profile.kernels}
        assert found == {1: 8_593_080_320, 70: 0}, found
    """)


def test_an_exception_propagates_and_the_next_call_works(script):
    script("""
        fma, calls = Kernel("fma", "fma_chain<double>"), []
        def failing():
            fma()
            calls.append(1)
            if len(calls) == fails_at:
                raise KeyError("mine")
        for fails_at in (1, 3, 10):
            calls.clear()
            with pytest.raises(KeyError, match="mine"):
                warplens.measure(failing, FEW)
        assert warplens.measure(fma, FEW).kernels[0].metrics["flops_fp64"].value == 8_593_080_320
    """)


def test_bad_requests_are_refused_and_leave_it_usable(script):
    script("""
        kernel = Kernel("copy")
        for words, call in {
            "not its result": lambda: warplens.measure(kernel()),
            "'warm' or 'cold'": lambda: warplens.measure(kernel, cache="hot"),
            "flops_fp64": lambda: warplens.measure(kernel, ["flops_fp46"]),
            "under way": lambda: warplens.measure(lambda: warplens.measure(kernel)),
        }.items():
            with pytest.raises(warplens.WarplensError, match=words):
                call()
        nothing = warplens.measure(lambda: None)
        assert not nothing.kernels and nothing.warnings[0].id == "no-kernels"
        assert warplens.measure(kernel, set="none").kernels[0].mean_ns == DURATIONS["copy_coalesced"]
    """)


def test_a_cold_cache_is_emptied_before_every_launch_and_leaves_no_trace(script):
    script("""
        kernel = Kernel("copy")
        allocations = cuda.fakeAllocations()
        profile = warplens.measure(kernel, FEW, cache="cold")
        assert cuda.fakeEvictions() == kernel.runs() - 1
        assert [k.name for k in profile.kernels] == ["copy"] and not profile.warnings
        assert cuda.fakeAllocations() == allocations
    """)


def test_kernels_that_wait_for_each_other_do_not_hang(script):
    script("""
        waiter, partner = Kernel("waiter", role=WAITS_FOR_PARTNER), Kernel("partner", role=PARTNER)
        profile = warplens.measure(lambda: (waiter(), partner()), FEW)
        assert all(k.metrics["flops_fp64"].value is None for k in profile.kernels if k.name == "waiter")
        assert "skipped-waits" in [warning.id for warning in profile.warnings]
    """)


def test_a_function_whose_work_changes_is_said_to(script):
    script("""
        import itertools
        kernel, grids = Kernel("copy"), itertools.cycle([1, 2])
        profile = warplens.measure(lambda: kernel(grid=next(grids)), FEW)
        assert "calls-differ" in [warning.id for warning in profile.warnings]
    """)


def test_a_launch_that_holds_the_gil_is_answered(script):
    script("""
        import gpu
        kernel = Kernel("fma", "fma_chain<double>")
        gpu.cuda = ctypes.PyDLL("libcuda.so.1")
        with warplens.profile(FEW) as profile:
            for _ in range(30):
                kernel()
        assert profile.kernels[0].launches == 30 and profile.kernels[0].method == "rotation"
        assert profile.kernels[0].metrics["flops_fp64"].value == 8_593_080_320
    """)


def test_a_block_can_be_sampled_and_is_filled_in_when_it_fails(script, tmp_path):
    script(
        """
        kernel = Kernel("copy")
        with pytest.raises(KeyError), warplens.profile(sample=True, sample_rate=2000) as profile:
            for _ in range(100):
                kernel(2_000_000, grid=10)
            raise KeyError
        found = profile.kernels[0].metrics["dram_read_bytes"]
        assert (found.source, found.value) == ("sampled", pytest.approx(2e7, rel=0.02))
        assert warplens.measure(kernel, FEW).kernels[0].method == "rotation"
        """,
        FAKE_ACTIVITY=str(tmp_path / "activity"),
    )


def test_counters_that_cannot_be_had_are_missing_with_the_reason(script):
    script(
        """
        (kernel,) = warplens.measure(Kernel("copy"), FEW).kernels
        assert kernel.mean_ns and "holds the counters" in kernel.metrics["flops_fp64"].missing
        """,
        FAKE_FAIL="cuptiProfilerBeginSession 26",
    )


def test_under_run_it_refuses(profile):
    source = """
        import sys
        sys.path += os.environ["OUTER_PATH"].split(":")
        import site; [site.addsitedir(entry) for entry in list(sys.path)]
        import warplens
        try:
            warplens.measure(Kernel("copy"))
        except warplens.WarplensError as error:
            print(error)
    """
    assert "under `warplens run`" in profile(source, OUTER_PATH=":".join(sys.path)).output


def test_source_lines_come_from_a_module_that_was_loaded_before(script, tmp_path):
    stall = "smsp__pcsamp_warps_issue_stalled_wait"
    (tmp_path / "readings").write_text(f"gather 16 {stall} 5\ngather 16 smsp__sass_inst_executed 9")
    script(
        """
        kernel = Kernel("gather")
        for _ in range(2):
            profile = warplens.measure(kernel, FEW, source=True, cache="cold")
            assert sorted(profile.to_arrow("instructions")["value"].to_pylist()) == [5, 9]
        """,
        FAKE_READINGS=str(tmp_path / "readings"),
        FAKE_CUBIN=str(DATA / "source/faults-sm_90.cubin"),
    )


def test_a_graphs_missing_stalls_are_not_promised_by_another_command(script, tmp_path):
    (tmp_path / "readings").write_text("gather 16 smsp__pcsamp_warps_issue_stalled_wait 5")
    script(
        """
        gather = Kernel("gather")
        def step():
            with Graph() as graph: graph.add(gather)
            graph()
        said = {w.id: w.message for w in warplens.measure(step, FEW, source=True).warnings}
        assert "without the graph" in said["source-incomplete"], said
        assert "run --source" not in said["source-incomplete"], said
        """,
        FAKE_READINGS=str(tmp_path / "readings"),
        FAKE_CUBIN=str(DATA / "source/faults-sm_90.cubin"),
    )


def test_no_launch_is_lost_between_stalls_and_counters(script):
    script(
        """
        profile = warplens.measure(Kernel("gather"), source=True)
        assert [w.message for w in profile.warnings if w.id != "source-incomplete"] == [], (
            profile.warnings
        )
        """
    )


def test_another_profiler_that_keeps_cupti_is_named(script):
    script(
        """
        with pytest.raises(warplens.WarplensError, match="TEARDOWN_CUPTI"):
            warplens.measure(Kernel("copy"), FEW)
        """,
        FAKE_FAIL="cuptiSubscribe 39",
    )


@pytest.mark.parametrize("uses_cuda", [True, False])
def test_torch_profiler_gets_a_last_call_to_let_go_in(script, tmp_path, uses_cuda):
    called = tmp_path / "called"
    script(f"""
        import pathlib, sys, types
        warplens.measure(Kernel("copy"), FEW)
        assert os.environ["TEARDOWN_CUPTI"] == "1"
        cuda = types.SimpleNamespace(
            is_initialized=lambda: {uses_cuda}, current_device=pathlib.Path("{called}").touch
        )
        sys.modules["torch"] = types.SimpleNamespace(cuda=cuda)
    """)
    assert called.exists() == uses_cuda


def test_no_call_is_made_for_passes_that_no_kernel_needs(script):
    script("""
        calls = {}
        for like in ("copy_float4", "tensor_fp16"):
            kernel = Kernel(like, like)
            (measured,) = warplens.measure(kernel).kernels
            assert not measured.uncounted and measured.metrics["flops_fp32"].value is not None
            assert (measured.metrics["flops_tensor_fp16"].value > 0) == (like == "tensor_fp16")
            calls[like] = kernel.runs()
        assert calls["tensor_fp16"] - calls["copy_float4"] == 4
    """)
