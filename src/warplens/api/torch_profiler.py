"""Taking turns with torch.profiler, since CUPTI serves one profiler at a time."""

import atexit
import os
import sys


def make_it_let_go() -> None:
    """Otherwise it keeps CUPTI for good once it has run."""
    os.environ.setdefault("TEARDOWN_CUPTI", "1")
    atexit.register(_finish_letting_go)


def _finish_letting_go() -> None:
    """Its thread waits for the next call of the CUDA runtime, and exit waits for that thread."""
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.current_device()
