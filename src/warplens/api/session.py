"""One recording in this process: the collector attached, and a supervisor to answer it."""

import contextlib
import functools
import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from warplens.api import torch_profiler
from warplens.api.link import supervisor
from warplens.api.profile import Profile
from warplens.errors import WarplensError
from warplens.nvidia.calls import NvidiaError
from warplens.nvidia.collector import CallKind, Collector
from warplens.nvidia.driver import Driver
from warplens.record import diagnosis, pytorch
from warplens.record.options import Options
from warplens.record.supervise import program

_ONE_AT_A_TIME = threading.Lock()
_NVTX = "NVTX_INJECTION64_PATH"


@dataclass
class Session:
    profile: Profile
    """Filled in when the recording ends."""
    begin_call: Callable[[int | None], CallKind]
    """Give the launches that follow this pass, or none."""


@functools.cache
def _collector() -> Collector:
    program.check_runnable([sys.executable])
    try:
        if not Driver().device_count():
            raise NvidiaError("It sees no GPU.")
    except NvidiaError as error:
        raise WarplensError(f"{diagnosis.driver_problem(None)} ({error})") from None
    torch_profiler.make_it_let_go()
    return Collector(program.COLLECTOR)


@contextlib.contextmanager
def recording(
    options: Options, title: str, before: Callable[[], None] = lambda: None
) -> Iterator[Session]:
    """`before` runs unprofiled, once the request is known to be good."""
    if "WARPLENS_SOCKET" in os.environ:
        raise WarplensError(
            "This program is under `warplens run`, so it cannot also measure itself."
        )
    collector = _collector()
    if not _ONE_AT_A_TIME.acquire(blocking=False):
        raise WarplensError("Another measure() or profile() is under way in this process.")
    with contextlib.ExitStack() as stack:
        stack.callback(_ONE_AT_A_TIME.release)
        link, profile = supervisor(), Profile(command=[title])
        socket, spool = link.ask("start", options, profile.command, Path.cwd())
        try:
            before()
            with _attached(collector, socket, spool, options.operators):
                yield Session(profile, collector.begin_call)
        except BaseException:
            # The block's own error matters more than ours.
            with contextlib.suppress(WarplensError):
                _fill(profile, *link.ask("finish"))
            raise
        _fill(profile, *link.ask("finish"))


@contextlib.contextmanager
def _attached(collector: Collector, socket: str, spool: str, operators: bool) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        # A library looks for this once, at its first range.
        if _NVTX not in os.environ:
            os.environ[_NVTX] = str(program.COLLECTOR)
            stack.callback(os.environ.pop, _NVTX, None)
        stack.callback(collector.detach)
        collector.attach(socket, spool)
        if operators:
            stack.callback(pytorch.stop)
            pytorch.start(spool)
        yield


def _fill(profile: Profile, finished: Profile, tables: dict[tuple[str, str], object]) -> None:
    from warplens.model.tables import attach

    vars(profile).update(vars(finished))
    for name, process in tables:
        attach(profile, name, process, functools.partial(tables.get, (name, process)))
