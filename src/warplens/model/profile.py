"""A profile: kernels, what was measured about them, and what could not be."""

from dataclasses import dataclass, field
from typing import Literal

Source = Literal["counted", "sampled", "derived", "imported"]
Dimensions = tuple[int, int, int]


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """One metric's value for one launch of a kernel, in base units (ns, bytes, Hz, percent).

    `value` is None exactly when `missing` gives the reason. A value that should not be trusted
    is kept as measured, and `suspect` gives the cause.
    """

    value: float | None
    unit: str = ""
    source: Source | None = None
    suspect: str | None = None
    missing: str | None = None


@dataclass(frozen=True, kw_only=True)
class Warning:
    """Something that was dropped, skipped or doubtful. `id` is stable and `message` is not."""

    id: str
    message: str


@dataclass(kw_only=True)
class Kernel:
    """The launches of one function that have one shape and do the same work."""

    name: str
    signature: str
    process: str
    device: int
    id: int
    """Unique within the process."""
    grid: Dimensions
    block: Dimensions
    cluster: Dimensions = (0, 0, 0)
    registers: int = 0
    static_shared_bytes: int = 0
    dynamic_shared_bytes: int = 0
    shared_carveout_bytes: int = 0
    local_bytes: int = 0
    in_graph: bool = False
    variant: str | None = None
    """What sets this apart from other kernels of the same function and shape."""

    launches: int
    timed_launches: int
    """The launches that the times come from. The total assumes that the rest took the mean."""
    total_ns: float
    mean_ns: float
    min_ns: float
    max_ns: float
    stddev_ns: float

    method: Literal["rotation", "replay"] | None = None
    uncounted: str | None = None
    """Why some or all counters are missing, and what would collect them."""
    metrics: dict[str, Measurement] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Device:
    index: int
    name: str
    chip: str | None = None
    attributes: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Transfers:
    """All copies in one direction, or all memsets."""

    kind: str
    count: int
    bytes: int
    total_ns: int


@dataclass(kw_only=True)
class Process:
    id: str
    pid: int
    host: str
    program: str
    cupti: str | None = None
    complete: bool = True
    span_ns: int = 0
    """From the start of its first GPU work to the end of its last."""
    busy_ns: int = 0
    devices: list[Device] = field(default_factory=list)
    transfers: list[Transfers] = field(default_factory=list)
    warnings: list[Warning] = field(default_factory=list)


@dataclass(kw_only=True)
class Profile:
    """A program's kernels, sorted by total time."""

    command: list[str]
    exit_status: int | None = None
    requested: list[str] = field(default_factory=list)
    """The metrics that were asked for by name."""
    kernels: list[Kernel] = field(default_factory=list)
    processes: list[Process] = field(default_factory=list)
    warnings: list[Warning] = field(default_factory=list)
    """The run's own warnings and every process's."""
