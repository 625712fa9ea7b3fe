"""The checks of test_measure_on_gpu.py. They share a process, as PyTorch is slow to import."""

import os
import sys
import time
import traceback

from pytest import approx, raises

N = 1 << 24
SIDE = 4096


def only(profile):
    (kernel,) = profile.kernels
    assert kernel.launches == 1 and not kernel.uncounted, profile.warnings
    return {name: m.value for name, m in kernel.metrics.items()}


def doubles_an_array(function):
    import warplens

    values = only(warplens.measure(function, ["dram_read_bytes", "flops_fp32"], cache="cold"))
    assert values["dram_read_bytes"] == approx(4 * N, rel=0.01), values
    assert values["flops_fp32"] == N, values


def pytorch():
    global tl  # Triton looks names up among a kernel's globals.
    import torch
    import triton
    import triton.language as tl

    x = torch.randn(SIDE, SIDE, device="cuda", dtype=torch.bfloat16)
    data = torch.rand(N, device="cuda")
    x @ x
    import warplens

    def product():
        found = only(warplens.measure(lambda: x @ x, metrics=["flops_tensor_bf16"]))
        assert found["flops_tensor_bf16"] == approx(2 * SIDE**3, rel=0.01), found

    def default_set():
        profile = warplens.measure(lambda: x @ x)
        missing = {
            n: m.missing
            for n, m in profile.kernels[0].metrics.items()
            if "__" in n and m.value is None
        }
        assert not missing and profile.kernels[0].bound == "tensor", (missing, profile.warnings)
        assert only(profile)["flops_tensor_bf16"] == approx(2 * SIDE**3, rel=0.01)

    def elementwise():
        doubles_an_array(lambda: data * 1.5)

    def triton_kernel():
        @triton.jit
        def scale(pointer):
            offsets = tl.program_id(0) * 1024 + tl.arange(0, 1024)
            tl.store(pointer + offsets, tl.load(pointer + offsets) * 0.999)

        doubles_an_array(lambda: scale[(N // 1024,)](data))

    def cache():
        small = data[: 1 << 20]
        warm, cold = (
            only(warplens.measure(lambda: small * 2, "dram_read_bytes", cache=state))[
                "dram_read_bytes"
            ]
            for state in ("warm", "cold")
        )
        assert warm < 0.1 * cold and cold == approx(4 << 20, rel=0.03), (warm, cold)

    def many_launches():
        small = data[: 1 << 20]
        profile = warplens.measure(lambda: [small.neg_(), *(small.mul_(1) for _ in range(60))])
        for kernel in profile.kernels:
            assert kernel.metrics["dram_read_bytes"].value < 1e6, kernel

    def exception():
        calls = iter(range(10))
        with raises(StopIteration):
            warplens.measure(lambda: (x @ x, next(calls)))
        product()

    def blocks():
        layer = torch.nn.Linear(SIDE, SIDE, bias=False, device="cuda", dtype=torch.bfloat16)
        with warplens.profile(operators=True) as counted:
            for _ in range(80):
                layer(x).sum().backward()
        assert counted.kernels[0].metrics["flops_tensor_bf16"].value == approx(
            2 * SIDE**3, rel=0.01
        ), counted.warnings
        assert any(counted.to_arrow("operators")["backward"].to_pylist())
        with warplens.profile(sample=True) as sampled:
            for _ in range(1000):
                x @ x
        assert sampled.kernels[0].metrics["tensor_active_pct"].value > 80, sampled.warnings

    def source_lines():
        for _ in range(2):
            profile = warplens.measure(lambda: data * 1.5, "flops_fp32", source=True)
            assert only(profile)["flops_fp32"] == N
            metrics = set(profile.to_arrow("instructions")["metric"].to_pylist())
            assert "smsp__sass_sectors_mem_global" in metrics, profile.warnings
            has_stalls = any("pcsamp" in metric for metric in metrics)
            said = {warning.id: warning.message for warning in profile.warnings}
            assert has_stalls or "could not place" in said["source-incomplete"], said
        profile = warplens.measure(lambda: data * 1.5, source=True)
        assert not {"launches-lost", "calls-differ"} & {w.id for w in profile.warnings}

    def torch_profiler_before_and_after():
        for _ in range(2):
            with torch.profiler.profile(
                activities=[torch.profiler.ProfilerActivity.CUDA]
            ) as theirs:
                x @ x
                torch.cuda.synchronize()
            times = [event.device_time for event in theirs.events() if event.device_time]
            assert times and 100 < max(times) < 1000, times
            product()

    def torch_profiler_just_before_exit():
        with torch.profiler.profile() as theirs:
            x @ x
        assert theirs.events()

    return [
        product,
        default_set,
        elementwise,
        triton_kernel,
        cache,
        many_launches,
        exception,
        blocks,
        source_lines,
        torch_profiler_before_and_after,
        torch_profiler_just_before_exit,
    ]


def others():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

    def cupy_kernel():
        import cupy

        data = cupy.ones(N, cupy.float32)
        doubles_an_array(lambda: data * cupy.float32(1.5))

    def numba_kernel():
        import numpy as np

        np.row_stack = np.vstack  # NumPy 2.5 dropped it, and numba-cuda still needs it.
        from numba import cuda

        @cuda.jit
        def scale(values, factor):
            values[cuda.grid(1)] *= factor

        data = cuda.to_device(np.ones(N, np.float32))
        doubles_an_array(lambda: scale[N // 256, 256](data, np.float32(0.999)))

    def jax_kernel():
        import jax

        data, scale = jax.numpy.ones(N, "float32"), jax.jit(lambda values: values * 1.5)
        doubles_an_array(lambda: scale(data).block_until_ready())

    return [jax_kernel, cupy_kernel, numba_kernel]


if __name__ == "__main__":
    failures = 0
    for check in globals()[sys.argv[1]]():
        started = time.perf_counter()
        try:
            check()
        except BaseException:
            failures += 1
            traceback.print_exc(limit=-2, file=sys.stdout)
        print(f"{check.__name__}: {time.perf_counter() - started:.2f} s", flush=True)
    sys.exit(failures)
