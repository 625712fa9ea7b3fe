"""Rotation, from the collector's choices to the values in the profile."""

import pytest
from conftest import DURATIONS, complete

from warplens.model.tables import timeline

ROTATE = ("--replay", "rotate")


def test_each_kernel_gets_its_own_counts_and_runs_as_often_as_unprofiled(profile):
    run = profile(
        """
        kernels = [Kernel("copy"), Kernel("_Z9fma_chainIdEvPT_S0_S0_", "fma_chain<double>")]
        for _ in range(12):
            for kernel in kernels:
                kernel()
        print([kernel.runs() for kernel in kernels])
        """,
        *ROTATE,
    )
    assert run.output == "[12, 12]\n"
    fma, copy = run.kernels
    assert (fma.name, fma.method, fma.launches, fma.timed_launches) == (
        "fma_chain<double>",
        "rotation",
        12,
        9,
    )
    assert fma.total_ns == 12 * DURATIONS["fma_chain<double>"]
    assert fma.metrics["flops_fp64"].value == 8_593_080_320
    assert copy.metrics["flops_fp64"].value == 0
    assert copy.metrics["dram_read_bytes"].value == pytest.approx(67.1e6, rel=0.002)
    assert copy.metrics["lts__t_sector_hit_rate.pct"].value == pytest.approx(50, abs=1)
    assert not any(measurement.suspect for measurement in copy.metrics.values())
    assert run.warnings == {}


@pytest.mark.parametrize("mode", ["rotate", "kernel", "auto"])
def test_an_argument_that_predicts_duration_splits_a_shape(profile, mode):
    run = profile(
        """
        import random
        random.seed(1)
        scale = Kernel("scale")
        for step in range(100):
            scale(DURATIONS[random.choice(["copy_coalesced", "copy_coalesced", "fma_chain<double>"])], step)
        """,
        "--replay",
        mode,
    )
    large, small = run.kernels
    assert large.launches + small.launches == 100
    assert large.variant == f"argument byte 8 = {DURATIONS['fma_chain<double>']}"
    assert (large.metrics["flops_fp64"].value, small.metrics["flops_fp64"].value) == (
        8_593_080_320,
        0,
    )
    assert complete(large) and complete(small)
    assert not large.metrics["flops_fp64"].suspect


def test_a_position_that_predicts_duration_splits_a_shape(profile):
    run = profile(
        """
        layer = Kernel("layer")
        for step in range(120):
            set_duration_in_data(layer.cell, DURATIONS["fma_chain<double>" if step % 3 else "copy_coalesced"])
            layer(0)
        """,
        *ROTATE,
    )
    assert [(k.launches, k.metrics["flops_fp64"].value) for k in run.kernels] == [
        (80, 8_593_080_320),
        (40, 0),
    ]


def test_a_step_number_does_not_split_a_shape(profile):
    run = profile("kernel = Kernel('update')\nfor step in range(400): kernel(step=step)", *ROTATE)
    assert run.kernel("update").launches == 400
    assert complete(run.kernel("update"))


@pytest.mark.parametrize("mode", ["rotate", "auto"])
def test_work_that_depends_on_data_is_marked(profile, mode):
    run = profile(
        """
        import random
        random.seed(2)
        search = Kernel("search")
        for step in range(100):
            set_duration_in_data(search.cell, DURATIONS[random.choice(["copy_coalesced", "tensor_fp16"])])
            search(0, step)
        """,
        "--replay",
        mode,
    )
    assert "depends on data" in run.kernel("search").metrics["dram_read_bytes"].suspect


def test_too_few_launches_leave_missing_values_with_the_flag(profile):
    run = profile("kernel = Kernel('brief')\nfor _ in range(4): kernel()", *ROTATE)
    values = run.kernel("brief").metrics
    assert values["flops_fp64"].value is None or values["dram_read_bytes"].value is None
    assert all("--replay kernel" in m.missing for m in values.values() if m.value is None)
    assert "brief" in run.warnings["too-few-launches"]


MANY_KERNELS = """
    kernels = [Kernel(f"big{i}", "tensor_fp16") for i in range(5)] + [Kernel(f"small{i}", "tiny") for i in range(35)]
    for _ in range(20):
        for kernel in kernels:
            kernel()
"""


def test_with_many_kernels_the_effort_goes_where_the_time_is(profile):
    run = profile(MANY_KERNELS, *ROTATE)
    assert {k.name for k in run.kernels if complete(k)} == {f"big{i}" for i in range(5)}
    assert "--all-kernels" in run.warnings["minor-kernel"]


def test_all_kernels_counts_the_minor_ones_too(profile):
    assert sum(map(complete, profile(MANY_KERNELS, *ROTATE, "--all-kernels").kernels)) == 40


def test_up_to_32_kernels_are_all_counted(profile):
    assert sum(map(complete, profile(MANY_KERNELS.replace("35", "27"), *ROTATE).kernels)) == 32


def test_a_kernel_that_appears_late_is_counted(profile):
    run = profile(
        """
        early, late = Kernel("early"), Kernel("late")
        for _ in range(3000): early()
        for _ in range(10): late()
        """,
        *ROTATE,
    )
    assert complete(run.kernel("late"))


def test_a_short_loop_after_a_frameworks_long_start_is_counted(profile):
    # Few candidates: each brings plans forward, which a busy host could make outlast their 0.5 s.
    run = profile(
        """
        allocate(2 << 30)
        for kernel in [Kernel(f"at::candidate{i}") for i in range(2)]:
            for _ in range(1000): kernel()
        loop = [Kernel(f"at::step{i}") for i in range(4)]
        for _ in range(30):
            for kernel in loop: kernel()
        """
    )
    assert all(complete(run.kernel(f"at::step{i}")) for i in range(4))


def test_a_rare_kernel_does_not_hold_up_the_others(profile):
    run = profile(
        """
        common, rare = Kernel("common", "tensor_fp16"), Kernel("rare")
        for step in range(160):
            common()
            if step % 20 == 0: rare()
        """,
        *ROTATE,
    )
    assert all(map(complete, run.kernels))


def test_an_image_with_a_range_missing_is_discarded_whole(profile):
    source = "a, b = Kernel('a'), Kernel('b', 'tensor_fp16')\nfor _ in range(12): a(), b()"
    run = profile(source, *ROTATE, FAKE_LOSE_A_RANGE="1")
    assert not [
        m for kernel in run.kernels for m in kernel.metrics.values() if m.source == "counted"
    ]
    assert "counters-lost" in run.warnings


def test_a_unit_that_the_gpu_lacks_is_missing_and_the_rest_is_counted(profile):
    run = profile("Kernel('k')()", metrics="ctc__rx_bytes_data_user.sum,dram_read_bytes")
    values = run.kernel("k").metrics
    assert "does not have the unit" in values["ctc__rx_bytes_data_user.sum"].missing
    assert values["dram_read_bytes"].value > 0


def test_passes_that_differ_slightly_give_estimates_that_hold_the_mean(profile):
    run = profile(
        """
        import random
        random.seed(1)
        kernel = Kernel("chunks")
        for _ in range(60):
            duration = random.choice([100_000, 108_000])
            set_duration_in_data(kernel.cell, Job(duration, "fma_chain<double>"))
            kernel(0)
        """,
        *ROTATE,
        metrics=None,
    )
    flops = run.kernel("chunks").metrics["flops_fp64"]
    mean = 8_593_080_320 * run.kernel("chunks").mean_ns / DURATIONS["fma_chain<double>"]
    assert abs(flops.value - mean) < flops.error < 0.1 * mean
    assert run.kernel("chunks").bound == "fp64" and flops.estimate and not flops.suspect


@pytest.mark.parametrize("warm_ups", [0, 1])
def test_a_burst_that_begins_at_a_periodic_plan_is_counted(profile, warm_ups):
    def run(before_burst, burst):
        source = f"""
            steady, late = Kernel("steady"), Kernel("late")
            for _ in range({warm_ups}): late()
            for _ in range({before_burst - warm_ups}): steady()
            for _ in range({burst}): late()
            """
        return profile(source, *ROTATE)

    def plans(run):
        (process,) = run.profile.processes
        calls = timeline(run.profile, "launches", process.id)["call_ns"].to_numpy()
        pauses = timeline(run.profile, "pauses", process.id).to_pylist()
        return [int((calls < p["start_ns"]).sum()) for p in pauses if p["reason"] == "supervisor"]

    last_plan = plans(run(500, 0))[-1]
    shifted = run(last_plan - 1, 60)
    assert last_plan in plans(shifted)
    assert complete(shifted.kernel("late"))


def test_a_model_runs_on_while_its_first_plan_is_made(profile):
    run = profile(
        """
        layer = [Kernel(f"at::step{i}") for i in range(20)]
        first, last = Kernel("at::embed"), Kernel("at::loss")
        for _ in range(30):
            for kernel in [first, *layer * 6, last]: kernel()
        """
    )
    (process,) = run.profile.processes
    calls = timeline(run.profile, "launches", process.id)["call_ns"].to_numpy()
    pauses = timeline(run.profile, "pauses", process.id).to_pylist()
    started, counted = (
        min(p["start_ns"] for p in pauses if p["reason"] == reason)
        for reason in ("session", "pass")
    )
    assert 16 <= ((started < calls) & (calls < counted)).sum() <= 123
    assert all(map(complete, run.kernels))
