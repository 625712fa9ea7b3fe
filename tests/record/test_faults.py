"""A run that is cut short still leaves its profile."""

import json
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import faults
import pytest
from conftest import DATA, FEW_METRICS, cli

import warplens
from warplens.model.tables import timeline

FLOPS = 8_593_080_320
PROGRAM = """
    from gpu import *
    import signal, sys, time
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    start()
    tick = Kernel("tick", "fma_chain<double>")
    def work_for(steps):
        for _ in range(steps): tick(), time.sleep(0.02)
    work_for(20)
    print(os.getpid(), tick.runs(), flush=True)
    work_for(50)
    if sys.argv[1] == "segfault": ctypes.string_at(0)
    if sys.argv[1] == "_exit": os._exit(3)
    print("waiting", flush=True)
    work_for(50)
    late = Kernel("late")
    for _ in range(30): late()
    print(tick.runs() + late.runs())
"""
COMMAND = [sys.executable, "-S", "-c", textwrap.dedent(PROGRAM)]


@pytest.fixture(scope="module")
def suffer(fake_environment, tmp_path_factory):
    folder, done = tmp_path_factory.mktemp("faults"), {}

    def run(fault):
        if fault not in done:
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("WARPLENS_CUPTI", fake_environment["WARPLENS_CUPTI"])
                flags = ("--metrics", FEW_METRICS)
                done[fault] = faults.provoke(
                    fault, COMMAND, folder / fault, *flags, env=fake_environment
                )
        return done[fault], folder / fault

    return run


@pytest.fixture
def killed(suffer, tmp_path, fake_environment, monkeypatch):
    monkeypatch.setenv("WARPLENS_CUPTI", fake_environment["WARPLENS_CUPTI"])
    return Path(shutil.copytree(suffer("kill-both")[1], tmp_path / "moved.warplens"))


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def messages(profile):
    return {warning.id: warning.message for warning in profile.warnings}


@pytest.mark.parametrize("fault", faults.STATUSES)
def test_a_fault_costs_at_most_the_last_second(suffer, fault):
    after, _ = suffer(fault)
    faults.check(fault, after)
    metrics = after.profile.kernels[0].metrics
    assert metrics["flops_fp64"].value == FLOPS
    assert 0 <= metrics["lts__t_sector_hit_rate.pct"].value <= 100
    assert after.profile.requested == FEW_METRICS.split(",")


def test_a_killed_run_passes_no_gate(suffer):
    _, folder = suffer("kill-program")
    gated = cli("diff", folder, folder, "--fail-on", "total>5%")
    assert gated.returncode == 2 and "without running its exit handlers" in gated.stderr


def test_a_kernel_that_came_after_warplens_died_says_so(suffer):
    late = suffer("kill-warplens")[0].profile.kernels[1]
    assert (late.name, late.launches) == ("late", 30)
    assert "warplens was killed" in late.metrics["flops_fp64"].missing


def test_recovery_gives_every_launch_and_changes_nothing(killed):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in killed.rglob("*")}

    before, profile = contents(), warplens.open(killed)
    launches = timeline(profile, "launches", profile.processes[0].id)
    assert len(launches) == profile.kernels[0].launches >= 20
    assert contents() == before


def test_raw_records_of_the_first_release_recover(tmp_path):
    shutil.unpack_archive(DATA / "format-1-killed.tar.xz", tmp_path, filter="data")
    (kernel,) = warplens.open(tmp_path / "killed.warplens").kernels
    assert (kernel.name, kernel.launches, kernel.mean_ns) == ("tick", 30, 269_843)
    assert kernel.metrics["flops_fp64"].value == FLOPS
    assert kernel.metrics["lts__t_sector_hit_rate.pct"].value == pytest.approx(99.06, abs=0.01)


def test_recovery_elsewhere_keeps_the_host_and_the_times(killed):
    edit(next(killed.glob("records/*/journal.json")), host="node7", cupti={"version": [12, 5]})
    profile = warplens.open(killed)
    (kernel,), (process,) = profile.kernels, profile.processes
    assert (process.host, process.cupti) == ("node7", "12.5")
    assert kernel.launches >= 20
    assert kernel.mean_ns == pytest.approx(268_000, rel=0.05)
    assert kernel.metrics["flops_fp64"].value is None
    assert "nvidia-cuda-cupti-cu12==12.5.*" in kernel.metrics["flops_fp64"].missing


def test_a_failure_before_cupti_was_chosen_is_named(killed):
    edit(next(killed.glob("records/*/journal.json")), cupti=None, plans={}, errors=["it broke"])
    warnings = warplens.open(killed).warnings
    assert any("it broke" in warning.message for warning in warnings)
    assert "records-unreadable" not in {warning.id for warning in warnings}


@pytest.mark.parametrize("share", [0, 0.37, 0.81])
def test_records_that_are_cut_anywhere_give_no_wrong_value(killed, share):
    for path in sorted(killed.glob("records/*/*")):
        whole = path.read_bytes()
        path.write_bytes(whole[: int(share * len(whole))])
        profile = warplens.open(killed)
        path.write_bytes(whole)
        assert ("records-unreadable" in messages(profile)) == (path.name == "journal.json"), path
        assert {kernel.metrics["flops_fp64"].value for kernel in profile.kernels} <= {None, FLOPS}


def test_samples_are_recovered_too(fake_environment, tmp_path):
    source = """
        from gpu import *
        import time
        start()
        reader = Kernel("reader")
        for _ in range(1000): reader(730_000, grid=10)
        cuda.cuCtxSynchronize(), time.sleep(1.5), os.killpg(0, 9)
    """
    cli(
        *("run", "--sample", "-o", tmp_path / "out", "--", sys.executable, "-c"),
        textwrap.dedent(source),
        env=fake_environment | {"FAKE_ACTIVITY": str(tmp_path / "activity")},
        start_new_session=True,
    )
    profile = warplens.open(tmp_path / "out")
    assert "recovered" in messages(profile)
    # On the fake GPU a kernel reads a byte a nanosecond for each block.
    assert profile.kernels[0].metrics["dram_read_bytes"].value == pytest.approx(7.3e6, rel=0.02)
    assert len(timeline(profile, "samples", profile.processes[0].id)) > 5000


def test_recovery_works_from_an_archive(killed, tmp_path):
    profile = warplens.open(shutil.make_archive(tmp_path / "sent", "gztar", killed))
    assert len(timeline(profile, "launches", profile.processes[0].id)) >= 20
    assert "sent.tar.gz/records" in messages(profile)["recovered"]


def test_records_of_another_release_are_named(killed):
    edit(next(killed.glob("records/*/journal.json")), format=99)
    assert "format 99" in messages(warplens.open(killed))["records-unreadable"]


def test_a_saved_profile_opens_without_nvidias_libraries(suffer, fake_environment):
    source = (
        "import sys, warplens; warplens.open(sys.argv[1]); print(open('/proc/self/maps').read())"
    )
    folder = suffer("segfault")[1]
    maps = subprocess.check_output([sys.executable, "-c", source, folder], env=fake_environment)
    assert not [name for name in (b"libnvperf", b"libcupti", b"libcuda.") if name in maps]
    assert not (folder / "records").exists()


def test_a_disk_that_stays_full_loses_nothing_that_was_written(fake_environment, tmp_path):
    small_disk = [
        "unshare",
        "-rm",
        "sh",
        "-c",
        'mount -t tmpfs -o size=300k none disk && "$@"',
        "-",
    ]
    (tmp_path / "disk").mkdir()
    if subprocess.run([*small_disk, "true"], cwd=tmp_path).returncode:
        pytest.skip("needs a private mount")
    source = "from gpu import *; start(); k = Kernel('k'); [k() for _ in range(30000)]; print(k.runs()); exit(5)"
    script = (
        '"$0" -m warplens run --set none -o disk/out -- "$0" -c "$1"; echo $?; cp -r disk/out .'
    )
    done = subprocess.run(
        [*small_disk, "sh", "-c", script, sys.executable, source],
        cwd=tmp_path,
        env=fake_environment,
        capture_output=True,
        text=True,
        timeout=120,
    )
    summary = " ".join(done.stderr.split())
    assert done.stdout == "30000\n5\n"
    assert "Writing to disk/out failed: No space left on device" in summary
    assert "Saved" not in summary
    profile = warplens.open(tmp_path / "out")
    assert 5000 < profile.kernels[0].launches < 30000
    assert f"{profile.kernels[0].launches:,} launches" in summary
    assert {"incomplete", "recovered"} <= messages(profile).keys()
    assert not list(tmp_path.glob("out/*/*/*.parquet"))
    gated = cli("diff", tmp_path / "out", tmp_path / "out", "--fail-on", "total>5%")
    assert gated.returncode == 2 and "is incomplete" in gated.stderr


def test_a_log_on_a_full_disk_does_not_change_the_exit_status(tmp_path):
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "warplens", "run", "--", "sh", "-c", "exit 7"]
        assert subprocess.run(command, cwd=tmp_path, stderr=full, timeout=120).returncode == 7
    assert warplens.open(tmp_path / "sh.warplens").exit_status == 7


def test_a_cupti_that_cannot_trace_leaves_the_program_alone(profile):
    source = "k = Kernel('k')\nfor _ in range(20): k()\nprint(k.runs())"
    run = profile(source, FAKE_FAIL="cuptiActivityEnable 999")
    assert run.output == "20\n"
    assert "cuptiActivityEnable" in run.warnings["collector-error"]


def test_a_newer_format_is_refused_and_newer_fields_are_not(tmp_path):
    folder = Path(shutil.copytree(DATA / "format-1.warplens", tmp_path / "p"))
    edit(next(folder.glob("processes/*.json")), added_later=1)
    assert warplens.open(folder).kernels
    edit(folder / "manifest.json", format=7)
    done = cli("report", folder)
    assert done.returncode == 2
    assert "profile format 7, and this warplens reads format 1" in done.stderr


def test_the_launch_that_finds_warplens_dead_stays_with_its_kernel(fake_environment, tmp_path):
    source = """
        from gpu import *
        import time
        start()
        tick = Kernel("tick")
        tick(), os.kill(os.getppid(), 9), time.sleep(0.2)
        for _ in range(2000): tick()
    """
    flags = ("--replay", "rotate", "--metrics", FEW_METRICS, "-o", tmp_path / "out")
    cli("run", *flags, "--", sys.executable, "-c", textwrap.dedent(source), env=fake_environment)
    assert [kernel.launches for kernel in warplens.open(tmp_path / "out").kernels] == [2001]


def recovered(fake_environment, folder, monkeypatch, source):
    """With the default set, of a program that calls `kill_warplens`."""
    prelude = "from gpu import *\nstart()\nkill_warplens = lambda: os.kill(os.getppid(), 9)\n"
    command = [sys.executable, "-S", "-c", prelude + textwrap.dedent(source)]
    done = cli(
        "run", "-o", folder / "out", "--replay", "rotate", "--", *command, env=fake_environment
    )
    assert done.returncode == -9, done.stderr
    monkeypatch.setenv("WARPLENS_CUPTI", fake_environment["WARPLENS_CUPTI"])
    return warplens.open(folder / "out")


def test_a_round_of_passes_is_finished_without_warplens(fake_environment, tmp_path, monkeypatch):
    source = """
        tick = Kernel("tick", "fma_chain<double>")
        for launch in range(30):
            tick()
            if launch == 9: kill_warplens()
    """
    (kernel,) = recovered(fake_environment, tmp_path, monkeypatch, source).kernels
    assert (kernel.metrics["flops_fp64"].value, kernel.metrics["flops_tensor_fp16"].value) == (
        FLOPS,
        0,
    )


def test_changing_shapes_recover_what_several_passes_hold(fake_environment, tmp_path, monkeypatch):
    source = """
        import random
        random.seed(3)
        ragged = Kernel("at::ragged", "tensor_fp16")
        allocate(2 << 30)
        for size in random.sample(range(1000, 9000), 300): ragged(50 * size, grid=size)
        kill_warplens()
    """
    (function,) = recovered(fake_environment, tmp_path, monkeypatch, source).functions
    assert function.metrics["flops_tensor_fp16"].value > 0
