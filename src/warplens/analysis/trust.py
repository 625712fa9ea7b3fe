"""Marking values that cannot be right. They are never clamped."""

import dataclasses

from warplens.model.profile import Kernel


def mark_suspects(kernel: Kernel) -> None:
    for name, m in kernel.metrics.items():
        if m.value is not None and not m.suspect and m.unit == "%" and m.value > 100.0001:
            kernel.metrics[name] = dataclasses.replace(m, suspect="above 100%")
