"""A model's session of counters begins while the program is busy on the host."""

import pytest
from conftest import complete

SET_UP = """
    import time
    def until(condition, seconds=30):
        for _ in range(20 * seconds):
            if condition(): break
            time.sleep(0.05)
    weights = allocate(2 << 30)
    for _ in range(100): set_duration_in_data(weights, 0)
"""
HEAD_START = f"""{SET_UP}
    until(cuda.fakeSessionRoom)
    print(cuda.fakeSessionRoom())
"""


def loop(layers):
    return f"""
    layers = [Kernel(f"at::layer{{i}}", "fma_chain<double>") for i in range({layers})]
    rooms = set()
    for _ in range(150):
        for layer in layers:
            layer()
            rooms.add(cuda.fakeSessionRoom())
    print(cuda.fakeSessionsBegun(), sorted(rooms - {{0}}))
"""


def flops(run):
    return {kernel.metrics["flops_fp64"].value for kernel in run.kernels if complete(kernel)}


def test_a_model_is_counted_in_the_session_that_began_while_it_waited(profile):
    run = profile(HEAD_START + loop(40))
    assert run.output == "64\n1 [64]\n"
    assert flops(run) == {8_593_080_320}
    first_launch = min(run.profile.to_arrow("launches")["call_ns"].to_pylist())
    pauses = run.profile.to_arrow("pauses").to_pylist()
    assert all(one["start_ns"] > first_launch for one in pauses if one["reason"] == "session")


def test_a_small_loop_gets_a_session_of_its_own_size(profile):
    run = profile(HEAD_START + loop(3))
    assert run.output == "64\n2 [4, 64]\n"
    assert flops(run) == {8_593_080_320}


def test_another_process_of_the_run_gets_the_counters(profile):
    run = profile(
        f"""{HEAD_START}
    import subprocess, sys
    subprocess.run([sys.executable, "-S", "-c", "from gpu import *; start()"], check=True)
    until(lambda: not cuda.fakeSessionRoom(), seconds=5)
    print(cuda.fakeSessionRoom(), cuda.fakeSessionsBegun())
        """
    )
    assert run.output == "64\n0 1\n"


def test_a_session_that_stays_unused_is_given_back(profile):
    source = f"{HEAD_START}    until(lambda: not cuda.fakeSessionRoom()){loop(40)}"
    run = profile(source)
    assert run.output == "64\n2 [64]\n"
    assert flops(run) == {8_593_080_320}


@pytest.mark.parametrize(
    ("source", "flags"),
    [
        ("\n    import time\n    allocate()", []),
        (SET_UP, ["--budget", "1"]),
        (SET_UP, ["-k", "at::layer0"]),
        (f"{SET_UP}    Kernel('at::endless', role=WAITS_FOR_PARTNER)()", ["--wait", "0.2"]),
    ],
)
def test_other_programs_hold_no_counters_meanwhile(profile, source, flags):
    run = profile(f"{source}\n    time.sleep(2)\n    print(cuda.fakeSessionsBegun())", *flags)
    assert run.output == "0\n"


def test_a_session_that_fails_to_begin_early_still_leaves_the_other_route(profile):
    run = profile(f"{SET_UP}    time.sleep(2){loop(3)}", FAKE_FAIL="cuptiProfilerBeginSession 27")
    assert flops(run) == {8_593_080_320}
    assert "slow-counters" in run.warnings
