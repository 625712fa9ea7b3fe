"""A profile as JSON. docs/report.md describes the fields."""

import dataclasses
import json
from typing import Any

from warplens.model.profile import Kernel, Measurement, Profile

FORMAT = 1


def _measurement(measurement: Measurement) -> dict[str, Any]:
    value = measurement.value
    fields = {key: field for key, field in vars(measurement).items() if field is not None}
    return fields | {"value": int(value) if value is not None and value % 1 == 0 else value}


def _kernel(kernel: Kernel) -> dict[str, Any]:
    return vars(kernel) | {"metrics": {name: _measurement(m) for name, m in kernel.metrics.items()}}


def to_json(profile: Profile) -> str:
    document = {
        "format": FORMAT,
        "command": profile.command,
        "exit_status": profile.exit_status,
        "kernels": [_kernel(kernel) for kernel in profile.kernels],
        "advice": profile.advice,
        "processes": profile.processes,
        "warnings": profile.warnings,
    }
    return json.dumps(document, indent=1, default=dataclasses.asdict, allow_nan=False)
