"""What a process's records held when it was about to end, to tell whether anything followed."""

from dataclasses import dataclass
from pathlib import Path

from warplens.record.decode.spool import Event, Spool

# The host's records grow while Python shuts down, but explain no gap unless work follows.
_OF_THE_GPU = ("launches", "kernels", "transfers", "ranges", "marks", "counts", "images")


@dataclass(frozen=True)
class Extent:
    sizes: list[int]
    events: dict[str, list[Event]]
    errors: int

    @staticmethod
    def of(folder: Path, errors: list[str], foreseen_end: Event | None = None) -> "Extent":
        sizes = [(folder / f"{name}.bin").stat().st_size for name in _OF_THE_GPU]
        ends = {"end": [foreseen_end]} if foreseen_end else {}
        return Extent(sizes, Spool(folder).events | ends, len(errors))
