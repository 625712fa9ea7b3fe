"""What the importers' tests share."""

from pathlib import Path

import pytest

import warplens

SAMPLES = Path(__file__).parent / "samples"
DURATION, CYCLES = "gpu__time_duration.sum", "gpc__cycles_elapsed.max"


def sample(name):
    return (SAMPLES / name).read_text()


def open_bytes(folder, content):
    """The name says nothing, so only the contents can choose the importer."""
    path = folder / "file"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return warplens.open(path)


def refusal(folder, content):
    with pytest.raises(warplens.WarplensError) as raised:
        open_bytes(folder, content)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def kernel(profile, name):
    (found,) = [kernel for kernel in profile.kernels if kernel.name == name]
    return found


def values(kernel):
    return {name: measurement.value for name, measurement in kernel.metrics.items()}


def warnings(profile):
    return {warning.id: warning.message for warning in profile.warnings}


def readings(profile):
    return [(k.name, k.grid, k.launches, k.mean_ns, k.bound, k.metrics) for k in profile.kernels]
