"""The `warplens` command. It imports only what the command at hand needs, to start quickly."""

import io
import os
import sys

from warplens.errors import WarplensError

BAD_INPUT = 2
_LOOKUPS = ("metrics", "explain", "plan")
# Only one shared library loads at a time, so each of these would wait for NVIDIA's. They go first.
_WITH_C_EXTENSIONS = (
    *("array", "contextvars", "csv", "decimal", "hashlib", "heapq", "pickle", "pydantic_core"),
    *("random", "shutil", "socket", "subprocess", "uuid", "yaml", "zoneinfo"),
)


def main() -> None:
    # A kernel's name may hold characters that the terminal's encoding lacks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    command = sys.argv[1] if len(sys.argv) > 1 else ""
    if command in _LOOKUPS:
        _start_lookup()
    from warplens.cli.app import make_app

    try:
        make_app(command)(prog_name="warplens")
    except WarplensError as error:
        print(f"warplens: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)


def _start_lookup() -> None:
    """Load NVIDIA's host library while Python imports the rest."""
    import atexit
    import contextlib
    import gc
    import importlib

    # These commands end too soon for garbage to matter, and collecting it slows them down.
    gc.disable()
    atexit.register(gc.freeze)
    # Typer checks options with pydantic, which otherwise reads every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    for module in _WITH_C_EXTENSIONS:
        with contextlib.suppress(ImportError):  # Older Typer has no pydantic.
            importlib.import_module(module)

    from warplens.nvidia.preload import preload_host_library

    preload_host_library()
