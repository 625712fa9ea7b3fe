"""Fitting groups of raw counters into few passes. Only NVIDIA's library knows what fits."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from warplens.nvidia.chip import Chip
from warplens.nvidia.config import CounterConfig

Counters = frozenset[bytes]
# A counter that more metrics have is a common divisor, such as the cycles.
_FEW_USERS = 3


class Piece(NamedTuple):
    counters: Counters
    """They go into one pass together."""
    anchor: str
    """The check that this pass must have."""


@dataclass
class Bin:
    config: CounterConfig
    anchor: str
    pieces: list[Piece] = field(default_factory=list)


class Packer:
    def __init__(self, chip: Chip, anchors: Iterable[str]) -> None:
        self._chip = chip
        self._anchors = {name: chip.raw_counters(name) for name in anchors if chip.has(name)}
        self._empty = CounterConfig(chip)
        self._refusals: dict[Counters, list[Counters]] = defaultdict(list)

    def anchor(self, counters: Counters) -> str | None:
        """The check that these counters can share one pass with."""
        return next(
            (m for m, own in self._anchors.items() if self._empty.fits(counters | own)), None
        )

    def pieces(self, counters: Counters) -> list[Piece]:
        """The counters whole if they fit a pass, otherwise one by one."""
        anchor = self.anchor(counters)
        return [Piece(counters, anchor)] if anchor else self.one_by_one(counters)

    def one_by_one(self, counters: Counters) -> list[Piece]:
        """Empty if even one fits no pass."""
        singles = [frozenset([counter]) for counter in sorted(counters)]
        pieces = [Piece(single, anchor) for single in singles if (anchor := self.anchor(single))]
        return pieces if len(pieces) == len(singles) else []

    def united(self, counters: Mapping[str, Counters]) -> dict[str, Counters]:
        """Each metric's with those of the few that share one, so that it is counted once."""
        users = defaultdict(list)
        for metric, own in counters.items():
            for counter in own:
                users[counter].append(metric)
        mates, united = {metric: {metric} for metric in counters}, dict(counters)
        for _, sharing in sorted(users.items()):
            if 1 < len(sharing) <= _FEW_USERS:
                group = {mate for metric in sharing for mate in mates[metric]}
                if self.anchor(together := frozenset().union(*(counters[m] for m in group))):
                    mates |= dict.fromkeys(group, group)
                    united |= dict.fromkeys(group, together)
        return united

    def fewest(self, head: Sequence[Bin], pieces: Iterable[Piece]) -> list[Bin]:
        """The passes of `head`, filled up, and further ones for the pieces that are left."""
        largest_first = sorted(dict.fromkeys(pieces), key=lambda piece: -len(piece.counters))
        first = self._fill(head, largest_first)
        # What opened the last passes was hardest to place; starting with it saves a seventh.
        second = self._fill(head, (piece for one in reversed(first) for piece in one.pieces))
        return min(second, first, key=len)

    def _fill(self, head: Sequence[Bin], pieces: Iterable[Piece]) -> list[Bin]:
        """Put each piece in the pass that already has most of it, or else in a new pass."""
        bins = [Bin(CounterConfig(self._chip), one.anchor) for one in head]
        for copy, one in zip(bins, head, strict=True):
            for piece in one.pieces:
                self._put(piece, copy)
        placed = {piece for one in head for piece in one.pieces}
        for piece in (piece for piece in pieces if piece not in placed):
            candidates = [one for one in bins if one.anchor == piece.anchor]
            candidates.sort(key=lambda one: len(piece.counters - one.config.counters))
            home = next((one for one in candidates if self._takes(one, piece.counters)), None)
            if home is None:
                bins.append(home := Bin(CounterConfig(self._chip), piece.anchor))
            self._put(piece, home)
        return bins

    def _takes(self, home: Bin, counters: Counters) -> bool:
        """Asking is slow, and what does not fit beside some counters does not fit beside more."""
        if any(held <= home.config.counters for held in self._refusals[counters]):
            return False
        if not (fits := home.config.fits(counters)):
            self._refusals[counters].append(frozenset(home.config.counters))
        return fits

    def _put(self, piece: Piece, home: Bin) -> None:
        home.config.add(piece.counters | self._anchors[home.anchor])
        home.pieces.append(piece)
