"""Packing metrics into passes, and evaluating them on counters recorded on an H200."""

import ctypes

import pytest
from conftest import DURATIONS, TESTS

from warplens.metrics.passes import DURATION, SASS_INSTRUCTIONS, plan_passes
from warplens.metrics.request import split_list
from warplens.metrics.tensor_ops import WITNESSES, ran_no_mma_sync
from warplens.nvidia.calls import bind
from warplens.nvidia.config import CounterConfig, join_ranges
from warplens.record.decode.counts import Count, doubts, measure

METRICS = (TESTS.parent / "benchmarks/workloads/metrics.txt").read_text().split()
SASS = "smsp__sass_thread_inst_executed_op_dfma_pred_on.sum"


@pytest.fixture(scope="module")
def plan(gh100):
    return plan_passes(gh100, [*METRICS, SASS])


def test_every_pass_is_a_single_pass_with_a_check_of_its_work(plan, gh100):
    assert len(plan.passes) <= 19
    assert [one.metrics[0] for one in plan.passes] == [DURATION] * (len(plan.passes) - 1) + [
        SASS_INSTRUCTIONS
    ]
    passes_in = bind(
        ctypes.CDLL(str(gh100.library_path)),
        "NVPW_Config_GetNumPasses_V2",
        config=ctypes.c_char_p,
        count=ctypes.c_size_t,
    )
    assert {passes_in(config=one.config).count for one in plan.passes} == {1}


def test_a_ratio_stays_in_one_pass_where_it_fits(plan, gh100):
    spread = [part for part, homes in plan.homes.items() if len(homes) > 1]
    assert "lts__t_sector_hit_rate.pct" in spread
    fitting = {part for part in spread if CounterConfig(gh100).fits(gh100.raw_counters(part))}
    # Neither a count nor stalls for each instruction have a limit that joining could break.
    assert all(part.endswith((".sum", "_per_issue_active.ratio")) for part in fitting)


def test_a_few_stalls_keep_their_divisor(gh100):
    stalls = [name for name in METRICS if "stalled" in name][:4]
    assert {len(homes) for homes in plan_passes(gh100, stalls).homes.values()} == {1}


def test_most_kernels_need_only_some_of_the_passes(gh100):
    plan = plan_passes(gh100, METRICS)
    needed = len(plan.passes) - len(plan.optional_passes)
    assert needed <= 13 and len(plan.passes) <= 17
    assert plan.optional_passes == set(range(needed, len(plan.passes)))
    assert plan.witness_pass < needed - 1 and len(plan.cache_passes) == 3


def test_one_tensor_format_is_counted_outright(gh100):
    plan = plan_passes(gh100, ["sm__ops_path_tensor_src_bf16_dst_fp32.sum"])
    assert (len(plan.passes), plan.optional_passes, plan.witness_pass) == (1, set(), None)


@pytest.mark.parametrize("kernel", DURATIONS)
def test_without_the_optional_passes_a_value_is_right_or_missing(plan, gh100, recording, kernel):
    counts = samples_of(plan, recording, list(DURATIONS).index(kernel))
    whole = measure(plan, counts, {}, "why")
    fewer = measure(plan, {i: counts[i] for i in counts.keys() - plan.optional_passes}, {}, "why")
    missing = {name for name in METRICS if fewer[name].missing}
    assert missing == (
        {m for m in METRICS if "ops_path" in m} if kernel == "tensor_fp16" else set()
    )
    for name in set(METRICS) - missing:
        assert fewer[name].value == pytest.approx(whole[name].value)


@pytest.mark.parametrize(
    ("floats", "integers", "wgmma", "hfma2", "is_free"),
    [
        (0, 0, 0, 0, True),
        (13, 0, 8, 5, True),
        (0, 8, 8, 0, True),
        (9, 0, 8, 0, False),
        (0, 8, 0, 0, False),
        (8, 8, 8, 0, False),
    ],
)
def test_the_witnesses_account_for_every_instruction(floats, integers, wgmma, hfma2, is_free):
    values = dict(zip(WITNESSES, (floats, integers, wgmma, hfma2), strict=True))
    assert ran_no_mma_sync(values) is is_free
    del values[WITNESSES[1]]
    assert not ran_no_mma_sync(values)


def samples_of(plan, image, index):
    return {
        number: Count(
            0,
            number,
            True,
            dict(zip(one.metrics, plan.chip.evaluate(image, one.metrics)[index], strict=True)),
            lambda: image,
            index,
        )
        for number, one in enumerate(plan.passes)
    }


@pytest.mark.parametrize("kernel", ["copy_float4", "tensor_fp16", "bank_conflict32"])
def test_parts_put_together_equal_nvidias_own_value(plan, gh100, recording, kernel):
    index = list(DURATIONS).index(kernel)
    ours = measure(plan, samples_of(plan, recording, index), {}, "")
    assert [ours[name].value for name in METRICS] == pytest.approx(
        gh100.evaluate(recording, METRICS)[index]
    )


def test_a_throughput_with_a_pass_missing_has_no_value(plan, recording):
    name = "sm__throughput.avg.pct_of_peak_sustained_elapsed"
    samples = samples_of(plan, recording, 0)
    del samples[plan.homes[plan.parts[name][-1]][0]]
    measurement = measure(plan, samples, {}, "why")[name]
    assert (measurement.value, measurement.missing) == (None, "why")


def test_only_values_from_a_pass_that_saw_other_work_are_suspect(plan, recording):
    samples = samples_of(plan, recording, 0)
    samples[len(samples) - 1] = samples_of(plan, recording, list(DURATIONS).index("divergent"))[
        len(samples) - 1
    ]
    values = measure(plan, samples, doubts(samples, DURATIONS["copy_coalesced"]), "")
    assert [name for name, measurement in values.items() if measurement.suspect] == [SASS]


def test_joining_averages_a_counter_that_several_passes_hold(plan, gh100, recording):
    (joined,) = gh100.evaluate(
        join_ranges(gh100, plan.passes[0].prefix, [(recording, i) for i in range(3)]), [DURATION]
    )
    assert joined[0] == pytest.approx(sum(list(DURATIONS.values())[:3]) / 3, abs=1)


def test_a_list_may_be_pasted_from_a_file():
    pasted = "\ufeffa__b.sum,\r\n c__d.avg \r\nregex:x{1,2},regex:[a,b]\n"
    assert split_list([pasted]) == ["a__b.sum", "c__d.avg", "regex:x{1,2}", "regex:[a,b]"]
