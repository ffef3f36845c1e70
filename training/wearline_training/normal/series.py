"""A history that need have no failures: its lives, its layout, and its values as the worker would believe them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wearline.core.arrays import Floats, Indices
from wearline.core.errors import WearlineError
from wearline.core.events import Batch
from wearline.core.layout import Layout, Signal
from wearline.files.history import History, rows_by_machine
from wearline.history.lives import Life, cut_lives
from wearline.history.replay import states
from wearline_training.normal.stops import running_rule
from wearline_training.sensor.study import MOST_CONDITIONS, MOST_SIGNALS, Options, clock_of, column_named
from wearline_training.sensor.survey import in_range, survey
from wearline_training.sensor.turns import side_by_side

_RUN_UP = 0.25  # the share of a failed life that is not taken as healthy
_MOST_MACHINES, _MOST_READINGS, _MOST_OF_ONE = 500, 300_000, 20_000
_RANGE = 100  # a sensor's range reaches at least so many times its largest value


@dataclass(frozen=True)
class Series:
    """One life's readings while the machine ran. Of a very long life, only every so many."""

    life: Life
    rows: Indices  # in the history
    age: Floats
    since_start: Floats  # the age since the machine last began to run; infinite before its first stop
    values: Floats  # (n, signals) less the reference; NaN where the worker takes none

    def take(self, rows: slice | Indices) -> "Series":
        return Series(self.life, self.rows[rows], self.age[rows], self.since_start[rows], self.values[rows])

    @property
    def span(self) -> float:
        return float(self.age[-1] - self.age[0])


def healthy_part(life: Life) -> int:
    """How many of a life's readings come before the run-up to its failure."""
    if not life.failed:
        return len(life.rows)
    return int(np.searchsorted(life.age, life.end - _RUN_UP * (life.end - life.entry), side="right"))


def observe(history: History, options: Options) -> tuple[Layout, list[Life]]:
    """The layout that a history calls for if nearly all of it is healthy, with no averages yet, and its lives."""
    batch = history.batch
    clock = clock_of(batch, options, bool((~np.isnan(batch.meter)).any()))
    conditions = [column_named(batch, name, "`conditions=`") for name in dict.fromkeys(options.conditions)]
    conditions.sort(key=batch.signals.index)
    if len(conditions) > MOST_CONDITIONS or len(batch.signals) > MOST_SIGNALS:
        raise WearlineError(
            f"a model takes at most {MOST_SIGNALS:,} signals, of which {MOST_CONDITIONS} may be conditions"
        )
    clock = replace(clock, running=clock.running or running_rule(batch, tuple(conditions)))
    lives = lives_of(history, clock, options.component)
    if not lives:
        rule = ", or check `running=`" if options.running else ""
        raise WearlineError(f"no machine has two readings at different ages: give a longer history{rule}")
    span = float(np.median([life.age[-1] - life.entry for life in lives]))
    # The survey learns the reference from early life. Counted back from their end, all healthy readings are early.
    early = [_as_early(life, count) for life in lives if (count := healthy_part(life))]
    layout = survey(batch, early, replace(clock, life=span), conditions)
    rows = np.concatenate([life.rows for life in lives])
    layout = replace(layout, signals=tuple(_seen_range(signal, batch, rows) for signal in layout.signals))
    return with_wide_ranges(layout, batch, layout.names), lives


def lives_of(history: History, clock: Layout, component: str) -> list[Life]:
    """Those that have readings at two ages or more."""
    cut = cut_lives(history.batch, history.attributes, clock, [component])
    return [_while_ageing(life) for life in cut.lives if len(life.rows) and life.age[-1] > life.entry]


def _while_ageing(life: Life) -> Life:
    """Where the meter stands still, so does the machine, and the worker gives its values no weight."""
    moved = np.diff(life.age, prepend=-np.inf) > 0
    return replace(life, rows=life.rows[moved], age=life.age[moved])


def _as_early(life: Life, count: int) -> Life:
    return replace(life, ended=None, rows=life.rows[:count], age=life.age[:count] - life.age[count - 1])


def _seen_range(signal: Signal, batch: Batch, rows: Indices) -> Signal:
    """Only a condition can be unlike training, since the reference does not hold far outside what it has seen.

    A sensor is held against the machine's own level, whatever that is, and to leave the healthy range is its job.
    """
    values = batch.columns([signal.name])[rows, 0]
    if signal.role != "condition" or not len(values := values[in_range(signal, values)]):
        return replace(signal, seen_low=None, seen_high=None)
    low, high = float(values.min()), float(values.max())
    # A value near zero is no sign of another unit in a condition that comes near it, as the weather does.
    return replace(signal, seen_low=min(low, 0) if low < high / 3 else low, seen_high=high)


def with_wide_ranges(layout: Layout, batch: Batch, names: Collection[str]) -> Layout:
    return replace(
        layout, signals=tuple(_wide_range(s, batch) if s.name in names else s for s in layout.signals)
    )


def _wide_range(signal: Signal, batch: Batch) -> Signal:
    """A healthy history does not show how far a fault goes, and a real one must not pass for a broken sensor.

    A limit that keeps out a logger's code for no value stays where it is.
    """
    assert signal.low is not None and signal.high is not None
    values = batch.columns([signal.name])[:, 0]
    values = values[np.isfinite(values)]
    reach = _RANGE * float(np.abs(values[(values >= signal.low) & (values <= signal.high)]).max(initial=0))
    low = signal.low if values.min() < signal.low else min(signal.low, -reach)
    high = signal.high if values.max() > signal.high else max(signal.high, reach)
    return replace(signal, low=low, high=high)


def sampled(lives: Sequence[Life], seed: int) -> set[str]:
    """Enough machines to learn bands from."""
    machines = sorted({life.machine for life in lives})
    readings = sum(min(len(life.rows), _MOST_OF_ONE) for life in lives)
    count = min(_MOST_MACHINES, max(len(machines) * _MOST_READINGS // readings, 8))
    return set(np.random.default_rng(seed).permutation(machines)[:count].tolist())


def rows_to_replay(batch: Batch, lives: Sequence[Life]) -> Indices:
    """The readings of these lives' machines, stopped or not. Those that come very often are thinned."""
    own = rows_by_machine(batch)
    longest: dict[str, int] = {}
    for life in lives:
        longest[life.machine] = max(longest.get(life.machine, 0), len(life.rows))
    return np.sort(np.concatenate([own[name][:: -(-n // _MOST_OF_ONE)] for name, n in longest.items()]))


def series_of(batch: Batch, lives: Sequence[Life], layout: Layout, component: str) -> list[Series]:
    rows = rows_to_replay(batch, lives)
    values = np.full((len(rows), len(layout.signals)), np.nan, np.float32)
    running = np.ones(len(rows), np.bool_)
    for places, turns in side_by_side(batch, rows):
        sent = np.isfinite(turns.columns(layout.names))
        for moments in states(replace(layout, scales=()), turns, component):
            at = np.searchsorted(rows, places[moments.position])
            values[at] = np.where(sent[moments.position] & (moments.fault == 0), moments.level, np.nan)
            running[at] = moments.running
    stops = np.empty(len(rows), np.intp)  # the stopped readings so far, counted machine by machine
    by_machine = np.argsort(batch.machine[rows], kind="stable")
    stops[by_machine] = np.cumsum(~running[by_machine])

    found = []
    for life in lives:
        at = np.minimum(np.searchsorted(rows, life.rows), len(rows) - 1)
        kept = rows[at] == life.rows
        if kept.any():
            at, age = at[kept], life.age[kept]
            restarts = np.diff(stops[at], prepend=stops[at[0]]) > 0
            started = np.maximum.accumulate(np.where(restarts, age, -np.inf))
            found.append(Series(life, rows[at], age, age - started, values[at]))
    return found
