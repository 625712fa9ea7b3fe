"""Changing pass and restoring memory fill the L2 cache, which must not show in a kernel's traffic."""

import pytest
from conftest import DURATIONS, complete

TRAFFIC = "dram_read_bytes,dram_write_bytes,l2_hit_pct"
# A launch in a disturbed cache gets this copy's 60 MB or so each way.
DISTURBING = {"FAKE_DISTURBED_LIKE": str(1 + list(DURATIONS).index("copy_coalesced"))}


def loop(kernels, rounds):
    return f"""
        kernels = [Kernel(f"k{{i}}", "divergent") for i in range({kernels})]
        for _ in range({rounds}):
            for kernel in kernels:
                kernel()
    """


@pytest.mark.parametrize("mode", ["rotate", "auto"])
@pytest.mark.parametrize("kernels", [1, 3, 30])
def test_a_repeated_kernel_is_counted_in_the_programs_own_cache(profile, mode, kernels):
    run = profile(loop(kernels, 12), "--replay", mode, metrics=TRAFFIC, **DISTURBING)
    assert len(run.kernels) == kernels and run.warnings == {}
    for kernel in run.kernels:
        assert complete(kernel)
        assert kernel.metrics["dram_read_bytes"].value < 1e6
        assert kernel.metrics["dram_write_bytes"].value < 10e6


@pytest.mark.parametrize(("mode", "rounds"), [("kernel", 12), ("auto", 3)])
def test_writes_that_follow_a_restore_are_named(profile, mode, rounds):
    run = profile(loop(2, rounds), "--replay", mode, metrics=TRAFFIC, **DISTURBING)
    assert all(map(complete, run.kernels))
    assert "too high for k0:" in run.warnings["cache-disturbed"]


def test_a_kernel_that_is_launched_once_follows_the_programs_own_writes(profile):
    assert profile(loop(1, 1), metrics=TRAFFIC, **DISTURBING).warnings == {}


def test_the_launches_that_a_message_asks_for_are_enough(profile):
    def run(rounds):
        return profile(loop(1, rounds), "--replay", "rotate", metrics=TRAFFIC).kernel("k0")

    needed = int(run(5).uncounted.split("needs ")[1].split()[0])
    assert complete(run(needed))


@pytest.mark.parametrize(
    "launches",
    [
        pytest.param("kernels * 20", id="more-than-a-pass-holds"),
        pytest.param("random.Random(0).choices(kernels[:5], k=400)", id="in-no-order"),
        pytest.param("(kernels[:1] * 50 + kernels[1:2]) * 14", id="one-is-rare"),
        pytest.param("kernels[:2] * 3 + kernels[2:4] * 40", id="after-others-have-stopped"),
    ],
)
@pytest.mark.parametrize("mode", ["rotate", "auto"])
def test_lead_ins_keep_no_kernel_from_its_passes(profile, mode, launches):
    source = f"""
        import random
        kernels = [Kernel(f"k{{i}}", "divergent") for i in range(70)]
        for kernel in {launches}:
            kernel()
    """
    run = profile(source, "--replay", mode, "--all-kernels", metrics=TRAFFIC, **DISTURBING)
    repeating = [kernel for kernel in run.kernels if kernel.launches > 3]
    assert repeating and all(map(complete, repeating))
    for kernel in repeating:
        is_named = kernel.name in run.warnings.get("cache-disturbed", "")
        assert kernel.metrics["dram_write_bytes"].value < 10e6 or is_named, kernel.name


def launches_looked_short(run):
    """A launch of over 10 ms is no lead-in, and a busy host can make any launch look that long."""
    pauses = run.profile.to_arrow("pauses").to_pylist()
    return max(p["duration_ns"] for p in pauses if p["reason"] == "watching") < 10e6


@pytest.mark.parametrize("mode", ["auto", "kernel"])
def test_variants_that_are_benchmarked_in_turn_share_one_replay(profile, mode):
    source = """
        for kernel in [Kernel(f"k{i}", "divergent") for i in range(8)]:
            for _ in range(40):
                kernel()
    """
    runs = (profile(source, "--replay", mode, metrics=TRAFFIC, **DISTURBING) for _ in range(20))
    run = next(filter(launches_looked_short, runs))
    assert len(run.kernels) == 8 and all(map(complete, run.kernels)) and run.warnings == {}
    assert max(kernel.metrics["dram_write_bytes"].value for kernel in run.kernels) < 10e6
    counts = run.profile.to_arrow("counts").to_pydict()
    assert all(counts["replayed"]) and not any(counts["disturbed"])
