"""`run --source`: the collector's two further passes, beside the counters."""

import pytest
from conftest import DATA, complete

from warplens.model.tables import timeline

STALL = "smsp__pcsamp_warps_issue_stalled_long_scoreboard"
FUNCTION = "gather"


@pytest.fixture
def source(profile, tmp_path):
    rows = [(16 * i, STALL, 1 + i % 3) for i in range(8)] * 10 + [
        (16, "smsp__sass_inst_executed", 64)
    ]
    (tmp_path / "readings").write_text("".join(f"{FUNCTION} {a} {b} {c}\n" for a, b, c in rows))
    files = {
        "FAKE_READINGS": str(tmp_path / "readings"),
        "FAKE_CUBIN": str(DATA / "source/faults-sm_90.cubin"),
    }

    def run(launches, *flags, in_graph=False, **keywords):
        launch = "with Graph() as launch: launch.add(kernel)" if in_graph else "launch = kernel"
        program = f"kernel = Kernel({FUNCTION!r})\n{launch}\nfor _ in range({launches}): launch()\nprint(kernel.runs())"
        return profile(program, "--source", *flags, **files, **keywords)

    return run


@pytest.mark.parametrize(
    ("launches", "flags"), [(1, []), (30, []), (30, ["--replay", "rotate"]), (1, ["--set", "none"])]
)
@pytest.mark.parametrize("in_graph", [False, True])
def test_readings_reach_their_lines(source, launches, flags, in_graph):
    run = source(launches, *flags, in_graph=in_graph)
    (kernel,) = run.kernels
    assert int(run.output) == kernel.launches == launches
    assert complete(kernel) or "none" in flags
    rows = timeline(run.profile, "instructions", kernel.process).to_pylist()
    assert sum(row["value"] for row in rows if row["metric"] == STALL) == 150 * (not in_graph)
    assert [row["value"] for row in rows if row["metric"] == "smsp__sass_inst_executed"] == [64]
    assert all(row["file"].endswith("faults.cu") and row["line"] for row in rows)
    assert ("source-incomplete" in run.warnings) == in_graph
    assert not in_graph or "inside a CUDA graph" in run.warnings["source-incomplete"]


@pytest.mark.parametrize("launches", [1, 60])
def test_the_right_passes_are_skipped_behind_that_of_the_stalls(source, launches):
    run = source(launches, "--set", "default")
    (kernel,) = run.kernels
    assert complete(kernel) and kernel.metrics["flops_tensor_fp16"].value == 0
    assert len(set(run.profile.to_arrow("counts")["pass"].to_pylist())) == 13


def test_a_failure_keeps_the_counters_and_is_named(source):
    run = source(1, FAKE_FAIL="cuptiPCSamplingEnable 999")
    assert int(run.output) == 1 and complete(run.kernels[0])
    assert "cuptiPCSamplingEnable" in run.warnings["source-incomplete"]
