"""Numbers and lists as people read them. Messages, alerts and reports all use these."""

import re
import shlex
from collections.abc import Iterable
from itertools import islice

SHOWN = 5


def rounded(value: float | None, digits: int = 3) -> str:
    """So many significant digits, or a whole number where that has more."""
    if value is None:
        return "?"
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:,.{digits}g}"


def percent(share: float) -> str:
    """A small share keeps a decimal."""
    if share == 0 or abs(share) >= 0.095:
        return f"{share:.0%}"
    return "< 0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def listed(items: Iterable[object], limit: int = SHOWN) -> str:
    """The first few, with any that a terminal or a line could not hold in quotes."""
    some = [str(item) for item in islice(items, limit + 1)]
    some = [item if item.isprintable() and len(item) <= 200 else quoted(item) for item in some]
    return ", ".join(some[:limit]) + (", …" if len(some) > limit else "")


def quoted(text: object) -> str:
    text = str(text)
    return repr(text if len(text) <= 60 else text[:60] + "…")


def natural_order(name: str) -> list[str]:
    """A key by which pump-2 sorts before pump-10."""
    return [part.zfill(30) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def as_flags(text: str) -> str:
    """For the command line. Messages name a setting as its keyword, so `date_order="dmy"` becomes --date-order dmy."""

    def flag(setting: re.Match[str]) -> str:
        value = shlex.quote(setting[2][1:-1]) if setting[2].startswith('"') else setting[2]
        return f"--{setting[1].replace('_', '-')} {value}".rstrip()

    return re.sub(r"`([a-z][a-z_\d]*)=([^`]*)`", flag, text)


def duration(seconds: float) -> str:
    """In the largest unit of which there are about two or more, or exactly one."""
    for unit, length in (("year", 31557600), ("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 1.75 * length or abs(seconds / length - 1) < 0.05:
            return counted(round(seconds / length), unit)
    return counted(round(seconds), "second")
