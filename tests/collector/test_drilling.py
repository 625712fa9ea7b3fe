"""The quick set counts a pipe only where it may be the busiest unit."""

import pytest
from conftest import complete

QUICK = ("--set", "quick", "--replay", "rotate")
LOOP = """
    kernels = [Kernel(name, name) for name in DURATIONS]
    for _ in range({steps}):
        for kernel in kernels:
            kernel()
"""


def counted_launches(run):
    return {kernel.name: kernel.launches - kernel.timed_launches for kernel in run.kernels}


@pytest.mark.parametrize("steps", [20, 400])
def test_skipping_pipes_changes_no_verdict(profile, steps):
    def verdicts(run):
        assert all(map(complete, run.kernels)) and not run.warnings
        return {k.name: (k.bound, [(f.id, f.speedup) for f in k.findings]) for k in run.kernels}

    whole = profile(LOOP.format(steps=steps), *QUICK, "--all-kernels")
    assert set(counted_launches(whole).values()) == {4}
    expected = verdicts(whole)
    drilled = profile(LOOP.format(steps=steps), *QUICK)
    assert verdicts(drilled) == expected
    launches = counted_launches(drilled)
    assert (launches["copy_float4"], launches["tensor_fp16"]) == (2, 2)
    assert (launches["fma_chain<double>"], launches["fma_chain<float>"]) == (4, 4)
    assert drilled.kernel("fma_chain<double>").bound == "fp64"
    skipped = drilled.kernel("copy_float4").metrics["fp64_pct"]
    assert skipped.value is None and "--all-kernels" in skipped.missing


def test_a_pipe_that_is_named_is_counted(profile):
    run = profile(LOOP.format(steps=20), *QUICK, "--metrics", "fp64_pct")
    assert run.kernel("copy_float4").metrics["fp64_pct"].value == 0


def test_passes_that_no_kernel_needs_are_never_opened(profile):
    run = profile("copy = Kernel('copy', 'copy_float4')\nfor _ in range(3000): copy()", *QUICK)
    assert set(run.profile.to_arrow("counts")["pass"].to_pylist()) == {0, 1}
    assert run.kernel("copy").bound == "dram"


@pytest.mark.parametrize("launches", range(5, 11))
def test_a_pipe_that_was_never_reached_gives_no_other_unit_the_bound(profile, launches):
    source = f"chain = Kernel('chain', 'fma_chain<double>')\nfor _ in range({launches}): chain()"
    assert profile(source, *QUICK).kernel("chain").bound in ("fp64", None)
