"""Answering one collector's questions. collector/supervisor.h describes the exchange."""

from collections.abc import Callable, Iterator
from concurrent import futures
from concurrent.futures import Future
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from warplens.errors import WarplensError
from warplens.nvidia.installs import Cupti, Version, best_install, cuda_release
from warplens.nvidia.machine import Driver, read_proc
from warplens.record import diagnosis, origins
from warplens.record.options import Options, ReplayMode
from warplens.record.planning import ChipPlan, Planner, likely_chips

if TYPE_CHECKING:
    from warplens.record.scheduler import Scheduler

Message = dict[str, Any]
Answer = list[object]
_UNLIMITED = 2**63


@dataclass
class Shared:
    """What all of a run's conversations use."""

    options: Options
    planner: Planner
    driver: Future[Driver | None]
    progress: Callable[[str], None]


@dataclass
class Outcome:
    """What the supervisor knows about a process beyond its records."""

    folder: Path | None = None
    cupti: Cupti | None = None
    plans: dict[int, ChipPlan] = field(default_factory=dict)
    no_counters: dict[int | None, str] = field(default_factory=dict)
    """Why not, by device, or under None for the whole process."""
    errors: list[str] = field(default_factory=list)


class Conversation:
    def __init__(self, shared: Shared) -> None:
        self.outcome = Outcome()
        self._shared = shared
        self._options = shared.options
        self._pid = 0
        self._driver: Version = (0, 0)
        self._chips: dict[int, str] = {}
        self._has_framework = False
        self._has_autotuner = False
        self._functions = 0
        self._scheduler: Scheduler | None = None

    def answer(self, message: Message) -> Answer | None:
        """None for a notice, which the collector does not wait on."""
        match message["kind"]:
            case "hello":
                return self._hello(message)
            case "function":
                return self._function(message["name"], message["callers"])
            case "chip":
                return self._chip(message)
            case "passes":
                return self._passes(message["device"])
            case "plan":
                return list(self._plan())
            case "replaying":
                self._shared.progress(f"replaying {message['kernels']} kernel(s)")
            case "write_failed":
                self.outcome.errors.append(f"writing its records failed ({message['message']})")
            case _:
                self.outcome.errors.append(message["message"])
        return None

    @property
    def _folder(self) -> Path:
        assert self.outcome.folder
        return self.outcome.folder

    def _hello(self, message: Message) -> Answer:
        options, outcome = self._options, self.outcome
        outcome.folder, self._pid = Path(message["folder"]), message["pid"]
        self._driver = cuda_release(message["driver_version"])
        mapped = message["mapped_cupti"]
        cupti = outcome.cupti = Cupti(Path(mapped).resolve()) if mapped else best_install(self._driver)
        if problem := diagnosis.cupti_problem(cupti, self._driver, loaded_by_program=bool(mapped)):
            outcome.no_counters[None] = problem
        counting = bool(options.request) and not problem
        if cupti and counting:
            self._shared.driver.add_done_callback(lambda found: self._plan_ahead(cupti, found.result()))
        filters = options.filters
        return [
            cupti.path if cupti else "",
            counting,
            bool(filters),
            options.from_start,
            options.count_timed,
            list(ReplayMode).index(options.replay),
            filters.skip,
            _UNLIMITED if filters.count is None else filters.count,
            round(options.wait_seconds * 1e9),
        ]

    def _plan_ahead(self, cupti: Cupti, driver: Driver | None) -> None:
        for chip in likely_chips(driver):
            self._shared.planner.start(cupti, chip)

    def _function(self, signature: str, callers: str) -> Answer:
        from_framework = origins.is_from_framework(signature, callers)
        # Reading the map is slow, and Triton's own kernels are never a framework's library's.
        look = not self._has_autotuner and (not self._functions or "libtorch_cuda" not in callers)
        mapped = read_proc(Path(f"/proc/{self._pid}/maps")) if look else ""
        self._functions += 1
        self._has_autotuner |= origins.may_autotune(callers, mapped)
        self._has_framework |= from_framework
        selected = self._options.filters.matches(signature)
        return [selected, origins.is_collective(signature), from_framework, self._has_autotuner]

    def _chip(self, message: Message) -> Answer:
        device = message["device"]
        if not message["supported"]:
            self.outcome.no_counters[device] = diagnosis.unsupported_device(message)
            return [""]
        self._chips[device] = message["chip"]
        plan = self._chip_plan(device)
        return [self._availability_path(device) if plan and plan.needs_availability else ""]

    def _availability_path(self, device: int) -> Path:
        return self._folder / f"availability-{device}.bin"

    def _chip_plan(self, device: int) -> ChipPlan | None:
        if device not in self._chips or not self.outcome.cupti:
            return None
        path = self._availability_path(device)
        availability = path.read_bytes() if path.exists() else b""
        future = self._shared.planner.start(self.outcome.cupti, self._chips[device], availability)
        try:
            try:
                return future.result(timeout=1)
            except futures.TimeoutError:
                self._shared.progress("packing the metrics into passes")
                return future.result()
        except WarplensError as error:
            self.outcome.no_counters[device] = str(error)
            return None

    def _passes(self, device: int) -> Answer:
        chip_plan = self._chip_plan(device)
        if chip_plan is None:
            return [0]
        self.outcome.plans[device] = chip_plan
        answer: Answer = [len(chip_plan.plan.passes)]
        for index, one in enumerate(chip_plan.plan.passes):
            for name, data in (("config", one.config), ("prefix", one.prefix)):
                path = self._folder / f"{name}-{device}-{index}.bin"
                path.write_bytes(data)
                answer.append(path)
        return answer

    def _plan(self) -> Iterator[object]:
        from warplens.record.scheduler import Scheduler
        from warplens.record.spool import Spool

        self._scheduler = self._scheduler or Scheduler(Spool(self._folder), self._options.all_kernels)
        passes = {device: len(p.plan.passes) for device, p in self.outcome.plans.items()}
        until_next, targets = self._scheduler.plan(passes, self._has_framework)
        yield from (until_next, len(targets))
        for target in targets:
            yield from (target.shape, target.gap, target.rare, round(target.duration_ns))
            yield target.since_seen
            yield "".join("01"[needed] for needed in target.needs)
            yield len(target.rule)
            for condition in target.rule:
                yield from (condition.feature, len(condition.values), *condition.values)
