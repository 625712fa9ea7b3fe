"""From what a user calls a GPU to its chip, and to a host library that knows it."""

import functools
import re
from pathlib import Path

import yaml

from warplens.errors import WarplensError
from warplens.metrics.definitions import unknown
from warplens.nvidia.calls import NvidiaError
from warplens.nvidia.chip import Chip, supported_chips
from warplens.nvidia.installs import Cupti, find_installs

REFERENCE = Path(__file__).with_name("reference")
NO_CHIP = "The chip is not known. Name it or its product with --chip, such as --chip a100."
# Words of a device's full name that do not tell its chip.
_FILLER = re.compile(
    r"nvidia|geforce|tesla|jetson|agx|nx|gpu|generation|pcie|nvl|sxm\d?|hbm\w*|\d+gb"
)


class NoHostLibrary(WarplensError):
    """No installed CUPTI can describe the chip."""


@functools.cache
def products() -> dict[str, list[str]]:
    """Each chip's products."""
    return dict(yaml.load((REFERENCE / "chips.yaml").read_bytes(), yaml.CSafeLoader))


def _key(name: str) -> str:
    words = re.findall(r"[a-z0-9]+", name.lower())
    return "".join(word for word in words if not _FILLER.fullmatch(word))


def chip_named(name: str) -> str:
    """The chip that a chip's or a product's name stands for."""
    known = {_key(alias): chip for chip, own in products().items() for alias in (chip, *own)}
    if _key(name) not in known:
        # A host library can be newer than our list.
        known |= {_key(chip): chip for cupti in find_installs() for chip in _chips_of(cupti)}
    if _key(name) not in known:
        raise unknown("chip", name, known)
    return known[_key(name)]


def choose_chip(name: str | None) -> str | None:
    """The chip that was named, or else that of this machine's first GPU."""
    if name is not None:
        return chip_named(name)
    from warplens.nvidia.machine import query_driver

    driver = query_driver()
    return (
        next((gpu.likely_chip for gpu in driver.gpus if gpu.likely_chip), None) if driver else None
    )


def _chips_of(cupti: Cupti) -> list[str]:
    try:
        return supported_chips(cupti.host_library)
    except NvidiaError:
        return []


def load_chip(name: str | None) -> Chip:
    """The chip, from the first installation that knows it."""
    if name is None:
        raise NoHostLibrary(NO_CHIP)
    failures = []
    for cupti in find_installs():
        try:
            return Chip(cupti.host_library, name.upper())
        except NvidiaError as error:
            failures.append(str(error))
    if failures:
        raise NoHostLibrary(f"{failures[0]} Set WARPLENS_CUPTI to a newer CUPTI's folder.")
    raise NoHostLibrary(
        "NVIDIA's host library is not installed. On Linux, pip install nvidia-cuda-cupti-cu12."
    )
