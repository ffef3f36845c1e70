"""The keywords that several functions share, and the settings that they make."""

import difflib
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypedDict

import msgspec
from msgspec.structs import replace

from wearline.config.settings import PolicySettings, Settings, load_settings
from wearline.core.errors import WearlineError
from wearline.files.settings import FileSettings
from wearline.files.source import Frame, Source

if TYPE_CHECKING:
    import pandas as pd

    from wearline.files.history import History

Location: TypeAlias = str | PathLike[str]
Table: TypeAlias = "pd.DataFrame | Location"
Tables: TypeAlias = "Table | Sequence[Table]"  # several add up, and a folder stands for its files
Names: TypeAlias = str | Sequence[str]  # one, or several

_PLAIN = ("timezone", "date_order", "decimal", "sheet", "encoding", "failed", "steady")


class Files(TypedDict, total=False):
    """How tables are read. `config` names a wearline.toml, or is its loaded settings; keywords override it."""

    config: Location | Settings | None
    machines: "Table | None"  # the machines' attributes
    column: Mapping[str, str] | Names  # {"machine": "Asset"}, or "machine=Asset"
    ignore: Names
    timezone: str | None
    date_order: Literal["dmy", "mdy", "ymd"] | None
    decimal: Literal[".", ","] | None
    sheet: str | None
    encoding: str | None
    good_quality: Names
    tags: Location | None
    left_out: Location | None
    failed: str | None  # a column of the readings that marks failures
    steady: bool  # the readings hold a value only when it changes


class Costs(TypedDict, total=False):
    """The policy. Costs are in any one currency, and times in the model's unit."""

    planned_cost: float | None
    failure_cost: float | None
    lead_time: float | None
    horizon: float | None
    min_remaining: float | None
    max_failure_probability: float | None
    max_hazard: float | None


def check_keywords(keywords: Mapping[str, object], known: Any) -> None:
    """`known` is a TypedDict. A misspelt keyword must not pass in silence."""
    for name in keywords.keys() - known.__annotations__.keys():
        close = difflib.get_close_matches(name, known.__annotations__, 1)
        raise WearlineError(
            f"there is no keyword {name!r}" + (f". Did you mean {close[0]!r}?" if close else "")
        )


def names(value: Names | None) -> tuple[str, ...]:
    return (value,) if isinstance(value, str) else tuple(() if value is None else value)


def source(table: "Table", name: str) -> Source:
    """`name` is what messages call a DataFrame."""
    import pandas as pd

    if isinstance(table, pd.DataFrame):
        return Frame(name, table)
    if not isinstance(table, str | PathLike):
        raise WearlineError(f"`{name}=` must be a DataFrame or a path, not {type(table).__name__}")
    return Path(table)


def settings_of(keywords: Mapping[str, Any]) -> Settings:
    """The configuration, under any keywords of `Files` and `Costs`."""
    config = keywords.get("config")
    settings = config if isinstance(config, Settings) else load_settings(Path(config) if config else None)
    costs = {
        name: value for name in PolicySettings.__struct_fields__ if (value := keywords.get(name)) is not None
    }
    return replace(settings, policy=replace(settings.policy, **costs), files=_files(settings, keywords))


def _files(settings: Settings, keywords: Mapping[str, Any]) -> FileSettings:
    from wearline.files.report import start_list

    plain = {name: value for name in _PLAIN if (value := keywords.get(name))}
    try:
        msgspec.convert(plain, FileSettings)
    except msgspec.ValidationError as error:
        raise WearlineError(str(error).replace("`$.", "`")) from None
    files = settings.files
    tags, left_out = (
        keywords.get("tags") or settings.tags or files.tags,
        keywords.get("left_out") or files.left_out,
    )
    if left_out:
        start_list(Path(left_out))
    return replace(
        files,
        columns={**files.columns, **_columns(keywords.get("column") or ())},
        ignore=(*files.ignore, *names(keywords.get("ignore"))),
        good_quality=names(keywords.get("good_quality")) or files.good_quality,
        tags=Path(tags) if tags else None,
        left_out=Path(left_out) if left_out else None,
        **plain,
    )


def _columns(given: Mapping[str, str] | Names) -> dict[str, tuple[str, ...]]:
    if isinstance(given, Mapping):
        return {name: names(column) for name, column in given.items()}
    columns: dict[str, tuple[str, ...]] = {}
    for pair in names(given):
        name, _, column = (part.strip() for part in pair.partition("="))
        if not name or not column:
            raise WearlineError(f"`column=`: {pair!r} is not NAME=COLUMN, such as machine=Asset")
        columns[name] = (*columns.get(name, ()), column)
    return columns


def history_of(
    readings: "Tables | None", events: "Tables | None", settings: Settings, keywords: Mapping[str, Any]
) -> "History":
    from wearline.files.history import read_history

    machines = settings.machines if keywords.get("machines") is None else keywords["machines"]
    return read_history(
        _sources(readings, "readings"),
        _sources(events, "events"),
        None if machines is None else source(machines, "machines"),
        settings.files,
        keywords.get("component"),
    )


def _sources(tables: "Tables | None", name: str) -> list[Source]:
    if isinstance(tables, Sequence) and not isinstance(tables, str):
        return [source(table, f"{name}[{place}]") for place, table in enumerate(tables)]
    return [] if tables is None else [source(tables, name)]
