"""A reading with no time is placed by its meter. While that is in doubt, a live one takes its time of receipt.

Otherwise a stuck meter would make every reading a repeat, and one in another unit could never be found out.
"""

import numpy as np

from wearline.core.age.meter import AgeRules
from wearline.core.age.meters import Meters
from wearline.core.age.watch import is_too_fast
from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.trouble import FULL_READING


def takes_its_time(
    records: Array, meters: Meters, meter_rows: Indices, value: Floats, rules: AgeRules, now: float
) -> Mask:
    """For one reading each of some parts, which has no time and shows `value` on the meter."""
    meter, candidate = meters.columns(meter_rows)
    seen, time, silent = records["seen"], records["time"], records["offline"] > 0
    has_begun = time == seen
    # A lone repeat proves nothing: readings must have kept coming while the meter stood.
    has_stood = seen - np.fmax(meter.value_stamp, time) >= FULL_READING
    stands = (value == meter.value) & (has_begun | has_stood) & ~silent
    stands_after_a_leap = (value == candidate) & (has_begun | silent)
    outruns = (value > meter.value) & is_too_fast(meter.pace, rules) & (records["accelerated"] == 0)
    in_doubt: Mask = stands | stands_after_a_leap | outruns
    return in_doubt & (now > seen)
