"""`run --enough`, and `capture` of a program that `run --on-demand` started."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import time

import pytest
from conftest import FEW_METRICS, cli, complete

import warplens
from warplens.model.tables import timeline

WARPLENS = [sys.executable, "-m", "warplens"]
# It serves until its input ends, and then says whether every launch ran exactly once.
SERVER = """
    import select, sys
    from gpu import *
    start()
    first, second = Kernel("first"), Kernel("second", like="fma_chain<double>")
    print(os.getpid(), flush=True)
    steps = 0
    while not select.select([sys.stdin], [], [], 0.005)[0]:
        nvtx.push(b"request")
        first(), second()
        nvtx.pop()
        steps += 1
    print(first.runs() == second.runs() == steps)
    sys.exit(7)
"""


# warplens, with slow packing that says what had happened by then.
SLOW_PACKING = """
    import pathlib, sys, time
    from warplens.cli.main import main
    from warplens.nvidia.machine import Driver, Gpu
    from warplens.record import run
    from warplens.record.schedule.planning import ChipPlan

    def make(*arguments, pack=ChipPlan.make):
        loaded = "warplens.record.saving" in sys.modules
        time.sleep(3)
        traced = any(file.stat().st_size for file in pathlib.Path().rglob("kernels.bin"))
        print(f"{loaded=} {traced=}", file=sys.stderr)
        return pack(*arguments)

    ChipPlan.make = make
    if sys.argv.pop(1) == "nvml":
        run.query_driver = lambda: Driver("580.0", (13, 0), (Gpu("NVIDIA H200", (9, 0)),))
    main()
"""


class Job:
    def __init__(self, process, environment, folder):
        self.process, self._environment, self._folder = process, environment, folder
        self.pid = int(process.stdout.readline())

    def capture(self, *flags, pid=None):
        command = ["capture", pid or self.process.pid, *flags]
        return cli(*command, env=self._environment, cwd=self._folder)

    def captured(self, name, *flags):
        done = self.capture("-o", name, *flags)
        assert done.returncode == 0, done.stderr
        return warplens.open(self._folder / name)

    def captured_with_slow_packing(self, driver):
        warplens_ = [sys.executable, "-c", textwrap.dedent(SLOW_PACKING), driver]
        flags = [str(self.pid), "-o", "slow", "-d", "2", "--metrics", FEW_METRICS]
        where = {"env": self._environment, "cwd": self._folder}
        done = subprocess.run(
            [*warplens_, "capture", *flags], capture_output=True, text=True, **where
        )
        assert done.returncode == 0, done.stderr
        return warplens.open(self._folder / "slow"), done.stderr

    def start_capture(self, name):
        command = [*WARPLENS, "capture", str(self.pid), "-o", name, "-d", "60", "--set", "none"]
        capturer = subprocess.Popen(command, env=self._environment, cwd=self._folder)
        files = lambda: (self._folder / name).rglob("kernels.bin")  # noqa: E731
        while not any(file.stat().st_size for file in files()):
            assert capturer.poll() is None
            time.sleep(0.05)
        return capturer

    def read_until(self, text):
        assert any(text in line for line in self.process.stderr)

    def ends_unharmed(self):
        output, errors = self.process.communicate("", timeout=60)
        assert "FAKE GPU" not in errors
        return (output, self.process.returncode) == ("True\n", 7)


@pytest.fixture
def job(fake_environment, tmp_path):
    environment = fake_environment | {"FAKE_REAL_TIME": "1"}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with contextlib.ExitStack() as stack:

        def start(*flags, source=SERVER, launcher=()):
            (tmp_path / "server.py").write_text(textwrap.dedent(source))
            command = [*WARPLENS, "run", *flags, "--", *launcher, sys.executable, "-S", "server.py"]
            process = subprocess.Popen(command, env=environment, cwd=tmp_path, text=True, **pipes)
            return Job(stack.enter_context(process), environment, tmp_path)

        yield start


def warning_ids(profile):
    return {warning.id for warning in profile.warnings}


def test_enough_reports_while_the_program_runs_on(job, tmp_path):
    running = job("--enough", "--metrics", FEW_METRICS, "--brief")
    running.read_until('"format"')
    assert running.process.poll() is None
    profile = warplens.open(tmp_path / "server.warplens")
    assert [complete(kernel) for kernel in profile.kernels] == [True, True]
    assert profile.steps.count >= 12 and warning_ids(profile) == {"time-window"}
    assert not list(tmp_path.rglob("kernels.bin"))
    # The counters are free again.
    later = running.captured("later", "--metrics", FEW_METRICS)
    assert [complete(kernel) for kernel in later.kernels] == [True, True]
    assert running.ends_unharmed()


def test_enough_records_all_of_a_program_that_ends_first(profile):
    run = profile("k = Kernel('task'); k(), k(), k()", "--enough", "--set", "none")
    assert (run.kernel("task").launches, run.warnings) == (3, {})


def test_a_dormant_program_is_captured_again_and_again(job, tmp_path):
    running = job("--on-demand")
    assert running.pid == running.process.pid
    assert [path.name for path in tmp_path.iterdir()] == ["server.py"]
    counted = running.captured("counted", "--metrics", FEW_METRICS)
    traced = running.captured("traced", "-d", "0.5", "--set", "none")
    again = running.captured("again", "--metrics", FEW_METRICS)
    for profile in (counted, traced, again):
        assert {kernel.name for kernel in profile.kernels} == {"first", "second"}
        assert all(complete(kernel) == (profile is not traced) for kernel in profile.kernels)
        assert profile.steps.count > 5 and warning_ids(profile) == {"time-window"}
        assert set(timeline(profile, "ranges", profile.processes[0].id)["name"].to_pylist()) == {
            "request"
        }
    flops = [p.kernels[0].metrics["flops_fp64"].value for p in (counted, again)]
    assert flops[0] == flops[1] > 0
    assert running.ends_unharmed()


def test_a_short_capture_is_not_spent_on_starting_its_sampler(job):
    running = job("--on-demand")
    profile = running.captured("sampled", "-d", "0.5", "--sample")
    assert min((kernel.launches for kernel in profile.kernels), default=0) > 2
    assert running.ends_unharmed()


def test_a_capture_gets_ready_while_the_program_runs_untouched(job):
    running = job("--on-demand")
    _, said = running.captured_with_slow_packing("nvml")
    assert "loaded=True traced=False" in said and "traced=True" not in said
    assert running.ends_unharmed()


def test_a_short_capture_is_not_spent_on_packing_for_a_chip_that_was_not_foreseen(job):
    running = job("--on-demand")
    # The first one also loads NVIDIA's libraries into the program.
    running.captured("first", "--metrics", FEW_METRICS)
    profile, said = running.captured_with_slow_packing("none")
    assert "traced=True" in said
    # The program is held for the packing at its third step.
    assert min(kernel.launches for kernel in profile.kernels) > 3
    assert running.ends_unharmed()


def test_a_launchers_pid_stands_for_its_workers(job):
    running = job("--on-demand", launcher=["sh", "-c", '"$@"; exit $?', "sh"])
    assert running.pid != running.process.pid
    assert running.captured("worker", "-d", "0.3", "--set", "none").kernels
    assert running.ends_unharmed()


def test_one_capture_at_a_time_and_a_killed_one_leaves_nothing_on(job, tmp_path):
    running = job("--on-demand")
    with running.start_capture("killed") as capturer:
        refused = running.capture("-o", "second")
        capturer.kill()
    assert refused.returncode == 2 and "being recorded already" in refused.stderr
    assert not (tmp_path / "second").exists()
    assert running.captured("third", "-d", "0.3", "--set", "none").kernels
    assert running.ends_unharmed()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_a_capture_and_saves_it(job, tmp_path, number):
    running = job("--on-demand")
    with running.start_capture("short") as capturer:
        capturer.send_signal(number)
    assert capturer.returncode == -number
    assert warning_ids(warplens.open(tmp_path / "short")) == {"time-window"}
    assert running.ends_unharmed()


def test_a_program_that_ends_during_a_capture_keeps_its_last_launches(job, tmp_path):
    running = job("--on-demand")
    with running.start_capture("last") as capturer:
        assert running.ends_unharmed()
    assert capturer.returncode == 0
    assert warning_ids(warplens.open(tmp_path / "last")) == {"time-window"}


def test_a_server_without_load_is_said_to_have_launched_nothing(job):
    running = job("--on-demand", source=SERVER.replace("0.005", "None"))
    assert warning_ids(running.captured("idle", "-d", "0.2")) == {"no-kernels"}
    assert running.ends_unharmed()


def test_a_process_that_was_not_started_for_it_is_refused(tmp_path):
    done = cli("capture", os.getpid(), cwd=tmp_path)
    assert done.returncode == 2 and "warplens run --on-demand" in done.stderr
    assert not list(tmp_path.iterdir())


def test_another_user_is_refused(job, monkeypatch):
    from warplens.errors import WarplensError
    from warplens.record.supervise.remote import Remote

    running = job("--on-demand")
    monkeypatch.setattr(os, "geteuid", lambda: os.getuid() + 1)
    with pytest.raises(WarplensError, match="another user"):
        Remote(running.pid)
    assert running.ends_unharmed()


@pytest.mark.parametrize(
    "flags", [["--on-demand", "--set", "none"], ["--enough", "--replay", "kernel"]]
)
def test_options_that_would_be_ignored_are_refused(flags, tmp_path):
    done = cli("run", *flags, "--", "touch", "ran", cwd=tmp_path)
    assert done.returncode == 2 and flags[0] in done.stderr
    assert not list(tmp_path.iterdir())
