"""A readings file as a live stream would have brought it: in order, and one reading a machine and moment."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.events import Batch
from wearline.core.forecast.figures import rfc3339
from wearline.core.words import counted, listed
from wearline.files.readings import Entries, no_machine, read_entries
from wearline.files.report import Report, too_many
from wearline.files.settings import FileSettings
from wearline.files.signals import MARK
from wearline.files.source import Source


@dataclass(frozen=True)
class Stream:
    """Readings, and where each is written."""

    batch: Batch
    reports: Sequence[Report]  # one for each file
    file: Indices  # into `reports`
    rows: Indices

    def take(self, keep: Mask) -> "Stream":
        if keep.all():
            return self
        old = self.batch
        used, machine = np.unique(old.machine[keep], return_inverse=True)
        time, meter, values, steady = old.time[keep], old.meter[keep], old.values[keep], old.steady[keep]
        batch = Batch(
            [old.machines[code] for code in used], machine, time, meter, old.signals, values, steady
        )
        return Stream(batch, self.reports, self.file[keep], self.rows[keep])


def read_readings(path: Source, settings: FileSettings) -> Stream:
    """One file's readings. Its report says what was read, and what was left out."""
    entries = read_entries(path, settings)
    report, kept = entries.table.report, _placeable(entries)
    _one_spelling(entries, kept)
    order, target, firsts = arrange(entries.machine[kept], entries.time[kept], entries.meter[kept])
    kept, firsts = kept[order], kept[firsts]
    del order

    signals, values, clashed, useful = _merge(entries, kept, target, len(firsts))
    useful |= (kept == firsts[target]) | (entries.long & ~np.isnan(entries.meter[kept]))
    has_text = entries.signals.skipped or entries.table.has_nameless_cells
    if entries.named_by_file and (has_text or too_many(int(clashed.sum()), len(kept) - 1)):
        raise no_machine(entries.table)  # one of its columns seems to tell machines apart
    _check_meters(entries, kept[useful | clashed])
    _check_clashes(entries, kept, clashed)
    report.leave_out(np.unique(entries.rows[kept[~useful & ~clashed]]), "a repeat of another row")
    report.mark(
        np.unique(entries.rows[kept[clashed]]), "with a second value for the same moment; the first is kept"
    )
    used, machine = np.unique(entries.machine[firsts], return_inverse=True)
    time, meter, steady = entries.time[firsts], entries.meter[firsts], np.full(len(firsts), settings.steady)
    batch = Batch([entries.machines[code] for code in used], machine, time, meter, signals, values, steady)
    report.finish(_summary(batch))
    return Stream(batch, [report], np.zeros(len(firsts), np.intp), entries.rows[firsts])


def arrange(machine: Indices, time: Floats, meter: Floats) -> tuple[Indices, Indices, Indices]:
    """Group entries into readings, one for each machine and moment, with all machines' in the order of time.

    Returns the entries sorted by machine and moment, the reading to which each of those belongs, and each
    reading's first entry.
    """
    keys = sort_keys(machine, time, meter)
    order = np.lexsort((meter, keys, machine))
    starts = _starts(machine[order], time[order], meter[order])
    interleaved = np.argsort(keys[order[starts]], kind="stable")
    places = np.empty_like(interleaved)
    places[interleaved] = np.arange(len(interleaved))
    return order, places[np.cumsum(starts) - 1], order[starts][interleaved]


def first_values(signal: str, column: Floats, target: Indices, merged: Floats) -> tuple[Indices, Indices]:
    """Fill `merged` with each reading's first value. Returns the entries taken, and those that contradict them."""
    merged[:] = np.nan
    if signal == MARK:  # a meter stands still while its machine is down, so the mark may be a second row's
        np.fmax.at(merged, target, column)
        return np.flatnonzero(column == 1), target[:0]
    sent = np.flatnonzero(~np.isnan(column))
    readings = target[sent]
    first = sent[np.diff(readings, prepend=-1) != 0]
    merged[target[first]] = column[first]
    return first, sent[column[sent] != merged[readings]] if len(first) < len(sent) else sent[:0]


def _placeable(entries: Entries) -> Indices:
    """The entries that have a machine, and a time or a meter."""
    report, rows, named = entries.table.report, entries.rows, entries.machine >= 0
    unreadable, odd = np.isinf(entries.time) & named, (entries.meter < 0) | (entries.meter >= 1e15)
    if np.isinf(entries.meter).any() and not np.isfinite(entries.meter).any() and not entries.long:
        raise report.error(
            "the meter is a number in no row. Save it as plain numbers, or skip it with `ignore=`",
            rows[odd.argmax()],
        )
    entries.meter[odd] = np.nan
    lost = np.isnan(entries.time) & np.isnan(entries.meter) & named
    if not entries.long and 2 * named.sum() < len(named):
        raise report.error("the machine is empty in most rows; fill it in on every row", rows[named.argmin()])
    no_clock = "no time, and no meter that is a number from 0 up"
    if too_many(unreadable.sum(), named.sum()):
        raise report.error(entries.times.problem(row := int(rows[unreadable.argmax()])), row)
    if too_many(lost.sum(), named.sum()):
        raise report.error(no_clock, rows[lost.argmax()])
    undated = np.unique(rows[unreadable])
    report.leave_out(undated, "the time is not a full date", list(map(entries.times.cell, undated.tolist())))
    report.leave_out(np.unique(rows[lost]), no_clock)
    kept = named & ~unreadable & ~lost
    report.mark(np.unique(rows[odd & kept]), "with a meter that is no number from 0 up, taken as missing")
    if not kept.any():
        raise report.error("no row is a reading: " + "; ".join(report.findings()[:3]))
    return np.flatnonzero(kept)


def _one_spelling(entries: Entries, kept: Indices) -> None:
    """Names that differ only in letter case are one machine, unless they report at the same moments."""
    first: dict[str, int] = {}
    groups = [(first.setdefault(name.casefold(), code), code) for code, name in enumerate(entries.machines)]
    if len(first) == len(groups):
        return
    moments = np.where(np.isnan(entries.time), entries.meter, entries.time)[kept]
    for one, other in groups:
        if one != other:
            ours, theirs = (entries.machine[kept] == code for code in (one, other))
            pair = f"{entries.machines[one]!r} and {entries.machines[other]!r}"
            if not entries.long and len(np.intersect1d(moments[ours], moments[theirs])):
                entries.table.report.note(f"{pair} taken as two machines")
                continue
            entries.table.report.note(f"{pair} taken as one machine")
            entries.machine[kept[theirs]] = one
            if theirs.sum() > ours.sum():
                entries.machines[one] = entries.machines[other]


def untie(batch: Batch) -> None:
    """Set readings that share a date a moment apart, or the engine would take all but one for replays."""
    tied = np.flatnonzero((np.diff(batch.time) == 0) & (np.diff(batch.machine) == 0)) + 1
    first = np.maximum.accumulate(np.where(np.diff(tied, prepend=-1) > 1, tied - 1, 0))
    batch.time[tied] += (tied - first) * 1e-6


def sort_keys(machine: Indices, time: Floats, meter: Floats) -> Floats:
    """The time; without one, the time at which the machine's meter stood there, or else the meter."""
    untimed = np.isnan(time)
    keys = np.where(untimed, meter, time)
    if untimed.any() and (both := ~untimed & ~np.isnan(meter)).any():
        order = np.lexsort((meter, machine))
        for own in np.split(order, np.flatnonzero(np.diff(machine[order])) + 1):
            known, unknown = own[both[own]], own[untimed[own]]
            if len(known) and len(unknown):
                keys[unknown] = np.interp(meter[unknown], meter[known], time[known])
    return keys


def _starts(machine: Indices, time: Floats, meter: Floats) -> Mask:
    """Which sorted entries begin a reading. Those with no meter come last in their moment, and join it."""
    same = (time[1:] == time[:-1]) | (np.isnan(time[1:]) & np.isnan(time[:-1]))
    same &= (machine[1:] == machine[:-1]) & ((meter[1:] == meter[:-1]) | np.isnan(meter[1:]))
    return np.concatenate(([True], ~same))


def _merge(
    entries: Entries, kept: Indices, target: Indices, count: int
) -> tuple[tuple[str, ...], Floats, Mask, Mask]:
    """The signals and their values; and which entries contradict an earlier one, and which add something."""
    # By columns, so that memory is taken as fast as the pieces give it back.
    values, signals = np.empty((count, len(entries.signals)), np.float32, order="F"), list[str]()
    clashed, useful = np.zeros(len(kept), np.bool_), np.zeros(len(kept), np.bool_)
    for name, column in entries.signals.finish(entries.rows):
        taken, contradicting = first_values(name, column[kept], target, values[:, len(signals)])
        useful[taken], clashed[contradicting] = True, True
        signals.append(name)
    return tuple(signals), values[:, : len(signals)], clashed, useful


def _check_clashes(entries: Entries, kept: Indices, clashed: Mask) -> None:
    """Many values for one moment mean that a column which tells them apart was not understood."""
    table, count = entries.table, int(clashed.sum())
    if not entries.long and table.find("value") is not None and too_many(count, len(kept) - 1):
        remedy = 'If each row is one signal\'s value, say which column names it with `column="signal=NAME"`'
    elif (clashed & ~np.isnan(entries.time[kept])).sum() > len(kept) / 2:
        remedy = "Check that the times and the machines' names were exported in full"
    else:
        return
    raise table.report.error(
        f"{counted(count, 'row')} give other values for a machine and moment that an earlier row has. {remedy}",
        entries.rows[kept[clashed]].min(),
    )


def _check_meters(entries: Entries, kept: Indices) -> None:
    """Without times, lives whose meters each start again would be sorted into one another."""
    kept = kept[np.isnan(entries.time[kept])]
    if not len(kept):
        return
    series = entries.machine[kept] if entries.series is None else entries.series[kept]
    by_file = np.lexsort((kept, series))
    for own in np.split(kept[by_file], np.flatnonzero(np.diff(series[by_file])) + 1):
        meter = entries.meter[own]
        falls = np.diff(meter) < 0
        if 0 < falls.sum() <= len(own) / 5:  # more, and the rows are just in no order
            runs = np.concatenate(([0], np.cumsum(falls)))[np.argsort(meter, kind="stable")]
            if np.count_nonzero(np.diff(runs)) > 4 * falls.sum():
                at = int(falls.argmax())
                raise entries.table.report.error(
                    f"the meter of {entries.machines[entries.machine[own[0]]]!r} falls from {meter[at]:g} to "
                    f"{meter[at + 1]:g}, and with no time its lives cannot be told apart. Add a time column, "
                    "let the meter run on, or give each life a machine name of its own",
                    entries.rows[own[at + 1]],
                )


def _summary(batch: Batch) -> str:
    text = f"{counted(len(batch), 'reading')} of {counted(len(batch.machines), 'machine')}"
    if not np.isnan(batch.time).all():
        text += f", {rfc3339(float(np.nanmin(batch.time)))} to {rfc3339(float(np.nanmax(batch.time)))}"
    signals = list(filter(None, batch.signals))
    return f"{text}; {counted(len(signals), 'signal')} ({listed(signals, 8) or 'none'})"
