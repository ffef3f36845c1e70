"""The state layout that a history calls for: time scales, each sensor's healthy value, and its checks."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations_with_replacement

import numpy as np
from scipy.ndimage import median_filter

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.events import Batch
from wearline.core.layout import Layout, Signal
from wearline.history.lives import Life

_BASELINE = 0.1  # these are shares of a typical life
_FASTEST, _SLOWEST = 1 / 64, 1 / 3
_EARLY, _WORN = 0.25, 0.05
_PATIENCE = 0.005
_SCALES = 4
_FOLLOWS = 0.97  # a sensor follows the conditions if they leave less than this of its scatter
_LARGEST = 1e30
_SAMPLE = 300_000  # readings
_STRETCH = 200  # consecutive readings, so that a sample keeps its steps, gaps and repeats
_LEAPS_WAIT = 30  # readings of warning; with fewer, holding back a leap as a spike would use up the warning
_MARGIN = 20  # a sensor's limits lie this many training ranges beyond that range


def time_scales(clock: Layout, lives: Sequence[Life], mean_life: float, previous: Layout | None) -> Layout:
    """Where few lives fail, the mean life lies far beyond any that was seen, and the failures set the scale."""
    short, long = np.quantile([life.end for life in lives if life.failed], [0.1, 0.9])
    life = _rounded(min(mean_life, long))
    if previous and previous.scales:
        return replace(clock, life=life, baseline=previous.baseline, scales=previous.scales)
    pace = float(np.clip(1.5 * short, life / 5, life))  # the fast averages must resolve the short lives too
    scales = tuple(map(_rounded, np.geomspace(pace * _FASTEST, life * _SLOWEST, _SCALES)))
    return replace(clock, life=life, baseline=_rounded(pace * _BASELINE), scales=scales)


def for_brief_symptoms(layout: Layout, warning: float, previous: Layout | None) -> Layout:
    """The layout for symptoms that last only this long: averages that resolve them, and no wait for a leap to last."""
    signals = tuple(replace(s, jump=None) if warning < _LEAPS_WAIT * s.step else s for s in layout.signals)
    if previous and previous.scales:
        return replace(layout, signals=signals)
    scales = tuple(map(_rounded, warning * np.geomspace(1 / 8, 8, _SCALES)))
    return replace(layout, signals=signals, scales=scales, baseline=_rounded(2 * warning))


def _rounded(value: float) -> float:
    return float(f"{value:.2g}")


def survey(history: Batch, lives: Sequence[Life], layout: Layout, conditions: Sequence[str]) -> Layout:
    """`layout` with a signal for each of the history's that has any usable value."""
    rows, age, owner = _sample(lives)
    signals, columns = {}, {}
    for place, name in enumerate(history.signals):
        column = history.values[rows, place].astype(float)
        if (np.abs(column) < _LARGEST).any():
            column[np.abs(column) >= _LARGEST] = np.inf
            signals[name] = _checked(Signal(name), column, age, owner, layout.life, name in conditions)
            columns[name] = np.where(in_range(signals[name], column), column, np.nan).astype(np.float32)

    worn = np.zeros(len(history), np.bool_)
    for life in lives:
        worn[life.rows] = life.failed & (life.end - life.age < _WORN * layout.life)
    early = age <= _EARLY * layout.life
    conditions = [name for name in columns if name in conditions]  # the terms go in the layout's order
    for name in conditions:  # signals may arrive apart, and the worker then uses a condition's latest value
        sent = ~np.isnan(history.values[rows, history.signals.index(name)]) | (
            np.diff(owner, prepend=-1) != 0
        )
        columns[name] = columns[name][np.maximum.accumulate(np.where(sent, np.arange(len(rows)), 0))]
    conditions = _followed(columns, conditions, early)
    terms = _terms([columns[name] for name in conditions], len(rows))
    for name, column in columns.items():
        if name in conditions:
            signals[name] = replace(signals[name], role="condition", reference=(_centre(column),))
        else:
            reference = _healthy(column, terms, early)
            jump = _jump(column - terms @ reference, worn[rows])
            signals[name] = replace(signals[name], reference=tuple(reference.tolist()), jump=jump)
    return replace(layout, signals=tuple(signals.values()))


def _centre(values: Floats) -> float:
    return float(np.nanmean(values, dtype=float))


def _terms(conditions: Sequence[Floats], count: int) -> Floats:
    """The intercept, then the layout's terms."""
    linear = [values.astype(float) - _centre(values) for values in conditions]
    return np.column_stack(
        [np.ones(count), *linear, *(a * b for a, b in combinations_with_replacement(linear, 2))]
    )


def _followed(columns: dict[str, Floats], conditions: list[str], early: Mask) -> list[str]:
    """The conditions that vary, or none if no sensor follows them: each costs state, and blinds all if it fails."""
    varying = [name for name in conditions if np.nanmax(columns[name]) > np.nanmin(columns[name])]
    terms = _terms([columns[name] for name in varying], len(early))
    for name, column in columns.items():
        known = early & np.isfinite(column) & np.isfinite(terms).all(axis=1)
        if varying and name not in conditions and known.any():
            left = column[known] - terms[known] @ _healthy(column, terms, early)
            before = np.abs(column[known] - np.median(column[known])).mean()
            if np.abs(left - np.median(left)).mean() < _FOLLOWS * before:
                return varying
    return []


def in_range(signal: Signal, values: Floats) -> Mask:
    assert signal.low is not None and signal.high is not None
    inside: Mask = (values >= signal.low) & (values <= signal.high)
    return inside & (values != 0) if signal.zero_is_dropout else inside


def run_places(values: Floats) -> Indices:
    """For each value, how many equal ones come right before it."""
    places = np.arange(len(values))
    return places - np.maximum.accumulate(np.where(np.diff(values, prepend=np.nan) == 0, 0, places))


def _sample(lives: Sequence[Life]) -> tuple[Indices, Floats, Indices]:
    """Rows of the history, their ages, and the unbroken stretch that each belongs to."""
    stride = -(-sum(len(life.rows) for life in lives) // _SAMPLE)
    rows, ages, owners, taken = [], [], [], 0
    for number, life in enumerate(lives):
        # Counted back from the end, where the extremes of wear are.
        stretch = np.arange(len(life.rows))[::-1] // _STRETCH
        kept = stretch % stride == 0 if stretch[0] >= stride else (stretch + number) % stride == 0
        rows.append(life.rows[kept])
        ages.append(life.age[kept])
        owners.append(taken + stretch[kept] * (stride > 1))
        taken += stretch[0] + 1
    return np.concatenate(rows), np.concatenate(ages), np.concatenate(owners)


def _checked(
    signal: Signal, column: Floats, age: Floats, owner: Indices, life: float, is_set: bool
) -> Signal:
    sent = np.isfinite(column)
    gaps = np.diff(age[sent])[np.diff(owner[sent]) == 0]
    step = float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else life / 100
    low, high = _limits(column[sent])
    signal = replace(signal, step=step, low=low, high=high)
    signal = replace(signal, zero_is_dropout=_zero_is_dropout(column[in_range(signal, column)], is_set))

    usable = in_range(signal, column)
    # A counter or a state has no range to leave: its next value may be anything.
    if usable.any() and (is_set or low > -_LARGEST):
        signal = replace(signal, seen_low=float(column[usable].min()), seen_high=float(column[usable].max()))
    least = max(10, _PATIENCE * life / step)
    waits = np.diff(np.flatnonzero(usable))[np.diff(owner[usable]) == 0]
    every = float(np.median(np.diff(np.flatnonzero(sent)))) if sent.sum() > 1 else 1.0
    patience = max(least, 3 * float(np.quantile(waits, 0.995)) / every if len(waits) else 0)
    places = run_places(column[usable])
    runs = places[np.append(places[1:] == 0, True)] + 1
    # A set point or a counter stands still by nature, so only a lively sensor can be seen to freeze.
    lively = np.mean(runs) < (1.1 if is_set else 3)
    repeats = max(least, 4 * float(np.quantile(runs, 0.999))) if lively else None
    return replace(signal, patience=patience, repeats=repeats)


def _limits(values: Floats) -> tuple[float, float]:
    """Far beyond any wear, yet short of the codes (-9999, 32767) that a logger writes for no value."""
    distinct = np.unique(values)
    low, high = -_LARGEST, _LARGEST
    if np.median(values) == distinct[0] == 0:  # a count of errors: its largest values are its most telling
        return low, high

    def is_code(value: float, gap: float, others: float) -> bool:
        return gap > others * (3 if np.count_nonzero(values == value) > 2 else _MARGIN)

    for _ in range(3):
        if len(distinct) > 20 and is_code(
            distinct[-1], distinct[-1] - distinct[-2], distinct[-2] - distinct[3]
        ):
            high, distinct = (distinct[-1] + distinct[-2]) / 2, distinct[:-1]
        if len(distinct) > 20 and is_code(distinct[0], distinct[1] - distinct[0], distinct[-4] - distinct[1]):
            low, distinct = (distinct[0] + distinct[1]) / 2, distinct[1:]
    if len(distinct) > 20:  # fewer make a counter or a state, whose next value may be anything
        lasting = median_filter(values[(values >= distinct[0]) & (values <= distinct[-1])], 3, mode="mirror")
        margin = _MARGIN * max(np.ptp(lasting), np.ptp(distinct[3:-3]))
        low, high = max(low, lasting.min() - margin), min(high, lasting.max() + margin)
    return float(low), float(high)


def _zero_is_dropout(values: Floats, is_set: bool) -> bool:
    """Zero is no measurement if the signal never comes near it."""
    others = values[values != 0]
    if len(others) <= 0.5 * len(values):
        return False
    zeros, moving = len(values) - len(others), others[run_places(others) == 0]
    # Without its spikes, and if it is lively without the times that it stuck.
    others = median_filter(moving if len(moving) > len(others) / 2 else others, 7, mode="mirror")
    if np.prod(np.quantile(others, [0.001, 0.999])) < 0:
        return False
    if zeros and (is_set or len(np.unique(others)) < 20):
        starts = np.count_nonzero(np.diff((values == 0).astype(int), prepend=0) == 1)
        if zeros > min(3 * int(starts), 0.05 * len(values)):
            return False  # a state that the machine stays in
    nearest, usual = np.quantile(np.abs(others), [0.001, 0.1])
    return bool(nearest > 1.5 * (usual - nearest) and np.abs(others).min() != 1)


def _healthy(values: Floats, terms: Floats, early: Mask) -> Floats:
    """The regression of a sensor on the conditions' terms, over early life if that has enough readings."""
    known = np.isfinite(values) & np.isfinite(terms).all(axis=1)
    if np.count_nonzero(known & early) >= 30 * terms.shape[1]:
        known &= early
    if not known.any():
        return np.zeros(terms.shape[1])
    x, y = terms[known], values[known].astype(float)
    spread = np.nanstd(terms, axis=0)
    spread = np.where(spread > 1e-12, spread, 1.0)
    x, centre = x / spread, np.median(y)
    ridge = np.diag([0, *[1e-7 * len(y)] * (x.shape[1] - 1)])
    weight = np.ones(len(y))
    for _ in range(3):  # reweighted, so that spikes do not pull the fit
        solution = np.linalg.solve((x.T * weight) @ x + ridge, (x.T * weight) @ (y - centre))
        error = np.abs(y - centre - x @ solution)
        bound = 3 * np.quantile(error, 0.9) + 1e-30
        weight = (bound / np.maximum(error, bound)) ** 2
    solution[0] += centre
    if np.mean(y == centre) > 0.9:  # it rests at one value, which is then exactly the healthy one
        solution = np.r_[centre, np.zeros(len(solution) - 1)]
    reference: Floats = solution / spread
    return reference


def _jump(residuals: Floats, worn: Mask) -> float | None:
    known = np.isfinite(residuals)
    steps, worn = np.abs(np.diff(residuals[known])), worn[known][1:]
    # Where most values repeat, every change is an event and none is a spike.
    if len(steps) < 20 or np.mean(steps == 0) >= 0.5:
        return None
    usual = float(np.quantile(steps, 0.9))
    late = float(np.quantile(steps[worn], 0.9)) if np.count_nonzero(worn) >= 20 else usual
    return 3 * float(np.clip(late, usual, 3 * usual))  # a worn part's signals are rougher
