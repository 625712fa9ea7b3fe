"""The `warplens` command. It imports only what the command at hand needs, to start quickly."""

import os
import signal
import sys
from itertools import pairwise

from warplens.cli.streams import guard_streams
from warplens.errors import WarplensError

BAD_INPUT = 2
_WITH_A_VERDICT = ("run", "diff", "doctor", "demo", "ncu", "nvprof", "nsys")
_LOOKUPS = ("metrics", "explain", "plan")
_READERS = ("report", "diff", "roofline", "export", "sql")
# Only one shared library loads at a time, so each of these would wait for NVIDIA's. They go first.
_WITH_C_EXTENSIONS = (
    *("array", "contextvars", "csv", "decimal", "hashlib", "heapq", "json", "pickle"),
    *("pydantic_core", "queue", "random", "shutil", "socket", "subprocess", "uuid", "zoneinfo"),
)


class _WithoutPandas:
    """No command needs it, and Arrow would spend a third of a second importing it."""

    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)


def main() -> None:
    command = sys.argv[1] if len(sys.argv) > 1 else ""
    guard_streams(runs_on=command in _WITH_A_VERDICT)
    sys.meta_path.insert(0, _WithoutPandas())
    if command in _LOOKUPS:
        _start_lookup()
    elif command in (*_READERS, "run"):
        _collect_garbage_rarely()
    # Names of NVIDIA's are checked before the program starts.
    if command == "run" and any("__" in b for a, b in pairwise(sys.argv) if a == "--metrics"):
        _load_host_library_meanwhile()
        from warplens.nvidia.preload import ask_the_machine_meanwhile

        ask_the_machine_meanwhile()
    from warplens.cli.app import make_app

    try:
        try:
            make_app(command)(prog_name="warplens")
        finally:
            if sys.stdout:
                sys.stdout.flush()
    except WarplensError as error:
        print(f"warplens: {error}", file=sys.stderr)
        sys.exit(BAD_INPUT)
    except SystemExit as ending:
        # Typer's status for Ctrl-C.
        if ending.code == 128 + signal.SIGINT:
            from warplens.record.supervise.program import die_of_interrupt

            die_of_interrupt()
        raise


def _collect_garbage_rarely() -> None:
    """A large profile is millions of objects that last, and each collection visits them."""
    import atexit
    import gc

    gc.set_threshold(1_000_000, 100)
    atexit.register(gc.freeze)


def _start_lookup() -> None:
    import atexit
    import gc

    # These commands end too soon for garbage to matter, and collecting it slows them down.
    gc.disable()
    atexit.register(gc.freeze)
    # Typer checks options with pydantic, which otherwise reads every installed package's metadata.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    _load_host_library_meanwhile("yaml")


def _load_host_library_meanwhile(*with_c_extensions: str) -> None:
    import contextlib
    import importlib

    for module in (*_WITH_C_EXTENSIONS, *with_c_extensions):
        with contextlib.suppress(ImportError):  # Older Typer has no pydantic.
            importlib.import_module(module)

    from warplens.nvidia.preload import preload_host_library

    preload_host_library()
