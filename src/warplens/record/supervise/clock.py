"""The time that a recording has had, without what its program waited for warplens to get ready."""

import contextlib
import threading
import time
from collections.abc import Iterator


class RecordingClock:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._seconds, self._read_at = 0.0, time.monotonic()

    def seconds(self) -> float:
        return self._advance()

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """Several processes can wait at once, and that time is left out once."""
        self._advance(new_holders=1)
        try:
            yield
        finally:
            self._advance(new_holders=-1)

    def _advance(self, new_holders: int = 0) -> float:
        with self._lock:
            now = time.monotonic()
            if not self._holders:
                self._seconds += now - self._read_at
            self._read_at = now
            self._holders += new_holders
            return self._seconds
