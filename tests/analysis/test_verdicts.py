"""Bounds, findings, doubts and advice, on kernels with chosen values."""

import pytest
from chosen import QUIET, analysed, verdict
from conftest import DATA
from readings import check_known

import warplens
from warplens.model.profile import Device, Transfers


def test_a_real_profile_gives_the_right_readings():
    check_known(warplens.open(DATA / "format-1.warplens"))


@pytest.mark.parametrize(
    ("values", "bound"),
    [
        ({}, None),
        (QUIET, "latency"),
        (QUIET | {"dram_pct": 82, "memory_pct": 82, "l2_pct": 89}, "dram"),
        (QUIET | {"dram_pct": 15, "memory_pct": 80, "l2_pct": 85}, "l2"),
        ({"sm_pct": 19, "memory_pct": 89, "l2_pct": 86}, None),
        (QUIET | {"l1_pct": 90, "memory_pct": 90, "shared_pct": 10}, "l1"),
        (QUIET | {"l1_pct": 90, "memory_pct": 90, "shared_pct": 88}, "shared"),
        (QUIET | {"fp16_pct": 70, "sm_pct": 70}, "fp16"),
        ({"dram_pct": 20}, None),
        (QUIET | {"sm_pct": 95}, None),
        (QUIET | {"sm_pct": 95, "fp32_pct": 5, "fp64_pct": 0, "tensor_pct": 0}, "issue"),
        ({"sm_pct": 95, "memory_pct": 65, "dram_pct": 65}, None),
    ],
)
def test_the_bound_is_the_busiest_unit_and_is_not_guessed(values, bound):
    assert verdict(values) == (bound, {})


STRIDED = {
    "global_load_sectors": 800,
    "global_load_sectors_per_request": 32,
    "global_load_used_pct": 12.5,
}
BUSY_DRAM = QUIET | {"dram_pct": 90, "memory_pct": 90}


@pytest.mark.parametrize(
    ("values", "fields", "findings"),
    [
        (BUSY_DRAM | STRIDED | {"dram_read_bytes": 800 * 32}, {}, {"uncoalesced-load": 4.5}),
        # L1 absorbs the waste, so DRAM moves only what is used.
        (BUSY_DRAM | STRIDED | {"dram_read_bytes": 100 * 32}, {}, {}),
        # A whole warp reads one value.
        (BUSY_DRAM | STRIDED | {"global_load_sectors_per_request": 1}, {}, {}),
        (
            BUSY_DRAM | {"local_sectors": 600, "global_load_sectors": 200},
            {},
            {"local-memory": 4},
        ),
        (BUSY_DRAM | {"threads_per_instruction": 4}, {}, {}),
        (QUIET | {"threads_per_instruction": 4}, {}, {"divergence": 4.5}),
        (QUIET | {"sm_imbalance": 4}, {"grid": (33, 1, 1)}, {"small-grid": 4.5}),
        (
            QUIET | {"sm_active_pct": 55, "sm_imbalance": 1.8},
            {"grid": (1100, 1, 1)},
            {"tail-wave": 1.82},
        ),
        (QUIET | {"sm_active_pct": 98}, {"grid": (1100, 1, 1)}, {}),
        (QUIET | {"sm_imbalance": 2}, {}, {"imbalance": 2}),
        (QUIET, {"registers": 128}, {"low-occupancy": 4}),
        (
            dict.fromkeys(QUIET, 1) | {"sm_imbalance": 132},
            {"grid": (1, 1, 1), "mean_ns": 12_000},
            {"small-grid": 4},
        ),
        (QUIET | {"tensor_active_pct": 40}, {"registers": 128}, {}),
        (BUSY_DRAM, {"registers": 128}, {}),
    ],
)
def test_a_cause_is_found_only_under_a_bound_that_it_explains(values, fields, findings):
    assert verdict(values, **fields)[1] == findings


def test_no_finding_rests_on_a_suspect_value():
    values = QUIET | {"threads_per_instruction": 4}
    assert verdict(values, suspect=["threads_per_instruction"]) == ("latency", {})
    assert verdict(values, suspect=values) == (None, {})


def test_an_impossible_value_is_kept_and_taints_what_is_derived_from_it():
    metrics = analysed({"lts__t_sector_hit_rate.pct": 101.7}).kernels[0].metrics
    assert metrics["l2_hit_pct"].value == 101.7
    assert "above 100" in metrics["l2_hit_pct"].suspect


def test_volta_tensor_work_is_an_estimate_and_unmeasured_work_is_not_zero():
    values = {"sm__inst_executed_pipe_tensor.sum": 1000}
    volta = analysed(values, device=Device(index=0, name="V100", chip="GV100")).kernels[0].metrics
    assert volta["flops_tensor_fp16"].value == 512_000
    assert volta["flops_tensor_fp16"].estimate
    assert "flops_tensor_fp16" not in analysed(values).kernels[0].metrics


def test_advice_is_ranked_by_the_gain_to_the_whole_program():
    copies = [Transfers(kind="host-to-device", count=100, bytes=10**9, total_ns=3 * 10**8)]
    process = {"busy_ns": 4 * 10**8, "idle_ns": 6 * 10**8, "transfers": copies}
    advice = analysed(QUIET | {"sm_imbalance": 2}, process=process).advice
    assert [(finding.id, finding.speedup) for finding in advice] == [
        ("gpu-idle", 2.5),
        ("copies", 1.43),
        ("imbalance", 1.05),
    ]


def test_a_healthy_program_gets_no_advice():
    assert analysed(BUSY_DRAM, process={"busy_ns": 10**8, "idle_ns": 10**6}).advice == []


def gains(profile):
    return {finding.id: finding.speedup for finding in profile.advice}


def test_copies_that_kernels_hide_get_no_advice():
    copies = [Transfers(kind="host-to-device", count=100, bytes=10**9, total_ns=9 * 10**7)]
    assert not analysed(BUSY_DRAM, process={"busy_ns": 10**8, "transfers": copies}).advice


def test_kernels_that_overlap_gain_no_more_than_one_of_them_does():
    values = QUIET | {"threads_per_instruction": 16}
    assert gains(analysed(values, process={"busy_ns": 10**8 // 8})) == {"divergence": 2}


def test_small_grids_that_run_side_by_side_are_not_worth_changing():
    alone, together = (
        analysed(QUIET, grid=(16, 1, 1), process={"busy_ns": 10**8 // at_once})
        for at_once in (1, 8)
    )
    assert (gains(alone), gains(together)) == ({"small-grid": 4.5}, {})


def test_fusing_short_kernels_saves_only_their_fixed_cost():
    profile = analysed(QUIET, launches=10_000, mean_ns=5000, total_ns=5e7)
    assert gains(profile) == {"short-kernels": round(5 / 3, 2)}


@pytest.mark.parametrize(
    ("carveout", "registers", "blocks", "cause"),
    [(65536, 32, 1, "shared memory"), (102400, 128, 2, "registers"), (0, 128, 5, "registers")],
)
def test_shared_memory_limits_blocks_by_what_was_set_aside(carveout, registers, blocks, cause):
    fields = {"static_shared_bytes": 40_000, "shared_carveout_bytes": carveout}
    (kernel,) = analysed(QUIET, registers=registers, **fields).kernels
    assert kernel.metrics["block_limit_shared"].value == blocks
    assert f"by {cause}" in kernel.findings[0].message


@pytest.mark.parametrize(
    ("ns", "stored", "marks"),
    [(900, 4, (True, False)), (3000, 4, (False, True)), (3000, 15_000, (False, False))],
)
def test_l2_traffic_that_is_not_the_kernels_own_is_marked(ns, stored, marks):
    traffic = {"l2_bytes": 1.4e6, "global_load_sectors": 0, "global_store_sectors": stored}
    found = analysed(QUIET | traffic, mean_ns=ns).kernels[0]
    load = found.metrics["memory_pct"]
    assert (bool(load.suspect), bool(load.estimate)) == marks
    assert bool(found.metrics["l2_bytes"].suspect) == any(marks) and found.bound
