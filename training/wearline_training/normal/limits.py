"""Parts that are finished at a known level: their paths, their crossings, and the model of the time to it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any

import numpy as np
from scipy.ndimage import median_filter

from wearline.core.arrays import Floats, Indices
from wearline.core.errors import WearlineError
from wearline.core.events import MAIN, Batch, Event, EventKind
from wearline.core.layout import Layout, Signal
from wearline.core.model import Inputs
from wearline.core.signals.spikes import values_to_last
from wearline.core.words import counted, quoted, rounded
from wearline.files.history import History
from wearline.history.lives import Life
from wearline.models.bundle import Bundle, Manifest, make_bundle
from wearline_training.export.graph import trace
from wearline_training.export.lifetimes import check_ages, check_names
from wearline_training.normal.learning import learn, unused_sensors
from wearline_training.normal.paths import Averaging, Path, Wear, fit_wear
from wearline_training.normal.series import observe, series_of
from wearline_training.normal.summary import ignored, size_in_words, summary
from wearline_training.normal.train import size_of
from wearline_training.reports.page import Block, Note
from wearline_training.sensor.study import Options, column_named

ENOUGH_CROSSINGS = 20  # to learn from as failures. With fewer, the paths say more
_RENEWED = 0.25  # a lasting fall of so much wear, and of half of what there was, shows a new part
_JUMP = 0.25  # of the way to the limit: a smaller step is believed at once
_NOISE = 0.01  # of the way to the limit: what may be left of the noise after averaging
_EVIDENCE = 3.0  # standard errors
_SCALES = 4


@dataclass(frozen=True)
class Limit:
    signal: str
    level: float
    rising: bool  # the part is finished above the level

    def __str__(self) -> str:
        return f"{self.signal} {'>' if self.rising else '<'} {self.level:g}"


def parse_limit(text: str) -> Limit:
    match = re.fullmatch(
        r"\s*([^<>]*[^<>\s])\s*([<>])=?\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*", text
    )
    if not match or not isfinite(float(match[3])):
        raise WearlineError(f"cannot read `fails_at=` {quoted(text)}: write it like 'pressure_drop > 2.5'")
    return Limit(match[1], float(match[3]), match[2] == ">")


@dataclass(frozen=True)
class Stretch:
    """One part's readings, from a renewal to the next, whether or not an event tells of them."""

    life: Life
    rows: Indices
    path: Path
    crossing: int | None  # the first reading past the limit
    unrecorded: bool  # no event tells of its start


@dataclass(frozen=True)
class Approach:
    """How a history's parts approached a limit."""

    limit: Limit
    layout: Layout
    lives: list[Life]
    new: float  # the signal's value in a new part
    stretches: list[Stretch]

    @property
    def crossings(self) -> int:
        return sum(bool(stretch.crossing) for stretch in self.stretches)


class NoWear(WearlineError):
    """The history shows no movement towards the limit."""


def approach(history: History, options: Options, limit: Limit) -> Approach:
    check_names(options.unit or "hours", options.component)
    limit = replace(limit, signal=column_named(history.batch, limit.signal, "`fails_at=`"))
    layout, lives = observe(history, options)
    if limit.signal not in layout.named("sensor"):
        why = "is one of the `conditions=`" if limit.signal in layout.names else "has no usable value"
        raise WearlineError(f"`fails_at=` names {quoted(limit.signal)}, which {why}")
    place = layout.names.index(limit.signal)
    signal = _reaching(layout.signals[place], limit)
    layout = _with(layout, replace(signal, jump=None))
    found = []
    for series in series_of(history.batch, lives, layout, options.component):
        known = np.flatnonzero(np.isfinite(series.values[:, place]))
        if len(known) > 1:
            found.append(
                (series.take(known), series.values[known, place].astype(float) + signal.reference[0])
            )
    if not found:
        raise WearlineError(f"no life has two usable values of {quoted(limit.signal)}")
    firsts = [np.median(values[: 1 + len(values) // 20]) for _, values in found]
    new = float(np.quantile(firsts, 0.25 if limit.rising else 0.75))
    if not (new < limit.level if limit.rising else new > limit.level):
        raise WearlineError(
            f"new parts start at {new:.4g}, where {limit} already holds: check the level and its sign in `fails_at=`"
        )
    stretches = [
        stretch
        for series, values in found
        for stretch in _stretches(
            series.life, series.rows, Path(series.age, (values - new) / (limit.level - new))
        )
    ]
    jump = max(signal.jump or 0, _JUMP * abs(limit.level - new))
    return Approach(limit, _with(layout, replace(signal, jump=jump)), lives, new, stretches)


def _reaching(signal: Signal, limit: Limit) -> Signal:
    """The sensor's checks must let every value through on the way to the limit, and well past it."""
    assert signal.low is not None and signal.high is not None
    beyond = 2 * limit.level - signal.reference[0]
    passes_zero = limit.level * signal.reference[0] <= 0 or abs(limit.level) > 2 * abs(signal.reference[0])
    return replace(
        signal,
        low=min(signal.low, beyond),
        high=max(signal.high, beyond),
        zero_is_dropout=signal.zero_is_dropout and not passes_zero,
    )


def _with(layout: Layout, signal: Signal) -> Layout:
    return replace(layout, signals=tuple(signal if s.name == signal.name else s for s in layout.signals))


def _stretches(life: Life, rows: Indices, path: Path) -> Iterator[Stretch]:
    lasting = median_filter(path.wear, 3, mode="nearest")
    wear = np.where(np.abs(path.wear - lasting) > _JUMP, lasting, path.wear)  # without its spikes
    steady = median_filter(wear, 5, mode="nearest")
    falls = np.flatnonzero(-np.diff(steady) > np.maximum(_RENEWED, steady[:-1] / 2)) + 1
    for number, part in enumerate(np.split(np.arange(len(rows)), falls)):
        past = np.flatnonzero(median_filter(wear[part], 3, mode="nearest") > 1)
        crossing = int(past[0]) if len(past) else None
        yield Stretch(life, rows[part], Path(path.age[part], wear[part]), crossing, unrecorded=number > 0)


def with_failures(history: History, found: Approach, component: str) -> History:
    """The history with a `failed` event at each crossing, and without what a finished part sent after it."""
    batch, kept = history.batch, np.ones(len(history.batch), np.bool_)
    events = list(batch.events)

    def add(kind: EventKind, machine: str, before: int, after: int, share: float) -> None:
        time, meter = (float(x[before] + share * (x[after] - x[before])) for x in (batch.time, batch.meter))
        events.append((after, Event(machine, kind, time, meter, None if component == MAIN else component)))

    for previous, stretch in zip([None, *found.stretches], found.stretches, strict=False):
        machine, rows, at = stretch.life.machine, stretch.rows, stretch.crossing
        if previous and stretch.unrecorded:
            add("replaced", machine, int(previous.rows[-1]), int(rows[0]), 0.5)
        if at:
            low, high = stretch.path.wear[at - 1 : at + 1]
            share = np.clip((1 - low) / max(high - low, 1e-9), 0.01, 0.99)
            add("failed", machine, int(rows[at - 1]), int(rows[at]), float(share))
        if at is not None:
            span = slice(rows[at], rows[-1] + 1)
            kept[span] &= batch.machine[span] != batch.machine[rows[0]]
    places = np.append(0, kept.cumsum())
    columns = {name: getattr(batch, name)[kept] for name in ("machine", "time", "meter", "values", "steady")}
    placed = [(int(places[place]), event) for place, event in sorted(events, key=lambda pair: pair[0])]
    return replace(history, batch=replace(batch, **columns, events=placed))


def train(batch: Batch, found: Approach, options: Options) -> tuple[Bundle, list[Block]]:
    """The model of the path, with the normal behaviour of the other signals."""
    paths = [_before_the_limit(stretch) for stretch in found.stretches]
    paths = [path for path in paths if len(path.age) > 1]
    if not paths or (wear := fit_wear(paths)).evidence < _EVIDENCE or wear.rate.min() <= 0:
        raise NoWear(
            f"in this history {found.limit.signal} does not clearly move towards {found.limit.level:g}, so the time "
            "to that level cannot be forecast yet. An alarm limit under [signals] will still tell when it is reached"
        )
    check_ages(wear.life)
    layout = _averaged(found, wear, options.previous)
    learnt = learn(batch, found.lives, layout, unused_sensors(layout), options)
    size = size_of(found.lives) | {"failures": found.crossings}
    manifest = Manifest(
        family="path",
        component=options.component,
        layout=layout,
        mean_life=wear.life,
        max_age=max(life.end for life in found.lives),
        look_ahead=min(_signal(layout, found).step, wear.life / 10),
        notes=size | {"fails_at": str(found.limit), "new": found.new, "speed_up": wear.speed_up.tolist()},
    )
    averages = np.zeros((4, 2 + len(layout.scales), len(layout.channels)), np.float32)
    examples = Inputs(
        np.linspace(0, wear.life, 4), np.zeros(4, np.float32), averages, np.zeros((4, 0), np.float32)
    )
    bundle = make_bundle(learnt.added_to(manifest), _graph(found, wear, layout, averages), examples)
    remarks = [*_cautions(found, paths), *ignored(batch, layout, options)]
    return bundle, [*_summary(found, wear, size), *summary(learnt), *map(Note, remarks)]


def _before_the_limit(stretch: Stretch) -> Path:
    end = None if stretch.crossing is None else stretch.crossing + 1
    return Path(stretch.path.age[:end], stretch.path.wear[:end])


def _signal(layout: Layout, found: Approach) -> Signal:
    return layout.signals[layout.names.index(found.limit.signal)]


def _averaged(found: Approach, wear: Wear, previous: Layout | None) -> Layout:
    """The fastest average is just slow enough to quiet the noise."""
    layout, step = found.layout, _signal(found.layout, found).step
    fast = max(min(step * (wear.noise / _NOISE) ** 2 / 2, wear.life / 30), step / 5)
    scales = np.geomspace(fast, max(wear.life / 3, 8 * fast), _SCALES)
    layout = replace(layout, baseline=max(step, 2 * fast), scales=tuple(float(f"{x:.2g}") for x in scales))
    if previous and previous.scales:
        layout = replace(layout, baseline=previous.baseline, scales=previous.scales)
    used = {found.limit.signal, *layout.named("condition")}
    return replace(
        layout, life=wear.life, signals=tuple(replace(s, used=s.name in used) for s in layout.signals)
    )


def _graph(found: Approach, wear: Wear, layout: Layout, example: Floats) -> bytes:
    signal, channel = _signal(layout, found), layout.named("sensor").index(found.limit.signal)
    slow = max(len(layout.scales) - 2, 0)
    averaging = Averaging(signal.step, layout.baseline, layout.scales[0], layout.scales[slow])

    held_back = (values_to_last(layout, signal) - 1) * signal.step

    def outputs(age: Any, first_age: Any, averages: Any) -> dict[str, Any]:
        values = averages[:, :, channel].astype(np.float64) + signal.reference[0]
        worn = (values - found.new) / (found.limit.level - found.new)
        worn = np.where(np.isnan(worn), 0.0, np.clip(worn, -1, 2))
        seen = np.maximum(age - first_age.astype(np.float64), 0)[:, None]
        # A part that is first seen far from the usual value is believed only once that has lasted.
        wait = np.where(np.abs(values[:, :1] - signal.reference[0]) > signal.jump, held_back, 0.0)
        grid, cumulative = wear.curves(
            seen, wait, worn[:, :1], worn[:, 2 + slow : 3 + slow], worn[:, 2:3], averaging
        )
        return {"grid": grid.astype(np.float32), "cumulative_hazard": cumulative.astype(np.float32)}

    count = len(example)
    return trace(
        outputs, {"age": np.zeros(count), "first_age": np.zeros(count, np.float32), "averages": example}
    )


def _summary(found: Approach, wear: Wear, size: dict[str, Any]) -> list[Block]:
    low, high = np.exp(wear.speed_up[[0, -1]])
    pace = "Wear is steady."
    if high > 1.1:
        verb = "speeds" if low > 1.1 else "may speed"
        pace = f"Wear {verb} up: at the limit it is {low:.2g} to {high:.2g} times as fast as when new."
    return [
        f"{size_in_words(size)} at {found.limit}. The model forecasts remaining life from each part's path "
        "towards that level.",
        f"A new part starts at {found.new:.4g} and reaches the limit after about {rounded(wear.life)} "
        f"{found.layout.unit}. {pace}",
    ]


def _cautions(found: Approach, paths: Sequence[Path]) -> list[str]:
    remarks = []
    if not found.crossings:
        furthest = max(float(path.wear[-1]) for path in paths)
        remarks.append(
            f"No part has gone further than {min(furthest, 1):.0%} of the way, so the rest of the path is "
            "extrapolated. Train again as they wear."
        )
    if unrecorded := sum(stretch.unrecorded for stretch in found.stretches):
        remarks.append(
            f"{found.limit.signal} fell back {counted(unrecorded, 'time')} with no event, which was taken as a new "
            "part. The worker needs a `replaced` event each time."
        )
    return remarks
