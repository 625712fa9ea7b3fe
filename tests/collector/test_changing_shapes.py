"""Functions whose shapes keep changing, and programs with more kernels than a budget covers."""

import itertools
import random

import pytest
from conftest import DURATIONS, complete

FLOPS_PER_NS = 8_593_080_320 / DURATIONS["fma_chain<double>"]


def function(run, name):
    (found,) = (own for own in run.profile.functions if own.name == name)
    return found


@pytest.mark.parametrize("grid_follows", [True, False])
def test_random_sizes_get_their_totals_inside_the_error_bars(profile, grid_follows):
    run = profile(
        f"""
        import random
        random.seed(3)
        fma = Kernel("at::fma", "fma_chain<double>")
        allocate(2 << 30)
        for size in random.sample(range(1000, 9000), 100):
            fma(50 * size, grid=size if {grid_follows} else random.randrange(1000, 9000))
        """
    )
    total_ns = 50 * sum(random.Random(3).sample(range(1000, 9000), 100))
    fma = function(run, "at::fma")
    flops = fma.metrics["flops_fp64"]
    assert (fma.launches, fma.total_ns) == (100, pytest.approx(total_ns, rel=0.02))
    assert flops.estimate and flops.error < 0.1 * flops.value
    assert abs(100 * flops.value - FLOPS_PER_NS * total_ns) <= 100 * flops.error


def test_a_function_that_does_unlike_work_is_split_by_size(profile):
    run = profile(
        """
        import random
        random.seed(4)
        gemm = Kernel("at::gemm")
        allocate(2 << 30)
        for _ in range(200):
            large, small = random.randrange(5000, 9000), random.randrange(100, 300)
            gemm(Job(50 * large, "fma_chain<double>"), grid=large)
            gemm(Job(500 * small, "copy_float4"), grid=small)
        """,
        *("--set", "quick"),
    )
    gemm = function(run, "at::gemm")
    assert set(gemm.bounds) == {"fp64", "dram"}
    assert gemm.metrics["dram_pct"].error and not gemm.metrics["sm_clock_hz"].error


MODEL = """
    allocate(2 << 30)
    layers = [Kernel(f"at::layer{i}", Job(400_000 - 5000 * i, "tensor_fp16")) for i in range(70)]
    for _ in range(60):
        for layer in layers: layer()
"""


def passes_opened(run):
    sequence = run.profile.to_arrow("launches")["sequence"].to_pylist()
    counts = sorted(run.profile.to_arrow("counts").to_pylist(), key=lambda c: sequence[c["launch"]])
    return [number for number, _ in itertools.groupby(count["pass"] for count in counts)]


def test_a_model_gets_verdicts_for_most_of_its_time_and_each_pass_is_opened_once(profile):
    run = profile(MODEL, metrics=None)
    judged = sum(own.total_ns for own in run.profile.functions if own.bound)
    assert judged > 0.9 * sum(kernel.total_ns for kernel in run.kernels)
    opened = passes_opened(run)
    assert "--all-kernels" in run.kernel("at::layer69").uncounted
    assert len(opened) == len(set(opened)) > 4


@pytest.mark.parametrize(("each_ns", "is_large"), [(8_000, False), (100_000, True)])
def test_detail_passes_are_opened_again_only_for_a_large_kernel_that_missed_them(
    profile, each_ns, is_large
):
    source = f"""
        allocate(2 << 30)
        layers = [Kernel(f"at::layer{{i}}", Job(400_000 - 5000 * i, "tensor_fp16")) for i in range(70)]
        absent = Kernel("at::absent", Job({each_ns}, "tensor_fp16"))
        for step in range(250):
            for layer in layers:
                layer()
                if not 20 < step < 40: absent()
        """
    run = profile(source, "--replay", "rotate", metrics=None)
    absent = run.kernel("at::absent")
    assert absent.bound and complete(absent) == is_large
    opened = passes_opened(run)
    assert opened.count(max(opened)) == 1 + is_large


def test_a_librarys_long_kernel_is_not_patched_unless_it_is_a_product(profile):
    long = ["at::native::softmax_kernel", "sm90_xmma_gemm_f32", "my_kernel"]
    source = MODEL.replace(
        "70)]", f"70)] + [Kernel(n, Job(900_000, 'tensor_fp16')) for n in {long}]"
    )
    run = profile(source, metrics=None)
    softmax, *others = map(run.kernel, long)
    assert softmax.metrics["flops_fp32"].value is None and softmax.metrics["sm_pct"].value
    assert "patched" in softmax.uncounted and "--all-kernels" in softmax.uncounted
    assert [kernel.uncounted for kernel in others] == [None, None]


LAYERS = """
    allocate(2 << 30)
    parts = [Kernel(f"at::part{i}", Job(20_000, "tensor_fp16")) for i in range(30)]
    head = [Kernel(f"at::head{i}", Job(300_000, "tensor_fp16")) for i in range(HEAD)]
    fill = Kernel("at::fill", 1000)
    for step in range(45):
        for _ in range(8):
            for part in parts: part()
        for kernel in head: kernel()
        for _ in range(STATE * (step == 0)): fill()
"""


@pytest.mark.parametrize(("head", "state"), [(14, 130), (14, 0), (4, 0)])
def test_what_a_step_launches_once_is_counted_with_its_layers(profile, head, state):
    """Neither an optimizer's new state nor a short head may hide which loop is the step."""
    run = profile(LAYERS.replace("HEAD", str(head)).replace("STATE", str(state)), metrics=None)
    assert run.kernel("at::head0").metrics["sm_pct"].value
    assert len(passes_opened(run)) < 24


TRAINING = """
    from concurrent.futures import ThreadPoolExecutor
    forward, backward = (
        [Kernel(f"at::{name}{i}", Job(20_000, "tensor_fp16")) for i in range(count)]
        for name, count in (("forward", 10), ("backward", 24))
    )
    other = ThreadPoolExecutor(1)
    other.submit(cuda.cuCtxSetCurrent, context)
    other.submit(ctypes.CDLL(None).prctl, 15, b"pt_autograd_0")  # PR_SET_NAME

    def go_back():
        for kernel in backward * 30: kernel()

    for step in range(30):
        for layer in range(30):
            if step == 0: allocate(int(1.1**layer * (1 << 30)))
            for kernel in forward: kernel()
        other.submit(go_back).result()
"""


def test_the_layers_of_a_first_backward_pass_are_not_taken_for_steps(profile):
    run = profile(TRAINING, metrics=None)
    opened = passes_opened(run)
    assert len(opened) == len(set(opened))
    assert sum(bool(function.bound) for function in run.profile.functions) > 30


WORKERS = """
    import subprocess, sys
    NAMED = "import ctypes; ctypes.CDLL(None).prctl(15, b'pt_data_worker'); print(flush=True); input()"
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    workers = [subprocess.Popen([sys.executable, "-c", NAMED], **pipes) for _ in range({})]
    for worker in workers: worker.stdout.readline()
"""


@pytest.mark.parametrize(("workers", "earliest", "latest"), [(2, 12, 17), (8, 3, 11)])
def test_counting_waits_for_a_small_loaders_queue_to_empty(profile, workers, earliest, latest):
    run = profile(WORKERS.format(workers) + TRAINING)
    launches = run.profile.to_arrow("launches").to_pylist()
    first = min(launch["sequence"] for launch in launches if launch["counted"])
    assert earliest <= first // (len(launches) // 30) <= latest
    assert complete(run.kernel("at::backward0"))


def test_a_loop_is_counted_after_a_single_backward_pass(profile):
    inference = "    for _ in range(400):\n        for kernel in forward: kernel()\n"
    run = profile(TRAINING.replace("step in range(30)", "step in range(1)") + inference)
    assert all(complete(run.kernel(f"at::forward{i}")) for i in range(8))


def test_an_inner_loop_that_was_taken_for_the_step_gives_way_to_the_real_one(profile):
    run = profile(
        """
        allocate(2 << 30)
        for number in range(30):
            tried = Kernel(f"at::tried{number}", 2000)
            tried(), tried()
        model = [Kernel(f"at::layer{i}", Job(300_000, "tensor_fp16")) for i in range(10)]
        norm = Kernel("at::norm", 2000)
        for step in range(60):
            for kernel in model: kernel()
            for _ in range(200): norm()
        """,
        metrics=None,
    )
    assert [run.kernel(f"at::layer{number}").uncounted for number in range(10)] == [None] * 10
    assert run.profile.to_arrow("pauses")["reason"].to_pylist().count("supervisor") < 40


def test_small_tensors_are_not_counted_while_they_are_first_filled(profile):
    run = profile(
        """
        allocate(2 << 30)
        fill, work = Kernel("at::fill<FillFunctor>", 1000), Kernel("at::work", "tensor_fp16")
        for _ in range(200): fill()
        for _ in range(100): work()
        """,
        metrics=None,
    )
    opened = passes_opened(run)
    assert run.kernel("at::work").uncounted is None and len(opened) == len(set(opened))


def test_a_budget_goes_to_the_largest_functions_and_says_what_was_left_out(profile):
    run = profile(MODEL, "--budget", "0.7", metrics=None)
    counted = [kernel.method is not None for kernel in run.kernels]
    assert counted == sorted(counted, reverse=True) and not counted[-1]
    assert "--budget" in run.warnings["over-budget"]


def test_shapes_that_come_back_once_an_epoch_stay_in_their_pool(profile):
    run = profile(
        """
        kernels = [Kernel(f"kernel_{number}") for number in range(10)]
        for epoch in range(20):
            for batch in range(60):
                for kernel in kernels:
                    kernel(grid=1000 + batch)
        """,
        *("--set", "quick", "--replay", "rotate"),
    )
    launches = run.profile.to_arrow("launches")
    assert len(run.kernels) == 600 and all(function.bound for function in run.profile.functions)
    assert sum(launches["counted"].to_pylist()) < 600
