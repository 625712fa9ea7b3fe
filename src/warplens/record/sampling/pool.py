"""A run's samplers: one for each GPU, for as long as any of its processes uses that GPU."""

import os
import threading
import time
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from warplens.errors import WarplensError
from warplens.nvidia.installs import Cupti
from warplens.nvidia.machine import Driver
from warplens.record.options import Sampling
from warplens.record.sampling import capacity
from warplens.record.sampling.sampler import Sampler, read_events
from warplens.store.folder import write_json

# The sampler writes at least this often.
_WRITE_PERIOD_SECONDS = 0.6


@dataclass
class _Gpu:
    lock: threading.Lock = field(default_factory=threading.Lock)
    sampler: Sampler | None = None
    users: set[Path] = field(default_factory=set)


class Samplers:
    def __init__(self, sampling: Sampling, progress: Callable[[str], None]) -> None:
        self._sampling, self._progress = sampling, progress
        self._gpus: dict[str, _Gpu] = {}

    def join(
        self, folder: Path, device: int, digits: str, cupti: Cupti, driver: Driver | None
    ) -> list[str]:
        """Have this device sampled, and say in the process's `folder` where its samples are.

        Returns the metrics that were asked for by name.
        """
        gpu = self._gpus.setdefault(digits, _Gpu())
        note = folder / f"sampling-{device}.json"
        with gpu.lock:
            if note.exists():
                return []
            try:
                gpu.sampler = gpu.sampler or self._start(folder, device, digits, cupti, driver)
            except (WarplensError, OSError) as error:
                write_json(note, {"device": device, "problem": str(error)})
                return []
            gpu.users.add(folder)
            plan = gpu.sampler.plan
            content = {
                "device": device,
                "stem": gpu.sampler.log.stem,
                "hertz": self._sampling.hertz,
                "joined": time.time_ns(),
                "turns": [[vars(signal) for signal in turn] for turn in plan.turns],
                "unavailable": plan.unavailable,
                "left_out": plan.left_out,
            }
            write_json(note, content)
            return plan.named

    def leave(self, folder: Path) -> None:
        """Returns once the samples up to now are written."""
        others_go_on = False
        for gpu in list(self._gpus.values()):
            with gpu.lock:
                if not gpu.sampler or folder not in gpu.users:
                    continue
                gpu.users.remove(folder)
                others_go_on |= bool(gpu.users)
                if not gpu.users:
                    gpu.sampler.close()
                    gpu.sampler = None
        if others_go_on:
            time.sleep(_WRITE_PERIOD_SECONDS)

    def _start(
        self, folder: Path, device: int, digits: str, cupti: Cupti, driver: Driver | None
    ) -> Sampler:
        # Beside the processes' folders, each of which goes as soon as its process is saved.
        stem = folder.with_name(f"samples-{os.getpid()}-{uuid.uuid4().hex[:8]}")
        name, hertz = f"GPU-{digits}", self._sampling.hertz
        with stem.with_suffix(".bin").open("wb") as rows:
            sampler = Sampler(self._sampling, cupti, name, stem.with_suffix(".log"), rows, driver)
        events = read_events(sampler.log)
        if hertz > capacity.most_hertz(events):
            names = [signal.name for signal in sampler.plan.signals]
            self._progress(
                f"{hertz:,.0f} Hz is more than this host can decode, so GPU {device} is sampled "
                f"in bursts, about {capacity.duty_cycle(events, hertz):.0%} of the time. "
                + capacity.remedy(events, names, hertz)
            )
        return sampler
