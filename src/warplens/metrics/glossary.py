"""What the parts of a metric's name mean, from reference/glossary.yaml."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import yaml

from warplens.metrics.chips import REFERENCE
from warplens.metrics.definitions import unknown
from warplens.metrics.nvidia_names import split_name


@dataclass(frozen=True)
class Part:
    role: str
    text: str
    meaning: str


@dataclass(frozen=True)
class Peak:
    """The most that one instance of a unit counts in a cycle."""

    value: float
    why: str
    assumed: bool


@functools.cache
def glossary() -> dict[str, Any]:
    return dict(yaml.load((REFERENCE / "glossary.yaml").read_bytes(), yaml.CSafeLoader))


def hardware_unit(name: str) -> str:
    return name.partition("__")[0].rpartition(".")[2]


def is_foreign(name: str) -> bool:
    return hardware_unit(name) in glossary()["foreign"]


def take_apart(name: str) -> list[Part]:
    """The parts of one of NVIDIA's names. One that the glossary lacks has an empty meaning."""
    words, (base, ending), unit = glossary(), split_name(name), hardware_unit(name)
    quantity = base.partition("__")[2]
    parts = [Part("Unit", unit, (words["units"] | words["foreign"]).get(unit, ""))]
    pipe = re.search(r"(?:^|_)pipe_([a-z0-9]+)", quantity)
    if pipe and pipe[1] in words["pipes"]:
        parts.append(Part("Pipe", pipe[1], words["pipes"][pipe[1]]))
        quantity = quantity.replace(pipe[0], "", 1).lstrip("_")
    parts.append(Part("Quantity", quantity, words["terms"].get(quantity, "")))
    longest_first = "|".join(sorted(words["terms"], key=len, reverse=True))
    terms = re.findall(rf"(?<![^_])({longest_first})(?![^_])", quantity)
    parts += [Part("", term, words["terms"][term]) for term in terms if term != quantity]
    for word in filter(None, ending.split(".")):
        role, table = ("Roll-up", "rollups") if word in words["rollups"] else ("Suffix", "suffixes")
        parts.append(Part(role, word, words[table].get(word, "")))
    return parts


def check_ending(name: str) -> None:
    """As much of a spelling check as can be made with no host library."""
    known = [*glossary()["rollups"], *glossary()["suffixes"]]
    for word in filter(None, split_name(name)[1].split(".")):
        if word not in known:
            raise unknown("roll-up or suffix", word, known)


def traps(name: str) -> list[str]:
    return [trap["note"] for trap in glossary()["traps"] if re.search(trap["metric"], name)]


def known_peak(base: str, chip: str | None) -> Peak | None:
    for entry in glossary()["peaks"]:
        chips = entry.get("chips", "")
        if re.fullmatch(entry["metric"], base) and (not chip or re.match(chips, chip.upper())):
            return Peak(entry["peak"], entry["why"], assumed=bool(chips and not chip))
    return None
