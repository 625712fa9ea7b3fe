"""What the commands that look things up for a chip share."""

import atexit
import gc
from typing import Annotated

import typer

ChipOption = Annotated[
    str | None,
    typer.Option(
        "--chip", metavar="CHIP", help="A chip or product: GH100, a100. [default: this machine's]"
    ),
]


def start_quickly() -> None:
    """Call this before the command's own imports, which then overlap the library's loading."""
    # These commands end too soon for garbage to matter, and collecting it slows them down.
    gc.disable()
    atexit.register(gc.freeze)
    # YAML's C extension would have to wait for the library, since only one loads at a time.
    import yaml  # noqa: F401

    from warplens.nvidia.preload import preload_host_library

    preload_host_library()
