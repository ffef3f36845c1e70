"""How far each signal wanders in healthy machines. `core.normal.watching` says how the bands are used."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from wearline.core.arrays import Floats
from wearline.core.events import Batch
from wearline.core.layout import SECONDS, Layout, Normal, Signal, unit_seconds
from wearline.core.normal.watching import FEWEST_STEPS
from wearline_training.normal.series import Series, healthy_part

FEWEST_VALUES = 20  # of one life
YEAR = SECONDS["years"]

_SMOOTHING = 1 / 120  # of a life on record, and at most...
_LONGEST_SMOOTHING = 3 * SECONDS["days"]
_SETTLE = 0.5  # of a life on record
_USUAL, _RARE = 0.9, 0.99  # quantiles of the healthy wander
_MARGIN = 1.66  # a band, in rare wanders
_TAIL = 2.0  # the most that the rare is of the usual, so a tenth of the history may hold faults that nobody recorded
_LEAST, _DOUBT = 2.7, 25.0  # a band in usual wanders, and what is added for a signal that swung only once
_SLACK = 1.5  # usual wanders
_HARMLESS, _ROUGHER = 0.6, 3.0  # of a band, and the most that a jump grows by
_FEWEST_STARTS = 3
_COLD = 0.75  # a quantile of starts, since those after a brief stop need no warming up


def healthy(series: Sequence[Series]) -> list[Series]:
    """Without the run-up to each failure."""
    parts = [
        one.take(np.flatnonzero(np.isin(one.rows, one.life.rows[: healthy_part(one.life)]))) for one in series
    ]
    return [part for part in parts if len(part.rows) > 1]


def calendar_years(batch: Batch, series: Sequence[Series], layout: Layout) -> float | None:
    """How much of the calendar the history covers, or None if it has no times and its ages are none."""
    times = np.concatenate([batch.time[one.rows] for one in series])
    if not np.isnan(times).all():
        return float(np.nanmax(times) - np.nanmin(times)) / YEAR
    seconds = unit_seconds(layout.unit)
    return max(one.span for one in series) * seconds / YEAR if seconds else None


def counters(batch: Batch, series: Sequence[Series], names: Collection[str]) -> list[str]:
    """The signals that keep going one way, as a total of energy does. They have no normal level."""
    rows = np.concatenate([one.rows for one in series])
    owner = np.repeat(np.arange(len(series)), [len(one.rows) for one in series])
    found = []
    for name in names:
        values = batch.columns([name])[rows, 0]
        known = np.isfinite(values)
        steps, lives = np.diff(values[known]), owner[known]
        moves = (np.diff(lives) == 0) & (steps != 0)
        most_move = 2 * len(np.unique(lives[1:][moves])) > len(series)
        if most_move and moves.sum() >= 10 and abs(np.sign(steps[moves]).mean()) > 0.9:
            found.append(name)
    return found


def with_bands(layout: Layout, batch: Batch, series: Sequence[Series], names: Collection[str]) -> Layout:
    """`layout`, watching those of the named signals that healthy `series` have enough values of."""
    if not series or not names:
        return layout
    span = _typical([one.span for one in series])
    seconds = unit_seconds(layout.unit)
    smoothing = min(_SMOOTHING * span, _LONGEST_SMOOTHING / seconds if seconds else np.inf)
    places = [layout.names.index(name) for name in names]
    step = float(np.median([layout.signals[place].step for place in places]))
    normal = Normal(max(smoothing, FEWEST_STEPS * step), _SETTLE * span, _warm_up(series, places, step))
    warm = [one.take(np.flatnonzero(one.since_start >= normal.warm_up - step)) for one in series]
    years = calendar_years(batch, series, layout) or 0.0
    rows = np.concatenate([one.rows for one in series])

    signals = list(layout.signals)
    for place in places:
        signal = signals[place]
        smoothing = max(normal.smoothing, FEWEST_STEPS * signal.step)
        if wander := _wander(warm, place, smoothing):
            band = max(wander.band(years), _resolution(batch.columns([signal.name])[rows, 0], signal))
            signals[place] = replace(
                signal, band=band, slack=wander.slack, jump=_jump(signal, band, smoothing)
            )
    watching = replace(layout, signals=tuple(signals), normal=normal)
    return watching if watching.watched else layout


def _jump(signal: Signal, band: float, smoothing: float) -> float | None:
    """A fault makes a signal rougher than health has shown. Only a leap that could raise an alert alone need wait."""
    harmless = _HARMLESS * band * smoothing / signal.step
    return signal.jump and min(max(signal.jump, harmless), _ROUGHER * signal.jump)


def _typical(spans: Sequence[float]) -> float:
    """The span of the life that a typical hour belongs to, so that many short stubs do not decide it."""
    ordered = np.sort(spans)
    return float(ordered[np.searchsorted(ordered.cumsum(), ordered.sum() / 2)])


@dataclass(frozen=True)
class Wander:
    """How one signal's smoothed values move in healthy lives."""

    usual: float  # from a life's own level
    rare: float  # from the middle of its band
    slack: float
    swings: float  # the independent ones in a life on record

    def band(self, years: float) -> float:
        """A signal that swung to and fro only a few times has not shown how far it can go.

        That is so in a short history, and for a slow signal such as the temperature of a machine that is still
        warming up. A year has shown the seasons, however slow they are.
        """
        years = min(years, 1)
        seasons = (1 - np.cos(np.pi * years)) / 2  # the least of their range that so long a history has shown
        doubt = float(min(_DOUBT * (1 - years**2) / self.swings, 2 / seasons if seasons else np.inf))
        return max(_MARGIN * self.rare, (_LEAST + doubt) * self.usual)


def _wander(series: Sequence[Series], place: int, smoothing: float) -> Wander | None:
    paths, lagged, spans = [], [], []
    for one in series:
        known = np.isfinite(one.values[:, place])
        values, age = one.values[known, place].astype(float), one.age[known]
        if len(values) < FEWEST_VALUES:
            continue
        steps = max(smoothing / float(np.median(np.diff(age))), 1.0)
        lag = min(round(steps), len(values) // 4)
        recent = pd.Series(values).ewm(alpha=-np.expm1(-1 / steps)).mean().to_numpy()[lag:]
        paths.append(recent)
        lagged.append(recent[lag:] - recent[:-lag])
        spans.append(len(recent) / lag)
    if not paths:
        return None
    levels = np.array([np.median(path) for path in paths])

    def distances(middles: Floats) -> Floats:
        return np.concatenate([np.abs(path - middle) for path, middle in zip(paths, middles, strict=True)])

    usual = float(np.quantile(distances(levels), _USUAL))
    slack = min(_SLACK * usual, 2 * float(levels.std(ddof=1))) if len(levels) > 1 else 0.0
    often, rare = np.quantile(distances(levels - np.clip(levels, -slack, slack)), [_USUAL, _RARE])
    change = np.quantile(np.abs(np.concatenate(lagged)), _USUAL)
    correlation = np.clip(1 - (change / (usual or 1)) ** 2 / 2, 0.05, 1)  # across one smoothing span
    swings = max(_typical(spans) * -np.log(correlation) / 2, 1)
    return Wander(usual, float(min(rare, _TAIL * often)), slack, float(swings))


def _resolution(values: Floats, signal: Signal) -> float:
    """The smallest change that matters: the sensor's last digit, or 1% for one that never moved."""
    distinct = np.unique(values[(values >= (signal.low or 0)) & (values <= (signal.high or 0))])
    if len(distinct) > 1:
        return float(np.diff(distinct).min())
    return 0.01 * float(np.abs(distinct).max(initial=0)) or 0.5


def _warm_up(series: Sequence[Series], places: Sequence[int], step: float) -> float:
    """The age after a start for which some signal is often further off its level than it is later on."""
    restarted = [one for one in series if np.isfinite(one.since_start).any()]
    if sum(np.count_nonzero(one.since_start == 0) for one in restarted) < _FEWEST_STARTS:
        return 0.0
    since = np.concatenate([one.since_start for one in restarted])
    ends = np.isfinite(since) & ~(np.append(since[1:], 0) > since)
    longest = _typical(since[ends].tolist()) / 2  # so that a machine is watched for most of a usual run
    values = np.concatenate(
        [one.values[:, places] - _quantile(one.values[:, places], 0.5) for one in restarted]
    )
    scatter = _quantile(np.abs(values[since > longest]), _COLD)
    cold, end = 0.0, step / 2
    while cold <= longest:
        now = np.abs(values[(since >= cold) & (since < end)])
        # The quantile of a few starts is noisy itself.
        if not len(now) or not (_quantile(now, _COLD) > scatter * (1.2 + 2.5 / np.sqrt(len(now)))).any():
            break
        cold, end = end, max(end + step, 1.3 * end)
    return cold + step if cold else 0.0


def _quantile(values: Floats, share: float) -> Floats:
    """Of each column's known values, or NaN if it has none."""
    return pd.DataFrame(values).quantile(share).to_numpy()
