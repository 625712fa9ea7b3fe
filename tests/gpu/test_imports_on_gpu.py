"""Files that the frameworks' own profilers have just written."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from other_profilers import STEPS

import warplens

pytestmark = pytest.mark.gpu


def written_by(framework, folder):
    pytest.importorskip(framework)
    program = Path(__file__).with_name("other_profilers.py")
    # An earlier test's `measure` sets this, and a child's torch.profiler can then hang at exit.
    environment = os.environ | {"TEARDOWN_CUPTI": "0"}
    subprocess.run([sys.executable, program, framework, folder], env=environment, check=True)
    return folder


def totals(path):
    profile = warplens.open(path)
    assert "rows-unread" not in {warning.id for warning in profile.warnings}
    return sum(k.launches for k in profile.kernels), sum(k.total_ns for k in profile.kernels)


def test_torchs_tables_agree_with_its_trace(tmp_path):
    folder = written_by("torch", tmp_path)
    for table in ("whole", "shapes", "stacks"):
        found = totals(folder / f"torch-{table}.txt")
        assert found == pytest.approx(totals(folder / "torch.json"), rel=0.001), table


def test_jaxs_two_traces_agree_and_have_its_steps(tmp_path):
    folder = written_by("jax", tmp_path)
    assert totals(folder / "jax.trace.json.gz") == totals(folder / "jax-perfetto.json.gz")
    assert warplens.open(folder / "jax.trace.json.gz").steps.count == STEPS
    with pytest.raises(warplens.WarplensError, match="binary trace"):
        warplens.open(folder / "jax.xplane.pb")
