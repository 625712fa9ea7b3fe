"""Making each chip's passes once, in the background, for every process that needs them."""

import functools
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from warplens.errors import WarplensError
from warplens.metrics.definitions import UnknownName
from warplens.metrics.drilling import Drilling
from warplens.metrics.passes import Plan, needs_availability, plan_passes
from warplens.metrics.request import Request, Resolved, resolve, resolve_names
from warplens.model.profile import Measurement
from warplens.nvidia.chip import Chip
from warplens.nvidia.installs import Cupti, best_install, find_installs
from warplens.nvidia.machine import Driver


@dataclass
class ChipPlan:
    resolved: Resolved
    plan: Plan

    @staticmethod
    def make(
        request: Request, library: Path, chip_name: str, availability: bytes = b""
    ) -> "ChipPlan":
        chip = Chip(library, chip_name)
        resolved = resolve(request, chip)
        return ChipPlan(
            resolved, plan_passes(chip, resolved.counters, availability, resolved.essential)
        )

    @functools.cached_property
    def unavailable(self) -> dict[str, Measurement]:
        reasons = self.resolved.unavailable | self.plan.unavailable
        return {name: Measurement(value=None, missing=why) for name, why in reasons.items()}

    @functools.cached_property
    def drilling(self) -> Drilling | None:
        return Drilling.of(self.plan)

    def gauges(self, drills: bool) -> set[int]:
        """The passes whose counts can show that a kernel needs some later ones no more."""
        pipes = self.drilling.gauge if drills and self.drilling else None
        return {index for index in (pipes, self.plan.witness_pass) if index is not None}

    @property
    def needs_availability(self) -> bool:
        return needs_availability(self.resolved.counters)


class Planner:
    def __init__(self, request: Request) -> None:
        self._request = request
        self._worker = ThreadPoolExecutor(1)
        self._lock = threading.Lock()
        self._plans: dict[tuple[Cupti, str, bytes], Future[ChipPlan]] = {}

    def start(self, cupti: Cupti, chip: str, availability: bytes = b"") -> Future[ChipPlan]:
        key = (cupti, chip.upper(), availability)
        with self._lock:
            if key not in self._plans:
                self._plans[key] = self._worker.submit(
                    ChipPlan.make, self._request, cupti.host_library, *key[1:]
                )
            return self._plans[key]

    def close(self) -> None:
        self._worker.shutdown(wait=False, cancel_futures=True)


def likely_chips(driver: Driver | None) -> list[str]:
    return sorted({gpu.likely_chip for gpu in driver.gpus if gpu.likely_chip}) if driver else []


def check_names(request: Request, driver: Driver | None) -> None:
    """Refuse a metric that no installed CUPTI knows on any of this machine's chips."""
    if driver is None or (first := best_install(driver.cuda, driver.possible_chips)) is None:
        return
    unknown: list[list[UnknownName]] = []
    for cupti in dict.fromkeys([first, *find_installs()]):
        for name in likely_chips(driver):
            try:
                chip = Chip(cupti.host_library, name)
            except WarplensError:
                continue
            unknown.append(resolve_names(request, chip).unknown)
            if not unknown[-1]:
                return
    if unknown:
        raise min(unknown, key=len)[0]
