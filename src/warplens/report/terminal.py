"""The summary for a terminal."""

from warplens.model.profile import Profile
from warplens.model.names import shorten
from warplens.model.units import format_time


def print_summary(profile: Profile, console, top=60) -> None:
    for k in profile.kernels[:top]:
        ms = k.metrics.values()
        console.print(shorten(k.name, 40), k.launches, format_time(k.mean_ns), k.method, k.variant, sum(m.value is None for m in ms), sum(bool(m.suspect) for m in ms))
    for w in profile.warnings:
        console.print(w.id, w.message)
