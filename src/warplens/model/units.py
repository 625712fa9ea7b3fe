"""Values in base units as short text."""

_PREFIXES = ("", "k", "M", "G", "T", "P", "E")
_SYMBOLS = {"byte": "B", "byte/s": "B/s", "flop": "FLOP", "flop/s": "FLOP/s", "Hz": "Hz"}
_WHOLE_FROM = 100_000


def _three_digits(value: float) -> str:
    return (
        f"{value:,.0f}"
        if abs(value) >= 99.95
        else f"{value:.1f}"
        if abs(value) >= 9.995
        else f"{value:.2f}"
    )


def format_time(ns: float) -> str:
    for unit, size in (("s", 1e9), ("ms", 1e6), ("us", 1e3)):
        if ns >= size * 0.9995:
            return f"{_three_digits(ns / size)} {unit}"
    return f"{ns:.0f} ns"


def format_value(value: float, unit: str) -> str:
    """Rounded for reading, with a decimal prefix where the unit takes one."""
    if unit == "ns":
        return format_time(value)
    if unit == "%":
        return f"{value:.1f}%"
    if unit not in _SYMBOLS:
        return format_exact(value, unit)
    power = 0
    while abs(value) >= 999.5 and power < len(_PREFIXES) - 1:
        value, power = value / 1000, power + 1
    return f"{_three_digits(value) if power else f'{value:.0f}'} {_PREFIXES[power]}{_SYMBOLS[unit]}"


def format_exact(value: float, unit: str = "") -> str:
    """Counts keep every digit."""
    number = (
        f"{value:,.0f}"
        if value == int(value) or abs(value) >= _WHOLE_FROM
        else f"{value:,.2f}"
        if abs(value) >= 1
        else f"{value:.3g}"
    )
    return f"{number} {unit}".rstrip()


def count_of(count: int, noun: str) -> str:
    plural = "es" if noun.endswith(("ch", "ss")) else "s"
    return f"{count:,} {noun}{plural if count != 1 else ''}"


def time_text(ns: float | None) -> str:
    return "-" if ns is None else format_time(ns)


def share_text(share: float) -> str:
    """Rounding must not turn a little into nothing."""
    return "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
