"""`warplens report`."""

from pathlib import Path
from typing import Annotated

import typer

import warplens
from warplens.report.as_json import to_json


def report(file: Path, as_json: Annotated[bool, typer.Option("--json")] = False) -> None:
    print(to_json(warplens.open(file)))
