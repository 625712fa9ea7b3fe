"""Advice and diffs on real recordings, against what their cures gained with no profiler."""

import pytest
from conftest import DATA, cli

import warplens


def recorded(name):
    return DATA / f"field/{name}.warplens"


@pytest.mark.parametrize(
    ("name", "id", "line", "timed"),
    [
        ("oversized-shared", "low-occupancy", "kernels.cu:78", 1.37),
        ("channels-first", "memory-layout", "in_torch.py:56", 1.94),
        ("fp32-training", "tensor-cores-unused", "in_torch.py:33", 4.17),
        ("array-of-structs", "uncoalesced-load", "kernels.cu:14", 2.69),
        ("naive-transpose", "uncoalesced-store", "kernels.cu:34", 6.92),
        ("indexed-array", "local-memory", "kernels.cu:98", 7.99),
        ("global-histogram", "atomic-contention", "kernels.cu:148", 17.77),
        ("label-propagation", "gather-scatter", "fresh_torch.py:105", 7.96),
        ("adam", "unfused-optimizer", "in_torch.py:138", 1.53),
        ("managed", "page-faults", "kernels.cu:208", 1.39),
    ],
)
def test_the_first_advice_has_the_cause_the_line_and_the_gain(name, id, line, timed):
    first, *_ = warplens.open(recorded(name)).advice
    assert (first.id, first.location.rpartition("/")[2]) == (id, line)
    assert first.speedup == pytest.approx(timed, rel=0.25)


def test_a_traced_graphs_late_start_is_no_limit_of_the_host():
    first, *_ = warplens.open(recorded("short-graph")).advice
    assert first.id == "short-kernels" and first.speedup > 4 and "host is" not in first.message


def test_a_wait_in_no_cuda_call_is_not_taken_for_the_hosts_own_work():
    first, *_ = warplens.open(recorded("unjitted")).advice
    assert first.id == "fusible-kernels" and first.speedup > 2.5 and "host is" not in first.message


def test_values_that_a_librarys_thread_fetches_are_charged_to_the_line_that_asks():
    """The step also ends with a wait on another line, before a launch of the same function."""
    profile = warplens.open(recorded("syncing-jax"))
    (first, *_), (advice,) = profile.steps.idle, profile.advice
    assert (first.cause, first.location.rpartition("/")[2]) == ("host-sync", "jax_loop.py:46")
    assert first.ns > 0.9 * profile.steps.idle_ns
    assert (advice.cause, advice.location) == (first.cause, first.location)


def test_an_autotuners_trials_do_not_cost_a_function_its_verdict():
    functions = warplens.open(recorded("tuned-jax")).functions
    (tuned,) = (function for function in functions if function.name.endswith("dot_general_8"))
    assert sum(kernel.total_ns for kernel in tuned.kernels if kernel.method) < tuned.total_ns / 2
    assert tuned.bound == "tensor" and tuned.metrics["dram_pct"].value == pytest.approx(25, abs=1)


def test_an_autotuners_trials_are_no_steps_even_where_they_outnumber_them():
    steps = warplens.open(recorded("recompiling-jax")).steps
    assert steps.count in (29, 30) and steps.idle[0].cause == "compiling"
    assert steps.step_ns == pytest.approx(50.6e6, rel=0.05)  # by the program's own timer


def test_a_resnet_is_told_about_its_loader_and_then_its_layout():
    first, second, *_ = warplens.open(recorded("resnet")).advice
    assert (first.cause, second.id) == ("data-loading", "memory-layout")


def test_the_diff_of_tf32_leads_with_the_products_and_their_counters():
    before, after = recorded("transformer"), recorded("transformer-tf32")
    done = cli("diff", before, after, "--fail-on", "step>5%")
    step, _, _, largest, *rest = done.stdout.splitlines()
    assert done.returncode == 0 and "faster" in step
    assert "replaced" in largest and "sgemm" in largest
    assert any("bound issue -> tensor" in line for line in rest)
    assert cli("diff", after, before, "--fail-on", "step>5%").returncode == 1
