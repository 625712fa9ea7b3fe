"""The definitions of metrics, sections and sets. They load, with YAML, only when first needed."""

import functools
import os
from pathlib import Path

from warplens.metrics.definitions import Definitions


def user_files() -> list[Path]:
    """The files and folders in WARPLENS_METRICS."""
    paths = map(Path, filter(None, os.environ.get("WARPLENS_METRICS", "").split(os.pathsep)))
    return [
        file
        for path in paths
        for file in (sorted(path.glob("[!.]*.y*ml")) if path.is_dir() else [path])
    ]


def load_definitions() -> Definitions:
    from warplens.metrics.definition_files import read_definitions

    return read_definitions(user_files())


@functools.cache
def definitions() -> Definitions:
    """The built-in definitions and the user's."""
    return load_definitions()


@functools.cache
def _built_in_sections() -> Definitions:
    from warplens.metrics.definition_files import read_sections

    return read_sections()


def sections_and_sets() -> Definitions:
    """Perhaps without the metrics, whose loading would hold up the start of a profiled program."""
    return definitions() if user_files() else _built_in_sections()
