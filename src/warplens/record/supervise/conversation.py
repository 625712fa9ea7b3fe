"""Answering one collector's questions. collector/io/answers.h has the answers' fields."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent import futures
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warplens.errors import WarplensError
from warplens.model.instructions import SASS_METRICS
from warplens.model.names import is_collective
from warplens.nvidia.installs import Cupti, Version, best_install, cuda_release
from warplens.nvidia.machine import Driver
from warplens.record import diagnosis
from warplens.record.late_imports import load_analysis, wait_for_loading
from warplens.record.options import Options, ReplayMode
from warplens.record.outcome import Outcome
from warplens.record.schedule.planning import ChipPlan, Planner, likely_chips
from warplens.record.supervise import origins, remote
from warplens.record.supervise.clock import RecordingClock
from warplens.record.supervise.settings import settings
from warplens.record.supervise.stuck import stuck

# These load NumPy, which must not delay the start of the program.
if TYPE_CHECKING:
    from warplens.record.decode.foresight import Extent
    from warplens.record.decode.process import ProcessRecords, Result
    from warplens.record.sampling.pool import Samplers
    from warplens.record.schedule.gauges import Gauges
    from warplens.record.schedule.scheduler import Scheduler
    from warplens.record.schedule.targets import Passes

Message = dict[str, Any]
Answer = dict[str, object]


@dataclass
class Shared:
    """What all of a run's conversations use."""

    options: Options
    planner: Planner
    driver: Future[Driver | None]
    progress: Callable[[str], None]
    started_ns: int = field(default_factory=time.time_ns)
    ended: "Callable[[Conversation, Result], None]" = lambda *_: None
    """Called while the process is still exiting, and again if it goes on to do more."""
    samplers: "Samplers | None" = field(init=False, default=None)
    clock: RecordingClock = field(init=False, default_factory=RecordingClock)

    def __post_init__(self) -> None:
        if self.options.sampling:
            from warplens.record.sampling.pool import Samplers

            self.samplers = Samplers(self.options.sampling, self.progress)


class Conversation:
    def __init__(self, shared: Shared) -> None:
        self.outcome = Outcome()
        self._shared = shared
        self._options = shared.options
        self._driver: Version = (0, 0)
        self._chips: dict[int, str] = {}
        self._has_framework = False
        self._has_autotuner = False
        self._replayed = 0
        self._scheduler: Scheduler | None = None
        self._process_records: ProcessRecords | None = None
        self._result: Result | None = None
        self._foreseen: tuple[Extent, Result] | None = None
        self._finishing = threading.RLock()

    def answer(self, message: Message) -> Answer | None:
        """None for a notice, which the collector does not wait on."""
        match message["kind"]:
            case "hello":
                return self._hello(message)
            case "function":
                return self._function(message["name"], message["callers"], message["loaded"])
            case "chip":
                return self._chip(message)
            case "passes":
                return self._passes(message["device"])
            case "uses":
                with self._shared.clock.stopped():
                    self._sample(message["device"], message["uuid"])
                return {}
            case "stuck":
                self._shared.progress(stuck(message, self.outcome.cupti))
            case "plan":
                return self._plan(message)
            case "needless":
                gauges = self._gauges(message["device"])
                return {"passes": [sorted(gauges.needless([one])) for one in message["launches"]]}
            case "image":
                self._records().read_images()
            case "ending":
                self._foresee({name: message[name] for name in ("launches", "graph_launches")})
            case "end":
                with self._finishing:
                    if result := self.finish():
                        self._shared.ended(self, result)
            case "replaying":
                self._replayed += message["kernels"]
                self._shared.progress(f"replaying kernels to count them: {self._replayed:,}")
            case "write_failed":
                self.outcome.errors.append(f"writing its records failed ({message['message']})")
            case _:
                self.outcome.errors.append(message["message"])
        return None

    def finish(self) -> "Result | None":
        """The process's results. Asked for at its end, they are made while it is still exiting."""
        with self._finishing:
            if self._result is None and self.outcome.folder:
                if self._shared.samplers:
                    self._shared.samplers.leave(self._folder)
                wait_for_loading()
                holds = self._foreseen and self._foreseen[0] == self._extent()
                self._result = self._foreseen[1] if self._foreseen and holds else self._build()
                self._foreseen = None
            return self._result

    def _foresee(self, end: Message) -> None:
        options = self._options
        # These have records of their own, which are complete only at the end.
        if options.sampling or options.operators or options.source:
            return
        # A failure will recur at the end, and is reported then.
        with self._finishing, contextlib.suppress(Exception):
            wait_for_loading()
            self._foreseen = self._extent(end), self._build(end)
            self._shared.ended(self, self._foreseen[1])

    def _extent(self, end: Message | None = None) -> "Extent":
        from warplens.record.decode.foresight import Extent

        return Extent.of(self._folder, self.outcome.errors, end)

    def _build(self, end: Message | None = None) -> "Result":
        # Reading uses the records up, so another try must begin anew.
        records, self._process_records = self._records(), None
        return records.build(self._options, self._shared.driver.result(), end)

    def _records(self) -> "ProcessRecords":
        load_analysis()
        from warplens.record.decode.process import ProcessRecords

        self._process_records = self._process_records or ProcessRecords(self._folder, self.outcome)
        return self._process_records

    @property
    def _folder(self) -> Path:
        assert self.outcome.folder
        return self.outcome.folder

    def _hello(self, message: Message) -> Answer:
        options, outcome = self._options, self.outcome
        if not options.follow_children and message["parent"] != os.getpid():
            outcome.errors.append(
                f"the child process {message['pid']} ({message['program']}) was left out, as asked"
            )
            return settings(options, None, False, 0)
        outcome.folder = _path(message["folder"])
        self._driver = cuda_release(message["driver_version"])
        mapped = message["mapped_cupti"]
        machine = self._shared.driver.result()
        chips = machine.possible_chips if machine else []
        cupti = outcome.cupti = (
            Cupti(_path(mapped).resolve()) if mapped else best_install(self._driver, chips)
        )
        if problem := diagnosis.cupti_problem(cupti, self._driver, bool(mapped), chips):
            outcome.no_counters[None] = problem
        if cupti and options.request and not problem:
            plans = [self._shared.planner.start(cupti, chip) for chip in likely_chips(machine)]
            if options.attaches:
                # Only the collector's own thread waits for this answer. Later the program would.
                futures.wait(plans, remote.PATIENCE_SECONDS / 2)
        return settings(options, cupti, not problem, self._shared.started_ns)

    def _sample(self, device: int, uuid: str) -> None:
        sampling, samplers, outcome = self._options.sampling, self._shared.samplers, self.outcome
        assert sampling and samplers and outcome.cupti
        if None not in outcome.no_counters and device in (sampling.devices or [device]):
            driver = self._shared.driver.result()
            outcome.sampled_by_name += samplers.join(
                self._folder, device, uuid, outcome.cupti, driver
            )

    def _function(self, signature: str, callers: str, loaded: str) -> Answer:
        from_framework = origins.is_from_framework(signature, callers)
        from_autotuner = origins.is_from_autotuner(callers)
        self._has_autotuner |= from_autotuner or origins.has_autotuner(loaded)
        self._has_framework |= from_framework
        return {
            "selected": self._options.filters.matches(signature),
            "collective": is_collective(signature),
            "from_framework": from_framework,
            "from_autotuner": from_autotuner,
            "process_has_autotuner": self._has_autotuner,
        }

    def _chip(self, message: Message) -> Answer:
        device = message["device"]
        if not message["supported"]:
            self.outcome.no_counters[device] = diagnosis.unsupported_device(message)
            return {"availability_file": ""}
        self._chips[device] = message["chip"]
        plan = self._chip_plan(device)
        needed = plan and plan.needs_availability
        return {"availability_file": self._availability_path(device).name if needed else ""}

    def _availability_path(self, device: int) -> Path:
        return self._folder / f"availability-{device}.bin"

    def _chip_plan(self, device: int) -> ChipPlan | None:
        if device not in self._chips or not self.outcome.cupti:
            return None
        path = self._availability_path(device)
        availability = path.read_bytes() if path.exists() else b""
        future = self._shared.planner.start(self.outcome.cupti, self._chips[device], availability)
        try:
            with self._shared.clock.stopped():
                if futures.wait([future], timeout=1).not_done:
                    self._shared.progress("packing the metrics into passes")
                return future.result()
        except WarplensError as error:
            self.outcome.no_counters[device] = str(error)
            return None

    def _passes(self, device: int) -> Answer:
        chip_plan = self._chip_plan(device)
        if chip_plan is None:
            return {"passes": [], "chain_file": "", "instruction_metrics": []}
        self.outcome.plans[device] = chip_plan

        def written(name: str, data: bytes) -> str:
            path = self._folder / f"{name}-{device}.bin"
            path.write_bytes(data)
            return path.name

        # Stalls come first: after the counter passes, PC samples had no addresses (H200).
        passes = [_pass("stalls")] * self._stall_passes
        gauges = chip_plan.gauges(self._options.in_tiers)
        for index, one in enumerate(chip_plan.plan.passes):
            files = written(f"config-{index}", one.config), written(f"prefix-{index}", one.prefix)
            kind = "patching" if one.patches_kernels else "hardware"
            spread = [part for part, homes in chip_plan.plan.homes.items() if index in homes]
            metrics = sorted({*one.metrics, *spread})
            sees_cache = index in chip_plan.plan.cache_passes
            is_optional = index in chip_plan.plan.optional_passes
            passes.append(_pass(kind, sees_cache, *files, metrics, index in gauges, is_optional))
        passes += [_pass("instructions")] * self._options.source
        chain = chip_plan.plan.chain if self._options.by_repetitions else b""
        return {
            "passes": passes,
            "chain_file": written("chain", chain) if chain else "",
            "instruction_metrics": list(SASS_METRICS),
        }

    @functools.cached_property
    def _stall_passes(self) -> int:
        if not self._options.by_repetitions or not self._options.source:
            return int(self._options.source)
        load_analysis()
        from warplens.record.decode.spool import Spool

        # PC sampling then stays on for whole calls, so a kernel that waits for another would hang.
        is_safe = not Spool(self._folder).events["uncounted"]
        # It learns a module that was loaded earlier only from the first call.
        return 2 * is_safe

    def _for_scheduler(self, device: int) -> "Passes":
        from warplens.record.schedule.targets import Passes

        if (chip_plan := self.outcome.plans.get(device)) is None:
            return Passes()
        plan, first = chip_plan.plan, self._stall_passes
        count = len(plan.passes) + first + self._options.source
        in_place = plan.cache_passes if self._options.replay is ReplayMode.AUTO else ()
        return Passes(
            count,
            essential=count
            if self._options.source or self._options.request.named
            else plan.essential,
            patching=frozenset(first + i for i, p in enumerate(plan.passes) if p.patches_kernels),
            in_place=frozenset(first + index for index in in_place),
            gauges=self._gauges(device),
        )

    def _gauges(self, device: int) -> "Gauges":
        load_analysis()
        from warplens.record.schedule.gauges import Gauges

        chip_plan, in_tiers = self.outcome.plans[device], self._options.in_tiers
        passes = chip_plan.gauges(in_tiers)
        return Gauges(
            chip_plan.plan,
            chip_plan.drilling if in_tiers else None,
            passes,
            self._records().counts_in(passes) if passes else {},
            self._stall_passes,
        )

    def _plan(self, message: Message) -> Answer:
        load_analysis()
        from warplens.record.decode.spool import Spool
        from warplens.record.schedule.scheduler import Scheduler

        self._scheduler = self._scheduler or Scheduler(Spool(self._folder), self._options)
        passes = {device: self._for_scheduler(device) for device in message["started_devices"]}
        rotates_a_model = self._has_framework and self._options.replay is not ReplayMode.KERNEL
        saved = {one: one in message["led_in_launches"] for one in message["saved_launches"]}
        paused = message["paused_ns"] / 1e9
        return self._scheduler.plan(
            passes, rotates_a_model, saved, paused, message["launches_since_growth"]
        ).answer()


def _path(data: list[int]) -> Path:
    return Path(os.fsdecode(bytes(data)))


def _pass(
    kind: str,
    sees_cache: bool = False,
    config: str = "",
    prefix: str = "",
    metrics: Sequence[str] = (),
    gauges: bool = False,
    is_optional: bool = False,
) -> Answer:
    return {
        "kind": kind,
        "sees_cache": sees_cache,
        "gauges": gauges,
        "is_optional": is_optional,
        "config_file": config,
        "prefix_file": prefix,
        "metrics": metrics,
    }
