"""A report as data, and its one HTML file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from math import isfinite
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from wearline.core.words import as_flags, rounded


@dataclass(frozen=True)
class Table:
    """Cells are text, numbers, or None for a dash. The first `labels` columns are aligned left."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]
    caption: str = ""
    labels: int = 1
    marked: int | None = None  # the row to stand out


@dataclass(frozen=True)
class Picture:
    """Made by `plots.picture`."""

    source: str
    narrow: str  # the same, laid out for a phone
    caption: str


@dataclass(frozen=True)
class Note:
    """A caveat that must not be missed."""

    text: str


@dataclass(frozen=True)
class Command:
    """To be copied as it stands."""

    text: str


Block = str | Table | Picture | Note | Command


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    title: str
    subtitle: str
    headline: str  # the recommendation, in one sentence
    figures: Sequence[tuple[str, str]]  # a few key values, each with its label
    lead: Sequence[Block]
    sections: Sequence[Section]


def number(value: Any, digits: int = 3) -> str:
    """A cell as people write it: a few significant digits, and a dash for nothing."""
    if isinstance(value, str):
        return value
    if value is None or not isfinite(value):
        return "–"
    return rounded(value, digits)


def _flags(text: str) -> Markup:
    """Escapes the text, and shows each setting as its flag, on one line."""
    return Markup(re.sub(r"(?<![^\s(])--[a-z][a-z-]*", r"<code>\g<0></code>", str(escape(as_flags(text)))))


def _has_long_word(cell: Any) -> bool:
    """Such as a part number, which must be able to break, or it would push other columns off the page."""
    return isinstance(cell, str) and any(len(word) > 11 for word in cell.split())


def render(page: Page) -> str:
    environment = Environment(
        loader=PackageLoader("wearline_training.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "flags": _flags, "kind": lambda block: type(block).__name__}
    environment.tests["long"] = _has_long_word
    return environment.get_template("page.html").render(page=page, version=version("wearline"))
