"""While the program runs: when counting begins, and the collector's next plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from warplens.record.decode.spool import Spool
from warplens.record.options import Options
from warplens.record.schedule.choosing import Tiers, in_full
from warplens.record.schedule.history import History, Snapshot
from warplens.record.schedule.settling import launches_to_spare, launches_to_wait
from warplens.record.schedule.targets import MEASURE_ALL_UP_TO, Passes, Saved, Target, Targets

_LAUNCHES_BETWEEN_PLANS, _LAUNCHES_OF_A_SETTLED_PROGRAM = 8, 2000
_STEPS_BETWEEN_PLANS = 10
_MODEL_TARGETS, _UNDISTURBED_STEPS = 8, 6
# Fewer would pass before the answer is there.
_LEAST_LAUNCHES_MEANWHILE, _MOST_LAUNCHES_MEANWHILE = 64, 2000


@dataclass
class Plan:
    """As the collector's."""

    launches_until_next: int
    launches_until_earliest: int = 0
    minds_new_shapes: bool = True
    launches_meanwhile: int = 0
    devices_to_start: list[int] = field(default_factory=list)
    targets: list[Target] = field(default_factory=list)

    def answer(self) -> dict[str, object]:
        return vars(self) | {"targets": [target.order() for target in self.targets]}


def _meanwhile(launches: int) -> int:
    return min(launches, _MOST_LAUNCHES_MEANWHILE) if launches >= _LEAST_LAUNCHES_MEANWHILE else 0


class Scheduler:
    def __init__(self, spool: Spool, options: Options) -> None:
        self._options = options
        self._history = History(spool)
        self._targets = Targets(options.all_kernels)
        self._tiers = Tiers(options.budget_seconds)

    def plan(
        self,
        passes: Mapping[int, Passes],
        rotates_a_model: bool,
        saved: Saved,
        paused_seconds: float = 0,
        since_growth: int = 0,
    ) -> Plan:
        """`passes` is by device."""
        history, options = self._history, self._options
        seen = history.read_new()
        left = rotates_a_model and launches_to_wait(seen, since_growth)
        if left:
            return Plan(left, left, launches_meanwhile=_meanwhile(launches_to_spare(seen, left)))
        if unstarted := sorted(
            {history.families[n].device for n in set(seen.family.tolist())} - passes.keys()
        ):
            # Starting waits for the passes to be packed, which a replay need not do yet.
            starts = [] if self._replays_suffice(seen, saved) else unstarted
            # A model's first plan is long in the making, and one step of it is cheaper than a wait.
            step = seen.period_if_found if starts and rotates_a_model else 0
            return Plan(
                max(history.now, _LAUNCHES_BETWEEN_PLANS),
                launches_meanwhile=_meanwhile(step),
                devices_to_start=starts,
            )

        repeating, one_offs = self._targets.find(seen, passes, saved)
        tiered = (
            options.in_tiers
            and len(seen.rows_of_shape) > MEASURE_ALL_UP_TO
            and len(repeating) > _MODEL_TARGETS
        )
        if tiered or options.budget_seconds is not None:
            targets = self._tiers.choose(
                repeating, seen.period, paused_seconds, history.closed_passes
            )
        else:
            targets = in_full(repeating, one_offs, options.all_kernels)
        targets = [target for target in targets if any(target.needs)]

        growth = 3 if history.now > _LAUNCHES_OF_A_SETTLED_PROGRAM else 1
        until_next = max(growth * history.now, _LAUNCHES_BETWEEN_PLANS)
        meanwhile = _meanwhile(until_next) if history.now > _LAUNCHES_OF_A_SETTLED_PROGRAM else 0
        if not tiered:
            if rotates_a_model and seen.period_if_found:
                # A plan in the middle of a round would have to be waited for.
                steps = max((np.count_nonzero(target.needs) for target in targets), default=0)
                until_next = max(until_next, int(steps + _UNDISTURBED_STEPS) * seen.period)
            return Plan(until_next, launches_meanwhile=meanwhile, targets=targets)
        if targets:
            # Ever less often, since a target may never be completed.
            lasted = history.now - history.settled_at
            until_next = min(until_next, max(_STEPS_BETWEEN_PLANS * seen.period, lasted // 3))
        return Plan(until_next, _UNDISTURBED_STEPS * seen.period, False, meanwhile, targets=targets)

    def _replays_suffice(self, seen: Snapshot, saved: Saved) -> bool:
        any_request = Passes(1, essential=1, in_place=frozenset([0]))
        passes = {family.device: any_request for family in seen.history.families}
        # Even with nothing saved: the rules that this learns spare the next plan, which is awaited.
        targets, _ = self._targets.find(seen, passes, saved)
        return any(saved.values()) and not any(any(target.needs) for target in targets)
