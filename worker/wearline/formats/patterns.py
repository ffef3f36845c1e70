"""Topic patterns such as `plant/{machine}/{signal}`, and the subscriptions that they call for."""

import re
from collections.abc import Iterable
from itertools import zip_longest

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
MAX_TOPIC = 1024
REST = "_rest"  # what `#` matched
_ESCAPE = re.compile("%(25|2F|2B|23)")


class Pattern:
    """Raises ValueError, with the reason, for text that is no pattern."""

    def __init__(self, text: str) -> None:
        if not 0 < len(text) <= MAX_TOPIC or not text.isprintable():
            raise ValueError(f"a topic must have 1 to {MAX_TOPIC} printable characters")
        if text.startswith(("$share/", "$queue/")):
            raise ValueError("a shared subscription would spread one machine over several workers")
        levels = text.split("/")
        if "#" in levels[:-1] or any(len(level) > 1 and {"+", "#"} & set(level) for level in levels):
            raise ValueError("`+` must fill a whole level, and `#` the whole last level")
        self.filter = "/".join("+" if "{" in level else level for level in levels)
        self.names = placeholders(text)
        rest = ""
        if levels[-1] == "#":
            levels.pop()
            rest = f"(?:/(?P<{REST}>.*))?" if levels else f"(?P<{REST}>.*)"
        body = "/".join("[^/]*" if level == "+" else expression(level, "[^/]+?") for level in levels)
        no_system = "" if text[0] == "$" else r"(?!\$)"
        self._match = re.compile(no_system + body + rest, re.DOTALL).fullmatch

    def match(self, topic: str) -> dict[str, str] | None:
        """The placeholders' values, with `%`, `/`, `+` and `#` unescaped."""
        if not (match := self._match(topic)):
            return None
        found = match.groupdict("")
        if "%" in topic:
            return {name: _ESCAPE.sub(lambda m: chr(int(m[1], 16)), text) for name, text in found.items()}
        return found


def placeholders(text: str) -> list[str]:
    names = PLACEHOLDER.findall(text)
    if {"{", "}"} & set(PLACEHOLDER.sub("", text)):
        raise ValueError("a brace is not closed: write placeholders like {machine}")
    if not all(re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) for name in names):
        raise ValueError("a placeholder must be one word, like {machine}")
    if len(set(names)) < len(names):
        raise ValueError("a placeholder appears twice")
    return names


def expression(text: str, anything: str) -> str:
    """A regular expression with a named group for each placeholder."""
    pieces = PLACEHOLDER.split(text)
    return "".join(f"(?P<{x}>{anything})" if n % 2 else re.escape(x) for n, x in enumerate(pieces))


def overlap(first: str, second: str) -> bool:
    """Whether some topic matches both filters."""
    if first.startswith("$") != second.startswith("$"):
        return False
    for a, b in zip_longest(first.split("/"), second.split("/")):
        if "#" in (a, b):
            return True
        if a is None or b is None or (a != b and "+" not in (a, b)):
            return False
    return True


def disjoint(filters: Iterable[str]) -> list[str]:
    """Filters that cover these and never overlap. A broker may send one copy of a message for each match."""
    kept: list[str] = []
    for new in filters:
        while other := next((old for old in kept if overlap(old, new)), None):
            kept.remove(other)
            new = _covering(other, new)
        kept.append(new)
    return kept


def _covering(first: str, second: str) -> str:
    levels: list[str] = []
    for a, b in zip_longest(first.split("/"), second.split("/")):
        if "#" in (a, b):
            return "/".join([*levels, "#"])
        levels.append(a if a == b else "+")
    return "/".join(levels)
