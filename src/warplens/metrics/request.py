"""From what the user asked for to the NVIDIA metrics that one chip must count."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from warplens.errors import WarplensError
from warplens.metrics.definitions import Definitions, UnknownName, lacks, nearest
from warplens.metrics.loading import definitions, sections_and_sets, user_files
from warplens.metrics.nvidia_names import all_forms, split_name, usual_forms
from warplens.model.patterns import REGEX, compile_pattern
from warplens.nvidia.chip import Chip
from warplens.nvidia.releases import FIRST_WHOLE, remedy_for

DEFAULT_SET = "default"
ESSENTIAL_SET = "quick"
MOST_METRICS = 5000


def split_list(options: Iterable[str]) -> list[str]:
    """Items separated by commas or white space.

    A comma inside a regex's brackets separates nothing.
    """
    item = r"(?:\{[^}]*\}|\[[^\]]*\]|[^,\s])+"
    return [match for option in options for match in re.findall(item, option.lstrip("\ufeff"))]


@dataclass(frozen=True)
class Request:
    section_metrics: tuple[str, ...] = ()
    named: tuple[str, ...] = ()
    every_form: bool = False
    """As in Nsight Compute, a regex stands for every full name that it matches."""

    @staticmethod
    def of(set_name: str | None, sections: Iterable[str], metrics: Iterable[str]) -> "Request":
        """Sections or metrics alone replace the default set; beside a named set they add to it."""
        section_names, named = split_list(sections), split_list(metrics)
        has_set = set_name is not None or not (section_names or named)
        # Names alone need none, but a mistake in a user's file is refused before a program starts.
        known = sections_and_sets() if has_set or section_names or user_files() else Definitions()
        if has_set:
            section_names[:0] = known.sections_of(DEFAULT_SET if set_name is None else set_name)
        for name in named:
            if name.startswith(REGEX):
                compile_pattern(name)
            elif "__" not in name:
                definitions().metric(name)
        members = (metric for name in section_names for metric in known.section(name).metrics)
        return Request(tuple(dict.fromkeys(members)), tuple(dict.fromkeys(named)))

    def __bool__(self) -> bool:
        return bool(self.section_metrics or self.named)

    @property
    def names_nvidia_metrics(self) -> bool:
        return not all(map(_is_ours, self.named))


def _is_ours(name: str) -> bool:
    """A program that is about to start need not wait for our definitions, if no name is ours."""
    return "__" not in name and name in definitions().metrics


@dataclass
class Resolved:
    counters: list[str] = field(default_factory=list)
    """NVIDIA's full names."""
    essential: list[str] = field(default_factory=list)
    """Those of them that give a bound. Empty unless the request holds all of the quick set."""
    named: list[str] = field(default_factory=list)
    """The request's own names, expanded."""
    unavailable: dict[str, str] = field(default_factory=dict)
    unknown: list[UnknownName] = field(default_factory=list)


def resolve_names(request: Request, chip: Chip) -> Resolved:
    """Only the request's own names, without their counters."""
    resolved = Resolved()
    for name in request.named:
        try:
            resolved.named += [name] if _is_ours(name) else expand(name, chip, request.every_form)
        except UnknownName as error:
            resolved.unknown.append(error)
            if not name.startswith(REGEX):
                resolved.unavailable[name] = str(error)
    resolved.named = list(dict.fromkeys(resolved.named))
    if len(resolved.named) > MOST_METRICS:
        raise WarplensError(
            f"--metrics expands to {len(resolved.named):,} metrics on {chip.name}, and "
            "the limit is "
            f"{MOST_METRICS:,}. Narrow the pattern."
        )
    return resolved


def resolve(request: Request, chip: Chip) -> Resolved:
    resolved = resolve_names(request, chip)
    for name in (*request.section_metrics, *resolved.named):
        counters = counters_of(name, chip)
        if counters is None:
            resolved.unavailable[name] = _why_absent(name, chip.name)
        resolved.counters += counters or ()
    resolved.counters = list(dict.fromkeys(resolved.counters))
    quick = Request.of(ESSENTIAL_SET, (), ()).section_metrics
    if set(quick) <= set(request.section_metrics):
        resolved.essential = [c for name in quick for c in counters_of(name, chip) or ()]
    return resolved


def _why_absent(name: str, chip: str) -> str:
    if chip in FIRST_WHOLE and not lacks(definitions().metrics[name], chip):
        return f"this CUPTI has no counters for it on {chip}. {remedy_for(chip)}"
    return f"{chip} has no counters for it"


def counters_of(name: str, chip: Chip) -> list[str] | None:
    """The NVIDIA metrics behind a name, through our formulas. None if the chip lacks one."""
    metric = definitions().metrics.get(name)
    if metric is None:
        return [name] if chip.has(name) else None
    if metric.from_launch:
        return []
    way = metric.way_for(chip.name, lambda part: counters_of(part, chip) is not None, live=True)
    if way is None:
        return None
    return [c for part in way.formula.inputs for c in counters_of(part, chip) or ()]


def expand(name: str, chip: Chip, every_form: bool = False) -> list[str]:
    """The full names that an NVIDIA name, base name or regex stands for."""
    if name.startswith(REGEX):
        return _matching(name, chip, every_form)
    if chip.has(name):
        return [name]
    base, ending = split_name(name)
    if not ending and (forms := usual_forms(chip, base)):
        return forms
    if (kind := chip.metric_type(base)) is not None:
        close = nearest(name, all_forms(base, kind))
    else:
        bases = nearest(base, (n for names in chip.base_names.values() for n in names))
        close = [f"{b}.{ending}" if chip.has(f"{b}.{ending}") else b for b in bases]
    hint = f" Nearest: {', '.join(close)}." if close else ""
    raise UnknownName(f"Unknown metric '{name}' on {chip.name}.{hint}")


def _matching(name: str, chip: Chip, every_form: bool) -> list[str]:
    pattern = compile_pattern(name)
    # Dotted base names are the sampler's copies of ordinary metrics.
    bases = [(b, kind) for kind, names in chip.base_names.items() for b in names if "." not in b]
    found = [form for base, _ in bases if pattern.search(base) for form in usual_forms(chip, base)]
    if every_form or not found:
        forms = (form for base, kind in bases for form in all_forms(base, kind))
        found = list(filter(pattern.search, forms)) or found
    found += [n for n in definitions().metrics if not found and pattern.search(n)]
    if not found:
        raise UnknownName(f"No metric of {chip.name} matches '{name}'.")
    return found
