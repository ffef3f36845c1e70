"""Where an event falls on the machine's meter.

An event's own meter value is believed until the readings contradict it; then, or if it has none, its time places
it. It is placed again at each reading until the meter has passed it.
"""

from math import inf, isnan

from wearline.core.age.log import Entry, Log
from wearline.core.age.meter import DAY, SPURT, WEEK, AgeRules, Meter, Waypoint

SLACK = 2 * DAY  # a work order's date may be this much before the work


def place(entry: Entry, log: Log, meter: Meter, rules: AgeRules, waited: bool = False) -> None:
    """Set the entry's position. `waited` says that a reading has come since the event."""
    if not meter.is_read:
        entry.position = entry.meter
        return
    earlier = log.dated_before(entry)
    floor = -inf if earlier is None or isnan(earlier.position) else earlier.position
    entry.final, entry.doubted = meter.is_settled and not entry.time > meter.value_stamp, False
    options = [p for p in positions_of(entry.meter, meter, _is_within_reach(entry, meter)) if p >= floor]
    if (
        entry.meter == meter.low
        and meter.track.segments
        and meter.low + meter.offset >= entry.received_position
    ):
        entry.position = meter.low + meter.offset  # it named the new meter that the readings now count on
    elif isnan(entry.meter) or _is_of_another_meter(entry, meter):
        _place_by_time(entry, earlier, meter, rules)
    elif options:
        expected = meter.position_at(entry.time)
        entry.position = min(options, key=lambda position: abs(position - expected))
        entry.final &= entry.position <= meter.position
    elif entry.meter > meter.value and not waited and not _is_overdue(entry, meter):
        entry.position, entry.final = entry.meter + meter.offset, False
    else:
        _place_by_time(entry, earlier, meter, rules)
        entry.doubted = True
    entry.position = max(entry.position, floor)


def _is_of_another_meter(entry: Entry, meter: Meter) -> bool:
    """Whether its value is 0, which says that the meter went with the part, or follows a value still in doubt."""
    waypoints, candidate = meter.track.waypoints, meter.candidate
    if entry.meter == 0 and waypoints and entry.time > waypoints[0].stamp:
        return True
    return bool(candidate and not candidate.announced and meter.could_run(entry.meter - candidate.value, 0.0))


def _is_overdue(entry: Entry, meter: Meter) -> bool:
    """Whether the readings have gone on so long after the event that they should have reached its value."""
    return meter.value_stamp > entry.time + SLACK


def _is_within_reach(entry: Entry, meter: Meter) -> bool:
    """Whether the meter can have got to the entry's value by the time of the work."""
    seconds = entry.time + SLACK - meter.value_stamp
    return meter.could_run(entry.meter - meter.value, seconds) and not _is_overdue(entry, meter)


def positions_of(value: float, meter: Meter, within_reach: bool) -> list[float]:
    """A value's position in each segment that can have shown it. `within_reach` counts in one yet to come."""
    margin = SPURT * meter.usual_step
    found = [value + s.offset for s in meter.track.segments if s.low - margin <= value <= s.high + margin]
    if meter.low - margin <= value <= meter.value or (value > meter.value and within_reach):
        found.append(value + meter.offset)
    return found


def _place_by_time(entry: Entry, earlier: Entry | None, meter: Meter, rules: AgeRules) -> None:
    known = [Waypoint(entry.received_stamp, entry.received_position)]
    if earlier is not None and not isnan(earlier.meter) and not earlier.doubted:
        known.append(Waypoint(earlier.time, earlier.position))
    waypoints = meter.track.waypoints
    if isnan(entry.time) or not waypoints:
        received = entry.received_position
        entry.position = entry.received_position = meter.position if isnan(received) else received
    elif entry.time >= waypoints[0].stamp or len(known) > 1:
        entry.position = meter.position_at(entry.time, *known)
    else:
        _extrapolate(entry, waypoints[0], meter, rules)


def _extrapolate(entry: Entry, first: Waypoint, meter: Meter, rules: AgeRules) -> None:
    """Place an event from before the first reading: by the pace, once that has been seen for long enough."""
    seconds = first.stamp - entry.time
    if meter.stamp - first.stamp >= min(seconds, WEEK) and not isnan(meter.pace):
        entry.position = max(first.position - meter.pace * seconds, 0.0)
        return
    entry.final = False
    if rules.per_second or seconds < DAY:
        entry.position = max(first.position - rules.per_second * seconds, 0.0)
    else:
        entry.position, entry.doubted = 0.0, True
