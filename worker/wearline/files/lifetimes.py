"""A table with one row a life."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from msgspec.structs import replace

from wearline.core.arrays import Floats, Indices, Mask
from wearline.core.words import counted, listed
from wearline.files.attributes import read_attributes
from wearline.files.cells import key
from wearline.files.numbers import Numbers, in_hours
from wearline.files.outcomes import failures, outcomes
from wearline.files.remarks import without_notes
from wearline.files.repeats import without_repeats, without_sums
from wearline.files.settings import FileSettings
from wearline.files.source import Source
from wearline.files.table import Table


@dataclass(frozen=True)
class Lifetimes:
    duration: Floats
    failed: Mask
    entry: Floats  # the age at which observation began; zeros without a column
    weight: Floats  # ones without a column
    # The failure fell after `duration` and by `upper`. Equal to `duration` for an exact failure, and
    # infinite for a life with no failure.
    upper: Floats | None
    rows: Indices
    attributes: pd.DataFrame  # float columns with NaN for missing, and text columns with None


def read_lifetimes(
    path: Source,
    settings: FileSettings,
    *,
    duration: str,
    event: str,
    entry: str | None = None,
    weight: str | None = None,
    upper: str | None = None,
) -> Lifetimes:
    given = {"duration": duration, "event": event, "entry": entry, "weight": weight, "upper": upper}
    named = {flag: name for flag, name in given.items() if name is not None}
    # These flags name the file's own columns, whatever the mapping makes of them in other files.
    columns = {k: v for k, v in settings.mapped() if key(v) not in map(key, named.values())}
    table = Table(path, replace(settings, columns={**columns}), list(named.values()))
    places = {flag: table.need(name, f"Name one of them with `{flag}=`") for flag, name in named.items()}
    if len(set(places.values())) < len(places):
        raise table.report.error(
            f"{', '.join(f'`{name}=`' for name in places)} must each name a different column"
        )
    chunk, numbers, report = table.read(), Numbers(table), table.report
    chunk = without_notes(
        chunk, ~np.isnan(outcomes(table, chunk, places["event"])), [places["duration"]], report
    )
    chunk = without_sums(table, chunk, places["duration"], places["event"])
    chunk = without_repeats(table, chunk, list(places.values()))
    if absent := [name for name in settings.ignore if key(name) not in table.keys]:
        report.warn(f"there is no column {listed(map(repr, absent))} to ignore")
    if "weight" in places:
        unseen = numbers.finite(chunk, places["weight"]) == 0
        report.leave_out(chunk.rows[unseen], "a weight of 0")
        chunk = chunk.take(~unseen)
    if not len(chunk.rows):
        raise report.error("there are no lives in it")

    def column(flag: str, default: float, empty: float | None) -> Floats:
        if flag not in places:
            return np.full(len(chunk.rows), default)
        return numbers.finite(
            chunk if flag == "weight" else in_hours(chunk, places[flag]), places[flag], empty
        )

    def refuse(wrong: Mask, values: Floats, cause: str) -> None:
        if wrong.any():
            more = f" The same holds in row {listed(chunk.rows[wrong][1:])}." if wrong.sum() > 1 else ""
            raise report.error(cause.replace("{}", f"{values[wrong][0]:g}") + more, chunk.rows[wrong][0])

    ages, entries, weights = column("duration", 0, None), column("entry", 0, 0), column("weight", 1, None)
    failed, ends = failures(table, chunk, places["event"]), ages
    if upper is not None:
        ends = np.where(failed, numbers.ages(chunk, places["upper"]), ages)
        ends = np.where(np.isnan(ends), ages, ends)
        refuse(np.isinf(ends), ends, f"the part failed, so {upper!r} must be a number or empty.")
        refuse(ends < ages, ends, f"{upper!r} is {{}}, before {duration!r}. It is the end of the interval.")
    refuse(ages < 0, ages, f"{duration!r} is {{}}. A life cannot be negative: check its dates.")
    refuse(
        ends == 0,
        ages,
        f"{duration!r} is 0. Remove a part that never ran; for one that failed at once, enter a small age.",
    )
    refuse(entries < 0, entries, f"{entry!r} is {{}}. Enter 0 for a part that was watched from new.")
    refuse(
        entries > ages,
        entries,
        f"{entry!r} is {{}}, after {duration!r}. Both are ages: when watching began, and when it ended.",
    )
    refuse(weights < 0, weights, f"{weight!r} is {{}}. It counts lives, so it cannot be negative.")
    attributes = read_attributes(table, chunk, table.others(*places.values()))
    report.finish(
        f"{counted(len(ages), 'life', 'lives')}, {counted(int(failed.sum()), 'failure')}"
        + (f"; attributes {listed(attributes, 12)}" if attributes else "")
    )
    ends_known = None if upper is None else np.where(failed, ends, np.inf)
    frame = pd.DataFrame(
        {k: pd.Series(v, dtype=v.dtype) for k, v in attributes.items()}, index=range(len(ages))
    )
    return Lifetimes(ages, failed, entries, weights, ends_known, chunk.rows, frame)
