"""Remakes report.png, the first screen of a profile's page.

python docs/make_picture.py tests/data/field/transformer-first.warplens
"""

import shutil
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import warplens
from warplens.report.html import write_report

WIDTH, ROWS = 1280, 4

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        source, html = Path(sys.argv[1]), Path(folder, "report.html")
        write_report(warplens.open(source), [source], html)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": WIDTH, "height": 1600})
        page.goto(html.as_uri())
        rows = page.locator(".card", has_text="Functions that take").locator("tbody tr")
        height = rows.nth(ROWS).evaluate("(row) => row.getBoundingClientRect().top")
        page.screenshot(
            path=Path(__file__).with_name("report.png"),
            clip={"x": 0, "y": 0, "width": WIDTH, "height": height},
        )
