"""Reading a sample set: Nsight Systems' metric-set YAML, or a fragment of it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from warplens.errors import WarplensError
from warplens.metrics.definition_files import LARGEST_FILE_BYTES

MOST_METRICS = 500


@dataclass(frozen=True)
class SampleSet:
    names: list[str]
    """Those that the file calls optional come last."""
    is_whole: bool
    """A file with `metricSets:`, like Nsight Systems' own, whose rows CUPTI does not all take."""


def read_sample_set(path: Path, chip: str | None, alias: str | None = None) -> SampleSet:
    """The metrics of the file's set for this chip. With no chip, any set of the file will do."""
    document, is_whole = _load(path), False
    if isinstance(document, dict) and "metricSets" in document:
        document = _choose(path, _entries(path, document["metricSets"]), chip, alias)
        is_whole = True
    if isinstance(document, dict) and "metrics" in document:
        document = document["metrics"]
    names: dict[str, None] = {}
    entries = _entries(path, document)
    for entry in sorted(entries, key=lambda one: one.get("schedulingRule") == "optional"):
        if not isinstance(entry.get("id"), str):
            subject = f"the metric '{entry['name']}'" if "name" in entry else "a metric"
            raise WarplensError(f"{path}: {subject} has no 'id:' line with NVIDIA's name for it.")
        for form in _entries(path, entry.get("subMetrics") or [{}]):
            names[entry["id"].strip() + str(form.get("suffix") or entry.get("suffix") or "")] = None
        if len(names) > MOST_METRICS:
            raise WarplensError(f"{path} has over {MOST_METRICS} metrics, which is the limit.")
    return SampleSet(list(names), is_whole)


class _Loader(yaml.SafeLoader):
    """Fragments that are pasted one after another repeat `id`, and YAML would keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        ids = [key for key, _ in node.value if key.value == "id"]
        if len(ids) > 1:
            raise yaml.MarkedYAMLError(
                problem="a second 'id'; start each metric with '- '",
                problem_mark=ids[1].start_mark,
            )
        return super().construct_mapping(node, deep)


def _load(path: Path) -> object:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE_BYTES + 1)
    except OSError as error:
        raise WarplensError(f"Cannot read the sample set {path}: {error.strerror}.") from None
    if len(data) > LARGEST_FILE_BYTES:
        raise WarplensError(f"{path} is over {LARGEST_FILE_BYTES >> 20} MiB, which is the limit.")
    import charset_normalizer

    text = str(charset_normalizer.from_bytes(data).best() or "")
    try:
        # A web page gives no-break spaces for the indentation.
        return yaml.load(text.replace("\xa0", " "), _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise WarplensError(f"{path}{line} is not valid YAML: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError, ValueError):
        raise WarplensError(f"{path} is not YAML text.") from None


def _entries(path: Path, value: object) -> list[dict[str, Any]]:
    listed: list[Any] = value if isinstance(value, list) else [value]
    # An alias of a list of endings puts that list inside another.
    entries = [one for item in listed for one in (item if isinstance(item, list) else [item])]
    if not entries or not all(isinstance(entry, dict) for entry in entries):
        raise WarplensError(
            f"{path} is not a sample set: it needs 'metricSets:', or metrics that each have a "
            "'name:' and an 'id:' line."
        )
    return entries


def _choose(
    path: Path, sets: list[dict[str, Any]], chip: str | None, alias: str | None
) -> dict[str, Any]:
    def chips(one: dict[str, Any]) -> list[str]:
        listed = one.get("chips") or []
        return [str(name).upper() for name in (listed if isinstance(listed, list) else [listed])]

    named = [one for one in sets if alias is None or str(one.get("alias")) == alias]
    fitting = [one for one in named if not chip or not chips(one) or chip.upper() in chips(one)]
    # One chip stands for its family before a run, and the metrics themselves are checked later.
    fitting = fitting or [
        one for one in named if chip and any(name[:4] == chip.upper()[:4] for name in chips(one))
    ]
    if fitting:
        return fitting[0]
    offered = "; ".join(f"{one.get('alias')} for {', '.join(chips(one)) or 'any'}" for one in sets)
    wanted = f"named {alias}" if not named else f"for {chip}"
    raise WarplensError(f"{path} has no set {wanted}. It has: {offered}.")
