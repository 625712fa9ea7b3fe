"""A Python code object as the collector copied it, from an interpreter of any version."""

import bisect
import struct
from collections.abc import Iterator

from warplens.record.host.frames import Frame, is_own

_PAIR = struct.Struct("<II")
_ENCODINGS = {1: "latin-1", 2: "utf-16-le", 4: "utf-32-le"}
# The forms of an entry in a location table, from Python 3.11.
_ONE_LINE, _NO_COLUMNS, _LONG, _NOWHERE = 10, 13, 14, 15

_Span = tuple[int, int | None]
"""The byte at which a run of instructions starts, and its line."""
Spans = Iterator[_Span]


class Code:
    def __init__(self, entry: bytes) -> None:
        minor, self._first_line = _PAIR.unpack_from(entry)
        blobs, at = [], _PAIR.size
        while at < len(entry):
            width, size = _PAIR.unpack_from(entry, at)
            at += _PAIR.size + size
            blobs.append((entry[at - size : at], _ENCODINGS[width]))
        self.file, self.name = (data.decode(encoding, "replace") for data, encoding in blobs[:2])
        read = {9: _spans_of_3_9, 10: _spans_of_3_10}.get(minor, _spans)
        self._unread = read(blobs[2][0], self._first_line)
        self._spans: list[_Span] = [(-1, self._first_line)]

    def _line_at(self, offset: int) -> int | None:
        """A module's table is long, and a stack is mostly at its imports."""
        spans = self._spans
        while spans[-1][0] <= offset and (span := next(self._unread, None)):
            spans.append(span)
        return spans[bisect.bisect_right(spans, offset, key=lambda span: span[0]) - 1][1]

    def frame(self, offset: int, is_outermost: bool) -> Frame:
        line = self._line_at(offset)
        # Any other "<string>" is code that a library generated, and not what followed `-c`.
        own = is_outermost if self.file == "<string>" else is_own(self.file)
        return Frame(self.name, self.file, line or None, own)


def _spans_of_3_9(table: bytes, line: int) -> Spans:
    start = 0
    for size, change in struct.iter_unpack("Bb", table):
        start, line = start + size, line + change
        yield start, line


def _spans_of_3_10(table: bytes, line: int) -> Spans:
    start = 0
    for size, change in struct.iter_unpack("Bb", table):
        line += 0 if change == -128 else change
        yield start, None if change == -128 else line
        start += size


def _spans(table: bytes, line: int) -> Spans:
    start = 0
    for at, byte in enumerate(table):
        # Only an entry's first byte has its top bit set.
        if byte < 0x80:
            continue
        form = byte >> 3 & 15
        if form in (_NO_COLUMNS, _LONG):
            line += _signed(table, at + 1)
        elif _ONE_LINE < form < _NO_COLUMNS:
            line += form - _ONE_LINE
        yield start, None if form == _NOWHERE else line
        start += 2 * ((byte & 7) + 1)


def _signed(table: bytes, at: int) -> int:
    value = 0
    for index, byte in enumerate(table[at : at + 6]):
        value |= (byte & 63) << 6 * index
        if byte < 64:
            break
    return -(value >> 1) if value & 1 else value >> 1
