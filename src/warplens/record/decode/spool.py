"""Reading one process's append-only records. collector/io/records.h defines the layouts.

Every reader takes whole records only, so the files of a running or killed process read cleanly.
"""

import json
import mmap
import os
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warplens.errors import WarplensError

NONE = 0xFFFFFFFF
SELECTED, COUNTED, TIMED, GRAPH, WALKED, NODE, CAPTURED = (1 << bit for bit in range(7))
REPLAYED, DISTURBED, RANGE_PROFILER, LED_IN = 1, 2, 4, 8
PAUSE_REASONS = (
    "other",
    "supervisor",
    "session",
    "pass",
    "counting",
    "patching",
    "watching",
    "memory",
)
VERSION = 2
NO_ANSWER = "no answer from"

Records = NDArray[np.void]
Event = dict[str, Any]


def _layout(wide: str, narrow: str, short: str = "") -> np.dtype[np.void]:
    widths = {"<i8": wide, "<u4": narrow, "<u2": short}
    return np.dtype([(name, kind) for kind, names in widths.items() for name in names.split()])


LAYOUTS = {
    "kernels": _layout("start end", "correlation config context stream graph node"),
    "transfers": _layout(
        "start end bytes", "kind device context stream correlation", "source_memory target_memory"
    ),
    "ranges": _layout("start end", "text thread"),
    "marks": _layout("time", "text thread"),
    "calls": _layout("start end", "correlation thread name stack nodes_made node"),
    "sightings": _layout("time span", "thread stack"),
    "pauses": _layout("start end", "reason thread"),
    "launches": _layout(
        "time",
        "correlation thread flags shape ordinal arguments history0 history1 history2 place parent "
        "origin",
    ),
    "instructions": _layout("value offset", "correlation module function metric"),
    "counts": _layout("", "correlation pass image range flags"),
}
# The first version's files do not say what they hold. Fields that a record lacks read as 0.
_FIRST_FORMAT = {"version": 1, "kernels.bin": 32, "transfers.bin": 40, "ranges.bin": 24}
_FIRST_FORMAT |= {"pauses.bin": 16, "launches.bin": 48, "instructions.bin": 32, "samples.bin": 20}
_IMAGE_HEADER = struct.Struct("<IIIIQ")


@dataclass(frozen=True)
class Image:
    """One pass's counter data, with a range for each launch that it counted."""

    id: int
    device: int
    pass_index: int
    path: Path
    start: int
    size: int

    def read(self) -> memoryview:
        """Mapped for as long as the caller holds it. A long run's images do not fit in memory."""
        skipped = self.start % mmap.ALLOCATIONGRANULARITY
        with self.path.open("rb") as file:
            mapped = mmap.mmap(
                file.fileno(),
                skipped + self.size,
                access=mmap.ACCESS_COPY,
                offset=self.start - skipped,
            )
        return memoryview(mapped)[skipped:]


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.events: dict[str, list[Event]] = defaultdict(list)
        self.arguments: list[NDArray[np.uint32]] = []
        self._offsets: dict[str, int] = defaultdict(int)
        self.refresh()
        unstated = _FIRST_FORMAT if (folder / "samples.bin").exists() else {"version": VERSION}
        self._format = next(iter(self.events["format"]), unstated)
        if self._format["version"] > VERSION:
            raise WarplensError(
                f"they have version {self._format['version']}, and this warplens reads up to "
                f"{VERSION}; open the profile with the release that recorded it"
            )

    def refresh(self) -> None:
        """Take in the events and arguments written since the last call."""
        lines = self._unread("events.jsonl").rpartition(b"\n")
        self._offsets["events.jsonl"] += len(lines[0]) + len(lines[1])
        for line in filter(None, lines[0].split(b"\n")):
            event = json.loads(line.decode(errors="replace"))
            self.events[event.pop("kind")].append(event)

        data = self._unread("arguments.bin")
        words, at = np.frombuffer(data, "<u4", len(data) // 4), 0
        while at + 2 <= len(words) and (end := at + 2 + int(words[at + 1])) <= len(words):
            self.arguments.append(words[at + 2 : end])
            at = end
        self._offsets["arguments.bin"] += at * 4

    def read_new(self, table: str) -> Records:
        """The records written since the last call for this table."""
        layout = LAYOUTS[table]
        name = (
            "samples.bin" if table == "counts" and self._format is _FIRST_FORMAT else f"{table}.bin"
        )
        if not (size := self._format.get(name)):
            return np.zeros(0, layout)
        count = ((self.folder / name).stat().st_size - self._offsets[name]) // size
        stored = np.fromfile(self.folder / name, np.uint8, count * size, offset=self._offsets[name])
        self._offsets[name] += stored.nbytes
        rows = stored.reshape(count, size)[:, : layout.itemsize]
        if size < layout.itemsize:
            rows = np.pad(rows, ((0, 0), (0, layout.itemsize - size)))
        records: Records = np.ascontiguousarray(rows).view(layout).ravel()
        return records

    def new_images(self) -> Iterator[Image]:
        with (path := self.folder / "images.bin").open("rb") as file:
            length = os.fstat(file.fileno()).st_size
            while (start := self._offsets["images.bin"] + _IMAGE_HEADER.size) <= length:
                header = os.pread(file.fileno(), _IMAGE_HEADER.size, start - _IMAGE_HEADER.size)
                image_id, device, pass_index, _, size = _IMAGE_HEADER.unpack(header)
                if start + size > length:
                    return
                self._offsets["images.bin"] = start + size
                yield Image(image_id, device, pass_index, path, start, size)

    @property
    def lost_its_supervisor(self) -> bool:
        if self._format is _FIRST_FORMAT:  # which had only the error's words
            return any(NO_ANSWER in event["message"] for event in self.events["error"])
        return bool(self.events["supervisor_lost"])

    def has_transfers(self) -> bool:
        return (self.folder / "transfers.bin").stat().st_size > 0

    def retired_words(self, shape: int) -> list[int]:
        return [event["word"] for event in self.events["retired"] if event["shape"] == shape]

    def _unread(self, name: str) -> bytes:
        with (self.folder / name).open("rb") as file:
            file.seek(self._offsets[name])
            return file.read()
