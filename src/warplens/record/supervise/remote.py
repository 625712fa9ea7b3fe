"""Asking a running process's collector to start or end a recording: collector/on_demand.cpp."""

import contextlib
import os
import socket
import struct
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from warplens.errors import WarplensError

VARIABLES = {"WARPLENS_ON_DEMAND": "1"}
"""What makes a collector listen."""
_DONE = b"d"
_REFUSALS = {
    b"b": "is being recorded already. Try again when that has ended",
    b"u": "belongs to another user. Run warplens as that user",
    b"p": "cannot see the profile's folder. In a container, run warplens in the same one",
}
PATIENCE_SECONDS = 60
# Places in /proc/PID/stat, from the one after the program's name.
_PARENT, _START = 1, 19
_CREDENTIALS = struct.Struct("iII")


def _status(pid: int, place: int) -> int:
    return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[place])


def family(pid: int) -> list[int]:
    """A process and its descendants, since a server's workers are what use the GPU."""
    children = defaultdict(list)
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            children[_status(int(folder.name), _PARENT)].append(int(folder.name))
    found = [pid]
    for member in found:
        found += children.pop(member, [])
    return found


def _refusal(pid: int, reply: bytes) -> WarplensError:
    return WarplensError(f"Process {pid} {_REFUSALS.get(reply, 'does not answer')}.")


class Remote:
    """A connection to one collector. A capture lasts until it is closed."""

    def __init__(self, pid: int) -> None:
        """Raises OSError if nothing listens there."""
        self.pid = pid
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        try:
            self._socket.settimeout(PATIENCE_SECONDS)
            self._socket.connect(f"\0warplens-{pid}-{_status(pid, _START)}")
            peer = self._socket.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size)
            if _CREDENTIALS.unpack(peer)[1] != os.geteuid():
                raise _refusal(pid, b"u")
        except BaseException:
            self.close()
            raise

    def fileno(self) -> int:
        """It is readable once a capture has ended."""
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def ask_to_capture(self, variables: Mapping[str, str]) -> None:
        paths = (os.fsencode(variables[f"WARPLENS_{name}"]) for name in ("SOCKET", "SPOOL"))
        self._send(b"c" + b"\0".join(paths))

    def ask_to_end_the_run(self) -> None:
        self._send(b"e")

    def ask_to_end_the_capture(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)

    def wait(self) -> bytes:
        """For the reply to what was asked. It is empty if the other side has closed."""
        try:
            return self._socket.recv(1)
        except OSError:
            return b""

    def check_reply(self) -> None:
        if (reply := self.wait()) != _DONE:
            raise _refusal(self.pid, reply)

    def _send(self, request: bytes) -> None:
        with contextlib.suppress(OSError):
            self._socket.send(request)


def connect(pids: Iterable[int], stack: contextlib.ExitStack) -> list[Remote]:
    """To those that listen, until the stack closes."""
    remotes = []
    for pid in pids:
        with contextlib.suppress(OSError):
            remotes.append(stack.enter_context(contextlib.closing(Remote(pid))))
    return remotes
