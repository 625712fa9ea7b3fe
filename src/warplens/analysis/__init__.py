"""What a profile's numbers mean: derived metrics, and which values to distrust."""

from warplens.analysis.derive import derive_metrics
from warplens.analysis.trust import mark_suspects
from warplens.model.profile import Kernel, Process


def analyse(kernels: list[Kernel], process: Process) -> None:
    """Add to one process's kernels whatever follows from the values that they hold."""
    for kernel in kernels:
        mark_suspects(kernel)
        derive_metrics(kernel)
        mark_suspects(kernel)
