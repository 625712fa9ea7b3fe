"""NumPy, Arrow and the analysis load while the program starts up, in one thread at a time.

Two threads that import different modules of one package can deadlock.
"""

import functools
import importlib
import threading
from collections.abc import Iterable

_LOADING, _LOADING_ALL = threading.Lock(), threading.Lock()


@functools.cache
def load_analysis() -> None:
    with _LOADING:
        for module in ("schedule.scheduler", "decode.process", "saving"):
            importlib.import_module(f"warplens.record.{module}")
        import numpy as np
        import pyarrow as pa

        # They put some imports off until first use.
        pa.array([np.median(np.unique([0.0]))])


def load_meanwhile(reporters: Iterable[str]) -> None:
    """The analysis first, since the program's first plan waits for it."""
    with _LOADING_ALL:
        load_analysis()
        for module in reporters:
            importlib.import_module(module)


def wait_for_loading() -> None:
    """For a thread that goes on to import modules of its own."""
    with _LOADING_ALL:
        load_analysis()
