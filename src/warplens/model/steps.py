"""A program as start-up and then steps, each of kernels, copies and idle time."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from warplens.model.arrays import Indices, Mask
    from warplens.model.intervals import Integers

Cause = Literal[
    "data-loading",
    "host-sync",
    "launching",
    "allocating",
    "compiling",
    "garbage-collection",
    "host-code",
    "other-rank",
    "unknown",
]
CAUSES: dict[Cause, str] = {
    "data-loading": "The host waits for its next input, or reads it.",
    "host-sync": "The host waited for the GPU, which then has nothing queued.",
    "launching": "The GPU finishes kernels faster than they are launched.",
    "allocating": "The host allocates or frees device or pinned memory.",
    "compiling": "The host compiles, loads a module, plans a library call or autotunes.",
    "garbage-collection": "Python's garbage collector runs.",
    "host-code": "The host runs code that launches nothing.",
    "other-rank": "The host waits for another process of the job.",
    "unknown": "The profile does not show what the host did.",
}


@dataclass(frozen=True, kw_only=True)
class Idle:
    """The time in a typical step for which the GPU waits for one cause, at one line."""

    cause: Cause
    ns: float
    location: str | None = None
    evidence: str | None = None
    """The call or the library frame that did the waiting."""


@dataclass(frozen=True, kw_only=True)
class Steps:
    """A typical step of the program as it runs with no profiler. Its parts sum to `step_ns`."""

    count: int
    startup_ns: float | None
    step_ns: float
    kernel_ns: float
    copy_ns: float
    idle_ns: float
    idle: list[Idle] = field(default_factory=list)
    """Largest first."""
    estimate: str | None = None
    """Why the times are not those of undisturbed steps."""
    tracing_ns: float = 0
    """What tracing added to a step. It is in none of the times above."""
    flops_per_second: float | None = None
    """Over the whole step, idle time included."""
    peak_flops_pct: float | None = None
    """The share of the step that its arithmetic would take at the GPU's peak rates."""
    flops_are_partial: bool = False
    """Whether both are lower bounds, since some functions' operations were not counted."""
    clock_hz: float | None = None
    """The SMs' clock, only where it fell well below `full_clock_hz`."""
    full_clock_hz: float | None = None


class Blame(NamedTuple):
    """Why the GPU waits. A `cause` of None is warplens's own doing: a pause, or tracing."""

    cause: Cause | None
    location: str | None = None
    evidence: str | None = None


class Gaps(NamedTuple):
    """Idle time, in order. A gap that has several causes is cut into pieces."""

    start_ns: "Integers"
    end_ns: "Integers"
    step: "Indices"
    """-1 outside the steps."""
    blame: "Indices"
    blames: list[Blame]


class LaunchLines(NamedTuple):
    """By row of the launches table."""

    line: "Indices"
    """In `lines`, or -1."""
    lines: list[str]
    stack: "Integers"
    """In the stacks table, or -1."""
    transfer_line: "Indices"
    """By row of the transfers table."""


@dataclass(kw_only=True)
class Stepping:
    """One process's steps. Its GPUs count as one, which is idle when they all are. Not public.

    A step lasts from the end of the work before it to the end of its own, so its first gap is the
    wait for its first launch.
    """

    process: str
    device: int
    """That of its costliest kernel."""
    repeats: bool
    """Where nothing does, the one step is all that follows the set-up."""
    start_ns: "Integers"
    end_ns: "Integers"
    disturbed: "Mask"
    """The steps in which warplens held the program up."""
    timed: "Indices"
    """The steps of which `typical` is the mean, nearest to it first. `gaps` covers them."""
    launch_step: "Indices"
    """For each row of the launches table, or -1."""
    transfer_step: "Indices"
    lines: LaunchLines
    gaps: Gaps
    """Of the whole run, or in a long one, of the timed steps alone."""
    kernel_ns: dict[int, float]
    """By id, each kernel's time in a typical step."""
    kernel_launches: dict[int, float]
    """By id, each kernel's launches in a typical step."""
    typical: Steps
    launch_tracing_ns: int
    """What our tracing adds to the host's time for each launch."""
