"""The step on the page's overview and in its diff, on real recordings."""

import dataclasses
import re
from pathlib import Path

import pytest
from html_pages import nanoseconds, window_ns, written
from playwright.sync_api import expect

from warplens.analysis.compare.comparison import compare
from warplens.analysis.kernel.roofline import rooflines
from warplens.model.units import format_value
from warplens.report.html import write_diff


def tile(page, label):
    return page.locator(f".tile:has(.label:text-is('{label}')) .figure").first


def test_the_overview_has_the_step_its_causes_and_the_length_of_the_run(viewer, field_page):
    profile, path = field_page("loading")
    page, steps = viewer.open(path), profile.steps
    for label, ns in {
        "A step": steps.step_ns,
        "Kernels": steps.kernel_ns,
        "Copies": steps.copy_ns,
        "Idle": steps.idle_ns,
        "Start-up": steps.startup_ns,
    }.items():
        assert nanoseconds(tile(page, label).inner_text()) == pytest.approx(ns, rel=0.005)
    wall_ns = nanoseconds(tile(page, "Wall time").inner_text())
    assert 1 < wall_ns / (steps.startup_ns + steps.count * steps.step_ns) < 1.25
    card = page.locator(".card", has_text="A typical step")
    card.get_by_role("button", name="Show more").click()
    causes = card.locator("tbody tr").all_inner_texts()
    assert sum(map(nanoseconds, causes)) == pytest.approx(steps.idle_ns, rel=0.005)
    assert re.search(r"data-loading.*torch_loop\.py:\d+", causes[0], re.DOTALL)
    assert tile(page, "Idle").get_attribute("class") == "figure measured"


def test_the_keyboard_leads_from_the_advice_to_a_gap_with_its_line(viewer, field_page):
    profile, path = field_page("loading")
    page = viewer.open(path)
    page.locator(".findings li").first.get_by_role("link", name="timeline").press("Enter")
    expect(page.locator(".surface")).to_be_focused()
    viewer.drawn()
    assert window_ns(page) == pytest.approx(profile.steps.step_ns, rel=0.2)
    page.keyboard.press("n")
    expect(page.locator(".selected strong")).to_have_text("data-loading")
    expect(page.locator(".selected code")).to_have_attribute("title", profile.advice[0].location)


@pytest.mark.parametrize("idle_ns", [0, 2e6])
def test_estimated_idle_time_is_not_drawn_as_measured(viewer, field_page, tmp_path, idle_ns):
    recorded = field_page("loading")[0]
    steps = dataclasses.replace(recorded.steps, idle_ns=idle_ns, estimate="counting held it up")
    page = viewer.open(written(dataclasses.replace(recorded, steps=steps), tmp_path))
    for label in ("Idle", "A step"):
        expect(tile(page, label)).to_have_class("figure estimate")
        assert tile(page, label).inner_text().startswith("~")
    expect(tile(page, "Kernels")).to_have_class("figure measured")
    assert page.locator(".stack > .estimate").count() == bool(idle_ns)


def test_a_diff_leads_with_the_step_and_parts_that_add_up(viewer, field_page, tmp_path):
    before, after = (field_page(name)[0] for name in ("loading", "loading-cured"))
    write_diff(compare(before, after), [], [Path("a"), Path("b")], tmp_path / "diff.html")
    page, gain = viewer.open(tmp_path / "diff.html"), before.steps.step_ns / after.steps.step_ns
    expect(page.locator("h1")).to_have_text(re.compile(rf"A step: .* → .* {gain:.2f}. faster"))
    old, new = (bar.bounding_box()["width"] for bar in page.locator(".stack").all())
    assert old / new == pytest.approx(gain, rel=0.01)
    parts = page.locator(".card", has_text="What changed in a step")

    def changes():
        texts = parts.locator(".bar-cell").all_inner_texts()
        return [nanoseconds(text) * (-1 if text[0] == "-" else 1) for text in texts]

    assert sum(changes()) == pytest.approx(after.steps.step_ns - before.steps.step_ns, rel=0.005)
    chief = len(changes())
    parts.locator("button.opener").click()
    assert len(changes()) > chief
    parts.locator("tbody tr").first.get_by_role("link", name="data-loading").click()
    expect(page.get_by_role("button", name="Before")).to_have_attribute("aria-pressed", "true")
    expect(page.get_by_role("searchbox")).to_have_value("data-loading")


def test_a_diffs_roofline_keeps_the_products_that_were_replaced(viewer, field_page, tmp_path):
    before, after = (field_page(name)[0] for name in ("transformer", "transformer-tf32"))
    write_diff(compare(before, after), [], [Path("a"), Path("b")], tmp_path / "diff.html")
    page = viewer.open(tmp_path / "diff.html", "roofline")
    products = [point for point in rooflines(before)[0].points if "gemm" in point.kernel.name]
    largest = max(products, key=lambda point: point.kernel.total_ns)
    assert largest.kernel.name not in {kernel.name for kernel in after.kernels}
    assert page.locator(".roofline path.point.before").count() > 0
    rows = page.locator("tbody tr").all_inner_texts()
    rate = format_value(largest.flops_per_second, "flop/s")
    assert any(largest.kernel.name[:30] in row and rate in row for row in rows)
