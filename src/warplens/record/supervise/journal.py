"""Keeping beside a process's records all that is needed to read them, in case warplens dies."""

import contextlib
import dataclasses
import enum
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from warplens.errors import WarplensError
from warplens.metrics.definitions import UnknownName
from warplens.metrics.passes import Pass, Plan
from warplens.metrics.request import Request, Resolved
from warplens.nvidia.chip import Chip
from warplens.nvidia.installs import Cupti, Version, dotted, find_installs
from warplens.nvidia.machine import Host
from warplens.record.options import Filters, Options, ReplayMode
from warplens.record.outcome import Outcome
from warplens.record.schedule.planning import ChipPlan
from warplens.store.folder import write_json

JOURNAL = "journal.json"
JOURNAL_FORMAT = 1
"""Raise it when an earlier release could no longer read the journal."""
_PLAN_TABLES = ("parts", "homes", "units", "unavailable")


class Journal:
    def __init__(self, outcome: Outcome, options: Options) -> None:
        self._outcome, self._options = outcome, options
        self._written: object = None

    def update(self) -> None:
        """Call this before each answer, so that no record is older than its explanation."""
        outcome = self._outcome
        state = (len(outcome.plans), len(outcome.no_counters), len(outcome.errors))
        if outcome.folder is None or state == self._written:
            return
        self._written = state
        content = {
            "format": JOURNAL_FORMAT,
            "options": _plain(self._options),
            "host": outcome.host,
            "cupti": outcome.cupti and {"version": outcome.cupti.version},
            "plans": {device: _plan_fields(plan) for device, plan in outcome.plans.items()},
            "no_counters": list(outcome.no_counters.items()),
            "errors": outcome.errors,
        }
        # The collector reports a full disk itself.
        with contextlib.suppress(OSError):
            write_json(outcome.folder / JOURNAL, content)


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {name: _plain(field) for name, field in vars(value).items()}
    if isinstance(value, enum.Enum):
        return value.value
    return str(value) if isinstance(value, Path) else value


def _plan_fields(chip_plan: ChipPlan) -> dict[str, Any]:
    plan, resolved = chip_plan.plan, chip_plan.resolved
    return {name: getattr(plan, name) for name in _PLAN_TABLES} | {
        "chip": plan.chip.name,
        "passes": [one.metrics for one in plan.passes],
        "prefixes": [one.prefix.hex() for one in plan.passes],
        "essential": plan.essential,
        "join_prefix": plan.join_prefix.hex(),
        "resolved": vars(resolved) | {"unknown": list(map(str, resolved.unknown))},
    }


@dataclass(frozen=True)
class _RecordedCupti(Cupti):
    """Only its release is known. A profile must never be able to name a library to load."""

    release: Version | None

    @property
    def version(self) -> Version | None:
        return self.release


def read_journal(folder: Path, chips: dict[tuple[Cupti, str], Chip]) -> tuple[Outcome, Options]:
    """`chips` keeps the evaluators that one process's journal needed for the next."""
    fields = json.loads((folder / JOURNAL).read_bytes())
    if fields["format"] != JOURNAL_FORMAT:
        raise WarplensError(
            f"they have format {fields['format']}, and this warplens reads format "
            f"{JOURNAL_FORMAT}; open the profile with the release that recorded it"
        )
    outcome = Outcome(folder, no_counters=dict(fields["no_counters"]), errors=fields["errors"])
    if fields["host"] != outcome.host:
        outcome.host, outcome.machine = fields["host"], Host()
    if fields["cupti"]:
        release = fields["cupti"]["version"]
        outcome.cupti = _RecordedCupti(Path(), release and tuple(release))
    for device, plan in fields["plans"].items():
        try:
            outcome.plans[int(device)] = _chip_plan(plan, _evaluator(outcome, plan["chip"], chips))
        except WarplensError as error:
            outcome.no_counters[int(device)] = str(error)
    return outcome, _options(fields["options"])


def _evaluator(outcome: Outcome, name: str, chips: dict[tuple[Cupti, str], Chip]) -> Chip:
    """From the release that counted, since releases differ in their formulas and peaks."""
    assert outcome.cupti and outcome.cupti.version
    release = outcome.cupti.version
    if (outcome.cupti, name) not in chips:
        fitting = (c for c in find_installs() if c.host_library.exists() and c.version == release)
        if (cupti := next(fitting, None)) is None:
            package = "nvidia-cuda-cupti" + "-cu12" * (release[0] == 12)
            raise WarplensError(
                f"They were never saved, and reading their records needs CUPTI {dotted(release)}. "
                f"Open the profile where it was recorded, or run: pip install "
                f"'{package}=={dotted(release)}.*'."
            )
        chips[outcome.cupti, name] = Chip(cupti.host_library, name)
    return chips[outcome.cupti, name]


def _chip_plan(fields: dict[str, Any], chip: Chip) -> ChipPlan:
    resolved = Resolved(**fields["resolved"])
    resolved.unknown = [UnknownName(text) for text in fields["resolved"]["unknown"]]
    # Earlier releases wrote neither these nor `essential`, and their records give no pools.
    prefixes = map(bytes.fromhex, fields.get("prefixes", [""] * len(fields["passes"])))
    plan = Plan(
        chip,
        [Pass(b"", *own) for own in zip(prefixes, fields["passes"], strict=True)],
        fields.get("essential", 0),
        join_prefix=bytes.fromhex(fields["join_prefix"]),
        **{name: fields[name] for name in _PLAN_TABLES},
    )
    return ChipPlan(resolved, plan)


def _options(fields: dict[str, Any]) -> Options:
    def with_tuples(name: str) -> dict[str, Any]:
        return {k: tuple(v) if isinstance(v, list) else v for k, v in fields[name].items()}

    parts: dict[str, Any] = {
        "request": Request(**with_tuples("request")),
        "filters": Filters(**with_tuples("filters")),
        "replay": ReplayMode(fields["replay"]),
        # The sampler runs in warplens's own process, and dies with it.
        "sampling": None,
    }
    if "by_calls" in fields:  # its name in the first release
        parts["by_repetitions"] = fields.pop("by_calls")
    return Options(**fields | parts)
