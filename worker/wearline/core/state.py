"""A part's state: one fixed-size record, and its passage from one layout to another."""

import hashlib
from collections import defaultdict
from dataclasses import replace
from functools import lru_cache
from math import inf, nan
from typing import Any

import numpy as np

from wearline.core.age import gaps
from wearline.core.arrays import Array, Floats
from wearline.core.errors import WearlineError
from wearline.core.layout import Layout, unit_seconds
from wearline.core.normal import record as normal

HABITS = 4
MAX_KINDS = 8  # of alert

# These two lists are the stored format: a change needs a new store version and a migration.
_PART = [
    ("layout", "<u8"),
    # Age: see `age.usage`.
    ("position", "<f8"),
    ("installed", "<f8"),  # the position at which this life began
    ("usage", "<f8"),
    ("first_usage", "<f8"),  # when this life was first seen
    ("time", "<f8"),  # of the newest reading
    ("start_time", "<f8"),  # of the event that began this life
    ("watched", "<f8"),  # without a meter, the seconds over which `usage` was gathered
    ("spacing", "<f8"),  # the usual seconds between two readings: see `age.gaps`
    ("gaps", "<f8", (gaps.KEPT, 2)),
    ("filling", "<f8", (2,)),  # the gap that late readings last fell in: see `signals.late`
    ("life", "<u8"),
    # Trouble with the meter and with empty readings: see `age.watch` and `signals.accounting`.
    ("counted_time", "<f8"),  # when the meter last moved
    ("meter_figure", "<f8"),
    *((name, "<f4") for name in ("stood", "longest_stood", "outrun", "empty", "longest_empty")),
    *((name, "u1") for name in ("meter_fault", "meter_lasting", "starved", "rejected")),
    ("accelerated", "u1"),  # a simulated machine, whose meter may outrun the clock
    # Alerts: see `judging`.
    ("alerted_life", "<u8"),  # the life that the open ones are about
    ("alerted_age", "<f4"),  # the age at which a latched one was last upheld
    ("alerted_hazard", "<f4"),  # and the hazard then
    ("better_since", "<f4"),  # the age since which the part has been much better than that, or NaN
    ("excused_hazard", "<f4"),  # the hazard at which an inspection found it in good order
    ("excused", "u1"),  # the action that the inspection overruled, or 0
    ("judge", "<u4"),  # names the model and policy that did so
    ("raised", "<u4", (MAX_KINDS,)),  # how many of each kind, so that each has an id of its own
    # Silence: see `age.silence`.
    ("seen", "<f8"),  # wall-clock time of the last live reading
    ("gap", "<f4"),  # the usual wall-clock seconds between readings
    ("heard", "<f4"),  # the seconds over which `gap` was learnt
    ("habits", "<f8", (HABITS, 2)),  # the start and length of long silences that ended by themselves
    ("pace", "<f4"),  # age a second
    ("running", "<f4"),  # 1 or 0
    ("metered", "u1"),
    ("assumed", "u1"),  # no event tells for sure when this life began
    ("retired", "u1"),
    ("steady", "u1"),  # reported by exception, with the session alive
    ("offline", "u1"),
]
_SIGNAL = {
    "last": "<f4",  # the newest value, usable or not
    "level": "<f4",  # the newest accepted value, less its reference
    "trail": "<f4",  # follows the level slowly: see `signals.spikes`
    "held": "<f4",  # steps for which `last` has not changed
    "held_back": "<f4",  # a score of values kept out: see `trouble`
    "holding": "u1",  # why the newest was, or 0
    "familiar": "u1",  # in this life it has shown a value like those of training
    "contradicted": "u1",  # for a condition that repeats itself: the sensors have moved without it
    "strikes": "u1",  # recent leaps, less the calm values since
    "fault": "u1",  # why the newest value was unusable
    "absent": "<f4",  # steps without a usable value
    "last_time": "<f8",  # of the newest value
    "last_usage": "<f8",
}
_LIMIT = {  # see `signals.limits`
    "limit_time": "<f8",
    "limit_since": "<f8",
    "limit_value": "<f4",
    "limit_calm": "<f4",
    "limit_recent": "u1",
    "limit_broken": "u1",
}
AVERAGED = ("averages", "exposure", "baseline")


@lru_cache(maxsize=64)
def blank(layout: Layout) -> Array:
    """One new part's record. Do not write to it."""
    signals, channels = len(layout.signals), len(layout.channels)
    columns: list[Any] = [
        *_PART,
        ("averages", "<f8", (1 + len(layout.scales), channels)),  # the running mean, then the exponentials
        ("exposure", "<f8", (channels,)),  # the age that the averages cover
        ("baseline", "<f4", (channels,)),
        ("former", "<f4", (channels,)),  # the baseline of the life before, should its end be taken back
        ("stand_in", "<f4", (channels,)),  # for the gap that is `filling`
        *((name, kind, (len(layout.limits),)) for name, kind in _LIMIT.items()),
        *normal.columns(layout),
        *((name, kind, (signals,)) for name, kind in _SIGNAL.items()),
    ]
    record = np.zeros(1, np.dtype(columns, align=True))
    record["layout"], record["running"], record["assumed"] = digest(layout), 1, True
    unknown = ("first_usage", "time", "start_time", "counted_time", "seen", "pace", "better_since")
    for name in (*unknown, "last", "level", "former"):
        record[name] = nan
    record["last_time"] = record["last_usage"] = record["limit_time"] = -inf
    return record


def layout_id(layout: Layout) -> int:
    """What its records carry. Equal layouts (1 and 1.0) share a blank record, though not a digest."""
    return int(blank(layout)["layout"][0])


def digest(*parts: object) -> int:
    """A stable 64-bit name for any values."""
    return int.from_bytes(hashlib.blake2b(repr(parts).encode(), digest_size=8).digest(), "little")


def opaque(records: Array) -> Array:
    """The records as plain bytes, which numpy copies many times faster than field by field."""
    return records.view(f"V{records.dtype.itemsize}")


def new_records(layout: Layout, count: int) -> Array:
    return opaque(blank(layout)).repeat(count).view(blank(layout).dtype)


def same_unit(old: Layout, new: Layout) -> bool:
    first, second = (unit_seconds(x.unit) or x.unit.lower().removesuffix("s") for x in (old, new))
    return first == second


def with_averages_of(stored: Layout, new: Layout) -> Layout:
    """The layout of a model that averages nothing, extended to keep up what `stored` averages."""
    if new.provisional:
        new = replace(
            stored,
            signals=(),
            limits=new.limits,
            running=new.running or stored.running,
            provisional=stored.provisional,
        )
    if not same_unit(stored, new) or set(stored.named("condition")) & set(new.names):
        return new
    kept = [
        replace(s, used=False, band=None)
        for s in stored.signals
        if s.role != "attribute" and s.name not in new.names
    ]
    return replace(new, signals=(*new.signals, *kept), baseline=stored.baseline, scales=stored.scales)


def running_time_factor(old: Layout, new: Layout) -> float:
    """What turns a running time in the old unit into one in the new: 0 if that is no time."""
    return (unit_seconds(old.unit) or 1) / (unit_seconds(new.unit) or inf)


def convert(records: Array, old: Layout, new: Layout, restart: bool) -> Array:
    """Keep everything that `new` can use. `restart` permits dropping averages kept on other time scales."""
    if old == new:
        return records
    if not (old.provisional or same_unit(old, new)):
        raise WearlineError(
            f"the stored ages are in {old.unit} and the model's in {new.unit}: "
            f'train with `unit="{old.unit}"`, or use a new store'
        )
    result = new_records(new, len(records))
    for name, *_ in _PART[1:]:
        result[name] = records[name]
    result["filling"] = 0  # its stand-in is not carried over
    if old.provisional:  # running time was counted in hours, where a meter was in the new unit all along
        for name in ("position", "installed", "usage", "first_usage"):
            result[name] *= np.where(result["metered"] > 0, 1, running_time_factor(old, new))
    for place, signal in enumerate(new.signals):
        if signal.name in old.names:
            was = old.names.index(signal.name)
            for name in _SIGNAL:
                if name not in ("level", "trail") or signal.role == old.signals[was].role:
                    result[name][:, place] = records[name][:, was]
    limited = [limit.signal for limit in old.limits]
    for place, limit in enumerate(new.limits):
        for name in _LIMIT if limit.signal in limited else ():
            result[name][:, place] = records[name][:, limited.index(limit.signal)]
    if old.channels and new.channels:
        if (old.baseline, old.scales) == (new.baseline, new.scales):
            _carry_averages(records, old, result, new)
        elif old.scales and not restart:
            raise WearlineError(
                "the model averages on other time scales than the stored state. Train it with `follow=` and the "
                "previous model to keep every machine's history, or pass `restart_averages=` to keep only the ages"
            )
    normal.carry(records, old, result, new)
    if new.channels:
        result["first_usage"][~result["exposure"].any(axis=1)] = nan
    return result


def _carry_averages(records: Array, old: Layout, result: Array, new: Layout) -> None:
    """Channels are linear in the raw signals and their products, so averages pass to any other reference."""
    raw = [(), *(tuple(sorted(channel)) for channel in old.channels)]
    constant: dict[tuple[str, ...], float] = {(): 1.0}
    from_raw = np.array([[terms.get(key, 0.0) for key in raw] for terms in [constant, *_expand(old)]])
    to_raw = np.linalg.inv(from_raw)
    for column, (channel, terms) in enumerate(zip(new.channels, _expand(new), strict=True)):
        if all(key in raw for key, weight in terms.items() if weight):
            weights: Floats = np.array([terms.get(key, 0.0) for key in raw]) @ to_raw
            source = raw.index(tuple(sorted(channel))) - 1
            result["exposure"][:, column] = exposure = records["exposure"][:, source]
            for name in ("averages", "baseline"):
                values = records[name] @ weights[1:] + weights[0]
                result[name][..., column] = (values.T * (exposure > 0)).T
            former = np.nan_to_num(records["former"]) @ weights[1:] + weights[0]
            result["former"][:, column] = np.where(np.isnan(records["former"][:, source]), nan, former)


def _expand(layout: Layout) -> list[dict[tuple[str, ...], float]]:
    """Each channel as a weighted sum of raw signals, their products and the constant ()."""
    reference = {signal.name: signal.reference or (0.0,) for signal in layout.signals}
    singles = {name: {(name,): 1.0, (): -reference[name][0]} for name in layout.names}
    sensors = len(layout.named("sensor"))
    sums: list[dict[tuple[str, ...], float]] = []
    for channel in layout.channels:
        terms: dict[tuple[str, ...], float] = defaultdict(float)
        for first, a in singles[channel[0]].items():
            for second, b in (singles[channel[1]] if len(channel) == 2 else {(): 1.0}).items():
                terms[tuple(sorted(first + second))] += a * b
        sums.append(terms)
    for (name, *_), terms in zip(layout.channels[:sensors], sums, strict=False):
        for coefficient, term in zip(reference[name][1:], sums[sensors:], strict=False):
            for key, weight in term.items():
                terms[key] -= coefficient * weight
    return sums
