"""Reading definitions from the built-in data files and the user's.

docs/custom-metrics.md has the format.
"""

import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, cast

import yaml

from warplens.errors import WarplensError
from warplens.metrics.definitions import (
    EVERY_SECTION,
    Definitions,
    Metric,
    MetricSet,
    Section,
    Way,
    unknown,
)
from warplens.metrics.formula import Formula

DATA = Path(__file__).with_name("data")
LARGEST_FILE_BYTES = 1 << 20
_DEEPEST_METRIC = 16

Fields = dict[str, yaml.Node]


class _Mistake(Exception):
    def __init__(self, node: yaml.Node, problem: object) -> None:
        super().__init__(f"{node.start_mark.name}, line {node.start_mark.line + 1}: {problem}")


def _mapping(node: yaml.Node, allowed: str = "", required: str = "") -> Fields:
    if not isinstance(node, yaml.MappingNode):
        raise _Mistake(node, "expected 'name: value' lines here.")
    fields: Fields = {}
    for key, value in node.value:
        name = _text(key)
        if name in fields:
            raise _Mistake(key, f"'{name}' appears twice.")
        if allowed and name not in allowed.split():
            raise _Mistake(key, unknown("key", name, allowed.split()))
        fields[name] = value
    for name in required.split():
        if name not in fields:
            raise _Mistake(node, f"'{name}' is missing.")
    return fields


def _text(node: yaml.Node) -> str:
    if not isinstance(node, yaml.ScalarNode):
        raise _Mistake(node, "expected a single value here.")
    return str(node.value).strip()


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    return [] if node is None else node.value if isinstance(node, yaml.SequenceNode) else [node]


def _convert(node: yaml.Node, kind: Any) -> Any:
    try:
        return kind(_text(node))
    except (ValueError, re.error) as error:
        raise _Mistake(node, f"{error}.") from None


def _flag(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise ValueError(f"expected true or false, not '{text}'")
    return text.lower() == "true"


def _pattern(text: str) -> str:
    return re.compile(text).pattern


_KINDS = {"formula": Formula, "chips": _pattern, "lacking": _pattern, "most": float}
_KINDS |= dict.fromkeys(("imported", "from_launch", "on_request"), _flag)


def _converted(fields: Fields) -> dict[str, Any]:
    return {key: _convert(node, _KINDS.get(key, str)) for key, node in fields.items()}


def _way(node: yaml.Node) -> Way:
    if isinstance(node, yaml.ScalarNode):
        return Way(_convert(node, Formula))
    return Way(**_converted(_mapping(node, "formula chips estimate imported", "formula")))


class _Loader:
    def __init__(self) -> None:
        self.found = Definitions()
        self._places: dict[str, yaml.Node] = {}
        self._members: list[tuple[str, yaml.Node]] = []

    def add(self, document: yaml.Node) -> None:
        top = _mapping(document, "on_request metrics retired sections sets")
        on_request = "on_request" in top and _convert(top["on_request"], _flag)
        for name, node in self._entries(top, "metrics"):
            if not name.isidentifier() or "__" in name:
                raise _Mistake(node, f"'{name}' must be letters, digits and single underscores.")
            fields = _mapping(
                node, "unit about formula lacking most undefined from_launch", "formula"
            )
            if name in self.found.retired:
                raise _Mistake(node, f"'{name}' is a retired metric's name. Choose another name.")
            formulas = self._places[name] = fields.pop("formula")
            if not (ways := tuple(map(_way, _items(formulas)))):
                raise _Mistake(formulas, "expected at least one formula here.")
            given = {"unit": "", "about": ""} | _converted(fields)
            self.found.metrics[name] = Metric(name=name, ways=ways, on_request=on_request, **given)  # type: ignore[arg-type]
        for name, node in self._entries(top, "retired"):
            self.found.retired[name] = _text(node)
        for name, node in self._entries(top, "sections"):
            fields = _mapping(node, "title aliases metrics", "metrics")
            title = _text(fields["title"]) if "title" in fields else name
            aliases = tuple(map(_text, _items(fields.get("aliases"))))
            self.found.sections[name] = Section(
                name, title, self._list("metric", fields["metrics"]), aliases
            )
        for name, node in self._entries(top, "sets"):
            fields = _mapping(node, "about sections", "sections")
            about = _text(fields["about"]) if "about" in fields else ""
            self.found.sets[name] = MetricSet(
                name, about, self._list("section", fields["sections"])
            )

    def check_references(self) -> None:
        depths: dict[str, int] = {}
        for name in self.found.metrics:
            self._depth(name, (), depths)
        for kind, node in self._members:
            name = _text(node)
            try:
                if kind == "section" and name != EVERY_SECTION:
                    self.found.section(name)
                elif kind == "metric" and "__" not in name:
                    self.found.metric(name)
            except WarplensError as error:
                raise _Mistake(node, error) from None

    def _depth(self, name: str, users: tuple[str, ...], depths: dict[str, int]) -> int:
        if name in users:
            raise _Mistake(self._places[name], f"'{name}' is defined in terms of itself.")
        if name not in depths and len(users) <= _DEEPEST_METRIC:
            inputs = {
                i
                for way in self.found.metrics[name].ways
                for i in way.formula.inputs
                if "__" not in i and (not way.imported or i in self.found.metrics)
            }
            for part in inputs - self.found.metrics.keys():
                raise _Mistake(self._places[name], unknown("metric", part, self.found.metrics))
            depths[name] = 1 + max(
                (self._depth(part, (*users, name), depths) for part in inputs), default=0
            )
        if depths.get(name, _DEEPEST_METRIC + 1) > _DEEPEST_METRIC:
            raise _Mistake(self._places[name], f"metrics may nest at most {_DEEPEST_METRIC} deep.")
        return depths[name]

    def _entries(self, top: Fields, kind: str) -> Iterator[tuple[str, yaml.Node]]:
        for name, node in _mapping(top[kind]).items() if kind in top else ():
            if name in getattr(self.found, kind):
                raise _Mistake(node, f"'{name}' is already defined. Choose another name.")
            yield name, node

    def _list(self, kind: str, node: yaml.Node) -> tuple[str, ...]:
        self._members += [(kind, item) for item in _items(node)]
        return tuple(map(_text, _items(node)))


def _decoded(path: Path) -> str:
    data = path.read_bytes()
    # Guessing comes last, because it misreads short files that have one accented letter.
    if b"\0" not in data:
        with contextlib.suppress(UnicodeError):
            return data.decode("utf-8-sig")
    import charset_normalizer

    if (guess := charset_normalizer.from_bytes(data).best()) is None:
        raise WarplensError(f"{path} is not a text file. Save it as UTF-8.")
    return str(guess)


def _user_document(path: Path) -> yaml.Node | None:
    if path.stat().st_size > LARGEST_FILE_BYTES:
        raise WarplensError(f"{path} is larger than 1 MiB, the limit for a metrics file.")
    text = _decoded(path)
    if control := yaml.reader.Reader.NON_PRINTABLE.search(text):
        line = text.count("\n", 0, control.start()) + 1
        raise WarplensError(f"{path}, line {line}: YAML does not allow {control[0]!a}.")
    stream = io.StringIO(text)
    stream.name = str(path)
    # The C loader overflows its stack on deep nesting.
    return yaml.compose(stream, yaml.SafeLoader)


def _built_in(pattern: str) -> _Loader:
    loader = _Loader()
    for path in sorted(DATA.glob(pattern)):
        with path.open("rb") as file:
            loader.add(cast(yaml.Node, yaml.compose(file, yaml.CSafeLoader)))
    return loader


def read_sections() -> Definitions:
    return _built_in("sections.yaml").found


def read_definitions(user_files: list[Path]) -> Definitions:
    loader = _built_in("*.yaml")
    try:
        for path in user_files:
            if document := _user_document(path):
                loader.add(document)
        loader.check_references()
    except _Mistake as mistake:
        raise WarplensError(str(mistake)) from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise WarplensError(f"{path}, line {line}: {error.problem}.") from None
    except (yaml.YAMLError, RecursionError):
        raise WarplensError(f"{path} is not a YAML file of metrics.") from None
    except OSError as error:
        raise WarplensError(
            f"Cannot read {path}, named in WARPLENS_METRICS: {error.strerror}."
        ) from None
    return loader.found
