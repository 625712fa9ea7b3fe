import json
import os
import re

import pytest
from conftest import DATA, TESTS, cli

from warplens.errors import WarplensError
from warplens.metrics.loading import load_definitions

MANUAL = (TESTS.parent / "docs/custom-metrics.md").read_text()
EXAMPLE = re.search(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)[1]
SHORT = "metrics:\n  mine:\n    about: Größe in µs\n    formula: 2 * cycles\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    def write_and_load(content):
        path = tmp_path / "mine.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        monkeypatch.setenv("WARPLENS_METRICS", str(path))
        return load_definitions()

    return write_and_load


def test_the_manuals_example_plans_and_reports(tmp_path):
    (tmp_path / "solver.yml").write_text(EXAMPLE)
    environment = os.environ | {"WARPLENS_METRICS": str(tmp_path)}
    plan = cli("plan", "--chip", "rtx5090", "--section", "intensity", "--json", env=environment)
    assert any("dram__sectors_op_read.sum" in p for p in json.loads(plan.stdout)["metrics_by_pass"])
    report = json.loads(cli("report", DATA / "format-1.warplens", "--json", env=environment).stdout)
    (metrics,) = (k["metrics"] for k in report["kernels"] if k["name"] == "fma_chain<double>")
    expected = 8_593_080_320 / metrics["dram_bytes"]["value"]
    assert metrics["fp64_per_dram_byte"]["value"] == pytest.approx(expected)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [("", "utf-8"), ("\ufeff", "utf-8"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")],
)
def test_encodings_and_line_endings(load, mark, encoding, newline):
    metric = load((mark + SHORT.replace("\n", newline)).encode(encoding)).metrics["mine"]
    assert (metric.about, metric.ways[0].formula.inputs) == ("Größe in µs", ["cycles"])


def test_full_takes_in_the_users_sections(load):
    assert "intensity" in load(EXAMPLE).sections_of("full")


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        ("metrics:\n  a:\n    formula: 1 +\n", 3, "cannot read the formula"),
        ("metrics:\n  a:\n    formula: print(1)\n", 3, "not allowed"),
        ("metrics:\n  a:\n    unit: x\n    formula: cycels\n", 4, "Nearest: cycles"),
        ("metrics:\n  a:\n    formula: []\n", 3, "at least one formula"),
        ("metrics:\n  a:\n    formula: 1\n    unti: x\n", 4, "Nearest: unit"),
        ("metrics:\n  a:\n    formula: 1\n    most: lots\n", 4, "lots"),
        ("metrics:\n  a:\n    formula: 1\n    lacking: (\n", 4, "missing )"),
        ("metrics:\n  a:\n    unit: x\n", 3, "'formula' is missing"),
        ("metrics:\n  a: {formula: b}\n  b: {formula: a}\n", 2, "in terms of itself"),
        ("metrics:\n  cycles: {formula: 1}\n", 2, "already defined"),
        ("metrics:\n  cf_issued: {formula: 1}\n", 2, "retired"),
        ("metrics:\n  a:\n\tformula: 1\n", 3, "cannot start any token"),
        ("metrics:\n  a: \x07\n", 2, "does not allow"),
        ("sections:\n  s:\n    metrics:\n      - ipc\n      - dram_pc\n", 5, "dram_pct"),
        ("sets:\n  s:\n    sections: [memroy]\n", 3, "Nearest: memory"),
        ("just words\n", 1, "expected 'name: value'"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_mistake_gives_the_file_and_line(load, text, line, problem, newline):
    with pytest.raises(WarplensError, match=rf"mine\.yaml, line {line}: .*{re.escape(problem)}"):
        load(text.replace("\n", newline))


def test_a_file_that_is_not_text_is_not_ignored(load):
    with pytest.raises(WarplensError, match=r"mine\.yaml"):
        load(bytes(range(256)) * 8)


def test_a_file_that_is_not_there_exits_2(tmp_path):
    done = cli("sets", env=os.environ | {"WARPLENS_METRICS": str(tmp_path / "gone.yaml")})
    assert done.returncode == 2 and "gone.yaml" in done.stderr and done.stderr.count("\n") == 1


def test_a_run_of_nvidias_names_alone_still_checks_the_users_files_first(tmp_path):
    environment = os.environ | {"WARPLENS_METRICS": str(tmp_path / "gone.yaml")}
    flags = ["-o", tmp_path / "out", "--metrics", "dram__bytes.sum"]
    done = cli("run", *flags, "--", "echo", "started", env=environment)
    assert (done.returncode, done.stdout) == (2, "") and "gone.yaml" in done.stderr
