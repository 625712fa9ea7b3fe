"""The loop in a sequence of function ids.

Each function proposes a loop: its own launches, where they are evenly spaced. The proposal that
covers most of the work names the phase, and the outermost proposal of that phase names the step.
"""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from warplens.model.arrays import Indices, Mask, Times

_LEAST_STEPS, _LEAST_UNWITNESSED = 3, 5
# By these factors a step's launches may outnumber the usual step's, or fall short of them.
_EVEN, _UNEVEN = 1.25, 4
# A step with other functions, as its shapes choose, is shorter than two usual ones.
_STRETCHED = 1.75
_MOST, _NEARLY_ALL = 0.75, 0.95
# A loop that covers less than this much of the work is an incident in a program with no loop.
_LEAST_COVER = 0.15
# What follows a tuning loop is the program's own, if it covers this much of what that does.
_AFTER_TUNING = 0.1
# No model has more layers than this, so more turns than that make an epoch and not a step.
_MOST_LAYERS, _MOST_MICRO_BATCHES = 128, 16
# A few kernels may turn this often between waits, as a recurrent cell does, if the waits are many.
_MOST_TURNS_OF_A_CELL, _LEAST_SEQUENCES = 1024, 16
_FUNCTIONS_OF_A_MODEL = 8
_LOOKED_AT = 1024
# In a loop, this share of a turn's launches is also in another turn.
_ALIKE = 0.6
_COMPARED_TURNS, _COMPARED_LAUNCHES = 64, 1 << 15
# A loop that is less than this much of the work from its start on does not stand for the program.
_LEAST_OF_THE_REST = 0.4
_MOST_TRIALS = 8
_MOST_TURNS_BY_CHANCE = 8
# A size chooses fewer functions in a row than this.
_LAUNCHES_OF_A_BLOCK = 8
_SLIGHT = 0.01
# This many ids on either side of a cut tell it from other places in a step.
_SEAM = 2


@dataclass
class _Loop:
    anchors: Indices
    regular: Mask
    """For each anchor but the last, whether the way to the next is a step."""
    turns: int
    span: tuple[int, int]
    period: int
    shares: Times
    """Of all launches, and of all time."""

    @property
    def cover(self) -> float:
        return float(self.shares.mean())

    def one_step(self) -> slice:
        steps = np.flatnonzero(self.regular)
        middle = steps[len(steps) // 2]
        return slice(*self.anchors[middle : middle + 2])

    def latest_turns(self, ids: NDArray[Any]) -> list[NDArray[Any]]:
        return [self.turn(ids, number) for number in np.flatnonzero(self.regular)[-_LEAST_STEPS:]]

    def turn(self, ids: NDArray[Any], number: int) -> NDArray[Any]:
        return ids[slice(*self.anchors[number : number + 2])]


def find_steps(
    ids: NDArray[Any],
    durations: NDArray[Any] | None = None,
    exchanges: Collection[int] = (),
    kernels: NDArray[Any] | None = None,
) -> tuple[Indices, Indices]:
    """Where each step begins and ends in `ids`, which are small and not negative.

    Both are empty where nothing repeats. `exchanges` are the ids that stand for a copy to or from
    the host or a wait by it, which tell a step from a layer. `kernels` says how many each id runs,
    since one may stand for a graph.
    """
    done = np.zeros((2, len(ids) + 1))
    for sums, amounts in zip(done, (kernels, durations), strict=True):
        np.cumsum(np.ones(len(ids)) if amounts is None else amounts, out=sums[1:])
        sums /= sums[-1] or 1
    counts = np.bincount(ids)
    # NumPy sorts 16 bits by radix.
    order = np.argsort(ids.astype(np.min_scalar_type(len(counts))), kind="stable")
    places = [p for p in np.split(order, np.cumsum(counts)[:-1]) if len(p) >= _LEAST_STEPS]
    loops = [loop for p in places if (loop := _proposal(_without_bursts(p), done, _EVEN))]
    loops = [loop for loop in loops if _repeats(loop, ids, exchanges)]
    loops += [loop for loop in _uneven(places, loops, done) if _repeats(loop, ids, exchanges)]
    if loops and max(loop.cover for loop in loops) >= _LEAST_COVER:
        chief = _chief(loops, ids)
        first, last = chief.span
        nested = [x for x in loops if (own := x.one_step()).start < last and own.stop > first]
        step = _level(nested, chief, ids, exchanges, done)
        if not _is_one_of_many(step, loops, ids, done, kernels):
            return _one_phase(*_cut(step, ids, exchanges))
    return np.zeros(0, np.intp), np.zeros(0, np.intp)


def _middle(values: Indices, most: int = _LOOKED_AT) -> Indices:
    """A block to look at, since every nth value could fall in step with the loop."""
    return values[max(len(values) - most, 0) // 2 :][:most]


def _runs(mask: Mask) -> tuple[Indices, Indices]:
    """Where each run of true values begins and ends."""
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False))
    return edges[::2], edges[1::2]


def _usual(lengths: Indices) -> int:
    """The length of the stretch in which a usual launch lies."""
    lengths = np.sort(_middle(lengths))
    # One long stretch is start-up, or another phase.
    reach = np.cumsum(lengths[: max(len(lengths) - 1, 1)])
    return int(lengths[np.searchsorted(reach, reach[-1] / 2)])


def _without_bursts(places: Indices) -> Indices:
    """A function that runs several times in a step stands for it by the first of them."""
    apart = np.diff(places)
    leading = np.flatnonzero(np.append(True, apart * _EVEN >= _usual(apart)))
    # Bursts of all sizes are chance, as when shapes choose the function.
    sizes = np.diff(leading, append=len(places))
    return places[leading] if np.bincount(sizes).max() >= _MOST * len(sizes) - 1 else places


def _proposal(anchors: Indices, done: Times, slack: float) -> _Loop | None:
    if len(anchors) < _LEAST_STEPS:
        return None
    lengths = np.diff(anchors)
    period = _usual(lengths)
    regular = (lengths <= period * slack + 1) & (lengths * slack + 1 >= period)
    if (count := int(regular.sum())) < _LEAST_STEPS - 1:
        return None
    begins, ends = (anchors[edges] for edges in _runs(regular))
    shares = (done[:, ends] - done[:, begins]).sum(axis=1)
    span = int(begins[0]), int(ends[-1])
    return _Loop(anchors, regular, count + 1, span, period, shares * (1 + 1 / count) + 1e-12)


def _repeats(loop: _Loop, ids: NDArray[Any], exchanges: Collection[int]) -> bool:
    """Whether its turns launch the same functions. A wait also recurs between unlike kernels."""
    most = min(max(_COMPARED_LAUNCHES // loop.period, _LEAST_UNWITNESSED), _COMPARED_TURNS)
    turns = _middle(np.flatnonzero(loop.regular), most)
    parts = [loop.turn(ids, number)[:_COMPARED_LAUNCHES] for number in turns]
    size = max(*exchanges, 0, *(int(part.max()) for part in parts)) + 1
    counts = np.array([np.bincount(part, minlength=size) for part in parts])
    counts[:, list(exchanges)] = 0
    in_another = np.minimum(counts, np.sort(counts, axis=0)[-2])
    return bool(in_another.sum() > _ALIKE * counts.sum())


def _is_one_of_many(
    step: _Loop, loops: list[_Loop], ids: NDArray[Any], done: Times, kernels: NDArray[Any] | None
) -> bool:
    """Whether the program runs one thing after another, as a benchmark runs its variants."""
    (first, end), own = step.span, step.one_step()
    if step.cover < _LEAST_OF_THE_REST * (1 - done[:, first].mean()):
        return True
    size = len(ids[own]) if kernels is None else kernels[own].sum()
    if size >= _FUNCTIONS_OF_A_MODEL or step.turns <= _MOST_TRIALS:
        return False
    # Autotuning also runs rivals in turn, but not as often as the program runs its step.
    rivals = (
        loop.one_step()
        for loop in loops
        if (loop.span[0] >= end or loop.span[1] <= first) and abs(loop.turns - step.turns) <= 2
    )
    return any(
        ids[turn][np.diff(done[1, turn.start : turn.stop + 1]).argmax()] not in ids[own]
        for turn in rivals
    )


def _uneven(places: list[Indices], even: list[_Loop], done: Times) -> list[_Loop]:
    """Loops whose steps differ in length, where no even loop accounts for the work."""
    best = max(even, key=lambda loop: loop.cover, default=None)
    if best and best.cover > _NEARLY_ALL:
        return []
    witnesses = np.bincount([len(p) for p in places])
    alike = [p for p in places if len(p) >= _LEAST_UNWITNESSED and witnesses[len(p)] > 1]
    loops = [loop for p in alike if (loop := _proposal(p, done, _UNEVEN))]
    if best is None:
        return loops
    # Long runs of even steps are a phase, which a loop at their own level would mix with others.
    broken = _is_broken(best.regular)
    return [
        loop
        for loop in loops
        if (broken and loop.cover * _MOST > best.cover)
        or (loop.period >= 2 * best.period and loop.cover > best.cover)
    ]


def _is_broken(turns: Mask) -> bool:
    """Whether these turns are scattered, and not in long runs."""
    return bool((turns[1:] & turns[:-1]).sum() < _MOST * turns.sum())


def _one_phase(begins: Indices, ends: Indices) -> tuple[Indices, Indices]:
    """Training and evaluation may share the function that proposed the loop."""
    if not len(lengths := ends - begins):
        return begins, ends
    ordered = np.sort(lengths)
    usual = ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)]
    even = (lengths <= usual * _EVEN + 1) & (lengths * _EVEN + 1 >= usual)
    return (begins, ends) if _is_broken(even) or _is_broken(~even) else (begins[even], ends[even])


def _chief(loops: list[_Loop], ids: NDArray[Any]) -> _Loop:
    """The loop that covers most, unless it only tried out functions for a later one."""
    best = max(loops, key=lambda loop: loop.cover)
    if (real := _tuned_for(best, loops, ids)) or best.turns >= _LEAST_UNWITNESSED:
        return real or best
    # A few even turns may be chance, as when rivals are tuned for several operations.
    proven = [x for x in loops if x.turns >= _LEAST_UNWITNESSED and x.cover >= _MOST * best.cover]
    rival = max(proven, key=lambda loop: loop.cover, default=None)
    return (rival and _tuned_for(rival, loops, ids)) or best


def _tuned_for(best: _Loop, loops: list[_Loop], ids: NDArray[Any]) -> _Loop | None:
    first, end = best.span
    later = [x for x in loops if x.cover >= _AFTER_TUNING * best.cover and x.span[0] >= end]
    if not (real := max(later, key=lambda loop: loop.cover, default=None)):
        return None
    tried, firsts = np.unique(ids[first:end], return_index=True)
    usual, used = (np.unique(ids[loop.one_step()]) for loop in (best, real))
    novel_turns = len(np.unique(np.searchsorted(best.anchors, first + firsts, "right")))
    keeps_trying = len(usual) < _FUNCTIONS_OF_A_MODEL and novel_turns > _LEAST_UNWITNESSED
    chosen_from = len(used) > len(usual) and np.isin(tried, used).any()
    return real if keeps_trying or chosen_from else None


def _level(
    loops: list[_Loop], chief: _Loop, ids: NDArray[Any], exchanges: Collection[int], done: Times
) -> _Loop:
    """Of the loops inside one another, the outermost that is a step."""
    levels: list[list[_Loop]] = []
    for loop in sorted(loops, key=lambda loop: loop.period):
        if levels and loop.period <= levels[-1][0].period * _EVEN:
            levels[-1].append(loop)
        elif loop.cover >= _MOST * _MOST * chief.cover:
            levels.append([loop])
    step = _leader(levels[0])
    for level in levels[1:]:
        outer = _leader(level)
        witnessed = len(level) > 1 or outer.turns >= _LEAST_UNWITNESSED
        if outer.cover < _MOST * step.cover or not witnessed:
            continue
        if len(level) == 1 and _is_incidental(outer, step, ids, exchanges, done):
            continue
        if not _is_chance(outer, step, ids) and not _is_epoch(outer, step, ids, exchanges):
            step = outer
    return step


def _leader(level: list[_Loop]) -> _Loop:
    """Of those that count as many steps as most do, the one that comes first in a step."""
    cover = max(loop.cover for loop in level)
    good = [loop for loop in level if loop.cover >= _NEARLY_ALL * cover]
    turns = Counter(loop.turns for loop in good).most_common(1)[0][0]
    return min((loop for loop in good if loop.turns == turns), key=lambda loop: loop.span[1])


def _is_incidental(
    outer: _Loop, inner: _Loop, ids: NDArray[Any], exchanges: Collection[int], done: Times
) -> bool:
    """Whether `outer` is one slight function in every nth of a model's whole steps, as when an
    aligned size chooses another kernel.
    """
    functions = np.setdiff1d(ids[inner.one_step()], ids[outer.anchors[0]])
    is_whole = len(functions) >= _FUNCTIONS_OF_A_MODEL and np.isin(functions, list(exchanges)).any()
    return bool(is_whole and np.diff(done[1])[ids == ids[outer.anchors[0]]].sum() < _SLIGHT)


def _is_chance(outer: _Loop, inner: _Loop, ids: NDArray[Any]) -> bool:
    """Whether `outer` is a few sizes that chose the same functions at even distances.

    Those take the place of others, while an optimizer or a head adds to its turn.
    """
    if outer.turns > _MOST_TURNS_BY_CHANCE or inner.cover < _MOST * min(outer.cover, 1):
        return False
    last = outer.latest_turns(ids)
    if all(np.array_equal(turn, last[-1]) for turn in last):
        return False
    # A forward and a backward pass can make turns of one length too.
    if any(np.isin(*pair).mean() < 1 / 2 for pair in pairwise(inner.latest_turns(ids))):
        return False
    holding = np.searchsorted(inner.anchors, outer.anchors, "right") - 1
    holding = np.unique(holding[(holding > 0) & (holding < len(inner.anchors) - 2)])
    return sum(_stands_out(inner, number, ids) for number in holding) < _MOST * len(holding)


def _stands_out(loop: _Loop, number: int, ids: NDArray[Any]) -> bool:
    """Whether this turn is longer than those beside it, or has a block of functions to itself."""
    if not loop.regular[number]:
        return True
    before, turn, after = (loop.turn(ids, number + offset) for offset in (-1, 0, 1))
    begins, ends = _runs(~np.isin(turn, np.append(before, after)))
    block = (ends - begins).max(initial=0)
    return bool(len(turn) > max(len(before), len(after)) or block >= _LAUNCHES_OF_A_BLOCK)


def _is_epoch(outer: _Loop, inner: _Loop, ids: NDArray[Any], exchanges: Collection[int]) -> bool:
    """Whether `outer` is only what happens now and then in a loop of `inner` steps."""
    turns = np.diff(np.searchsorted(inner.anchors, outer.anchors))[outer.regular]
    filled = float((inner.shares / outer.shares).min())
    if filled > _NEARLY_ALL and np.bincount(turns).max() < _MOST * len(turns):
        return True
    functions = np.unique(ids[inner.one_step()])
    is_model = len(functions) >= _FUNCTIONS_OF_A_MODEL
    waits_often = outer.turns >= _LEAST_SEQUENCES and _waits(outer, ids, exchanges)
    if _waits(inner, ids, exchanges):
        most = _MOST_MICRO_BATCHES
    else:
        most = _MOST_TURNS_OF_A_CELL if waits_often and not is_model else _MOST_LAYERS
    whole = filled > (0.6 if is_model else _NEARLY_ALL)
    return bool(whole and np.median(turns) > max(most, 2 * outer.turns))


def _waits(loop: _Loop, ids: NDArray[Any], exchanges: Collection[int]) -> bool:
    return bool(np.isin(ids[loop.one_step()], list(exchanges)).any())


def _extent(loop: _Loop, ids: NDArray[Any], exchanges: Collection[int]) -> tuple[int, int]:
    """How much of a step comes before its anchor, and how much from there on.

    The way that the loop ends shows it, unless what follows begins as a step does.
    """
    earliest, latest = np.flatnonzero(loop.regular)[[0, -1]]
    before, last = loop.anchors[latest : latest + 2]
    length, tail = last - before, len(ids) - last
    goes_on = tail > length * _EVEN
    if goes_on:
        tail = _shared(ids[before:last], ids[last:])
    head = min(max(length - tail, 0), _shared(ids[before:last][::-1], ids[:before][::-1]))
    if goes_on and ids[last - head - 1] not in exchanges:
        first, second = loop.anchors[earliest : earliest + 2]
        opening = _shared(ids[first:second][::-1], ids[:first][::-1])
        if head < opening < length:
            return opening, length - opening
    return head, tail


def _cut(loop: _Loop, ids: NDArray[Any], exchanges: Collection[int]) -> tuple[Indices, Indices]:
    """An anchor may lie anywhere in its step."""
    head, tail = _extent(loop, ids, exchanges)
    lengths, inside = np.diff(loop.anchors), loop.anchors[:-1] >= loop.span[0]
    stretched = inside & (lengths > loop.period) & (lengths < _STRETCHED * loop.period)
    starts = _after_exchanges(np.maximum(loop.anchors - head, 0), loop.period, ids, exchanges)
    # Where steps differ in length, the part before the anchor or that after it may still be fixed.
    if (lengths != loop.period).any():
        for cuts in (starts, loop.anchors + tail):
            if (seams := _seams(cuts, ids)) is not None:
                starts = _moved_to(seams, starts, loop.period)
                break
    following = np.append(starts[1:], len(ids))
    regular = np.append(loop.regular | stretched, False)
    # In start-up, two launches may be a step apart by chance.
    if len(run := np.flatnonzero(regular[:-1] & regular[1:])) > _MOST * regular.sum():
        regular[: run[0]] = False
    after_regular = np.roll(regular, 1)
    # The last step of a run has no anchor to end it.
    closing = ~regular & after_regular & ((following - starts) * _UNEVEN >= loop.period)
    ends = np.where(regular, following, np.minimum(following, loop.anchors + max(tail, 1)))
    kept = (regular | closing) & (ends > starts)
    return starts[kept], ends[kept]


def _after_exchanges(
    starts: Indices, period: int, ids: NDArray[Any], exchanges: Collection[int]
) -> Indices:
    """Where most steps follow one kind of exchange, those of another length do too."""
    usual = np.bincount(ids[starts - 1]).argmax()
    if usual not in exchanges:
        return starts
    return _moved_to(np.flatnonzero(ids == usual) + 1, starts, period)


def _seams(cuts: Indices, ids: NDArray[Any]) -> Indices | None:
    """The places that are surrounded as most of these cuts are, unless a step has several."""
    inner = _middle(cuts[(cuts >= _SEAM) & (cuts <= len(ids) - _SEAM)])
    if not len(inner):
        return None
    windows = sliding_window_view(ids, 2 * _SEAM)
    seen, counts = np.unique(windows[inner - _SEAM], axis=0, return_counts=True)
    # By columns, which is several times faster than comparing so many short rows.
    alike = [column == id for column, id in zip(windows.T, seen[counts.argmax()], strict=True)]
    places = np.flatnonzero(np.all(alike, axis=0)) + _SEAM
    return places if len(places) <= _EVEN * len(cuts) else None


def _moved_to(edges: Indices, starts: Indices, period: int) -> Indices:
    nearest = edges[np.searchsorted((edges[1:] + edges[:-1]) / 2, starts)]
    return np.where(abs(nearest - starts) * _UNEVEN < period, nearest, starts)


def _shared(one: NDArray[Any], other: NDArray[Any]) -> int:
    """The length of their common beginning."""
    size = min(len(one), len(other))
    return int(np.argmin(np.append(one[:size] == other[:size], False)))
