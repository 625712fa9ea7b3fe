"""Whether a framework's program has reached its loop, so that counting may go on.

Counting during set-up, autotuning or a model's first step would go through the passes several
times over, and leave no undisturbed step to time.
"""

import re
from pathlib import Path

import numpy as np

from warplens.model.arrays import Mask
from warplens.record.decode.spool import TIMED
from warplens.record.schedule.history import Loop, Snapshot

_MODEL_FUNCTIONS, _MODEL_FUNCTIONS_OF_LATE, _LATE_LAUNCHES = 16, 8, 80
_STEPS_BEFORE_COUNTING, _STEPS_OF_A_LONG_RUN, _RUNS_OF_A_BROKEN_LOOP = 7, 16, 5
_LAUNCHES_PER_FUNCTION = 10
_STEPS_TO_SPARE, _STEPS_OF_ANY_LOOP = 2, 3
# Each works two batches ahead, and makes another while those are used.
_STEPS_FED_BY_A_WORKER, _STEPS_TO_TIME = 3, 6
_LONGEST_SET_UP, _LONGEST_WARM_UP = 3000, 20_000
_MOST, _NEARLY_ALL = 0.75, 0.9
_SHORTEST_WAIT, _LONGEST_WAIT_OF_A_SMALL_PROGRAM = 2, 32
_FILLS = re.compile(r"FillFunctor|distribution_elementwise|^cupy_fill")
_FILLS_IN_A_ROW, _FILLING_FUNCTIONS, _LONGEST_FILLING_NS = 8, 2, 5e6


def launches_to_wait(seen: Snapshot, since_growth: int) -> int:
    """Until it is worth looking again, or 0. `since_growth` is of the memory in use."""
    history = seen.history
    if seen.keeps_to_its_loop or history.now - seen.phase_start > _LONGEST_WARM_UP:
        return 0
    # Nothing ends the wait for set-up early, until it has lasted long.
    set_up = min(_for_set_up(seen, since_growth), max(_soon(seen), _LONGEST_SET_UP - history.now))
    left = max(min(_for_tuning(seen), _soon(seen)), set_up, _for_backward_passes(seen))
    # The program waits while its loop is looked for, which takes most of a plan's time.
    if left >= _soon(seen) or (seen.loop and all(map(_runs_backward, seen.loop.threads))):
        return max(left, _soon(seen), _SHORTEST_WAIT)
    late = np.unique(seen.family[-_LATE_LAUNCHES:])
    if len(history.families) >= _MODEL_FUNCTIONS or len(late) >= _MODEL_FUNCTIONS_OF_LATE:
        left = max(left, _for_loader(seen, seen.loop) if seen.loop else 0)
        for_steps = _for_steps(seen, seen.loop) if seen.loop else _soon(seen)
        if max(left, for_steps) <= 0:
            seen.settle()
        # A program with no even loop has settled once it has long done nothing new.
        quiet = 4 * seen.phase_start + 2 * _launches_of_a_model(seen) - history.now
        left = max(left, for_steps if _restarts(seen.loop) else min(for_steps, quiet))
    return max(left, _SHORTEST_WAIT) if left > 0 else 0


def launches_to_spare(seen: Snapshot, wait: int) -> int:
    """How much later than this wait counting may begin, even in a short program."""
    # Until a second step, the only loop of a model that trains is through its layers.
    spare = seen.history.now // 2 if _are_backward(seen).any() else wait // 4
    return max(_STEPS_TO_SPARE * seen.period_if_found, spare)


def _are_backward(seen: Snapshot) -> Mask:
    threads = seen.history.launches["thread"]
    return np.isin(threads, [one for one in np.unique(threads).tolist() if _runs_backward(one)])


def _for_backward_passes(seen: Snapshot) -> int:
    """A step is longer than its backward pass, and a loop shows only after a few."""
    if not (backward := _are_backward(seen)).any():
        return 0
    first = int(backward.argmax())
    length = int(np.append(backward[first:], False).argmin())
    return int(seen.history.positions[first]) + _STEPS_OF_ANY_LOOP * length - seen.history.now


def _runs_backward(thread: int) -> bool:
    """A loop in PyTorch's own thread goes through a model's layers."""
    return _name_of(thread).startswith(b"pt_autograd")


def _name_of(thread: int) -> bytes:
    try:
        return Path(f"/proc/{thread}/comm").read_bytes()
    except OSError:  # It has ended.
        return b""


def _soon(seen: Snapshot) -> int:
    """When to look again, while the program is still changing."""
    launches = seen.history.now // 3 + 1
    is_small = len(seen.history.families) < _MODEL_FUNCTIONS
    return min(launches, _LONGEST_WAIT_OF_A_SMALL_PROGRAM) if is_small else launches


def _launches_of_a_model(seen: Snapshot) -> int:
    return len(seen.history.families) * _LAUNCHES_PER_FUNCTION


def _for_set_up(seen: Snapshot, since_growth: int) -> int:
    """Weights are filled, and a first step runs, while the memory in use keeps growing."""
    now = seen.history.now
    if now < _LONGEST_SET_UP and _is_filling(seen):
        return _soon(seen)
    loop = seen.loop if now > _LONGEST_SET_UP else None
    if loop and loop.latest_run * loop.period > _LONGEST_SET_UP:
        return 0  # some programs keep every result
    return min(now - since_growth, _LONGEST_SET_UP) - since_growth


def _is_filling(seen: Snapshot) -> bool:
    """Small tensors come from memory that a framework has already, so nothing grows."""
    history = seen.history
    latest = history.families[seen.family[-1]] if len(seen.family) else None
    return bool(
        latest
        and _FILLS.search(history.signature(latest))
        and len(np.unique(seen.family[-_FILLS_IN_A_ROW:])) <= _FILLING_FUNCTIONS
        and seen.times.sum() < _LONGEST_FILLING_NS
    )


def _for_tuning(seen: Snapshot) -> int:
    """An autotuner times a few functions at a time, and goes on to new ones."""
    history = seen.history
    timed = history.launches["flags"][-_LATE_LAUNCHES:] & TIMED != 0
    late = np.unique(seen.family[-_LATE_LAUNCHES:])
    if not timed.any() or len(late) >= _MODEL_FUNCTIONS:
        return 0
    return 2 * max(map(history.first_seen, late.tolist())) - history.now


def _for_loader(seen: Snapshot, loop: Loop) -> int:
    """Only steps after a DataLoader's queue has emptied show whether it keeps up."""
    workers = _loading_workers(seen.history.spool.events["hello"][0]["pid"])
    steps = workers * _STEPS_FED_BY_A_WORKER + _STEPS_TO_TIME
    # A longer wait could leave a short run without counters.
    return (
        (steps - loop.latest_run) * loop.period if workers and steps <= _STEPS_OF_A_LONG_RUN else 0
    )


def _loading_workers(pid: int) -> int:
    try:
        children = Path(f"/proc/{pid}/task/{pid}/children").read_bytes().split()
    except OSError:
        return 0
    return sum(_name_of(int(child)) == b"pt_data_worker\n" for child in children)


def _restarts(loop: Loop | None) -> bool:
    """Whether it has begun again, but too seldom to show the loop around it."""
    if loop is None:
        return False
    even = loop.steps_between_breaks
    return bool(even[-1] < _MOST * even.sum() and len(even) < _RUNS_OF_A_BROKEN_LOOP)


def _for_steps(seen: Snapshot, loop: Loop) -> int:
    # A loop that starts again, or leaves out some of the work, may be a model's layers.
    if _restarts(loop) or (loop.share_of_time < _NEARLY_ALL and loop.runs > 1):
        return _soon(seen)
    steps = _STEPS_OF_A_LONG_RUN
    if loop.share_of_time >= _NEARLY_ALL:
        steps = min(steps, max(_launches_of_a_model(seen) // loop.period, _STEPS_BEFORE_COUNTING))
    return (steps - loop.latest_run) * loop.period
