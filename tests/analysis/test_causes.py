"""Causes for kernel authors, and the limits of their gains."""

from dataclasses import replace

import numpy as np
import pytest
from chosen import H200, QUIET, analysed, verdict

IDLE = dict.fromkeys(QUIET, 5)
WAITS = {"warp_cycles_per_instruction": 40, "stalled_long_scoreboard": 2, "stalled_barrier": 2}
STRIDED = {
    "global_load_sectors": 800,
    "global_load_sectors_per_request": 32,
    "global_load_used_pct": 25,
}
BUSY_DRAM = QUIET | {"dram_pct": 88, "memory_pct": 88}


def metrics(values, **fields):
    return analysed(values, **fields).kernels[0].metrics


@pytest.mark.parametrize(
    ("values", "fields", "findings"),
    [
        (IDLE | WAITS | {"stalled_long_scoreboard": 24}, {}, {"memory-latency": 2.5}),
        (IDLE | WAITS | {"stalled_barrier": 30}, {}, {"barrier-wait": 3.33}),
        (IDLE | WAITS, {}, {}),
        (BUSY_DRAM | WAITS | {"stalled_long_scoreboard": 36}, {}, {}),
        (IDLE | WAITS | {"stalled_barrier": 30, "tensor_pct": 40}, {}, {}),
        # Too few warps explain the wait.
        (QUIET | WAITS | {"stalled_long_scoreboard": 36}, {"registers": 128}, {"low-occupancy": 4}),
        # A quarter of a wave, with a block on every SM.
        (IDLE, {"grid": (264, 1, 1)}, {"small-grid": 4}),
    ],
)
def test_latency_gets_its_cause(values, fields, findings):
    assert verdict(values, **fields)[1] == findings


def test_double_precision_is_a_finding_only_where_it_is_slow():
    values = IDLE | {"sm_pct": 90, "fp64_pct": 90}
    geforce = replace(H200, attributes=H200.attributes | {"major": 8, "minor": 6})
    assert verdict(values) == ("fp64", {})
    # Until the other units go from 5% to the 90% that they can reach.
    assert verdict(values, device=geforce) == ("fp64", {"double-precision": 18})


@pytest.mark.parametrize(
    ("values", "found"),
    [
        ({"l2_atomic_pct": 0.9, "l2_atomic_busiest_pct": 70}, True),
        ({"l2_atomic_pct": 30, "l2_atomic_busiest_pct": 34}, False),
        ({"global_atomic_sectors": 1e6}, True),
        ({"global_atomic_sectors": 1e3}, False),
    ],
)
def test_contended_atomics_are_not_taken_for_imbalance(values, found):
    findings = verdict(IDLE | {"sm_imbalance": 2} | values)[1]
    assert list(findings) == ["atomic-contention" if found else "imbalance"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("zero", [0.0, np.float64(0)])
def test_a_share_of_no_cycles_gives_no_finding(zero):
    values = IDLE | WAITS | {"warp_cycles_per_instruction": zero}
    assert verdict(values) == ("latency", {})


def test_page_faults_need_no_counters():
    assert verdict({"migration_ns": 750_000}) == (None, {"page-faults": 4})


def test_a_finding_needs_no_bound_where_its_own_counters_are_there():
    assert verdict(STRIDED, mean_ns=None, total_ns=None) == (None, {"uncoalesced-load": 4})


def test_a_gain_stops_at_the_next_limit():
    spilling = {"l1_pct": 34, "memory_pct": 34, "local_sectors": 900, "global_load_sectors": 100}
    gains = [
        verdict(IDLE | spilling | {"issue_pct": issue, "sm_pct": issue})[1]["local-memory"]
        for issue in (5, 50)
    ]
    assert gains == [10, 1.8]


def test_bank_conflicts_gain_only_their_own_turns():
    cycles = 132 * 1e6
    turns = {"shared_wavefronts": 0.2 * cycles, "shared_wavefronts_ideal": 0.04 * cycles}
    feeding = IDLE | turns | {"sm_clock_hz": 1e9, "shared_pct": 80, "l1_pct": 80, "memory_pct": 80}
    assert verdict(feeding) == ("shared", {"bank-conflicts": 1.25})


def test_a_product_that_keeps_the_tensor_pipe_busy_is_not_bound_by_shared_memory():
    busy = QUIET | {"l1_pct": 96, "memory_pct": 96, "shared_pct": 96}
    assert verdict(busy | {"tensor_pct": 94, "sm_pct": 94})[0] == "tensor"
    assert verdict(busy | {"tensor_pct": 60, "sm_pct": 60})[0] == "shared"


@pytest.mark.parametrize(
    "copies", [{"global_load_used_pct": 0}, {"async_copy_requests": 20, "global_load_requests": 25}]
)
def test_asynchronous_copies_are_not_taken_for_scattered_loads(copies):
    (kernel,) = analysed(BUSY_DRAM | STRIDED | copies).kernels
    assert not kernel.findings and "asynchronous" in kernel.metrics["global_load_used_pct"].suspect


def test_loads_of_constants_are_no_fp16_work():
    assert metrics({"flops_fp16": 4e6, "fp16_pct": 0})["flops_fp16"].value == 0
    assert metrics({"flops_fp16": 4e6, "fp16_pct": 0.1})["flops_fp16"].value == 4e6


def test_reads_and_writes_have_their_own_l2_hit_rates():
    lookups = {"read_lookup_hit": 1, "read_lookup_miss": 9, "write_lookup_hit": 10}
    values = {f"lts__t_sectors_op_{kind}.sum": count for kind, count in lookups.items()}
    found = metrics(values | {"lts__t_sectors_op_write_lookup_miss.sum": 0})
    assert [found[f"l2_{way}_hit_pct"].value for way in ("read", "write")] == [10, 100]
