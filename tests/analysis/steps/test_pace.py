"""A step's time is the program's own, and not what counting and tracing add."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from paper_loops import MS, Traced, plain_step_ns, ran

from warplens.analysis.steps import main_stepping
from warplens.model.intervals import covered, covered_ns, union

LOADER = ("/site-packages/torch/utils/data/dataloader.py", "_next_data")


def as_spans(pairs):
    return tuple(np.array(pairs, np.int64).reshape(-1, 2).T)


def loop(host_ms, counted=(), loading_ms=None):
    """27 ms of GPU work, in which each long kernel lets the host queue many short ones."""

    def step(machine, number):
        machine.work((loading_ms or {}).get(number, 0) * 1000)
        for part in "abc":
            (machine.count if number in counted else machine.launch)(f"long {part}", 5000)
            for _ in range(20):
                machine.work(host_ms * 1000 / 60)
                machine.launch("short", 200)
        machine.wait()

    return step


@pytest.mark.parametrize("host_ms", [5, 22, 37, 200])
def test_counting_adds_nothing_to_a_step_or_to_idle_time(host_ms):
    plain, counted = (ran(loop(host_ms, own), 60).profile() for own in ((), range(3, 40)))
    steps = counted.steps
    assert (steps.count, steps.estimate) == (60, None)
    assert steps.step_ns == pytest.approx(plain_step_ns(loop(host_ms)), rel=0.005)
    assert steps.kernel_ns == pytest.approx(27 * MS)
    assert steps.kernel_ns + steps.copy_ns + steps.idle_ns == pytest.approx(steps.step_ns)
    assert sum(idle.ns for idle in steps.idle) == pytest.approx(steps.idle_ns)
    assert counted.processes[0].idle_ns == pytest.approx(plain.processes[0].idle_ns, rel=0.02)


@pytest.mark.parametrize("host_ms", [22, 200])
def test_a_run_that_was_counted_throughout_is_an_estimate_of_what_is_certain(host_ms):
    own, steps = ran(loop(host_ms)).profile().steps, ran(loop(host_ms, range(40))).profile().steps
    assert max(own.idle_ns - 27 * MS, 0) <= steps.idle_ns <= own.idle_ns
    assert "held up every step" in steps.estimate


def test_a_few_undisturbed_steps_are_an_estimate():
    steps = ran(loop(22, set(range(40)) - {20, 21, 22})).profile().steps
    assert "No more than 3 steps in a row" in steps.estimate


@pytest.mark.parametrize("step", [10, 50])
def test_one_long_wait_is_in_the_runs_idle_time_and_not_in_the_step(step):
    own, counted = (ran(loop(22, c, {step: 8000}), 60).profile() for c in ((), range(3, 40)))
    assert counted.processes[0].idle_ns == pytest.approx(own.processes[0].idle_ns, rel=0.1)
    assert counted.steps.step_ns == pytest.approx(plain_step_ns(loop(22)), rel=0.005)


def test_a_wait_that_recurs_is_a_part_of_the_step():
    step = loop(5, loading_ms=dict.fromkeys(range(0, 80, 10), 300))
    assert ran(step, 80).profile().steps.step_ns == pytest.approx(plain_step_ns(step, 80), rel=0.1)


def test_a_host_whose_pace_changes_gives_an_estimate():
    steps = ran(lambda machine, n: loop(60 if n < 50 else 90)(machine, n), 80).profile().steps
    assert "pace changed" in steps.estimate


def test_so_does_one_that_is_fast_in_short_spells():
    spells = ran(lambda machine, n: loop(30 if n % 30 < 8 else 90)(machine, n), 120).profile()
    assert "pace changed" in spells.steps.estimate


@pytest.mark.parametrize("every", [2, 3, 10, 16])
def test_a_wait_that_recurs_is_no_change_of_pace(every):
    step = loop(5, loading_ms=dict.fromkeys(range(0, 80, every), 300))
    assert ran(step, 80).profile().steps.estimate is None


def test_tracing_is_not_charged_to_a_loop_that_reads_values_back():
    def step(machine, _):
        machine.launch("model", 100)
        for _ in range(50):
            machine.launch("norm", 2)
            machine.download()
        machine.launch("update", 100)

    assert ran(step).profile().steps.step_ns == pytest.approx(plain_step_ns(step), rel=0.02)


def test_a_loader_that_catches_up_during_pauses_still_sets_the_pace():
    taken = []

    def step(machine, number):
        """A batch takes 90 ms to make, and the loader works up to four ahead."""
        begun = max(taken[-1][0], taken[-4][1] if number > 3 else 0) if taken else 0
        machine.work(max(begun + 90_000 - machine.now, 0), 7, LOADER)
        taken.append((begun + 90_000, machine.now))
        machine.hold(400_000 * (number in range(2, 20)))
        for name in ("forward", "backward"):
            machine.launch(name, 18_000)
        machine.wait()

    steps = ran(step, 45).profile().steps
    assert steps.step_ns == pytest.approx(90 * MS, rel=0.01)
    assert (steps.idle[0].cause, steps.idle[0].location) == ("data-loading", "/src/program.py:7")


def fed_by_two_workers(held, batch_us=150_000):
    """Each makes every other batch, and begins it when the fourth before it has been taken."""
    ready, taken = [], []

    def step(machine, number):
        begun = max(ready[-2] if number > 1 else 0, taken[-4] if number > 3 else 0)
        ready.append(begun + batch_us)
        machine.work(max(ready[-1] - machine.now, 0), 7, LOADER)
        taken.append(machine.now)
        machine.hold(held.get(number, 0))
        for name in ("forward", "backward"):
            machine.launch(name, 22_000)
        machine.wait()

    return step


@pytest.mark.parametrize("counted_from", [12, 13, 15])
@pytest.mark.parametrize("posted", [6, 9, 10])
def test_steps_that_a_full_queue_fed_are_not_timed(counted_from, posted):
    held = {0: 3_000_000, posted: 3000} | dict.fromkeys(range(counted_from, 36), 200_000)
    steps = ran(fed_by_two_workers(held), 45).profile().steps
    assert steps.step_ns == pytest.approx(75 * MS, rel=0.02)
    assert steps.idle[0].cause == "data-loading"


def test_a_loader_that_keeps_up_except_at_each_epochs_start_does_not_set_the_pace():
    def step(machine, number):
        machine.work(30_000 * (number % 10 in (0, 1)), 7, LOADER)
        for name in ("forward", "backward"):
            machine.launch(name, 22_000)
        machine.wait()

    assert ran(step, 53).profile().steps.step_ns == pytest.approx(50 * MS, rel=0.02)


@pytest.mark.parametrize("us", [[2] * 50, [30, 1, 1, 1, 1] * 10])
def test_tracing_is_not_charged_to_a_loop_that_the_host_limits(us):
    def step(machine, _):
        for number, own in enumerate(us):
            machine.launch(f"kernel {number}", own)
        machine.wait()

    steps = ran(step).profile().steps
    assert steps.step_ns == pytest.approx(plain_step_ns(step), rel=0.02)
    assert steps.step_ns + steps.tracing_ns == pytest.approx(ran(step).now * 1000 / 40, rel=0.01)


def test_a_traced_graphs_late_start_is_not_idle_time():
    def step(machine, _):
        machine.graph([f"node {number % 7}" for number in range(200)], 20)
        machine.download()

    profile = ran(step).profile()
    assert profile.steps.step_ns == pytest.approx(plain_step_ns(step), rel=0.01)
    assert profile.steps.tracing_ns == pytest.approx(400_000, rel=0.05)
    assert "gpu-idle" not in [advice.id for advice in profile.advice]


def test_an_upload_begins_its_step_and_a_wait_ends_it():
    def step(machine, _):
        machine.upload(100, "pageable")
        machine.launch("first", 500)
        machine.launch("second", 500)
        machine.wait()

    steps = ran(step).profile().steps
    assert (steps.copy_ns, steps.kernel_ns) == (10 * MS, MS)


def test_start_up_and_a_later_phase_add_no_idle_time():
    machine = Traced(tracing=False)
    machine.launch("fill", 100)
    for name, count, us in (("train", 100, 400), ("evaluate", 20, 107)):
        machine.work(10**6)
        for _ in range(count):
            machine.launch(name, 100)
            machine.work(us - 8)
    profile = machine.profile(imported=True)
    assert profile.processes[0].idle_ns == pytest.approx(99 * 300_000 + 19 * 7000)
    assert (profile.steps.count, profile.steps.step_ns) == (100, 400_000)
    assert profile.steps.startup_ns == pytest.approx(1000 * MS, rel=0.001)
    assert {f.name: f.step_ns for f in profile.functions} == {
        "train": 1e5,
        "evaluate": 0,
        "fill": 0,
    }


def test_kernels_that_run_once_are_all_start_up():
    def step(machine, number):
        machine.work(1000)
        machine.launch(f"kernel {number}", 100)

    profile = ran(step).profile()
    assert (profile.steps, profile.processes[0].idle_ns) == (None, 0)
    assert {function.step_ns for function in profile.functions} == {None}
    assert main_stepping(profile).typical.kernel_ns == 4 * MS


@pytest.mark.parametrize("name", ["step {}", "iteration", "train_step", "ProfilerStep#{}"])
def test_the_programs_own_marks_decide(name):
    def step(machine, number):
        begun = machine.now
        for _ in range(3):
            machine.launch("sweep", 100)
        machine.range(name.format(number), begun)

    assert ran(step).profile().steps.count == 40
    assert ran(step).profile(without=["ranges"]).steps.count == 120


def test_the_first_releases_pauses_are_inferred():
    steps = ran(loop(22, range(3, 20))).profile(without=["pauses", "calls"]).steps
    assert steps.step_ns == pytest.approx(plain_step_ns(loop(22)), rel=0.01)


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 20))), st.integers(-5, 80))
def test_the_time_that_spans_cover(spans, time):
    pairs = [(start, start + length) for start, length in spans]
    ticks = {tick for pair in pairs for tick in range(*pair)}
    assert covered_ns(*as_spans(pairs)) == len(ticks)
    assert covered(union(*as_spans(pairs)), *as_spans([(-5, time)])) == sum(t < time for t in ticks)


def test_a_program_that_sleeps_is_told_so_while_it_is_counted(profile):
    source = """
        import time
        tick = Kernel("tick")
        for _ in range(60): tick(), time.sleep(0.02)
    """
    run = profile(source, "--replay", "rotate", FAKE_REAL_TIME="1")
    assert run.profile.processes[0].held_ns
    assert run.profile.processes[0].idle_ns > 1000 * MS
    assert run.profile.advice[0].id == "gpu-idle"
    assert run.profile.steps.step_ns >= 20 * MS
    assert run.profile.steps.idle[0].cause == "host-code"
    assert run.profile.steps.idle[0].location.endswith("program.py:6")


def test_what_sets_each_variant_of_a_benchmark_up_gets_no_advice():
    def variant(machine, number):
        machine.work(3000)
        machine.upload(4, "pageable")
        machine.upload(4, "pageable")
        for _ in range(50):
            machine.launch(f"variant {number}", 20)
        machine.wait()

    profile = ran(variant, 8).profile()
    assert (profile.steps, profile.advice) == (None, [])


def test_the_whole_of_a_launch_call_that_was_held_is_a_pause():
    def step(machine, _):
        machine.tables["pauses"].append(
            {"start_ns": round(machine.now + 100) * 1000, "duration_ns": MS, "reason": "pass"}
        )
        machine.block("cuLaunchKernel", "launch", 1200)
        machine.launch("sweep", 500)
        machine.wait()

    assert ran(step).profile().steps.idle_ns < 30_000
