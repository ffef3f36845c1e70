"""A table with one row a life."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from msgspec.structs import replace

from wearline.core.arrays import Array, Floats, Indices, Mask
from wearline.core.words import counted, listed, quoted
from wearline.files.attributes import one_spelling, read_attributes
from wearline.files.cells import Chunk, key, strings, typed_key
from wearline.files.numbers import Numbers, blank
from wearline.files.outcomes import (
    INTERVAL,
    LEFT,
    column_and_value,
    could_be_outcomes,
    is_survivor,
    outcomes,
    refuse_unknown,
)
from wearline.files.remarks import without_notes
from wearline.files.repeats import without_repeats, without_sums
from wearline.files.settings import FileSettings
from wearline.files.source import Source
from wearline.files.table import Table

_NEVER = ("inf", "+inf", "infinity", "∞", "*")  # as the end of an interval


@dataclass(frozen=True)
class Lifetimes:
    """A table's lives, as columns."""

    duration: Floats
    failed: Mask
    entry: Floats  # the age at which observation began; zeros without a column
    weight: Floats  # ones without a column
    # The failure fell after `duration` and by `upper`. Equal to `duration` for an exact failure, and
    # infinite for a life with no failure.
    upper: Floats | None
    rows: Indices
    attributes: pd.DataFrame  # float columns with NaN for missing, and text columns with None
    mode: Array | None = None  # how each life failed: text, or None for a survivor or an unknown mode


def read_lifetimes(
    path: Source,
    settings: FileSettings,
    *,
    duration: str | None = None,
    event: str | None = None,
    entry: str | None = None,
    weight: str | None = None,
    upper: str | None = None,
    mode: str | None = None,
) -> Lifetimes:
    """The keywords name columns. `duration` may be left out of a table with one column.

    Without `event`, a life is a failure if it has a `mode`, or else an `upper` end. With neither, all are.
    """
    given = dict(duration=duration, event=event, entry=entry, weight=weight, upper=upper, mode=mode)  # noqa: C408
    return _Reader(path, settings, {role: name for role, name in given.items() if name}).read()


class _Reader:
    """`named` has the file's column for each role: duration, event, entry, weight, upper or mode."""

    def __init__(self, path: Source, settings: FileSettings, named: dict[str, str]) -> None:
        # These keywords name the file's own columns, whatever the mapping makes of them in other files.
        columns = {k: v for k, v in settings.mapped() if key(v) not in map(key, named.values())}
        self.table = table = Table(path, replace(settings, columns={**columns}), list(named.values()))
        self.report, self.numbers, self.failure = table.report, Numbers(table), None
        if "event" in named:
            named["event"], self.failure = column_and_value(table, named["event"])
        self.places = {
            role: table.need(name, f"Name one of them with `{role}=`") for role, name in named.items()
        }
        if "duration" not in named:
            if len(rest := table.others(*self.places.values())) != 1:
                raise self.report.error(
                    f"say which of {listed(rest, 30)} holds the ages, with `duration=COLUMN`"
                )
            (self.places["duration"],) = rest.values()
        if self.places.get("mode", -1) == self.places.get("event") and self.failure is None:
            del self.places["event"]
        distinct = {role: place for role, place in self.places.items() if role != "mode" or not self.failure}
        if len(set(distinct.values())) < len(distinct):
            raise self.report.error(
                f"{', '.join(f'`{role}=`' for role in named)} must each name a different column"
            )
        if absent := [name for name in settings.ignore if key(name) not in table.keys]:
            self.report.warn(f"there is no column {listed(map(repr, absent))} to ignore")
        self.chunk = self._lives(table.read())

    def _lives(self, chunk: Chunk) -> Chunk:
        """Without notes, totals, repeats and rows that stand for no life."""
        table, duration, event = self.table, self.places["duration"], self.places.get("event")
        if event is None or self.failure is not None:
            told = [self.places[role] for role in ("duration", "upper") if role in self.places]
            data = np.any([np.isfinite(self.numbers.ages(chunk, place)) for place in told], axis=0)
            if event is not None:
                data |= outcomes(table, chunk, event, self.failure, "event") == 1
            elif "mode" in self.places:
                data |= ~blank(chunk.columns[self.places["mode"]])
        else:
            if key(table.header[event]) == "status" and set(strings(chunk.columns[event])) == {"1", "2"}:
                self.failure = "2"
                self.report.warn(
                    "as in R, a status of 2 is taken as a failure and 1 as censored. For the reverse, give "
                    f'`event="{table.header[event]}=1"`'
                )
            data = ~np.isnan(outcomes(table, chunk, event, self.failure, "event"))
        chunk = without_notes(chunk, data, [duration], self.report)
        chunk = without_sums(table, chunk, duration, None if self.failure else event)
        chunk = without_repeats(table, chunk, list(self.places.values()))
        if "weight" in self.places:
            unseen = self.numbers.finite(chunk, self.places["weight"]) == 0
            self.report.leave_out(chunk.rows[unseen], "a weight of 0")
            chunk = chunk.take(~unseen)
        if not len(chunk.rows):
            raise self.report.error("there are no lives in it")
        return chunk

    def read(self) -> Lifetimes:
        duration, entry, weight = map(self._name, ("duration", "entry", "weight"))
        ends = self._ends()
        # An interval with no start is a failure before the first inspection.
        ages = self._column("duration", 0, None if ends is None else 0)
        entries, weights = self._column("entry", 0, 0), self._column("weight", 1, None)
        failed = self._failed(ages, ends)
        ages, ends = self._intervals(ages, ends, failed)
        last = ages if ends is None else np.where(failed, ends, ages)
        self._refuse(ages < 0, ages, f"{duration} is {{}}. A life cannot be negative: check its dates.")
        self._refuse(
            last == 0,
            ages,
            f"{duration} is 0. Remove a part that never ran; for one that failed at once, enter a small age.",
        )
        self._refuse(entries < 0, entries, f"{entry} is {{}}. Enter 0 for a part that was watched from new.")
        ages = np.where(entries < last, np.maximum(ages, entries), ages)  # it was alive when watching began
        self._refuse(
            entries > ages,
            entries,
            f"{entry} is {{}}, after {duration}. Both are ages: when watching began, and when it ended.",
        )
        self._refuse(weights < 0, weights, f"{weight} is {{}}. It counts lives, so it cannot be negative.")

        attributes = read_attributes(self.table, self.chunk, self.table.others(*self.places.values()))
        lives, failures = round(weights.sum()), round(weights[failed].sum())
        self.report.finish(
            f"{counted(lives, 'life', 'lives')}, {counted(failures, 'failure')}"
            + (f"; attributes {listed(attributes, 12)}" if attributes else "")
        )
        frame = pd.DataFrame(
            {k: pd.Series(v, dtype=v.dtype) for k, v in attributes.items()}, index=range(len(ages))
        )
        return Lifetimes(ages, failed, entries, weights, ends, self.chunk.rows, frame, self._modes(failed))

    def _name(self, role: str) -> str:
        return repr(self.table.header[self.places[role]]) if role in self.places else role

    def _cells(self, role: str) -> list[str]:
        return strings(self.chunk.columns[self.places[role]])

    def _column(self, role: str, default: float, empty: float | None) -> Floats:
        if (place := self.places.get(role)) is None:
            return np.full(len(self.chunk.rows), default)
        return self.numbers.finite(self.chunk, place, empty, ages=role != "weight")

    def _refuse(self, wrong: Mask, values: Floats, cause: str) -> None:
        if wrong.any():
            rows = self.chunk.rows[wrong]
            more = f" The same holds in row {listed(rows[1:])}." if len(rows) > 1 else ""
            raise self.report.error(cause.replace("{}", f"{values[wrong][0]:g}") + more, rows[0])

    def _ends(self) -> Floats | None:
        """The column of `upper=`: NaN where it is empty, and infinity where it says so."""
        if "upper" not in self.places:
            return None
        ends = self.numbers.ages(self.chunk, self.places["upper"])
        cells = self._cells("upper")
        if (wrong := np.isinf(ends) & ~np.isin([cell.lower() for cell in cells], _NEVER)).any():
            at = int(wrong.argmax())
            cause = f"{self._name('upper')} is {quoted(cells[at])}, which is not a number"
            raise self.report.error(cause, self.chunk.rows[at])
        return ends

    def _failed(self, ages: Floats, ends: Floats | None) -> Mask:
        """By the event column, else by the mode, else by the ends of intervals. Else all are failures."""
        if "event" in self.places:
            found = outcomes(self.table, self.chunk, self.places["event"], self.failure, "event")
            refuse_unknown(self.table, self.chunk, self.places["event"], np.isnan(found), "event")
            if self.failure is not None and not found.any():
                raise self.report.error(f"{self._name('event')} is {self.failure!r} in no row")
            return np.asarray(found == 1) if ends is None else self._with_intervals(found == 1, ages, ends)
        if "mode" in self.places:
            cells = self._cells("mode")
            none = sorted(filter(is_survivor, set(cells)))
            if not none and (letters := {"S", "C"} & {cell.upper() for cell in cells}):
                raise self.report.error(
                    f"the mode {min(letters)!r} may stand for a survivor. Leave the mode empty for survivors, or "
                    "name a column that tells them from failures with `event=`"
                )
            self.report.note(f"no failure where the mode is {listed(map(repr, none)) or 'empty'}")
            return ~np.isin(cells, none)
        # Taking survivors for failures would shorten every life, so any sign of an event column stops that.
        exact = ends is None or (np.isfinite(ends) & (ends == ages)).any()
        for name, place in self.table.others(*self.places.values()).items() if exact else ():
            if could_be_outcomes(set(strings(self.chunk.columns[place]))):
                raise self.report.error(
                    f'{name!r} may say which lives ended in a failure. If so, give `event="{name}"`; '
                    f'if not, `ignore="{name}"`'
                )
        if ends is not None:
            self.report.note(f"a failure wherever {self._name('upper')} has an age")
            return np.asarray(np.isfinite(ends))
        self.report.warn(
            "with no `event=`, every life is taken as a failure. If other parts are still running, add them: "
            "without them, lives look shorter than they are"
        )
        return np.ones(len(ages), np.bool_)

    def _with_intervals(self, marked: Mask, ages: Floats, ends: Floats) -> Mask:
        """An interval with an end is a failure. In lifelines' layout, the event column marks only the exact ones."""
        closed = ~marked & np.isfinite(ends) & (ends > ages)
        if closed.any() and (marked == (ends == ages)).all() and np.isinf(ends).any():
            self.report.warn(
                f"{self._name('event')} marks only the failures of known age, so the "
                f"{counted(int(closed.sum()), 'other row')} with an age in {self._name('upper')} are failures too"
            )
            return marked | closed
        self._refuse(
            closed,
            ends,
            f"{self._name('event')} says that the part did not fail, but {self._name('upper')} that it had failed "
            f"by {{}}. Leave {self._name('upper')} empty for a survivor, or mark the row as a failure.",
        )
        return marked

    def _intervals(self, ages: Floats, ends: Floats | None, failed: Mask) -> tuple[Floats, Floats | None]:
        """The last age known good, and the first known failed."""
        duration, upper = self._name("duration"), self._name("upper")
        kinds = [key(cell) for cell in self._cells("event")] if "event" in self.places else [""] * len(ages)
        left = np.isin(kinds, LEFT)
        if ends is None:
            cause = "the failure lies in an interval from {}. Name the column of its end with `upper=`."
            self._refuse(np.isin(kinds, INTERVAL), ages, cause)
            if not left.any():
                return ages, None
            ends = ages
        else:
            unknown = blank(self.chunk.columns[self.places["duration"]]) & ~(failed & np.isfinite(ends))
            self._refuse(unknown, ages, f"{duration} is empty.")
        ends = np.where(np.isnan(ends), ages, ends)
        self._refuse(failed & np.isinf(ends), ends, f"the part failed, so {upper} must be a number or empty.")
        cause = f"{upper} is {{}}, before {duration}. It is the end of the interval."
        self._refuse(failed & (ends < ages), ends, cause)
        return np.where(left, 0.0, ages), np.where(failed, ends, np.inf)

    def _modes(self, failed: Mask) -> Array | None:
        if "mode" not in self.places:
            return None
        cells, empty = self._cells("mode"), blank(self.chunk.columns[self.places["mode"]])
        spelling = one_spelling(cells, typed_key)
        return np.where(failed & ~empty, np.array([spelling[cell] for cell in cells], object), np.array(None))
