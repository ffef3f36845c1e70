"""A history's lives as a table of lifetimes: in one unit, and over the time in which failures were recorded."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from math import inf, isnan, nan
from time import time as now

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.events import MAIN, RENEWALS, Batch
from wearline.core.forecast.figures import rfc3339
from wearline.core.layout import SECONDS, Layout
from wearline.core.words import listed
from wearline.files.history import History
from wearline.history.lives import Life, components_of, cut_lives, enough_dated

METER = "meter"  # as a unit: whatever the meter counts
_ENDINGS = (*RENEWALS, "retired")
_DAY = 86400.0
_ENOUGH_ROWS = 20  # to know how long a machine in use goes without one


@dataclass(frozen=True)
class Window:
    """The time over which failures were recorded."""

    since: float = -inf
    until: float = inf


@dataclass(frozen=True)
class Lifetime:
    life: Life
    duration: float
    failed: bool
    entry: float  # the age from which a failure would have been recorded


@dataclass
class Lifetimes:
    rows: list[Lifetime] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # and whom they are about

    def note(self, text: str, life: Life) -> None:
        self.notes[text].append(
            life.machine if life.component == MAIN else f"{life.machine} {life.component}"
        )


def has_meters(history: History) -> bool:
    """Whether each event can be placed on a meter: by its own value, or by its machine's readings."""
    batch = history.batch
    read = {batch.machines[code] for code in np.unique(batch.machine[~np.isnan(batch.meter)])}
    return all(e.machine in read or not isnan(e.meter) for _, e in batch.events if e.kind in _ENDINGS)


def find_lifetimes(
    history: History, unit: str, window: Window, component: str | None = None, known_starts: bool = False
) -> Lifetimes:
    """`unit` is METER or one of SECONDS."""
    found, batch = Lifetimes(), history.batch if unit == METER else _without_meters(history.batch)
    components = _components(batch, component)
    cut = cut_lives(batch, history.attributes, Layout(unit, life=1.0), components)
    for rejection in cut.rejections:
        if "event: " in rejection.reason:
            reason = "machines whose renewals after `retired` are left out; add `installed`"
            found.notes[reason if "retired" in rejection.reason else rejection.reason].append(
                rejection.machine
            )
    ends = _ends(history, unit == METER, window, found)
    # Counted from its first reading, a life is too short. As in `train`, it counts only where failures are few.
    scarce = [c for c in components if not enough_dated([life for life in cut.lives if life.component == c])]
    for life in cut.lives:
        if unit == METER:
            _by_meter(life, ends[life.machine], known_starts, found)
        else:
            counts = len(life.rows) and life.component in scarce and not known_starts
            first = batch.time[life.rows[0]] if counts else nan
            _by_calendar(life, first, ends[life.machine], window, SECONDS[unit], found)
    return found


def _without_meters(batch: Batch) -> Batch:
    for _, event in batch.events:
        if isnan(event.time) and event.kind in (*_ENDINGS, "installed"):
            raise WearlineError(
                f'a `{event.kind}` event of {event.machine!r} has no time; use `unit="meter"`'
            )
    events = [(place, replace(event, meter=nan)) for place, event in batch.events if not isnan(event.time)]
    return replace(batch, meter=np.full(len(batch), nan), events=events)


def _components(batch: Batch, wanted: str | None) -> list[str]:
    named = components_of(batch)
    chosen = [name for name in sorted(named) if wanted is None or name.casefold() == wanted.casefold()]
    if wanted is not None and not chosen:
        raise WearlineError(f"no event names the component {wanted!r}, only {listed(named, 20) or 'none'}")
    return chosen or [MAIN]


def _by_meter(life: Life, highest: float, known_starts: bool, found: Lifetimes) -> None:
    """`highest` is the machine's highest meter if it has no readings of one."""
    if life.ended and (isnan(life.end) or life.end < 0):
        problem = f"a `{life.ended.kind}` event of {life.machine!r} has no meter"
        if life.began and life.end < 0:
            problem = f"the meter of {life.machine!r} falls from {life.began.meter:g} to {life.ended.meter:g}"
            problem += f" on {rfc3339(life.ended.time)}, and no readings show how far it had run"
        raise WearlineError(f'{problem}; count calendar time with `unit="days"`')
    duration = life.end
    if life.ended is None and not isnan(highest):
        duration = highest - (0.0 if life.assumed or life.began is None else life.began.position)
    if life.assumed and (life.began is None or isnan(life.began.meter)):
        if known_starts:
            return found.note("first lives left out, because no event tells when they began", life)
        found.note("first lives counted from a meter of 0 (see `known_starts=`)", life)
    _keep(Lifetime(life, duration, life.failed, 0.0), found)


def _by_calendar(
    life: Life, first: float, last: float, window: Window, unit: float, found: Lifetimes
) -> None:
    """`first` is the time of the life's first reading, and `last` the end of its machine's record."""
    start, end = life.began.time if life.began else first, life.ended.time if life.ended else last
    if end <= window.since:
        return found.note("lives left out, because they had ended by `since=`", life)
    if isnan(start):
        return found.note("first lives left out, because no event tells when they began", life)
    if life.began is None:
        found.note("first lives counted from their first reading (see `known_starts=`)", life)
    duration, entry = (min(end, window.until) - start) / unit, max(window.since - start, 0.0) / unit
    _keep(Lifetime(life, duration, life.failed and end <= window.until, entry), found)


def _keep(row: Lifetime, found: Lifetimes) -> None:
    if row.duration > row.entry:
        found.rows.append(row)
    elif row.failed and row.duration == 0:
        found.note("failures at age 0 left out", row.life)


def _ends(history: History, by_meter: bool, window: Window, found: Lifetimes) -> dict[str, float]:
    """Until when each machine is known to have run. By the meter it is NaN where the readings tell."""
    batch, axis = history.batch, "meter" if by_meter else "time"
    rows: dict[str, list[float]] = {machine: [] for machine in batch.machines}
    for event in (*(event for _, event in batch.events), *history.sightings):
        rows.setdefault(event.machine, []).append(getattr(event, axis))
    read = np.full(len(batch.machines), nan)
    np.fmax.at(read, batch.machine, getattr(batch, axis))
    last_read = dict(zip(batch.machines, read.tolist(), strict=True))
    marks = {machine: np.unique([x for x in some if not isnan(x)]) for machine, some in rows.items()}
    last = {machine: float(some[-1]) if len(some) else nan for machine, some in marks.items()}
    if by_meter:
        return {machine: last[machine] if isnan(last_read.get(machine, nan)) else nan for machine in marks}
    if window.until == inf:
        _check_last_date(marks)
    latest = max((time for time in last.values() if not isnan(time)), default=nan)
    ends = {}
    for machine, some in marks.items():
        if machine in last_read:
            ends[machine] = float(np.fmax(last_read[machine], last[machine]))
        elif _fell_silent(some, min(latest, window.until)):
            ends[machine] = last[machine]
            found.notes["machines whose rows stop early, taken as out of service since"].append(machine)
        else:
            ends[machine] = latest if window.until == inf else window.until
    return ends


def _check_last_date(marks: dict[str, Floats]) -> None:
    """Every running part is censored at the last date, so one mistyped year would age them all."""
    dates = np.unique(np.concatenate(list(marks.values())))
    if len(dates) > 2 and dates[-1] > now() and dates[-1] - dates[-2] > max(dates[-2] - dates[0], 365 * _DAY):
        machine = next(name for name, some in marks.items() if dates[-1] in some)
        raise WearlineError(
            f"{machine!r} has a row dated {rfc3339(float(dates[-1]))}, in the future and long after all others. "
            "Correct it, or give the end of the records with `until=`"
        )


def _fell_silent(times: Floats, end: float) -> bool:
    return len(times) >= _ENOUGH_ROWS and end - times[-1] > 3 * np.diff(times).max()
