"""What to record."""

import enum
from dataclasses import dataclass, field

from warplens.metrics.request import Request
from warplens.model.patterns import REGEX, compile_pattern, kernel_matches

DEFAULT_WAIT_SECONDS = 5.0


class ReplayMode(enum.Enum):
    """In the order of the collector's own enum."""

    AUTO = "auto"
    ROTATE = "rotate"
    KERNEL = "kernel"


@dataclass(frozen=True)
class Filters:
    kernels: tuple[str, ...] = ()
    nvtx: tuple[str, ...] = ()
    skip: int = 0
    count: int | None = None

    def __post_init__(self) -> None:
        for pattern in self.kernels:
            if pattern.startswith(REGEX):
                compile_pattern(pattern)

    def __bool__(self) -> bool:
        return bool(self.kernels or self.nvtx or self.skip or self.count is not None)

    def matches(self, signature: str) -> bool:
        return not self.kernels or kernel_matches(signature, self.kernels)


@dataclass(frozen=True)
class Options:
    request: Request
    replay: ReplayMode = ReplayMode.AUTO
    filters: Filters = field(default_factory=Filters)
    all_kernels: bool = False
    from_start: bool = True
    count_timed: bool = False
    wait_seconds: float = DEFAULT_WAIT_SECONDS
