"""Passes that a kernel skips: pipes that cannot lead, and tensor instructions that it lacks."""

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


DEFAULT = ("--set", "default", "--replay")
TENSOR_WORK = """
    kernels = [Kernel("copy", "copy_float4"), Kernel("chain", "fma_chain<float>")]
    kernels += [Kernel("product", "tensor_fp16")] * {has_product}
    for _ in range({steps}):
        for kernel in kernels:
            kernel()
"""


def passes_of(run):
    return set(run.profile.to_arrow("counts")["pass"].to_pylist())


def tensor_flops(kernel):
    return [kernel.metrics[f"flops_tensor_{kind}"].value for kind in ("fp16", "bf16", "int8")]


@pytest.mark.parametrize(("mode", "steps"), [("rotate", 60), ("rotate", 3000), ("kernel", 1)])
def test_only_mma_sync_takes_the_passes_of_mma_sync(profile, mode, steps):
    mixed = profile(TENSOR_WORK.format(has_product=True, steps=steps), *DEFAULT, mode)
    assert all(map(complete, mixed.kernels)) and not mixed.warnings
    assert tensor_flops(mixed.kernel("product")) == [2 * 16 * 8 * 16 * 2**26, 0, 0]
    assert tensor_flops(mixed.kernel("chain")) == [0, 0, 0]
    every = passes_of(mixed)
    if mode == "rotate":
        launches = counted_launches(mixed)
        assert launches["copy"] == launches["chain"] == launches["product"] - 4

    plain = profile(TENSOR_WORK.format(has_product=False, steps=steps), *DEFAULT, mode)
    assert all(map(complete, plain.kernels)) and not plain.warnings
    assert tensor_flops(plain.kernel("chain")) == [0, 0, 0]
    assert len(every - passes_of(plain)) == 4


@pytest.mark.parametrize("launches", range(10, 27, 4))
def test_tensor_work_that_was_never_reached_is_not_zero(profile, launches):
    source = f"product = Kernel('product', 'tensor_fp16')\nfor _ in range({launches}): product()"
    flops = profile(source, *DEFAULT, "rotate").kernel("product").metrics["flops_tensor_fp16"]
    assert flops.value or flops.missing


@pytest.mark.parametrize(("like", "has_flops"), [("copy_float4", False), ("tensor_fp16", True)])
def test_a_pool_skips_them_too(profile, like, has_flops):
    run = profile(
        f"""
        import random
        random.seed(3)
        kernel = Kernel("at::ragged", {like!r})
        allocate(2 << 30)
        for size in random.sample(range(1000, 9000), 300):
            kernel(50 * size, grid=size)
        """,
        *DEFAULT,
        "auto",
    )
    (function,) = run.profile.functions
    flops = function.metrics["flops_tensor_fp16"]
    assert flops.estimate and (flops.value > 0) == has_flops
    assert len(passes_of(run)) == (17 if has_flops else 13)


@pytest.mark.parametrize("at", range(9, 13))
def test_a_plan_in_the_middle_of_the_deciding_pass_loses_nothing(profile, at):
    run = profile(
        f"""
        kernels = [Kernel(f"copy{{i}}", "copy_float4") for i in range(6)]
        for step in range(40):
            for index, kernel in enumerate(kernels):
                kernel()
                if (step, index) == ({at}, 2):
                    newcomer = Kernel("copy", "copy_float4")
                    for _ in range(3): newcomer()
        """,
        *DEFAULT,
        "rotate",
    )
    assert all(complete(kernel) for kernel in run.kernels if kernel.name != "copy")
    assert len(passes_of(run)) == 13
