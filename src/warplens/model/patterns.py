"""Users' ways of naming kernels and metrics."""

import re
from collections.abc import Iterable

from warplens.errors import WarplensError
from warplens.model.names import function_name, kernel_name

REGEX = "regex:"


def compile_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern.removeprefix(REGEX))
    except re.error as error:
        raise WarplensError(f"'{pattern}' is not a valid regular expression: {error}.") from None


def kernel_matches(signature: str, patterns: Iterable[str]) -> bool:
    """A name matches with or without its namespaces and template arguments; a regex, anywhere."""
    name = kernel_name(signature)
    function = function_name(name)
    forms = {signature, name, name[name.find(function) :], name.partition("<")[0], function}
    return any(
        compile_pattern(pattern).search(name) if pattern.startswith(REGEX) else pattern in forms
        for pattern in patterns
    )
