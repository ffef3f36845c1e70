"""Learning the bands of any layout's sensors, and trying them on held-out history."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import msgspec

from wearline.core.events import Batch
from wearline.core.layout import Layout, Running
from wearline.history.lives import Life
from wearline.models.bundle import Manifest
from wearline_training.normal.bands import calendar_years, counters, healthy, with_bands
from wearline_training.normal.cases import AlarmRate, HeldOut, alarm_rate, held_out
from wearline_training.normal.reference import rebased, within_lives
from wearline_training.normal.series import sampled, series_of, with_wide_ranges
from wearline_training.normal.stops import running_rule
from wearline_training.sensor.study import Options


@dataclass(frozen=True)
class Learnt:
    """Normal behaviour, and what was found while learning it."""

    layout: Layout
    counters: list[str]
    sparse: list[str]  # signals with too few values
    stretches: Sequence[HeldOut] = ()
    rate: AlarmRate | None = None  # on those
    years: float | None = None  # of the calendar
    stops: Running | None = None  # a rule that the layout seems to need

    def added_to(self, manifest: Manifest) -> Manifest:
        metrics = manifest.metrics | ({"changed": self.rate.figures()} if self.rate else {})
        return msgspec.structs.replace(manifest, layout=self.layout, metrics=metrics)


def unused_sensors(layout: Layout) -> list[str]:
    return [signal.name for signal in layout.signals if signal.role == "sensor" and not signal.used]


def learn(
    batch: Batch,
    lives: Sequence[Life],
    layout: Layout,
    names: Sequence[str],
    options: Options,
    also: Collection[str] = (),
) -> Learnt:
    """Give the named sensors of `layout` their bands. A large fleet is sampled, and `also` names machines to add."""
    if not names:
        return Learnt(layout, [], [])
    unbanded = with_wide_ranges(layout, batch, names)
    sample = sampled(lives, options.seed)
    lives = [life for life in lives if life.machine in sample or life.machine in also]
    series = series_of(batch, lives, unbanded, options.component)
    if not (well := healthy(series)):
        return Learnt(layout, [], list(names))
    rising = counters(batch, well, names)
    names = [name for name in names if name not in rising]
    refitted = within_lives(unbanded, well, names)
    series = rebased(series, unbanded, refitted)
    watching = with_bands(refitted, batch, healthy(series), names)
    sparse = [name for name in names if name not in watching.watched]
    if not watching.watched:
        return Learnt(layout, rising, sparse)
    stretches = held_out(refitted, batch, series, names, options.component)
    return Learnt(
        watching,
        rising,
        sparse,
        stretches=stretches,
        rate=alarm_rate([one for one in stretches if one.machine in sample], batch, layout.unit),
        years=calendar_years(batch, series, layout),
        stops=None if layout.running else running_rule(batch, layout.named("condition")),
    )
