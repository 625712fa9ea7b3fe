"""From files to an analysed Profile."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from warplens.analysis import analyse_profile
from warplens.errors import WarplensError
from warplens.model import store
from warplens.model.profile import Profile


def open_profile(paths: Sequence[Path], metrics: Iterable[str] = ()) -> Profile:
    """`metrics` names those of ours that are derived only on request, such as nvprof's."""
    if len(paths) != 1:
        raise WarplensError("Give one profile.")
    return analyse_profile(store.read(paths[0]), metrics)
