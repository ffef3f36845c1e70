"""The `[files]` section of wearline.toml: how to read a plant's exports."""

import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

Action = Literal["installed", "replaced", "failed", "retired", "inspected", "ignore"]
Columns = dict[str, str | tuple[str, ...]]  # Wearline's name to the file's, or to each file's
DateOrder = Literal["dmy", "mdy", "ymd"]


class Rule(Struct, frozen=True, forbid_unknown_fields=True):
    """What a work order means if all of these hold. Keys are the file's columns."""

    event: Action
    component: str | None = None
    codes: dict[str, tuple[str | int, ...]] = {}  # the cell is one of these
    patterns: dict[str, str] = {}  # the regular expression is found in the cell
    mode: str | None = None  # how it failed; by default what the file's `mode` column says

    def __post_init__(self) -> None:
        if self.mode and self.event != "failed":
            raise ValueError('only a rule with event = "failed" can have a `mode`')
        for pattern in self.patterns.values():
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None


class WorkOrders(Struct, frozen=True, forbid_unknown_fields=True):
    """One export of work orders. A row takes the first rule that fits, else `event`, else matches nothing."""

    file: Path | None = None  # by default, those given as `events=`
    columns: Columns = {}  # laid over those of [files]
    rules: tuple[Rule, ...] = ()
    event: Action | None = None

    def __post_init__(self) -> None:
        if not self.rules and self.event is None:
            raise ValueError("work orders need `rules`, or an `event` that holds for every row")


class FileSettings(Struct, frozen=True, forbid_unknown_fields=True):
    columns: Columns = {}
    ignore: tuple[str, ...] = ()  # columns to skip
    timezone: str | None = None  # of times that state none; by default UTC
    date_order: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    sheet: str | None = None
    encoding: str | None = None
    good_quality: tuple[str | int, ...] = ()  # by default, the usual words and OPC's 192 to 219
    tags: Path | None = None  # by default, the top-level `tags`
    work_orders: tuple[WorkOrders, ...] = ()
    same_job_days: Annotated[float, Meta(ge=0)] = 1.0
    left_out: Path | None = None  # where to list every row left out
    failed: str | None = None  # a column of the readings that marks failures, as COLUMN or COLUMN=VALUE
    steady: bool = False  # the readings hold a value only when it changes

    @property
    def gives_events(self) -> bool:
        """Whether a history has events even without an events file."""
        return bool(self.work_orders or self.failed)

    def mapped(self) -> list[tuple[str, str]]:
        """Pairs of Wearline's name and a file's."""
        return [
            (name, column)
            for name, columns in self.columns.items()
            for column in ([columns] if isinstance(columns, str) else columns)
        ]
