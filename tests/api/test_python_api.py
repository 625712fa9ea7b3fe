"""What a Profile offers in Python, and `warplens.compare` on profiles."""

import dataclasses
import json
import shutil
import subprocess
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from profiles import KNOWN, kernel, profile_of

import warplens
from warplens import Measurement, WarplensError
from warplens.api.profile import with_methods
from warplens.demo import RECORDING
from warplens.model.profile import Finding, Transfers, Warning
from warplens.model.tables import SCHEMAS, TIMELINES, timeline
from warplens.opening import open_profile
from warplens.report.export.as_json import to_json
from warplens.report.export.database import TABLES

SAMPLES = sorted((Path(__file__).parents[1] / "importers/samples").iterdir())
HOSTILE = "<img src=x onerror=alert(1)>\"'&{{7*7}}"


def counted(value, unit="byte", **marks):
    return Measurement(value=value, unit=unit, source="counted", **marks)


def contents(profile):
    tables = {
        (name, process.id): timeline(profile, name, process.id).to_pydict()
        for name in TIMELINES
        for process in profile.processes
    }
    document = json.loads(to_json(profile))
    document["warnings"].sort(key=str)
    return document, tables


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.tips, self.text = set(), [], ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags |= {tag, *(name for name, _ in attributes)}
        self.tips += [value for name, value in attributes if name == "title"]

    def handle_data(self, data):
        self.text += data


PLAIN_TAGS = {"div", "p", "b", "table", "thead", "tbody", "tr", "th", "td"}
PLAIN_TAGS |= {"class", "style", "title", "colspan"}


def test_importing_is_light_and_every_public_name_resolves():
    code = "import sys, warplens; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pyarrow", "rich", "typer", "yaml", "ctypes", "pandas"} & set(loaded)
    assert all(getattr(warplens, name).__doc__ for name in warplens.__all__)
    assert not hasattr(warplens, "mesure")


@pytest.mark.parametrize("source", [KNOWN, RECORDING, *SAMPLES], ids=lambda path: path.name)
def test_any_source_is_saved_whole(source, tmp_path):
    profile = warplens.open(source)
    folder = profile.save(tmp_path / "new/copy.warplens")
    assert contents(warplens.open(folder)) == contents(profile)
    assert list(folder.parent.iterdir()) == [folder]


def test_every_large_table_is_saved(tmp_path):
    fillers = {"int64": 0, "double": 1.5, "string": "text", "bool": True}
    rows = {name: [{f.name: fillers[str(f.type)] for f in SCHEMAS[name]}] for name in TIMELINES}
    saved = warplens.open(profile_of(kernel(id=0), **rows).save(tmp_path / "copy"))
    assert {name: timeline(saved, name, "p").to_pylist() for name in TIMELINES} == rows


def test_the_warnings_of_several_processes_are_saved_once(tmp_path):
    uneven = SAMPLES[0].with_name("nvprof-summary.txt").read_text().replace("1.5500ms", "9.5500ms")
    files = [tmp_path / name for name in "ab"]
    for file in files:
        file.write_text(uneven)
    profile = with_methods(open_profile(files))
    assert any(process.warnings for process in profile.processes)
    assert contents(warplens.open(profile.save(tmp_path / "both"))) == contents(profile)


def test_a_profile_replaces_its_own_folder_only_when_told(tmp_path):
    folder = shutil.copytree(KNOWN, tmp_path / "own")
    profile, before = warplens.open(folder), contents(warplens.open(KNOWN))
    with pytest.raises(WarplensError, match="overwrite=True"):
        profile.save(folder)
    profile.save(folder, overwrite=True)
    assert contents(warplens.open(folder)) == contents(profile) == before


def test_saving_never_replaces_what_is_not_a_profile(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("mine")
    for target in (tmp_path, notes, notes / "below"):
        with pytest.raises(WarplensError):
            warplens.open(KNOWN).save(target, overwrite=True)
    assert list(tmp_path.iterdir()) == [notes] and notes.read_text() == "mine"


def test_a_failed_save_keeps_the_earlier_profile(tmp_path):
    source, target = (shutil.copytree(KNOWN, tmp_path / name) for name in ("source", "target"))
    profile = warplens.open(source)
    shutil.rmtree(source)
    with pytest.raises(WarplensError):
        profile.save(target, overwrite=True)
    assert contents(warplens.open(target)) == contents(warplens.open(KNOWN))


def test_the_frame_has_a_row_for_each_kernel_and_keeps_the_marks():
    metrics = {
        "dram_bytes": counted(5),
        "name": counted(1),
        "l2_hit_pct": counted(104, suspect="x"),
    }
    gone = {"dram_bytes": Measurement(value=None, missing="why"), "ipc": counted(2, estimate="x")}
    kernels = kernel("a", metrics=metrics), kernel("b", process="q", metrics=gone), kernel("c")
    frame = profile_of(*kernels).to_pandas()
    assert list(frame["name"]) == ["a", "b", "c"] and list(frame["process"]) == ["p", "q", "p"]
    assert frame["dram_bytes"][0] == 5 and frame["dram_bytes"][1:].isna().all()
    assert frame["metric_name"][0] == 1
    assert [list(names) for names in frame["suspect"]] == [["l2_hit_pct"], [], []]
    assert [list(names) for names in frame["estimated"]] == [[], ["ipc"], []]


def test_times_since_1970_stay_exact_beside_a_missing_one():
    start = 1_798_204_533_366_197_633
    launches = [{"kernel": 0, "start_ns": start}, {"kernel": 0}]
    frame = profile_of(kernel(id=0), launches=launches).to_pandas("launches")
    assert int(frame["start_ns"][0]) == start and list(frame["name"]) == ["k", "k"]


def test_launches_of_kernels_with_one_name_make_a_data_frame():
    kernels = [kernel(name=name, id=id) for id, name in enumerate(["add", "mul", "add"])]
    launches = [{"kernel": id, "start_ns": 0} for id in (2, 1, 0)]
    frame = profile_of(*kernels, launches=launches).to_pandas("launches")
    assert list(frame["name"]) == ["add", "mul", "add"] and list(frame["kernel"]) == [2, 1, 0]


@pytest.mark.parametrize("table", TABLES)
def test_every_table_has_its_columns_even_when_empty(table):
    full, empty = warplens.open(KNOWN).to_arrow(table), profile_of().to_pandas(table)
    assert len(empty) == 0 and list(empty.columns) == full.column_names[: len(empty.columns)]


def test_an_unknown_table_or_kernel_is_refused_with_the_choices():
    profile = warplens.open(RECORDING)
    assert profile.kernel("regex:naive").bound == "l2"
    with pytest.raises(WarplensError, match="launches"):
        profile.to_arrow("launch")
    with pytest.raises(WarplensError, match="polynomial"):
        profile.kernel("polynomal")
    with pytest.raises(WarplensError, match="3 kernels match"):
        profile.kernel("regex:transpose")


def test_a_profile_shows_briefly_prints_fully_and_has_verdicts_in_jupyter():
    profile = warplens.open(RECORDING)
    assert repr(profile) == "<Profile: 4 kernels, 80 launches, 37.6 ms>"
    assert len(repr(profile.kernels[0])) < 100
    assert repr(counted(0)) == "Measurement(value=0, unit='byte', source='counted')"
    for text in (str(profile), Page(profile).text):
        assert all(
            word in text for word in ("transpose_tiled", "shared", "bank-conflicts", "16.5 times")
        )
    assert "0 kernels" in str(profile_of()) and "0 kernels" in Page(profile_of()).text


def test_jupyter_marks_doubts_and_says_what_it_leaves_out():
    doubtful = kernel("a", metrics={"dram_pct": counted(140, "%", suspect="it is above 100")})
    absent = kernel("b", metrics={"dram_pct": Measurement(value=None, missing="it is in a graph")})
    page = Page(profile_of(doubtful, absent, *(kernel(f"k{n}") for n in range(40))))
    assert "140.0%?" in page.text and "it is above 100" in page.text
    assert "it is in a graph" in page.tips and "12 more functions" in page.text


def test_names_stay_text():
    one = kernel(HOSTILE, metrics={HOSTILE: counted(1, HOSTILE, suspect=HOSTILE)})
    one.findings = [Finding(id="x", message=HOSTILE, evidence=[], speedup=2, location=HOSTILE)]
    profile = profile_of(one)
    profile.requested, profile.warnings = [HOSTILE], [Warning(id="x", message=HOSTILE)]
    variants = warplens.compare({HOSTILE: profile, "\x1b[2J": profile})
    for page in (Page(profile), Page(variants)):
        assert page.tags <= PLAIN_TAGS and HOSTILE in page.text
    assert "\x1b" not in repr(variants)


def test_totals_add_counts_weigh_loads_and_refuse_ratios():
    def metrics(size, load):
        shares = dict.fromkeys(("dram_pct", "l2_hit_pct"), counted(load, "%"))
        return {"dram_bytes": counted(size), "dram__bytes.sum": counted(size), **shares}

    short = kernel("a", mean_ns=20_000, launches=5, metrics=metrics(10, 20))
    long = kernel("b", mean_ns=300_000, launches=1, metrics=metrics(1000, 80))
    profile = profile_of(long, short)
    assert profile.total("dram_bytes").value == profile.total("dram__bytes.sum").value == 1050
    assert profile.total("dram_pct").value == 65
    assert "choose one kernel" in profile.total("l2_hit_pct").missing
    assert profile_of(short).total("l2_hit_pct").value == 20
    with pytest.raises(WarplensError, match="dram_bytes"):
        profile.total("dram_byte")


def test_a_total_is_no_better_than_its_worst_part():
    good = kernel("a", metrics={"dram_bytes": counted(1)})
    doubtful = kernel("b", metrics={"dram_bytes": counted(1, suspect="odd")})
    assert profile_of(good, doubtful).total("dram_bytes").suspect == "in b, odd"
    absent = profile_of(good, kernel("c", uncounted="it is in a graph")).total("dram_bytes")
    assert absent.value is None and absent.missing == "in c, it is in a graph"
    assert profile_of().total("dram_bytes").value is None
    lossy = profile_of(good)
    lossy.warnings.append(Warning(id="launches-lost", message="3 launches left no record."))
    assert "3 launches" in lossy.total("dram_bytes").suspect


@pytest.mark.parametrize(
    ("launches", "load", "trusted"), [(1, 50, True), (9, 50, False), (1, 900, False)]
)
def test_a_short_kernel_spoils_a_total_only_where_it_matters(launches, load, trusted):
    long = kernel("a", mean_ns=1e6, launches=1, metrics={"dram_pct": counted(50, "%")})
    doubtful = {"dram_pct": counted(load, "%", suspect="short")}
    short = kernel("b", mean_ns=5000, launches=launches, metrics=doubtful)
    assert (profile_of(long, short).total("dram_pct").suspect is None) == trusted


def test_variants_with_different_kernels_are_judged_and_explained():
    recorded = warplens.open(RECORDING)
    recorded.processes[0].transfers.clear()
    names = ("transpose_tiled", "transpose_padded", "transpose_naive")
    profiles = {n: dataclasses.replace(recorded, kernels=[recorded.kernel(n)]) for n in names}
    variants = warplens.compare(profiles | {"again": profiles[names[0]]}, ["l2_bytes"])
    assert [v.verdict for v in variants.values()] == [None, "faster", "slower", "same"]
    padded = variants["transpose_padded"]
    assert padded.speedup == pytest.approx(327 / 147, rel=0.01) and not variants.warnings
    assert "shared_wavefronts" in [cause.metric for cause in padded.causes]
    for text in (repr(variants), Page(variants).text):
        assert all(word in text for word in ("baseline", "2.23x", "l2_bytes", "bank-conflicts"))
    row = variants.to_pandas().set_index("name").loc["transpose_padded"]
    assert row["l2_bytes"] == padded.profile.total("l2_bytes").value


def test_a_variants_time_has_all_of_its_launches_and_copies():
    apart = profile_of(kernel("a", launches=2), kernel("b", launches=1))
    fused = profile_of(kernel("ab", launches=1, timed_launches=9))
    fused.processes[0].transfers.append(Transfers(kind="memset", count=1, bytes=1, total_ns=50_000))
    variants = warplens.compare({"apart": apart, "fused": fused})
    assert [variant.time_ns for variant in variants.values()] == [300_000, 150_000]
    assert variants["fused"].verdict == "faster"
    assert "copies-uncounted" in [warning.id for warning in variants.warnings]


def test_noise_or_an_empty_variant_wins_nothing():
    base = profile_of(kernel(stddev_ns=20_000))
    noisy = profile_of(kernel(mean_ns=90_000, stddev_ns=20_000), gpu="GPU B")
    variants = warplens.compare({"base": base, "noisy": noisy, "empty": profile_of()})
    assert variants["noisy"].verdict == variants["empty"].verdict == "unclear"
    assert variants["empty"].speedup is None
    assert "within the spread" in repr(variants) and "GPUs differ" in repr(variants)


@pytest.mark.parametrize("given", [{}, {"one": print}, [print, print], {"a": print, "b": 3}])
def test_compare_refuses_what_it_cannot_compare_before_it_runs_anything(given):
    with pytest.raises(WarplensError, match=r"two or more|not a function"):
        warplens.compare(given)
