"""The HTML report in real Chromium. Any console message or request fails a test."""

import copy
import dataclasses
import re
from pathlib import Path

import pytest
from conftest import cli
from html_pages import SCRIPTS, attach_columns, full_of, names, tooltip, window_ns, written
from playwright.sync_api import expect
from profiles import KNOWN, kernel, profile_of

import warplens
from warplens.analysis import add_advice
from warplens.analysis.compare.comparison import compare
from warplens.model.profile import Measurement, Rank
from warplens.model.units import format_value
from warplens.report.html import write_diff
from warplens.report.html.linking import linked
from warplens.report.selection import select_kernels

SAMPLES = Path(__file__).parents[1] / "importers/samples"
GROUPED = [f"kernels?by={by}" for by in ("line", "op", "nvtx")]
VIEWS = ("overview", "kernels", *GROUPED, "roofline", "timeline")
MARKUP = "</script><img src=x onerror=alert(1)><!--&amp;{{7*7}}"


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    path = tmp_path_factory.mktemp("html") / "known.html"
    assert cli("report", KNOWN, "--html", path).returncode == 0
    return path


def test_the_overview_divides_the_time_and_links_its_advice(viewer, known, tmp_path):
    page = viewer.open(known)
    expect(page.locator(".tile", has_text="Kernels").first).to_contain_text("1.68 ms")
    page.locator(".findings li", has_text="bank-conflicts").get_by_role("link").click()
    expect(page.locator("h1")).to_have_text("bank_conflict32")
    # Kernels that -k leaves out still take their share.
    viewer.open(written(select_kernels(warplens.open(KNOWN), ["divergent"]), tmp_path))
    expect(page.locator(".tile", has_text="Other kernels")).to_contain_text("55.8 ms")


def test_sorting_and_searching_survive_a_reload(viewer, known):
    page, kernels = viewer.open(known, "kernels"), warplens.open(KNOWN).kernels
    assert names(page) == [k.name for k in kernels]
    page.get_by_role("button", name="DRAM").click()
    by_dram = sorted(kernels, key=lambda k: -k.metrics["dram_pct"].value)
    assert names(page) == [k.name for k in by_dram]
    page.get_by_role("button", name="Mean").click()
    page.get_by_role("button", name="Mean").click()
    page.get_by_role("searchbox").fill("FMA chain")
    page.reload()
    expect(page.locator("tbody a")).to_have_text(["fma_chain<float>", "fma_chain<double>"])
    page.get_by_role("searchbox").fill("bank-conflicts")
    assert names(page) == ["bank_conflict32"]


def test_the_table_and_the_page_show_the_load_that_the_verdict_used(viewer, known):
    copy = warplens.open(KNOWN).kernel("copy_coalesced")
    assert (copy.bound, copy.metrics["l2_pct"].value > 60) == ("latency", True)
    page = viewer.open(known, "kernels?q=copy_coalesced")
    memory = f"{copy.metrics['memory_pct'].value:.1f}%"
    assert page.locator("tbody .bar-cell").nth(2).inner_text() == memory
    page.get_by_role("link", name="copy_coalesced").click()
    expect(page.locator(".verdict")).to_contain_text(re.compile(f"No unit reaches 60%.* {memory}"))
    l2 = page.locator(".card", has_text="Speed of light").locator(".figure").nth(3)
    assert float(l2.inner_text()[:-1]) <= float(memory[:-1])
    l2.hover()
    expect(tooltip(page)).to_contain_text(f"itself is {copy.metrics['l2_pct'].value:.1f}%")


def test_a_kernel_opens_explains_its_numbers_and_survives_a_reload(viewer, known):
    page = viewer.open(known, "overview")
    page.get_by_role("link", name="copy_stride8").click()
    page.reload()
    expect(page.locator("h1")).to_have_text("copy_stride8")
    expect(page.locator(".verdict")).to_contain_text("DRAM")
    expect(page.locator(".findings")).to_contain_text("uncoalesced-load")
    loads = page.locator(".link", has_text="Global loads").locator(".figure").first
    assert loads.inner_text() == "67.1 MB"
    loads.hover()
    for text in ("67,108,864", "32 * global_load_sectors", "= 2,097,152 sector", "Counted"):
        expect(tooltip(page)).to_contain_text(text)
    page.get_by_role("searchbox").fill("dram__bytes_read.sum")
    page.locator("tbody .figure").first.focus()
    expect(tooltip(page)).to_contain_text("The total over all instances")
    assert "No such kernel" in viewer.go("kernel/0-999")


def test_the_roofline_changes_level_and_a_point_leads_to_its_kernel(viewer, known):
    page = viewer.open(known, "roofline")
    expect(page.locator(".roof-label", has_text="tensor FP16")).to_be_visible()
    page.get_by_role("button", name="L2", exact=True).click()
    expect(page.locator(".axis-title").first).to_have_text("FLOP per L2 byte")
    page.get_by_role("button", name="tensor FP16").click()
    page.reload()
    expect(page.locator(".roof-label")).to_have_text(
        [re.compile(f"^{k} ") for k in ("L2", "FP32", "FP64")]
    )
    point = page.locator('.roofline a[aria-label="fma_chain<double>"]')
    smaller = page.locator('.roofline a[aria-label="one_block_per_sm"]')
    assert point.bounding_box()["width"] > 1.5 * smaller.bounding_box()["width"]
    point.hover()
    expect(tooltip(page)).to_contain_text("of the FP64 roof")
    point.click()
    expect(page.locator("h1")).to_have_text("fma_chain<double>")


def test_the_timeline_zooms_pans_and_leads_to_kernels(viewer, known):
    page = viewer.open(known, "timeline")
    viewer.drawn()
    whole, row = window_ns(page), page.locator(".row", has_text="kernels").locator("canvas")
    before = row.evaluate("(canvas) => canvas.toDataURL()")
    page.locator(".surface").hover()
    page.mouse.wheel(0, -1000)
    expect(page).to_have_url(re.compile("from="))
    viewer.drawn()
    assert window_ns(page) < whole / 2
    assert row.evaluate("(canvas) => canvas.toDataURL()") != before
    zoomed, address = window_ns(page), page.url
    page.keyboard.press("d")
    expect(page).not_to_have_url(address)
    page.reload()
    page.wait_for_selector(".surface")
    viewer.drawn()
    assert window_ns(page) == pytest.approx(zoomed, rel=0.02)
    page.keyboard.press("0")
    page.get_by_role("searchbox").fill("divergent")
    page.keyboard.press("Enter")
    expect(page.locator(".selected")).to_contain_text("divergent")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text("divergent")


def test_the_pointer_selects_a_span_of_time_and_a_launch(viewer, tmp_path):
    first, second = kernel("first", launches=1), kernel("second", launches=1)
    spans = [
        {"kernel": k.id, "start_ns": at, "duration_ns": 1000}
        for k, at in ((first, 0), (second, 9000))
    ]
    page = viewer.open(written(profile_of(first, second, launches=spans), tmp_path), "timeline")
    viewer.drawn()
    box = page.locator("canvas").bounding_box()

    def point_at(share):
        page.mouse.move(box["x"] + share * box["width"], box["y"] + 10)

    page.keyboard.down("Shift")
    point_at(0.75)
    page.mouse.down()
    point_at(0.95)
    page.mouse.up()
    page.keyboard.up("Shift")
    viewer.drawn()
    assert window_ns(page) == pytest.approx(2000, rel=0.01)
    point_at(0.8)
    expect(tooltip(page)).to_contain_text(re.compile(r"second.*9\.000 µs.*1\.00 µs.*8\.00 µs"))
    page.mouse.down()
    page.mouse.up()
    expect(page.locator("h1")).to_have_text("second")


def test_the_keyboard_reaches_views_rows_numbers_and_the_theme(viewer, known):
    page = viewer.open(known, "overview")
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.keyboard.press("t")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light
    page.keyboard.press("t")
    page.keyboard.press("2")
    page.wait_for_selector("main[data-view=kernels]")
    page.keyboard.press("/")
    page.keyboard.type("copy_")
    page.locator("th button").last.focus()
    for key in ("Tab", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(tooltip(page)).to_contain_text("Share of time")
    second = names(page)[1]
    for key in ("ArrowLeft", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1")).to_have_text(second)


def test_doubtful_values_look_different_and_say_why(viewer, tmp_path):
    values = {
        "sm_pct": Measurement(value=104, unit="%", source="counted", suspect="it is too high"),
        "memory_pct": Measurement(value=40, unit="%", source="derived", estimate="it is a guess"),
        "dram_pct": Measurement(value=30, unit="%", source="sampled", error=2),
        "occupancy_pct": Measurement(value=None, unit="%", missing="the pass was lost"),
    }
    profile = profile_of(kernel("a", metrics=values), kernel("b", metrics={"occupancy_pct": 1}))
    page = viewer.open(written(profile, tmp_path), "kernels")
    row = page.locator("tbody tr").first
    for state, text, why in (
        ("suspect", "104.0%?", "It is too high"),
        ("estimate", "~40.0%", "It is a guess"),
        ("sampled", "30.0% ± 2.0%", "19 times in 20"),
        ("missing", "\N{EN DASH}", "The pass was lost"),
    ):
        expect(row.locator(f".figure.{state}")).to_have_text(text)
        row.locator(f".figure.{state}").hover()
        expect(tooltip(page)).to_contain_text(why)
    for _ in ("descending", "ascending"):
        page.get_by_role("button", name="Occupancy").click()
        assert names(page) == ["b", "a"]


def test_gaps_in_samples_are_drawn_as_gaps(viewer, tmp_path):
    end = [*range(100, 40_001, 100), *range(60_100, 100_001, 100)]
    columns = {"metric": ["sm__cycles_active.avg.pct"] * 800, "unit": ["%"] * 800}
    profile = attach_columns(
        profile_of(kernel()), "samples", time_ns=end, value=[75.0] * 800, **columns
    )
    page = viewer.open(written(profile, tmp_path), "timeline")
    viewer.drawn()
    canvas = page.locator("canvas")
    pixels = """(canvas, shares) => {
        const { data } = canvas.getContext("2d").getImageData(0, 30, canvas.width, 1);
        return shares.map((at) => [...data.slice(4 * Math.floor(at * canvas.width)).slice(0, 3)]);
    }"""
    (red, _, blue), (gap_red, _, gap_blue) = canvas.evaluate(pixels, [0.23, 0.53])
    assert blue > red and gap_red > gap_blue
    box = canvas.bounding_box()
    for at, text in ((0.23, "75.0%"), (0.53, "No samples")):
        page.mouse.move(box["x"] + at * box["width"], box["y"] + 20)
        expect(tooltip(page)).to_contain_text(text)


@pytest.mark.parametrize("text", [MARKUP, "constructor"])
def test_the_programs_text_stays_text(viewer, tmp_path, text):
    profile = full_of(text)
    path = written(profile, tmp_path)
    assert "<img" not in path.read_text("utf-8")
    page = viewer.open(path)
    for view in (*VIEWS, f"kernel/0-{profile.kernels[0].id}"):
        assert text in viewer.go(view)
        viewer.show_every_tooltip()
        assert page.locator("img").count() == 0
    source = page.locator("tr.marked")
    assert source.locator("code").inner_text() == text
    source.get_by_role("button").click()
    assert page.inner_text("code.sass") == text
    write_diff(compare(profile, profile), [], [Path("<img src=x>")] * 2, path)
    viewer.open(path)
    assert all(text in viewer.go(view) for view in ("diff", "change/0"))
    assert page.locator("img").count() == 0


def test_groups_open_to_their_kernels(viewer, tmp_path):
    gemm, add = kernel("gemm", launches=2), kernel("add", launches=1)
    calls = ((gemm, 15), (gemm, 50), (add, 60))
    profile = profile_of(
        gemm,
        add,
        launches=[
            {"kernel": k.id, "call_ns": at, "thread": 1, "duration_ns": 100_000} for k, at in calls
        ],
        ranges=[
            {"name": "step", "start_ns": 0, "duration_ns": 100, "thread": 1},
            {"name": "forward", "start_ns": 10, "duration_ns": 20, "thread": 1},
        ],
    )
    page = viewer.open(written(profile, tmp_path), "kernels")
    page.get_by_role("button", name="NVTX range").click()
    page.locator("button.opener").click()
    page.locator("tr", has_text="forward").locator("button.opener").click()
    assert names(page) == ["step", "forward", "gemm", "gemm", "add"]
    assert page.locator("tbody tr").nth(2).locator(".figure").all_inner_texts() == [
        "33.3%",
        "100 µs",
        "1",
    ]
    page.get_by_role("searchbox").fill("add")
    assert names(page) == ["step", "add"]


def test_a_long_group_shows_its_first_kernels_and_then_the_rest(viewer, tmp_path):
    kernels = [kernel(f"k{n}", launches=1) for n in range(20)]
    launches = [{"kernel": k.id, "duration_ns": 100} for k in kernels]
    operators = [{"launch": n, "operator": "aten::mm", "module": "head"} for n in range(20)]
    profile = profile_of(*kernels, launches=launches, operators=operators)
    page = viewer.open(written(profile, tmp_path), "kernels?by=module")
    page.locator("button.opener").click()
    assert len(names(page)) == 1 + 12
    page.get_by_role("button", name="Show 8 more").click()
    assert sorted(names(page)) == sorted(["head", *(k.name for k in kernels)])


def test_ranks_share_a_kernel_and_the_straggler_is_named(viewer, tmp_path):
    profile = profile_of(*(kernel("gemm", ns, process=id) for id, ns in (("a", 1e5), ("b", 3e5))))
    usual = {"host": "host", "collective_ns": 0, "exposed_ns": None, "late_ns": None}
    profile.ranks = [
        Rank(rank=0, processes=["a"], compute_ns=1e6, **usual),
        Rank(rank=1, processes=["b"], compute_ns=3e6, straggler="its kernels are slower", **usual),
    ]
    page = viewer.open(written(profile, tmp_path))
    expect(page.locator("tr.marked")).to_contain_text("straggler")
    page.get_by_role("link", name="gemm").click()
    expect(page.locator("main")).to_contain_text("from 100 us on rank 0 to 300 us on rank 1")


def test_a_diff_has_both_sides_and_arrows(viewer, tmp_path):
    before = warplens.open(KNOWN)
    after = copy.deepcopy(before)
    slow = after.kernel("divergent")
    slow.mean_ns *= 3
    for name in ("cycles", "instructions", "dram_bytes"):
        slow.metrics[name] = dataclasses.replace(
            slow.metrics[name], value=3 * slow.metrics[name].value
        )
    after.kernels.remove(after.kernel("tiny"))
    add_advice(after)
    write_diff(compare(before, after), [], [Path("a"), Path("b")], tmp_path / "diff.html")
    page = viewer.open(tmp_path / "diff.html")
    expect(page.locator("tbody tr").first).to_contain_text(
        re.compile(r"divergent.*slower.*\+200.0%.*instructions")
    )
    expect(page.locator(".card", has_text="Only before")).to_contain_text("tiny")
    viewer.go("roofline")
    largest = page.locator("line.move").first
    ends = [float(largest.get_attribute(name)) for name in ("x1", "x2", "y1", "y2")]
    assert ends[1] < ends[0] and ends[3] > ends[2]
    page.locator('.roofline a[aria-label="divergent"]').click()
    expect(page.locator("tr.marked")).to_contain_text(re.compile(r"instructions.*\+200.0%"))
    page.get_by_role("link", name="Open the kernel after").click()
    expect(page.locator(".tile", has_text="Mean")).to_contain_text(
        format_value(slow.mean_ns, "ns").replace("us", "µs")
    )
    page.get_by_role("button", name="Before").click()
    expect(page.locator("tbody tr")).to_have_count(11)


def test_a_view_with_no_data_names_the_flag(viewer, tmp_path):
    only = kernel()
    viewer.open(written(profile_of(only), tmp_path))
    for view, flag in (
        ("kernels?by=op", "--operators"),
        ("roofline", "--set roofline"),
        ("timeline", "--set none"),
        (f"kernel/0-{only.id}", "--set default"),
        (f"kernel/0-{only.id}", "--source"),
    ):
        assert flag in viewer.go(view)
    viewer.open(written(profile_of(), tmp_path))
    assert "no kernels" in viewer.go("overview")
    assert all(viewer.go(view) for view in VIEWS)


@pytest.mark.parametrize(
    "name",
    ["ncu-details.txt", "ncu-summary.csv", "nvprof-metrics.txt", "nvprof-trace.csv", "torch.json"],
)
def test_other_profilers_files_fill_every_view(viewer, tmp_path, name):
    profile = warplens.open(SAMPLES / name)
    viewer.open(written(profile, tmp_path))
    for view in (*VIEWS, f"kernel/0-{profile.kernels[0].id}"):
        assert not re.search(r"NaN|undefined|null|Infinity|\[object|^$", viewer.go(view))


def test_the_page_rounds_as_the_terminal_does(viewer):
    units = ("ns", "byte", "flop/s", "Hz")
    cases = [
        (factor * 10.0**power, unit)
        for factor in (1, 2.3456, 9.994, 9.996)
        for power in range(13)
        for unit in units
    ]
    cases += [(12.345, "%"), (0, "%"), (0, "byte")]
    module = viewer.page.evaluate_handle(linked(SCRIPTS / "base/format.js"))
    shown = module.evaluate("(own, cases) => cases.map((one) => own.formatValue(...one))", cases)
    assert shown == [format_value(*case).replace("us", "µs") for case in cases]


def test_a_viewer_that_blocks_scripts_gets_the_summary(viewer, known):
    page = viewer.page.context.browser.new_page(java_script_enabled=False)
    page.goto(known.as_uri())
    assert "fma_chain<double>" in page.text_content("main pre")
    assert "Mike Bostock" in page.text_content("footer pre")
    page.close()
