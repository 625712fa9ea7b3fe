"""Measuring in the running process: a function, or a block."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Literal

from warplens.api.profile import Profile
from warplens.api.session import Session, recording
from warplens.errors import WarplensError
from warplens.metrics.request import Request, split_list
from warplens.nvidia.collector import CallKind
from warplens.record.options import DEFAULT_HERTZ, Options, ReplayMode, Sampling

Names = str | Iterable[str] | None

# A slow function gets fewer, but two are needed for a spread.
_TIMED_CALLS, _FEWEST_TIMED_CALLS, _TIMING_SECONDS = 7, 2, 2


def measure(
    fn: Callable[[], object],
    metrics: Names = None,
    *,
    set: str | None = None,
    sections: Names = None,
    cache: Literal["warm", "cold"] = "warm",
    warmup: int = 1,
    source: bool = False,
    operators: bool = False,
) -> Profile:
    """Time and count the kernels of one call of `fn`, which must do the same work every time.

    It is called `warmup` times, a few times for its times, and once or twice for each pass.
    `metrics`, `set` and `sections` are as for `warplens run`. With `cache="cold"` the L2 cache is
    emptied before each kernel. `source` adds source lines, and `operators` PyTorch's operators.
    Raises WarplensError for bad arguments or with no GPU; counters that cannot be had are missing
    values with a reason.
    """
    if not callable(fn):
        raise WarplensError("measure takes a function, not its result: measure(lambda: x @ x).")
    if cache not in ("warm", "cold"):
        raise WarplensError(f"cache is 'warm' or 'cold', not {cache!r}.")
    if not isinstance(warmup, int) or warmup < 0:
        raise WarplensError(f"warmup is a number of calls, not {warmup!r}.")
    options = Options(
        request=Request.of(set, _listed(sections), _listed(metrics)),
        replay=ReplayMode.ROTATE,
        all_kernels=True,
        count_timed=True,
        cold_cache=cache == "cold",
        by_repetitions=True,
        source=source,
        operators=operators,
    )

    def warm_up() -> None:
        for _ in range(warmup):
            fn()

    with recording(options, getattr(fn, "__name__", type(fn).__name__), warm_up) as session:
        _call_repeatedly(fn, session)
    return session.profile


def _call_repeatedly(fn: Callable[[], object], session: Session) -> None:
    started = time.monotonic()
    for done in range(_TIMED_CALLS):
        if done >= _FEWEST_TIMED_CALLS and time.monotonic() - started > _TIMING_SECONDS:
            break
        session.begin_call(None)
        fn()
    number = 0
    while (kind := session.begin_call(number)) is not CallKind.NO_SUCH_PASS:
        if kind is not CallKind.NEEDLESS:
            fn()
        number += kind is not CallKind.LEAD_IN


@contextlib.contextmanager
def profile(
    metrics: Names = None,
    *,
    set: str | None = None,
    sections: Names = None,
    sample: bool = False,
    sample_rate: float = DEFAULT_HERTZ,
    operators: bool = False,
) -> Iterator[Profile]:
    """Profile a block. The Profile that it gives is filled in when the block ends.

    Counters come by rotation, so a kernel needs about 25 launches in the block. With `sample=True`
    they come from samples, which also see collectives.
    """
    if sample and (set or sections):
        raise WarplensError("sample=True takes only metrics, and no set or sections.")
    options = Options(
        request=Request() if sample else Request.of(set, _listed(sections), _listed(metrics)),
        replay=ReplayMode.ROTATE,
        sampling=Sampling(tuple(split_list(_listed(metrics))), hertz=sample_rate)
        if sample
        else None,
        operators=operators,
    )
    with recording(options, "block") as session:
        yield session.profile


def _listed(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())
