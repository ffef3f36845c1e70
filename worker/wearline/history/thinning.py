"""Which neighbouring bins to merge, so that a machine's history fits its room.

Every boundary between two bins gets a score, and the best are kept. The score is the step of the coarsest regular
grid that has a line there, over a power of the distance to the present or to the next failure. So bins widen with
age, the run-up to a failure stays as fine as the present, and each thinning keeps to the lines of the one before.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from wearline.core.arrays import Floats, Indices
from wearline.history.bins import FAINT, MERGED, Bins, Renewal, first_after
from wearline.history.series import Group, bin_bytes, decode, encode, header

Ranges = Mapping[str, tuple[float, float]]  # by signal: outside them a value is the sensor's fault

# With 1, early lives would be too coarse to train on. With 0, the last week would be as coarse as the first year.
# With this, the oldest bin is three times as wide as if all were alike.
_POWER = 2 / 3
_TICKS = 2**16  # lines of the finest grid, in a second or a unit of age
_FARTHEST = 2.0**45  # so that ticks fit an integer
_RENEWAL = 1e30  # outscores any other boundary


def thin_series(
    series: Sequence[bytes], room: Sequence[int], renewals: Sequence[Sequence[Renewal]], ranges: Ranges
) -> list[bytes]:
    """Each machine's series, in at most its `room` in bytes."""
    thinned = [b""] * len(series)
    for group in decode(series):
        signals = group.bins.signals
        spare = np.array([room[place] for place in group.members]) - len(header(signals))
        most = spare // bin_bytes(signals)
        group = group._replace(bins=doubting(group.bins, ranges))
        bins, owner = thin(group, most, [renewals[place] for place in group.members])
        encoded = encode(bins, owner, len(group.members))
        for place, data, fits in zip(group.members, encoded, (most > 0).tolist(), strict=True):
            thinned[place] = data if fits else b""
    return thinned


def doubting(bins: Bins, ranges: Ranges) -> Bins:
    """Keep readings that are out of their sensor's range from spoiling a mean. They still show as extremes."""
    if not ranges:
        return bins
    limits = np.array([ranges.get(name, (-np.inf, np.inf)) for name in bins.signals]).reshape(-1, 2)
    with np.errstate(over="ignore"):
        low, high = limits.T.astype(np.float32)
    outside = (bins.mean < low) | (bins.mean > high)
    if not outside.any():
        return bins
    outside &= ~bins.has(MERGED)[:, None]
    return replace(bins, weight=np.where(outside, bins.weight * FAINT, bins.weight))


def thin(group: Group, most: Indices, renewals: Sequence[Sequence[Renewal]]) -> tuple[Bins, Indices]:
    """At most so many bins for each machine, but at least one. Returns them, and each one's machine."""
    owner = group.owner
    firsts = np.flatnonzero(np.diff(owner, prepend=-1))
    score = _scores(group, firsts, renewals)
    best_first = np.lexsort((-score, owner))
    rank = np.arange(len(owner)) - firsts[owner]
    starts = np.sort(best_first[rank < np.maximum(most, 1)[owner]])
    return _weighed_by_usage(group).merged(group.rows, starts), owner[starts]


def _weighed_by_usage(group: Group) -> Bins:
    """Readings at one position count as one, so a standstill does not drag down the mean of the hours around it."""
    bins, position = group.bins, group.bins.position[group.rows]
    stands = (position[1:] == position[:-1]) & (group.owner[1:] == group.owner[:-1])
    if not stands.any():
        return bins
    stay = np.concatenate(([0], np.cumsum(~stands)))
    share = np.ones(len(bins), np.float32)
    share[group.rows] = np.where(bins.has(MERGED)[group.rows], 1, 1 / np.bincount(stay)[stay])
    return replace(bins, weight=bins.weight * share[:, None])


def _scores(group: Group, firsts: Indices, renewals: Sequence[Sequence[Renewal]]) -> Floats:
    """Of the boundary before each bin."""
    times, positions = group.bins.time[group.rows], group.bins.position[group.rows]
    axis = np.clip(group.axis, -_FARTHEST, _FARTHEST)
    ends = np.append(firsts[1:], len(axis))
    anchor = axis[ends - 1][group.owner]
    cuts = []
    for member, (first, end) in enumerate(zip(firsts.tolist(), ends.tolist(), strict=True)):
        if not renewals[member]:
            continue
        time = times[first:end] if group.by_time[member] else None
        for renewal in renewals[member]:
            cut = first + first_after(renewal, time, positions[first:end])
            if first < cut < end:
                cuts.append(cut)
                if renewal.kind == "failed":
                    np.minimum(anchor[first:cut], axis[cut - 1], out=anchor[first:cut])

    ticks = (axis * _TICKS).astype(np.int64) + int(_FARTHEST) * _TICKS  # none below zero
    # The highest bit in which two counts of ticks differ is the coarsest grid that has a line between them.
    differing = ticks[1:] ^ ticks[:-1]
    step = np.ldexp(np.sign(differing).astype(float), np.frexp(differing)[1])
    distance = np.maximum(anchor[1:] - axis[:-1], 1 / _TICKS)
    score = np.concatenate(([0.0], step / distance**_POWER))
    score[cuts] = _RENEWAL * (1 + np.array(cuts))  # should there be too many, the latest stay
    score[firsts] = np.inf
    return score
