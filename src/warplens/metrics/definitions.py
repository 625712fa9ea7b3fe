"""Our named metrics, sections and sets, read from the data files."""

import difflib
import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from warplens.errors import WarplensError
from warplens.metrics.formula import Formula

DATA = Path(__file__).with_name("data")


@dataclass(frozen=True)
class Metric:
    name: str
    unit: str
    about: str
    formulas: tuple[Formula, ...]
    """Alternatives: the first whose inputs exist is used."""
    undefined: str = "its formula divides by zero for this kernel"

    def formula_for(self, exists: Callable[[str], bool]) -> Formula | None:
        return next((f for f in self.formulas if all(map(exists, f.inputs))), None)


@dataclass(frozen=True)
class Section:
    name: str
    title: str
    metrics: tuple[str, ...]


@dataclass(frozen=True)
class MetricSet:
    name: str
    about: str
    sections: tuple[str, ...]


@dataclass
class Definitions:
    metrics: dict[str, Metric] = field(default_factory=dict)
    sections: dict[str, Section] = field(default_factory=dict)
    sets: dict[str, MetricSet] = field(default_factory=dict)

    def section(self, name: str) -> Section:
        if name not in self.sections:
            raise unknown("section", name, self.sections)
        return self.sections[name]

    def metric_set(self, name: str) -> MetricSet:
        if name not in self.sets:
            raise unknown("set", name, self.sets)
        return self.sets[name]


class UnknownName(WarplensError):
    """A metric, section, set or chip that does not exist."""


def nearest(name: str, known: Iterable[str]) -> list[str]:
    by_lower = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower, n=3, cutoff=0.6)
    containing = sorted((candidate for candidate in by_lower if name.lower() in candidate), key=len)
    return [by_lower[candidate] for candidate in dict.fromkeys(close + containing)][:3]


def unknown(kind: str, name: str, known: Iterable[str]) -> UnknownName:
    names = list(known)
    if close := nearest(name, names):
        return UnknownName(f"Unknown {kind} '{name}'. Nearest: {', '.join(close)}.")
    choices = f" Choose from: {', '.join(names)}." if len(names) <= 40 else ""
    return UnknownName(f"Unknown {kind} '{name}'.{choices}")


@functools.cache
def definitions() -> Definitions:
    found = Definitions()
    for path in sorted(DATA.glob("*.yaml")):
        content = yaml.load(path.read_bytes(), yaml.CSafeLoader)
        for name, entry in content.get("metrics", {}).items():
            texts = entry.pop("formula")
            formulas = tuple(map(Formula, [texts] if isinstance(texts, str) else texts))
            found.metrics[name] = Metric(name=name, formulas=formulas, **entry)
        for name, entry in content.get("sections", {}).items():
            found.sections[name] = Section(name, entry["title"], tuple(entry["metrics"]))
        for name, entry in content.get("sets", {}).items():
            found.sets[name] = MetricSet(name, entry["about"], tuple(entry["sections"]))
    return found
