"""The collector, loaded into this process. collector/lifetime.cpp has these functions."""

import ctypes
import enum
import os
from pathlib import Path

from warplens.errors import WarplensError


class CallKind(enum.Enum):
    NO_SUCH_PASS = 0
    PLAIN = 1
    LEAD_IN = 2
    """It only refills the cache after the change of pass, so the same pass must follow."""
    NEEDLESS = 3
    """No kernel needs this pass, so the call is not to be made."""


class Collector:
    def __init__(self, path: Path) -> None:
        self._library = ctypes.CDLL(str(path))

    def attach(self, socket: str, spool: str) -> None:
        if not self._library.warplens_attach(os.fsencode(socket), os.fsencode(spool)):
            raise WarplensError(
                "The collector is in use. A process that was forked while it measured "
                "cannot measure."
            )

    def begin_call(self, pass_index: int | None) -> CallKind:
        return CallKind(self._library.warplens_begin_call(-1 if pass_index is None else pass_index))

    def detach(self) -> None:
        self._library.warplens_detach()
