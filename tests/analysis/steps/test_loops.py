"""The step in a sequence of launches, whatever else the program does."""

import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from warplens.analysis.steps.loops import find_steps

LAYER = ["norm", "gemm", "split", "attend", "gemm", "add", "norm", "gemm", "gelu", "gemm", "add"]
LAYER_BACK = [
    "dgemm",
    "wgemm",
    "dgelu",
    "dgemm",
    "wgemm",
    "dnorm",
    "add",
    "dattend",
    "dgemm",
    "wgemm",
    "dnorm",
    "add",
]
SET_UP = ["random"] * 30 + ["fill"] * 50 + ["cast"] * 20


def forward(layers=6):
    return ["upload", "embed", *LAYER * layers, "norm", "gemm", "softmax", "loss"]


def backward(layers=6):
    return ["fill", "dloss", "dsoftmax", *LAYER_BACK * layers, "dembed"]


UPDATE = ["adam"] * 4 + ["download"]
TRAIN = forward() + backward() + UPDATE
DECODE = ["embed", *[name + "1" for name in LAYER] * 8, "gemm1", "argmax", "download"]


def steps_in(names):
    ids = {name: id for id, name in enumerate(dict.fromkeys(names))}
    exchanges = [ids[name] for name in ("upload", "download") if name in ids]
    begins, ends = find_steps(np.array([ids[name] for name in names]), None, exchanges)
    return [names[begin:end] for begin, end in zip(begins, ends, strict=True)]


@pytest.mark.parametrize("count", [3, 5, 40, 300])
def test_a_step_holds_its_layers_and_not_the_set_up(count):
    assert steps_in(SET_UP + TRAIN * count) == [TRAIN] * count


@pytest.mark.parametrize("micro_batches", [2, 4, 8, 16])
def test_accumulated_gradients_make_one_step(micro_batches):
    step = (forward() + backward()) * micro_batches + UPDATE
    assert steps_in(SET_UP + step * 12) == [step] * 12


def test_a_kernel_that_every_fourth_size_chooses_makes_no_longer_step():
    steps = [["aligned" if size % 4 == 0 else "gemm", *TRAIN] for size in range(40)]
    assert len(steps_in(SET_UP + [name for step in steps for name in step])) == 40


def with_chosen_tiles(names, choices):
    """Each size has its own kernels for products, and some sizes are rare."""
    (tile,) = choices.choices(range(12), weights=[1 / rank for rank in range(1, 13)])
    return [f"{name}{tile}" if "gemm" in name else name for name in names]


@pytest.mark.parametrize("count", [12, 20, 40, 60])
@pytest.mark.parametrize(
    "parts",
    [[TRAIN], [[*forward(), "download"]], [*[forward() + backward()] * 4, ["adam"] * 8 + UPDATE]],
    ids=["training", "inference", "accumulation"],
)
def test_rare_sizes_that_come_at_even_distances_by_chance_make_no_longer_step(parts, count):
    for seed in range(25):
        choices = random.Random(seed)
        names = [name for part in parts * count for name in with_chosen_tiles(part, choices)]
        assert count - 1 <= len(steps_in(SET_UP + names)) <= count, seed


@pytest.mark.parametrize("epochs", [1, 2, 3, 10])
def test_training_is_the_step_and_evaluation_is_set_aside(epochs):
    evaluate = [*forward(), "argmax", "download"]
    found = steps_in(SET_UP + (TRAIN * 50 + evaluate * 15) * epochs)
    assert found.count(TRAIN) >= 48 * epochs and len(found) <= 50 * epochs


@pytest.mark.parametrize(
    ("trained", "evaluated", "epochs"), [(60, 60, 1), (35, 60, 4), (20, 200, 1)]
)
def test_a_long_evaluation_is_not_mixed_with_training(trained, evaluated, epochs):
    evaluate = [*forward(), "argmax", "download"]
    found = steps_in(SET_UP + (TRAIN * trained + evaluate * evaluated) * epochs)
    step, count = max((TRAIN, trained), (evaluate, evaluated), key=lambda p: len(p[0]) * p[1])
    assert (count - 1) * epochs <= found.count(step) and len(found) <= (count + 1) * epochs


def test_functions_that_shapes_choose():
    chance = random.Random(0)

    def step():
        tile = chance.choice("abcde")
        split = ["reduce"] * (tile == "e")
        return [
            own for name in TRAIN for own in ([name + tile, *split] if "gemm" in name else [name])
        ]

    steps = [step() for _ in range(60)]
    found = steps_in([name for own in [SET_UP, *steps] for name in own])
    assert len(found) == 60 and found[1:-1] == steps[1:-1]


def test_what_happens_now_and_then_is_no_step():
    logged = TRAIN * 50 + ["norm2", "sum", "download"]
    assert len(steps_in(SET_UP + logged * 6)) == 300


def test_autotuning_is_set_aside_though_it_launches_more():
    tuning = [name for kind in ("gemm", "dgemm", "wgemm") for name in ["flush", kind] * 2000]
    assert steps_in(SET_UP + tuning + TRAIN * 20) == [TRAIN] * 20


def test_a_compilers_trials_are_set_aside_though_the_step_is_one_graph():
    trials = [name for kind in range(30) for name in ["fill", f"gemm {kind}", "compare"] * 3]
    assert steps_in(trials + ["graph", "download"] * 30) == [["graph", "download"]] * 30


@pytest.mark.parametrize("lengths", [[120], [100] * 3, [20, 75, 41, 9, 130, 64, 33, 90]])
def test_a_token_is_the_step_of_a_server(lengths):
    prompt = ["upload", "embed", *LAYER * 8, "gemm", "argmax", "download"]
    found = steps_in([name for length in lengths for name in prompt + DECODE * length])
    assert found.count(DECODE) >= sum(lengths) - len(lengths)


def test_a_solver_that_takes_more_or_fewer_turns_is_inside_the_time_step():
    chance, solve = random.Random(1), ["product", "dot", "axpy", "axpy", "dot"]
    advance = ["advect", "diffuse", "forces", "divergence"]
    steps = [[*advance, *solve * chance.randint(4, 9), "project", "bounds"] for _ in range(50)]
    assert len(steps_in([name for step in steps for name in step])) == 50


@pytest.mark.parametrize(
    ("turns", "waits", "steps"), [(200, 40, 40), (200, 5, 1000), (2000, 20, 40_000)]
)
def test_a_cell_that_is_unrolled_between_many_waits_is_inside_the_step(turns, waits, steps):
    sequence = ["fill", *["gemm", "gemm2", "gates"] * turns, "download"]
    assert len(steps_in(SET_UP + sequence * waits)) == steps


def test_one_kernel_that_repeats_is_a_step():
    assert steps_in(["fill"] + ["sweep"] * 100) == [["sweep"]] * 100


@pytest.mark.parametrize(
    "names",
    [["one"], ["one", "one"], list("abcdefghij"), [*"abcdefghijklmnopqrstuvw", *"xxx", *"ABCDEF"]],
)
def test_a_program_with_no_loop(names):
    assert steps_in(names) == []


@given(st.lists(st.integers(0, 6), min_size=1, max_size=80))
def test_steps_are_in_order_and_do_not_overlap(ids):
    begins, ends = find_steps(np.array(ids))
    edges = [0, *np.column_stack([begins, ends]).ravel(), len(ids)]
    assert edges == sorted(edges) and (begins < ends).all()


def test_a_wait_between_unlike_kernels_makes_no_loop():
    assert steps_in([name for kernel in "aabcde" for name in (kernel, "download")]) == []


@pytest.mark.parametrize("counts", [[100] * 8, [100] * 2, [50, 90, 70, 40, 60, 80]])
def test_a_benchmark_of_one_variant_after_another_has_no_step(counts):
    runs = (["upload", *[f"variant {n}"] * count, "download"] for n, count in enumerate(counts))
    assert steps_in([name for run in runs for name in run]) == []


def test_a_kernel_that_shapes_choose_is_a_step_by_itself():
    tiles = random.Random(0).choices("abcdefghijkl", k=200)
    assert len(steps_in([name for tile in tiles for name in (tile, "download")])) == 200


@pytest.mark.parametrize("layers", [2, 3, 4, 5])
def test_equal_layers_and_one_wait_make_one_step(layers):
    wait = 10
    step = [*range(wait)] * layers + [wait]
    for count in range(20, 26):
        ids = np.array(step * count)
        begins, ends = find_steps(ids, 1.0 * (ids != wait), [wait])
        assert (ends - begins).tolist() == [len(step)] * count


@pytest.mark.parametrize("wait", [["download"], []])
@pytest.mark.parametrize("trials", sorted(set(itertools.permutations([9, 10, 10, 11]))))
def test_a_step_whose_first_part_varies_in_length_keeps_all_of_it(wait, trials):
    """As when every step tunes a convolution, and waits for each trial."""
    tunings = (["pad", *["pad", "trial", *wait] * count] for count in trials * 10)
    names = [name for tuning in tunings for name in (*tuning, *TRAIN[1:-1], *wait)]
    found = [(step.count("trial"), step.count("pad")) for step in steps_in(SET_UP + names)]
    assert found[1:-1] == [(count, count + 1) for count in trials * 10][1:-1]
