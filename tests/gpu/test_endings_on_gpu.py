"""Programs that end before their launches have been counted."""

from pathlib import Path

import pytest
from building import build
from conftest import Run, cli, complete

pytestmark = pytest.mark.gpu

SOURCE = Path(__file__).with_name("endings.cu")


@pytest.fixture(scope="module")
def end(tmp_path_factory):
    folder = build(SOURCE, tmp_path_factory.mktemp("endings")).parent

    def run(ending, *flags):
        done = cli("run", "-f", "-o", "out", *flags, "--", "./endings", ending, cwd=folder)
        assert done.returncode == 7, done.stderr
        return Run(done.returncode, done.stdout, done.stderr, folder / "out")

    return run


@pytest.mark.parametrize(
    "ending", ["return", "no-wait", "reset", "static-destructor", "thread-ended", "exit-in-thread"]
)
def test_a_single_launch_is_counted_and_the_status_is_the_programs(end, ending):
    run = end(ending)
    (kernel,) = run.kernels
    assert complete(kernel) and kernel.metrics["flops_fp32"].value == 1 << 22
    assert not run.warnings


def test_source_lines_are_read_at_exit(end):
    assert len(end("return", "--source").profile.to_arrow("instructions"))


@pytest.mark.parametrize("flags", [["--replay", "rotate"], ["--sample"]])
def test_counters_that_are_still_on_at_exit_do_no_harm(end, flags):
    run = end("mid-rotation", *flags)
    assert run.kernel("triple").launches == 10 and run.profile.processes[0].complete
