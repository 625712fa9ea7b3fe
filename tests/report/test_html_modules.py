"""The page's modules and operators, on a recording of an nn.Sequential whose clock fell."""

import pytest
from html_pages import names
from playwright.sync_api import expect

from warplens.analysis.kernel.roofline import rooflines
from warplens.analysis.timeline.groups import group_by


@pytest.fixture
def modules(field_page):
    return field_page("modules")


def test_modules_have_their_classes_and_are_found_by_them(viewer, modules):
    page = viewer.open(modules[1], "kernels?by=module")
    search = page.get_by_role("searchbox")
    search.fill("(linear)")
    assert sorted(names(page)) == [*(f"{n} (Linear)" for n in (0, 2, 4, 6)), "Sequential"]
    search.fill("Sequential.1")
    assert names(page) == ["Sequential", "1 (ReLU)"]
    expect(page.locator(".tally")).to_contain_text("1 group, 160 launches: 6.01 ms")


def test_an_operator_has_the_rooflines_share_beside_that_of_the_full_clock(viewer, modules):
    profile, page = modules[0], viewer.open(modules[1], "kernels?by=op")
    (product,) = (group for group in group_by(profile, "op") if group.path == ("aten::mm",))
    shares = [100 * p.roof_share for p in rooflines(profile)[0].points if p.full_clock_roof_share]
    own, full = product.own_clock_flops_pct, product.peak_flops_pct.value
    assert full < min(shares) <= own <= max(shares)
    expect(page.locator("thead")).to_contain_text("At its lower clock")
    row = page.locator("tbody tr", has_text="aten::mm").first
    expect(row).to_contain_text(f"{own:.1f}%")
    expect(row).to_contain_text(f"{full:.1f}%")
