"""`wearline.lifetimes`."""

import logging
from datetime import date, datetime
from math import inf
from typing import Unpack

import pandas as pd

from wearline.api.keywords import Files, Tables, check_keywords, history_of, settings_of
from wearline.core.errors import WearlineError
from wearline.core.layout import SECONDS
from wearline.core.words import counted, listed
from wearline.files.attributes import one_spelling
from wearline.files.history import History
from wearline.files.times import zone_of
from wearline.history.lifetimes import METER, Lifetime, Lifetimes, Window, find_lifetimes, has_meters

log = logging.getLogger("wearline")
_OWN = ("machine", "component", "duration", "event", "entry")
_NO_MODE = "unknown"  # an empty cell would be read back as no failure


class LifetimesKeywords(Files, total=False):
    component: str | None  # only this component's lives
    unit: str | None  # "meter", or a unit of time; by default the meter if there is one, else days
    since: str | date | None  # failures were recorded only from this date
    until: str | date | None  # the end of the records; by default the last row
    known_starts: bool  # leave out the first lives, whose start no event tells


def lifetimes(
    events: "Tables | None" = None, readings: "Tables | None" = None, **keywords: Unpack[LifetimesKeywords]
) -> pd.DataFrame:
    """Turn events or work orders into a table with one row a life, for `analyze` and `train`.

    Its columns are `machine`, `duration`, `event` (1 for a failure) and the machines' attributes; also `component`
    if there are several, `mode` if any failure has one, and `entry` with `since`.
    Its `attrs["unit"]` is the unit of the ages.
    """
    check_keywords(keywords, LifetimesKeywords)
    settings = settings_of(keywords)
    if events is None and not settings.files.gives_events:
        raise WearlineError(
            "no events: pass `events=` or `failed=`, or list [[files.work_orders]] in the configuration"
        )
    zone = settings.files.timezone or "UTC"
    window = Window(_time(keywords.get("since"), zone, -inf), _time(keywords.get("until"), zone, inf))
    if window.since >= window.until:
        raise WearlineError("`since=` must be before `until=`")
    history = history_of(readings, events, settings, keywords)
    unit = _unit(keywords.get("unit"), history, window)
    found = find_lifetimes(
        history, unit, window, keywords.get("component"), bool(keywords.get("known_starts"))
    )
    _tell(found, unit, has_readings=readings is not None)
    table = _table(found.rows, history, late_entry=window.since > -inf)
    table.attrs["unit"] = unit
    table.attrs["modes"] = sorted({row.life.mode for row in found.rows if row.failed and row.life.mode})
    return table


def _time(day: str | date | None, zone: str, default: float) -> float:
    if day is None:
        return default
    try:
        moment = datetime.fromisoformat(day if isinstance(day, str) else day.isoformat())
    except ValueError:
        raise WearlineError(f"a date must be like 2026-03-01, not {day!r}") from None
    return moment.replace(tzinfo=moment.tzinfo or zone_of(zone)).timestamp()


def _unit(unit: str | None, history: History, window: Window) -> str:
    unit = unit or (METER if has_meters(history) else "days")
    if unit != METER and unit not in SECONDS:
        raise WearlineError(f"`unit=` must be {METER} or one of {', '.join(SECONDS)}, not {unit!r}")
    if unit == METER and window != Window():
        raise WearlineError('`since=` and `until=` are dates, so count calendar time with `unit="days"`')
    metered = (history.batch.meter > 0).any() or any(event.meter > 0 for _, event in history.batch.events)
    if unit != METER and metered:
        why = 'for the meter, give `unit="meter"`' if has_meters(history) else "some events have no meter"
        log.warning("ages are calendar %s, though a worker that is sent a meter counts by it: %s", unit, why)
    return unit


def _table(rows: list[Lifetime], history: History, late_entry: bool) -> pd.DataFrame:
    names = dict.fromkeys(name for known in history.attributes.values() for name in known)
    given = (name for _, event in history.batch.events for name in event.attributes)
    names = dict.fromkeys(one_spelling([*names, *given]).values())
    columns: dict[str, list[object]] = {"machine": [row.life.machine for row in rows]}
    if len({row.life.component for row in rows}) > 1:
        columns["component"] = [row.life.component for row in rows]
    columns["duration"] = [row.duration for row in rows]
    columns["event"] = [int(row.failed) for row in rows]
    if late_entry:
        columns["entry"] = [row.entry for row in rows]
    if any(row.failed and row.life.mode for row in rows):
        columns["mode"] = [(row.life.mode or _NO_MODE) if row.failed else None for row in rows]
    for name in names:
        if name.casefold() in (*_OWN, *columns):
            raise WearlineError(
                f"an attribute is called {name!r}, as a column of the result is; skip it with `ignore=`"
            )
        columns[name] = [row.life.attributes.get(name.casefold()) for row in rows]
    return pd.DataFrame(columns)


def _tell(found: Lifetimes, unit: str, has_readings: bool) -> None:
    for note, parts in found.notes.items():
        log.warning("%s: %s (%s)", note, f"{len(parts):,}", listed(dict.fromkeys(parts)))
    if not found.rows:
        raise WearlineError("no life has both a start and an end; add `installed` events")
    if len(components := sorted({row.life.component for row in found.rows})) > 1:
        log.warning("the table mixes the lives of %s; choose one with `component=`", listed(components))
    failures = sum(row.failed for row in found.rows)
    measure = "the meter's unit" if unit == METER else f"calendar {unit}"
    log.info(
        "%s with %s, in %s", counted(len(found.rows), "life", "lives"), counted(failures, "failure"), measure
    )
    if failures == len(found.rows) and not has_readings:
        log.warning(
            "every life is a failure. If other parts are still running, add `readings=` to count them"
        )
