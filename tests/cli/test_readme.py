"""The README's example is what this build prints for the recordings behind it."""

import re

import pytest
from conftest import DATA, TESTS, cli

BEFORE, AFTER = (DATA / f"field/{name}.warplens" for name in ("transformer-first", "transformer"))


@pytest.mark.parametrize(
    ("typed", "words"), [("run", ["report", BEFORE]), ("diff", ["diff", BEFORE, AFTER])]
)
def test_every_line_that_it_shows_is_printed(typed, words):
    readme = (TESTS.parent / "README.md").read_text("utf-8")
    shown = re.search(rf"^\$ warplens {typed} .*?\n(.*?)```", readme, re.MULTILINE | re.DOTALL)[1]
    lines = [line for line in shown.splitlines() if line.strip(" .")]
    printed = cli(*words).stdout.splitlines()
    assert len(lines) > 3 and [line for line in lines if line not in printed] == []
