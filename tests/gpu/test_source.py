"""Source lines on real hardware."""

import sys
from pathlib import Path

import pytest
from building import build_all
from conftest import DATA, Run, cli

from warplens.analysis.kernel.source_lines import source_lines

pytestmark = pytest.mark.gpu

KNOWN = Path(__file__).parents[2] / "benchmarks/workloads/known.cu"
FAULTS, SOFTMAX = DATA / "source/faults.cu", DATA / "source/softmax.py"


def record(folder, flags, *command):
    done = cli("run", "-o", folder / "out", "--source", *flags, "--", *command)
    assert done.returncode == 0, done.stdout + done.stderr
    return Run(done.returncode, done.stdout, done.stderr, folder / "out")


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build_all([KNOWN, FAULTS], tmp_path_factory.mktemp("source"))


def location_of(source, text):
    lines = source.read_text().splitlines()
    (number,) = (number for number, line in enumerate(lines, 1) if text in line)
    return f"{source.resolve()}:{number}"


def cited(run, name):
    return {finding.id: finding.location for finding in run.kernel(name).findings}


def test_findings_cite_the_strided_load_and_the_conflicting_read(tmp_path, built):
    run = record(tmp_path, [], built / "known", 60)
    assert cited(run, "copy_stride8")["uncoalesced-load"] == location_of(KNOWN, "in[tid() * 8]")
    assert cited(run, "bank_conflict32")["bank-conflicts"] == location_of(KNOWN, "sum += tile")
    lines = source_lines(run.profile, run.kernel("copy_stride8"))
    (load,) = (i for line in lines for i in line.instructions if i.access == "load")
    threads = (1 << 24) // 8
    assert (load.sectors, load.excess_sectors) == (threads, threads * 7 // 8)
    assert next(iter(max(lines, key=lambda line: line.samples).stalls)) == "long_scoreboard"


def test_each_kind_of_fault_is_cited_among_sound_lines(tmp_path, built):
    run = record(tmp_path, [], built / "faults")
    faults = {
        "gather": "uncoalesced-load",
        "scatter": "uncoalesced-store",
        "columns": "bank-conflicts",
        "one_lane": "divergence",
        "indexed": "local-memory",
    }
    assert {name: cited(run, name).get(fault) for name, fault in faults.items()} == {
        name: location_of(FAULTS, f"// {fault}") for name, fault in faults.items()
    }


def test_a_triton_kernels_hottest_line_is_in_its_python_source(tmp_path):
    run = record(tmp_path, ["--set", "none", "-k", "softmax"], sys.executable, SOFTMAX)
    lines = source_lines(run.profile, run.kernel("softmax"))
    hottest = max(lines, key=lambda line: line.samples)
    assert hottest.samples > 100
    assert hottest.text == SOFTMAX.read_text().splitlines()[hottest.line - 1]
    assert {line.file for line in lines} - {None} == {str(SOFTMAX.resolve())}
