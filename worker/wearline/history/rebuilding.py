"""Rebuilding averages and normal levels from the kept history, for a model that needs others than the state has.

The bins of each part's present life go through the engine again, with their ages for a clock. Averages that the
stored state could supply are left as they are, since they were made from every reading.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from math import nan

import numpy as np

from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.errors import WearlineError
from wearline.core.events import Batch, Event
from wearline.core.fleet import Fleet
from wearline.core.model import Model
from wearline.core.normal import record as normal
from wearline.core.outcome import Outcome
from wearline.core.parts import Component, Parts
from wearline.core.state import AVERAGED
from wearline.core.words import counted, listed
from wearline.history import series
from wearline.history.bins import METERED, STEADY, Bins, Renewal, first_after
from wearline.history.replay import tracked
from wearline.history.timeline import BOUNDS
from wearline.stores.codec import Converted, Owns, load_fleet
from wearline.stores.contract import Store

log = logging.getLogger(__name__)

_AT_ONCE = 16  # series to read
_MOST_VALUES = 4_000_000  # to replay together


@dataclass(frozen=True)
class _Life:
    """What is kept of a part's present life, while its machine ran."""

    row: int
    age: Floats
    values: Floats  # (n, the layout's signals)
    steady: Mask
    since: float  # the age from which the history is whole


def load_rebuilt(
    store: Store, fleet: Fleet, owns: Owns, restart_averages: bool, beat: Callable[[], None] = lambda: None
) -> None:
    """Fill an empty fleet with the machines that we own. `beat` is called often, as this may take a while.

    Unless `restart_averages` is set, it raises if averages would be lost that the history is too short to replace.
    """
    rebuilt, short = 0, []
    for converted in load_fleet(store, fleet, owns, restart_averages=True):
        parts, rows = converted.parts, converted.rows
        unwatched = ~normal.carried(converted.stored, parts.layout)
        lacks = (parts.records["exposure"][rows] == 0).any(axis=1) | unwatched.any()
        lacking = rows[lacks & (parts.records["retired"][rows] == 0)]
        since = np.full(len(parts), np.inf)
        for lives in _lives(store, fleet, parts, lacking):
            _fill_in(parts, lives, unwatched)
            since[[life.row for life in lives]] = [life.since for life in lives]
            rebuilt += len(lives)
            beat()
        short += _losing(converted, since[rows])
    if short and not restart_averages:
        raise WearlineError(
            "the model averages on other time scales than the stored state, and the kept history does not reach "
            f"back far enough to rebuild {counted(len(short), 'part')} ({listed(short)}). Train it with `follow=` "
            "and the previous model to keep their averages, or pass `restart_averages=` to use what history there is"
        )
    if rebuilt:
        log.info("rebuilt the averages of %s from the kept history", counted(rebuilt, "part"))


def _losing(converted: Converted, since: Floats) -> list[str]:
    """The machines whose stored averages cannot be carried over, and began before their history did."""
    parts, rows, old, records = converted
    if not parts.layout.channels or (old.baseline, old.scales) == (
        parts.layout.baseline,
        parts.layout.scales,
    ):
        return []
    first_age = _age(parts, rows) - (records["usage"] - records["first_usage"])
    losing = (
        records["exposure"].any(axis=1) & (records["retired"] == 0) & (since > first_age + old.baseline / 2)
    )
    return [parts.machines[row] for row in rows[losing].tolist()]


def _age(parts: Parts, rows: Indices) -> Floats:
    age: Floats = parts.records["position"][rows] - parts.records["installed"][rows]
    return age


def _lives(store: Store, fleet: Fleet, parts: Parts, rows: Indices) -> Iterator[list[_Life]]:
    """Those of which anything is kept, in lots that fit in memory."""
    lives, values = [], 0
    for start in range(0, len(rows), _AT_ONCE):
        some = rows[start : start + _AT_ONCE].tolist()
        for row, data in zip(some, store.series([parts.machines[row].encode() for row in some]), strict=True):
            if data and (
                life := _present_life(fleet, parts, row, series.decode_one(data).in_unit(parts.layout.unit))
            ):
                lives.append(life)
                values += life.values.size
            if values > _MOST_VALUES:
                yield lives
                lives, values = [], 0
    if lives:
        yield lives


def _present_life(fleet: Fleet, parts: Parts, row: int, bins: Bins) -> _Life | None:
    part, layout = fleet.part(parts, row), parts.layout
    record = part.record[0]
    if not len(bins):
        return None
    # Without a meter, positions are another part's running time, which differs from this one's by a constant.
    position = bins.position if record["metered"] else bins.position - bins.position[-1] + record["position"]
    first = 0
    if began := next((entry for entry in reversed(part.log.entries) if entry.kind in BOUNDS), None):
        renewal = Renewal(began.kind, began.time, began.meter, float(record["installed"]))
        first = first_after(renewal, bins.time if bins.timed.all() else None, position)
    age = np.maximum(position - record["installed"], 0)
    table = Batch([], np.zeros(len(bins), np.intp), age, age, bins.signals, bins.mean, bins.has(STEADY))
    counts = (np.arange(len(bins)) >= first) & bins.running & (bins.has(METERED) == bool(record["metered"]))
    counts &= parts.tracker.running(table) != 0
    if not counts.any():
        return None
    # The oldest bin reaches back before its own age, by up to about twice the width of the next.
    since = 0.0 if first else float(age[0] - 2 * (age[:2][-1] - age[0]))
    return _Life(row, age[counts], table.columns(layout.names)[counts], table.steady[counts], since)


def _fill_in(parts: Parts, lives: Sequence[_Life], unwatched: Mask) -> None:
    """Give these parts the averages that they lack, and the normal levels of the signals that were `unwatched`."""
    rows = np.array([life.row for life in lives])
    records, replayed = parts.get(rows), _replayed(parts, lives)
    lacking = records["exposure"] == 0
    for name in AVERAGED:
        where = lacking[:, None] if records[name].ndim == 3 else lacking
        np.copyto(records[name], replayed[name], where=where)
    np.copyto(records["level"], replayed["level"], where=np.isnan(records["level"]))
    records["familiar"] |= replayed["familiar"]  # or a part that is far worn would pass for another kind
    normal.fill_in(records, replayed, unwatched)
    first_usage = records["usage"] - _age(parts, rows) + [life.age[0] for life in lives]
    records["first_usage"] = np.where(
        records["exposure"].any(axis=1), np.fmin(records["first_usage"], first_usage), nan
    )
    parts.put(rows, records)


def _replayed(parts: Parts, lives: Sequence[_Life]) -> Array:
    """A record for each life, as if its machine had sent a bin at a time and aged one unit a second."""
    layout = replace(parts.layout, unit="seconds", running=None, rollover=None, max_gap=None, limits=())
    fleet, names = Fleet([Component(Model.without_forecasts(layout))]), list(map(str, range(len(lives))))
    # In turn, so that each of the engine's array operations serves many parts.
    order = np.argsort(np.concatenate([np.arange(len(life.age)) for life in lives]), kind="stable")
    history = Batch(
        machines=names,
        machine=np.repeat(np.arange(len(lives)), [len(life.age) for life in lives])[order],
        time=np.concatenate([life.age for life in lives])[order],
        meter=np.full(len(order), nan),
        signals=layout.names,
        values=np.concatenate([life.values for life in lives])[order],
        steady=np.concatenate([life.steady for life in lives])[order],
        events=[(0, Event(name, "installed", time=0.0)) for name in names],
    )
    for _ in tracked(fleet, history, Outcome()):
        pass
    [table] = fleet.tables
    return table.get(np.array([table.rows[name] for name in names]))
