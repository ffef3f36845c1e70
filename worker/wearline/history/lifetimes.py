"""From a history to its lives: when each part went in, and how it ended."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from math import inf, isnan, nan
from time import time as now

import numpy as np

from wearline.core.arrays import Floats
from wearline.core.errors import WearlineError
from wearline.core.events import MAIN, Event
from wearline.core.forecast.figures import rfc3339
from wearline.files.history import History, meter_restarts, rows_by_machine
from wearline.files.report import listed

_DAY = 86400.0
_NO_RESETS = "Let it run on through resets, or count calendar time with --unit days"
_ENOUGH_ROWS = 20  # to know how long a machine in use goes without one


@dataclass(frozen=True)
class Life:
    machine: str
    component: str
    start: float  # Unix seconds, or the meter
    end: float
    failed: bool
    watched: float  # from when a failure would have been recorded


@dataclass
class Lives:
    lives: list[Life] = field(default_factory=list)
    notes: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # and whom they are about


@dataclass(frozen=True)
class Window:
    """The time over which failures were recorded."""

    since: float = -inf
    until: float = inf


def with_meters(history: History) -> History:
    """An event that has only a time takes the meter that the readings around it show."""
    batch, events = history.batch, []
    known = ~np.isnan(batch.time) & ~np.isnan(batch.meter)
    rows = {machine: own[known[own]] for machine, own in rows_by_machine(batch).items()}
    series = {machine: (batch.time[own], batch.meter[own]) for machine, own in rows.items() if len(own)}
    for place, event in batch.events:
        if isnan(event.meter) and event.machine in series:
            time, meter = series[event.machine]
            before = meter[0] if event.time > time[0] - _DAY else nan
            event = replace(event, meter=float(np.interp(event.time, time, meter, left=before)))
        events.append((place, event))
    return replace(history, batch=replace(batch, events=events))


def has_meters(history: History) -> bool:
    return not any(isnan(event.meter) for _, event in history.batch.events if event.kind != "installed")


def find_lives(
    history: History, by_meter: bool, window: Window, component: str | None = None, known_starts: bool = False
) -> Lives:
    events: dict[str, list[Event]] = defaultdict(list)
    for _, event in history.batch.events:
        events[event.machine].append(event)
    for machine, rows in rows_by_machine(history.batch).items() if by_meter else ():
        if meter_restarts(history.batch.meter[rows]):
            raise WearlineError(f"the meter of {machine!r} starts again in the readings. {_NO_RESETS}")
    found, ends = Lives(), _ends(history, by_meter, window)
    components = _components(history, component)
    for machine, (end, remark) in ends.items():
        if remark:
            found.notes[remark].append(machine)
        for name in components:
            own = [event for event in events[machine] if _concerns(event, name)]
            if _renewed_in_retirement(own):
                found.notes["machines whose renewals after `retired` are left out; add `installed`"].append(
                    machine
                )
            for life in _part(machine, name, own, end, by_meter):
                _keep(life, found, by_meter, window, known_starts)
    return found


def _components(history: History, wanted: str | None) -> list[str]:
    named = Counter(
        event.component or MAIN
        for _, event in history.batch.events
        if event.component or event.kind in ("failed", "replaced")
    )
    chosen = [name for name in sorted(named) if wanted is None or name.casefold() == wanted.casefold()]
    if wanted is not None and not chosen:
        raise WearlineError(f"no event names the component {wanted!r}, only {listed(named, 20) or 'none'}")
    return chosen or [MAIN]


def _concerns(event: Event, component: str) -> bool:
    if event.component is None and event.kind in ("installed", "retired"):
        return True
    return (event.component or MAIN) == component


def _renewed_in_retirement(events: Sequence[Event]) -> bool:
    return any(
        one.kind == "retired" and other.kind in ("failed", "replaced") for one, other in pairwise(events)
    )


def _ends(history: History, by_meter: bool, window: Window) -> dict[str, tuple[float, str]]:
    """Until when each machine is known to have run, and a remark if that is in doubt."""
    batch, axis = history.batch, "meter" if by_meter else "time"
    rows: dict[str, list[float]] = {machine: [] for machine in batch.machines}
    for event in (*(event for _, event in batch.events), *history.sightings):
        rows.setdefault(event.machine, []).append(getattr(event, axis))
    read = np.full(len(batch.machines), nan)
    np.fmax.at(read, batch.machine, getattr(batch, axis))
    last_read = dict(zip(batch.machines, read.tolist(), strict=True))
    marks = {machine: np.unique([x for x in some if not isnan(x)]) for machine, some in rows.items()}
    latest = max((float(some[-1]) for some in marks.values() if len(some)), default=nan)
    if not by_meter and window.until == inf:
        _check_last_date(marks)
    ends = {}
    for machine, some in marks.items():
        own = float(np.fmax(last_read.get(machine, nan), some[-1] if len(some) else nan))
        if by_meter or machine in last_read:
            ends[machine] = own, ""
        elif _fell_silent(some, min(latest, window.until)):
            ends[machine] = own, "machines whose rows stop early, taken as out of service since"
        else:
            ends[machine] = latest if window.until == inf else window.until, ""
    return ends


def _check_last_date(marks: dict[str, Floats]) -> None:
    """Every running part is censored at the last date, so one mistyped year would age them all."""
    dates = np.unique(np.concatenate(list(marks.values())))
    if len(dates) > 2 and dates[-1] > now() and dates[-1] - dates[-2] > max(dates[-2] - dates[0], 365 * _DAY):
        machine = next(name for name, some in marks.items() if dates[-1] in some)
        raise WearlineError(
            f"{machine!r} has a row dated {rfc3339(float(dates[-1]))}, in the future and long after all others. "
            "Correct it, or give the end of the records with --until"
        )


def _fell_silent(times: Floats, end: float) -> bool:
    return len(times) >= _ENOUGH_ROWS and end - times[-1] > 3 * np.diff(times).max()


def _part(machine: str, name: str, events: Sequence[Event], end: float, by_meter: bool) -> Iterator[Life]:
    """A start is NaN where no event tells it."""
    start, in_service = nan, True
    for number, event in enumerate(events):
        at = event.meter if by_meter else event.time
        if isnan(at) and not (by_meter and number == 0 and event.kind == "installed"):
            raise WearlineError(
                f"a `{event.kind}` event of {machine!r} has no "
                + ("meter; count calendar time with --unit days" if by_meter else "time; use --unit meter")
            )
        if at < start and in_service:
            raise WearlineError(
                f"the meter of {machine!r} falls from {start:g} to {at:g}"
                + (f" on {rfc3339(event.time)}" if rfc3339(event.time) else "")
                + f". {_NO_RESETS}"
            )
        if in_service and not (number == 0 and event.kind == "installed"):
            yield Life(machine, name, start, at, event.kind == "failed", start)
        start = at
        in_service = event.kind == "installed" or (in_service and event.kind != "retired")
    if in_service:
        yield Life(machine, name, start, end, False, start)


def _keep(life: Life, found: Lives, by_meter: bool, window: Window, known_starts: bool) -> None:
    part = life.machine if life.component == MAIN else f"{life.machine} {life.component}"
    if life.end <= window.since:
        found.notes["lives left out, because they had ended by --since"].append(part)
        return
    if isnan(life.start):
        if known_starts or not by_meter:
            found.notes["first lives left out, because no event tells when they began"].append(part)
            return
        found.notes["first lives counted from a meter of 0 (see --known-starts)"].append(part)
        life = replace(life, start=0.0, watched=0.0)
    if life.end > window.until:
        life = replace(life, end=window.until, failed=False)
    life = replace(life, watched=max(life.start, window.since))
    if life.end > life.watched:
        found.lives.append(life)
    elif life.failed and life.end == life.start:
        found.notes["failures at age 0 left out"].append(part)
