"""Lives as short, clean series, and the states that the worker would hold along them.

A trace has one column for each sensor, less its reference, then one for each condition: the layout's first
channels. Readings that come faster than the averages can tell apart are binned, so that everything after this
costs the same for a life of a million readings as for one of three hundred.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.events import Batch
from wearline.core.layout import Layout, Signal
from wearline.core.model import Inputs
from wearline.history.lives import Life
from wearline.history.replay import states
from wearline_training.sensor.turns import side_by_side

_BINS = 5  # in the fastest time scale
_MOST_BINS, _BINS_A_LIFE = 1_000_000, 1500  # in all the traces, or in the mean one if that is more
_OPENING = 5  # bins
_VALUES_AT_ONCE = 10_000_000


@dataclass(frozen=True)
class Trace:
    life: int  # the real life that it is, or was made from
    age: Floats  # (n,) rising
    values: Floats  # (n, columns) float32; NaN where there was no usable value
    end: float
    failed: bool

    def since(self, start: int) -> "Trace":
        return replace(self, age=self.age[start:], values=self.values[start:])


@dataclass(frozen=True)
class Landmarks:
    """Moments of lives: what a model is shown, and what happened next."""

    inputs: Inputs  # its averages have the traces' columns
    trace: Indices  # rising, and within a trace age rises too
    life: Indices
    remaining: Floats  # to the failure, or to the last sign of life
    failed: Mask

    def __len__(self) -> int:
        return len(self.life)

    def take(self, rows: Indices | Mask) -> "Landmarks":
        return Landmarks(
            self.inputs.take(rows), self.trace[rows], self.life[rows], self.remaining[rows], self.failed[rows]
        )


def column_signals(layout: Layout) -> list[Signal]:
    return [signal for role in ("sensor", "condition") for signal in layout.signals if signal.role == role]


def traces_of(history: Batch, lives: Mapping[int, Life], layout: Layout, component: str) -> list[Trace]:
    """In the order of the lives' numbers."""
    numbers: dict[int, list[int]] = defaultdict(list)  # by machine
    for number, life in lives.items():
        numbers[int(history.machine[life.rows[0]])].append(number)
    exposure = sum(life.end - life.entry for life in lives.values())
    width = max(layout.scales[0] / _BINS, exposure / max(_MOST_BINS, _BINS_A_LIFE * len(lives)))
    traces = []
    for rows, batch in side_by_side(history, np.flatnonzero(np.isin(history.machine, list(numbers)))):
        order = np.argsort(rows)
        rows, believed = rows[order], _believed(batch, layout, component)[order]
        for machine in np.unique(batch.machine).tolist():
            for number in numbers[machine]:
                life = lives[number]
                traces.append(_binned(number, life, believed[np.searchsorted(rows, life.rows)], width))
    return sorted(traces, key=lambda trace: trace.life)


def _binned(number: int, life: Life, values: Floats, width: float) -> Trace:
    bins = np.floor(life.age / width)
    starts = np.flatnonzero(np.diff(bins, prepend=-1))
    known = ~np.isnan(values)
    counts = np.add.reduceat(known, starts, dtype=np.float32)
    means = np.add.reduceat(np.where(known, values, 0), starts) / np.where(counts, counts, np.nan)
    return Trace(number, life.age[np.append(starts[1:], len(bins)) - 1], means, life.end, life.failed)


def _believed(batch: Batch, layout: Layout, component: str) -> Floats:
    """(readings, columns): each value as the worker takes it, after its checks. NaN where it takes none."""
    places = [layout.names.index(signal.name) for signal in column_signals(layout)]
    believed = np.full((len(batch), len(places)), np.nan, np.float32)
    if not places:
        return believed
    # Averages this fast hold only the latest value.
    instant = replace(layout, scales=(min(signal.step for signal in layout.signals) / 5,))
    sources = [batch.signals.index(layout.names[place]) for place in places]
    for moments in states(instant, batch, component):
        usable = np.isfinite(batch.values[moments.position][:, sources]) & (moments.fault[:, places] == 0)
        believed[moments.position] = np.where(usable, moments.averages[:, -1, : len(places)], np.nan)
    return believed


def landmarks_of(
    traces: Sequence[Trace], layout: Layout, attributes: Floats, wanted: int, openings: int
) -> Landmarks:
    """About `wanted` landmarks drawn evenly, and the first few of `openings` traces. `attributes` has a row a life."""
    lengths = np.array([len(trace.age) for trace in traces])
    stride = max(1.0, lengths.sum() / wanted)
    plain = replace(
        layout,
        signals=tuple(_as_binned(s, layout) for s in column_signals(layout)),
        running=None,
        rollover=None,
    )
    opening = np.zeros(len(traces), np.intp)
    opening[np.linspace(0, len(traces) - 1, min(openings, len(traces))).astype(np.intp)] = _OPENING
    parts, owners = [], []
    groups = np.cumsum(lengths) * len(plain.signals) // _VALUES_AT_ONCE
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        inputs, owner = _states([traces[k] for k in members.tolist()], plain, stride, opening[members])
        parts.append(inputs)
        owners.append(members[owner])
    inputs, owner = Inputs.join(parts), np.concatenate(owners)
    life = np.array([trace.life for trace in traces])[owner]
    remaining = np.maximum(np.array([trace.end for trace in traces])[owner] - inputs.age, 0)
    failed = np.array([trace.failed for trace in traces])[owner]
    return Landmarks(replace(inputs, attributes=attributes[life]), owner, life, remaining, failed)


def _as_binned(signal: Signal, layout: Layout) -> Signal:
    """A trace is clean and has no reference left in it. Only the wait for a missing sensor remains."""
    step = max(signal.step, layout.scales[0] / _BINS)
    patience = signal.patience and max(signal.patience * signal.step / step, 3)
    return Signal(signal.name, step=step, patience=patience)


def _states(
    traces: Sequence[Trace], layout: Layout, stride: float, opening: Indices
) -> tuple[Inputs, Indices]:
    owner = np.concatenate([np.full(len(trace.age), k) for k, trace in enumerate(traces)])
    rank = np.concatenate([np.arange(len(trace.age)) for trace in traces])
    # The engine is fastest with many machines side by side, a few readings of each.
    order = np.lexsort((rank, owner // 256))
    batch = Batch(
        machines=[str(k) for k in range(len(traces))],
        machine=owner[order],
        time=np.full(len(order), np.nan),
        meter=np.concatenate([trace.age for trace in traces])[order],
        signals=layout.names,
        values=np.concatenate([trace.values for trace in traces])[order],
        steady=np.zeros(len(order), np.bool_),
    )
    # Whether a moment is kept must not depend on what follows it, or the likelihood would be biased.
    phase = (owner * 0.618034 % 1) * stride + rank
    kept = (np.floor(phase / stride) != np.floor((phase - 1) / stride)) | (rank < opening[owner])
    parts, places = [], []
    for moments in states(layout, batch):
        place = order[moments.position]
        parts.append(
            Inputs(moments.age, moments.first_age, moments.averages, moments.attributes).take(kept[place])
        )
        places.append(place[kept[place]])
    place = np.concatenate(places)
    return Inputs.join(parts).take(np.argsort(place)), owner[np.sort(place)]
