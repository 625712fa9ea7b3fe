"""What the supervisor knows about a process beyond its records."""

from dataclasses import dataclass, field
from pathlib import Path

from warplens.nvidia.installs import Cupti
from warplens.record.planning import ChipPlan


@dataclass
class Outcome:
    folder: Path | None = None
    cupti: Cupti | None = None
    plans: dict[int, ChipPlan] = field(default_factory=dict)
    no_counters: dict[int | None, str] = field(default_factory=dict)
    """Why not, by device, or under None for the whole process."""
    errors: list[str] = field(default_factory=list)
