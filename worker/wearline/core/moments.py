"""Parts as they stood after a reading, an event or a timer: what a model is shown, and what alerts are judged on."""

from dataclasses import dataclass, fields

import numpy as np

from wearline.core.arrays import Array, Floats, Indices, Mask


@dataclass
class Moments:
    """n moments. One part may appear many times, in order."""

    row: Indices  # in its table
    position: Indices  # of the reading in its batch; -1 for any other cause
    life: Array  # the life's id
    age: Floats
    first_age: Floats  # at which this life was first seen
    time: Floats  # of the newest reading or event
    stamp: Floats  # that time, or else the time of receipt
    pace: Floats  # age a second
    averages: Floats  # (n, 2 + scales, channels)
    level: Floats  # (n, signals) the latest accepted values
    value: Floats  # (n, signals) the latest raw values
    held_back: Floats  # (n, signals) scores: see `trouble`
    holding: Array  # (n, signals) into FAULTS: why the latest value was held back, or 0
    familiar: Mask  # (n, signals) like training at some time in this life
    broken: Mask  # (n, limits)
    breach: Floats  # (n, limits) the latest value past each
    meter_fault: Array  # into METER_FAULTS
    meter_lasting: Mask
    meter_figure: Floats
    stood: Floats  # the seconds for which the meter has
    rejected: Mask  # the machine's latest readings were
    faulty: Mask  # (n, signals)
    fault: Array  # (n, signals) into FAULTS
    changed: Mask  # it has left its normal behaviour
    departure: Floats  # (n, 2, watched): see `normal.watching`
    attributes: Floats  # (n, attributes) from tables and events
    assumed: Mask  # no event tells for sure when this life began
    metered: Mask
    running: Mask
    checkpoint: Mask  # alerts are judged only here, so skipping other moments changes none
    silent: Mask
    retired: Mask

    def __len__(self) -> int:
        return len(self.row)

    def take(self, rows: Array) -> "Moments":
        return Moments(**{name: values[rows] for name, values in vars(self).items()})

    @staticmethod
    def join(parts: "list[Moments]") -> "Moments":
        if len(parts) == 1:
            return parts[0]
        names = [field.name for field in fields(Moments)]
        return Moments(**{name: np.concatenate([getattr(p, name) for p in parts]) for name in names})
